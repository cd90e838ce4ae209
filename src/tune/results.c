#include "tune/results.h"
#include "base/str.h"
#include "home/home.h"
#include "home/state.h"
#include <stdlib.h>

#define RESULTS_VERSION 1

static const char *const measure_names[] = { "prompt", "generation", "first_token", "load" };

const char *measure_name(enum measure_kind kind)
{
    return measure_names[kind];
}

bool measure_is_rate(enum measure_kind kind)
{
    return kind == MEASURE_PROMPT || kind == MEASURE_GENERATION;
}

const char *measure_verdict(enum measure_kind kind, struct change change)
{
    if (change.kind == CHANGE_UP || change.kind == CHANGE_DOWN)
        return (change.kind == CHANGE_UP) == measure_is_rate(kind) ? "faster" : "slower";
    return change.kind == CHANGE_NONE ? "same" : "unclear";
}

const struct measure *result_measure(const struct result *result, enum measure_kind kind, int depth)
{
    for (size_t i = 0; result && i < result->measure_count; i++)
        if (result->measures[i].kind == kind && result->measures[i].depth == depth)
            return &result->measures[i];
    return NULL;
}

void result_add_sample(struct result *result, enum measure_kind kind, int depth, double value)
{
    const struct measure *known = result_measure(result, kind, depth);
    size_t index = known ? (size_t)(known - result->measures) : result->measure_count;
    if (index == RESULT_MAX_MEASURES)
        return;
    if (!known)
        result->measures[result->measure_count++] = (struct measure){ .kind = kind, .depth = depth };
    samples_add(&result->measures[index].samples, value);
}

bool result_is_noisy(const struct result *result)
{
    for (const struct measure *m = result->measures; m < result->measures + result->measure_count; m++)
        if (measure_is_rate(m->kind) && samples_compare(&m->samples, &m->samples).kind == CHANGE_UNCLEAR)
            return true;
    return false;
}

static yyjson_mut_val *measure_to_json(yyjson_mut_doc *doc, const struct measure *measure, const struct measure *before)
{
    yyjson_mut_val *object = yyjson_mut_obj(doc);
    json_add_str(doc, object, "name", measure_name(measure->kind));
    yyjson_mut_obj_add_int(doc, object, "depth", measure->depth);
    json_add_str(doc, object, "unit", measure_is_rate(measure->kind) ? "tokens/s" : "ms");
    yyjson_mut_obj_add_real(doc, object, "mean", samples_mean(&measure->samples));
    yyjson_mut_obj_add_real(doc, object, "spread", samples_spread(&measure->samples));
    yyjson_mut_obj_add_val(doc, object, "samples",
                           yyjson_mut_arr_with_real(doc, measure->samples.values, measure->samples.count));
    if (before) {
        struct change change = samples_compare(&before->samples, &measure->samples);
        yyjson_mut_obj_add_real(doc, object, "change", change.ratio);
        yyjson_mut_obj_add_real(doc, object, "margin", change.margin);
        json_add_str(doc, object, "verdict", measure_verdict(measure->kind, change));
    }
    return object;
}

yyjson_mut_val *result_to_json(yyjson_mut_doc *doc, const struct result *result, const struct result *before)
{
    yyjson_mut_val *object = yyjson_mut_obj(doc), *measures = yyjson_mut_arr(doc);
    json_add_str(doc, object, "id", result->id);
    json_add_str(doc, object, "time", result->time);
    json_add_str(doc, object, "label", result->label);
    json_add_str(doc, object, "model", result->model);
    json_add_str(doc, object, "stack", result->stack);
    json_add_str(doc, object, "engine", result->engine);
    json_add_str(doc, object, "settings", result->settings);
    yyjson_mut_obj_add_int(doc, object, "prompt_tokens", result->prompt_tokens);
    yyjson_mut_obj_add_int(doc, object, "generated_tokens", result->generated_tokens);
    yyjson_mut_obj_add_uint(doc, object, "device_bytes", result->device_bytes);
    yyjson_mut_obj_add_uint(doc, object, "host_bytes", result->host_bytes);
    yyjson_mut_obj_add_bool(doc, object, "noisy", result_is_noisy(result));
    if (before)
        json_add_str(doc, object, "compared_with", before->id);
    for (const struct measure *m = result->measures; m < result->measures + result->measure_count; m++)
        yyjson_mut_arr_append(measures, measure_to_json(doc, m, result_measure(before, m->kind, m->depth)));
    yyjson_mut_obj_add_val(doc, object, "measures", measures);
    return object;
}

