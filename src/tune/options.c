#include "tune/options.h"
#include "base/str.h"
#include <string.h>

#define MOST_DEVICES_WEIGHED 4

struct list {
    struct tuning *items;
    size_t count;
};

static void add(struct list *list, struct tuning option)
{
    *ARRAY_PUSH(list->items, list->count) = option;
}

/* The engine's default is the physical cores, which is all or half of the CPUs. */
static void add_threads(struct list *list, int cpus)
{
    const int counts[] = { cpus, cpus * 3 / 4, cpus / 2, cpus * 3 / 8, cpus / 4 };
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (counts[i] > 0 && (i == 0 || counts[i] != counts[i - 1]))
            add(list, (struct tuning){ .threads = counts[i] });
}

/* The engine shares layers out by free memory, which gives a slow card as many as a fast one of its size. */
static void add_splits(struct list *list, size_t devices)
{
    for (size_t favoured = 0; devices <= MOST_DEVICES_WEIGHED && favoured < devices; favoured++) {
        struct tuning option = { 0 };
        for (size_t i = 0; i < devices; i++) {
            option.tensor_split[2 * i] = i == favoured ? '2' : '1';
            option.tensor_split[2 * i + 1] = i + 1 < devices ? ',' : '\0';
        }
        add(list, option);
    }
    add(list, (struct tuning){ .split_mode = "row" });
}

struct tuning *tune_options(const struct tune_facts *facts, size_t *count)
{
    struct list list = { 0 };
    if (facts->expert_layers) {
        add(&list, (struct tuning){ .cpu_expert_layers = facts->expert_layers });
        if (facts->expert_layers > 1)
            add(&list, (struct tuning){ .cpu_expert_layers = facts->expert_layers - 1 });
        if (facts->expert_layers < facts->layers)
            add(&list, (struct tuning){ .cpu_expert_layers = MIN_OF(facts->expert_layers + 2, facts->layers) });
    }
    if (facts->flash_attention_works)
        add(&list, (struct tuning){ .flash_attention = ENGINE_OFF });
    /* Plain attention writes faster on a CPU, and with BF16 instructions it also reads as fast. Each loses alone. */
    if (facts->lossy_cache && !facts->on_gpu)
        add(&list, (struct tuning){ .flash_attention = ENGINE_OFF, .cache_type = "bf16" });
    if (facts->flash_attention_works && facts->lossy_cache)
        add(&list, (struct tuning){ .cache_type = "q8_0" });
    if (facts->devices > 1)
        add_splits(&list, facts->devices);
    for (int size = 1024; size <= facts->prompt_tokens; size *= 2)
        add(&list, (struct tuning){ .micro_batch = size, .batch = 2 * size });
    for (int size = 256; size >= (facts->on_gpu ? 256 : 128); size /= 2)
        if (size < facts->prompt_tokens)
            add(&list, (struct tuning){ .micro_batch = size });
    if (!facts->all_on_gpu)
        add_threads(&list, facts->cpus);
    add(&list, (struct tuning){ .speculation = "ngram-simple" });
    add(&list, (struct tuning){ .speculation = "ngram-map-k" });
    add(&list, (struct tuning){ .speculation = "none" });
    *count = list.count;
    return list.items;
}

static bool merge_count(int *field, int value)
{
    bool changes = value && value != *field;
    if (changes)
        *field = value;
    return changes;
}

static bool merge_word(char *field, size_t size, const char *value)
{
    return value[0] && !str_eq(field, value) && str_copy(field, size, value);
}

bool tuning_merge(struct tuning *merged, const struct tuning *base, const struct tuning *option)
{
    *merged = *base;
    bool changes = option->flash_attention && option->flash_attention != base->flash_attention;
    if (changes)
        merged->flash_attention = option->flash_attention;
    changes |= merge_count(&merged->batch, option->batch);
    changes |= merge_count(&merged->micro_batch, option->micro_batch);
    changes |= merge_count(&merged->threads, option->threads);
    changes |= merge_count(&merged->cpu_expert_layers, option->cpu_expert_layers);
    changes |= merge_word(merged->split_mode, sizeof merged->split_mode, option->split_mode);
    changes |= merge_word(merged->tensor_split, sizeof merged->tensor_split, option->tensor_split);
    changes |= merge_word(merged->speculation, sizeof merged->speculation, option->speculation);
    changes |= merge_word(merged->cache_type, sizeof merged->cache_type, option->cache_type);
    return changes && tuning_cache_fits(merged, merged->flash_attention);
}

bool tune_still_winning(const double *holder, const double *rival, size_t pairs)
{
    double holder_sum = 0, rival_sum = 0;
    for (size_t i = 0; i < pairs; i++) {
        if (rival[i] >= holder[i])
            return false;
        holder_sum += holder[i];
        rival_sum += rival[i];
    }
    return rival_sum * (1 + TUNE_LEAST_GAIN) <= holder_sum;
}