static void read_measure(struct result *result, yyjson_val *measure)
{
    yyjson_val *value;
    for (size_t kind = 0; kind < COUNT_OF(measure_names); kind++) {
        yyjson_arr_iter iter = yyjson_arr_iter_with(yyjson_obj_get(measure, "samples"));
        while (str_eq(json_str(measure, "name"), measure_names[kind]) && (value = yyjson_arr_iter_next(&iter)))
            result_add_sample(result, kind, (int)json_int(measure, "depth", 0), yyjson_get_num(value));
    }
}

static char *text_of(yyjson_val *object, const char *key)
{
    return str_dup(json_str(object, key) ? json_str(object, key) : "");
}

static void read_result(struct result *result, yyjson_val *object)
{
    result->id = text_of(object, "id");
    result->time = text_of(object, "time");
    result->label = str_dup(json_str(object, "label"));
    result->model = text_of(object, "model");
    result->stack = text_of(object, "stack");
    result->engine = text_of(object, "engine");
    result->settings = text_of(object, "settings");
    result->prompt_tokens = (int)json_int(object, "prompt_tokens", 0);
    result->generated_tokens = (int)json_int(object, "generated_tokens", 0);
    result->device_bytes = json_int(object, "device_bytes", 0);
    result->host_bytes = json_int(object, "host_bytes", 0);
    yyjson_val *measure;
    yyjson_arr_iter iter = yyjson_arr_iter_with(yyjson_obj_get(object, "measures"));
    while ((measure = yyjson_arr_iter_next(&iter)))
        read_measure(result, measure);
}

bool results_load(struct results *results, struct err *err)
{
    char *path = home_path("bench.json");
    yyjson_doc *doc = NULL;
    yyjson_val *item;
    *results = (struct results){ 0 };
    bool ok = state_load(path, RESULTS_VERSION, &doc, err);
    yyjson_arr_iter iter = yyjson_arr_iter_with(yyjson_obj_get(yyjson_doc_get_root(doc), "results"));
    while (results->count < RESULTS_KEPT && (item = yyjson_arr_iter_next(&iter)))
        read_result(ARRAY_PUSH(results->items, results->count), item);
    yyjson_doc_free(doc);
    free(path);
    return ok;
}

static yyjson_mut_doc *both_to_json(const struct results *kept, const struct results *added)
{
    yyjson_mut_val *root;
    yyjson_mut_doc *doc = json_new(&root);
    yyjson_mut_val *list = yyjson_mut_arr(doc);
    size_t count = kept->count + added->count;
    for (size_t i = count - MIN_OF(count, RESULTS_KEPT); i < count; i++)
        yyjson_mut_arr_append(
            list, result_to_json(doc, i < kept->count ? &kept->items[i] : &added->items[i - kept->count], NULL));
    yyjson_mut_obj_add_val(doc, root, "results", list);
    return doc;
}

bool results_keep(const struct results *added, struct err *err)
{
    char *path = home_path("bench.json");
    struct os_lock *lock = state_lock(path, err);
    struct results kept = { 0 };
    yyjson_mut_doc *doc = lock && results_load(&kept, err) ? both_to_json(&kept, added) : NULL;
    bool ok = doc && state_save(path, RESULTS_VERSION, doc, err);
    yyjson_mut_doc_free(doc);
    results_release(&kept);
    os_lock_release(lock);
    free(path);
    return ok;
}

void results_release(struct results *results)
{
    for (size_t i = 0; i < results->count; i++) {
        struct result *result = &results->items[i];
        char *owned[] = { result->id,    result->time,   result->label,   result->model,
                          result->stack, result->engine, result->settings };
        for (size_t j = 0; j < COUNT_OF(owned); j++)
            free(owned[j]);
    }
    free(results->items);
    *results = (struct results){ 0 };
}

const struct result *results_baseline(const struct results *kept, const struct result *result, const char *name)
{
    const struct result *elsewhere = NULL;
    for (size_t i = kept->count; i-- > 0;) {
        const struct result *old = &kept->items[i];
        bool wanted = name ? str_eq(old->id, name) || str_eq(old->label, name) : str_eq(old->model, result->model);
        if (!wanted || old->prompt_tokens != result->prompt_tokens || old->generated_tokens != result->generated_tokens)
            continue;
        if (str_eq(old->stack, result->stack))
            return old;
        elsewhere = elsewhere ? elsewhere : old;
    }
    return elsewhere;
}

char *tune_results_json(void)
{
    struct results kept;
    results_load(&kept, NULL);
    char *json = json_finish(both_to_json(&kept, &(struct results){ 0 }));
    results_release(&kept);
    return json;
}
