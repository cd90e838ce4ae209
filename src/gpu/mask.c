#include "gpu/mask.h"
#include "base/buf.h"
#include "base/str.h"
#include "os/env.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ROCR_MASK "ROCR_VISIBLE_DEVICES"
#define HIP_MASK "HIP_VISIBLE_DEVICES"
#define CUDA_MASK "CUDA_VISIBLE_DEVICES"
#define OVERRIDE "HSA_OVERRIDE_GFX_VERSION"

struct gpu_masks gpu_masks_from_env(const struct strlist *env)
{
    return (struct gpu_masks){ os_env_get(env, ROCR_MASK), os_env_get(env, HIP_MASK), os_env_get(env, CUDA_MASK) };
}

bool gpu_masks_set(const struct gpu_masks *masks, enum os_kind os)
{
    return masks->hip || masks->cuda || (masks->rocr && os == OS_LINUX);
}

/* The position in `from` that a token names, or -1. A UUID may be cut short while it stays unambiguous. */
static int token_position(const char *token, const struct gpu_visible *from, const char *const *uuids)
{
    int64_t number;
    int found = -1;
    if (str_to_int(token, &number))
        return number >= 0 && (uint64_t)number < from->count ? (int)number : -1;
    if (!uuids || !str_istarts(token, "GPU-") || !token[strlen("GPU-")])
        return -1;
    for (size_t i = 0; i < from->count; i++) {
        if (!str_istarts(uuids[from->index[i]], token))
            continue;
        if (found >= 0)
            return -1;
        found = (int)i;
    }
    return found;
}

static bool shows(const struct gpu_visible *visible, int index)
{
    for (size_t i = 0; i < visible->count; i++)
        if (visible->index[i] == index)
            return true;
    return false;
}

static void filter(struct gpu_visible *visible, const char *name, const char *value, const char *const *uuids)
{
    if (!value || !visible->count)
        return;
    struct gpu_visible from = *visible;
    struct strlist tokens = { 0 };
    strlist_split(&tokens, value, ",");
    visible->count = 0;
    for (size_t i = 0; i < tokens.count; i++) {
        /* ROCr trims its entries; to HIP, as `set NAME=1 && app` leaves it, "1 " is no number. */
        const char *token = str_eq(name, ROCR_MASK) ? str_trim(tokens.items[i]) : tokens.items[i];
        int position = strpbrk(token, " \t") ? -1 : token_position(token, &from, uuids);
        if (position < 0) {
            visible->bad_token_in = name;
            break;
        }
        if (!shows(visible, from.index[position]))
            visible->index[visible->count++] = from.index[position];
    }
    if (!visible->count)
        visible->emptied_by = name;
    strlist_release(&tokens);
}

static int compare_ints(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

struct gpu_visible gpu_masks_apply(const struct gpu_masks *masks, enum os_kind os, size_t count,
                                   const char *const *uuids)
{
    struct gpu_visible visible = { .count = MIN_OF(count, GPU_MAX_COUNT) };
    for (size_t i = 0; i < visible.count; i++)
        visible.index[i] = (int)i;
    if (os == OS_LINUX)
        filter(&visible, ROCR_MASK, masks->rocr, uuids);
    filter(&visible, masks->hip ? HIP_MASK : CUDA_MASK, masks->hip ? masks->hip : masks->cuda, uuids);
    if (os == OS_WINDOWS)
        qsort(visible.index, visible.count, sizeof visible.index[0], compare_ints);
    return visible;
}

static size_t amd_count(const struct gpu_survey *survey)
{
    size_t count = 0;
    for (size_t i = 0; i < survey->count; i++)
        count += gpu_is_amd(&survey->gpus[i]);
    return count;
}

struct gpu_visible gpu_masks_apply_survey(const struct gpu_masks *masks, const struct gpu_survey *survey)
{
    const char *uuids[GPU_MAX_COUNT] = { 0 };
    size_t count = 0;
    for (size_t i = 0; i < survey->count; i++) {
        const struct gpu *gpu = &survey->gpus[i];
        if (gpu->hip_index < 0 || gpu->hip_index >= GPU_MAX_COUNT)
            continue;
        uuids[gpu->hip_index] = gpu->uuid;
        count = MAX_OF(count, (size_t)gpu->hip_index + 1);
    }
    return gpu_masks_apply(masks, survey->os, count ? count : amd_count(survey), uuids);
}

enum os_answer gpu_masks_show(const struct gpu_masks *masks, const struct gpu_survey *survey, const struct gpu *gpu)
{
    struct gpu_visible visible = gpu_masks_apply_survey(masks, survey);
    if (!gpu_is_amd(gpu) || !visible.count)
        return OS_NO;
    if (gpu->hip_index >= 0)
        return shows(&visible, gpu->hip_index) ? OS_YES : OS_NO;
    return visible.count == amd_count(survey) ? OS_YES : OS_UNKNOWN;
}

const char *gpu_mask_variable(enum os_kind os)
{
    return os == OS_LINUX ? ROCR_MASK : HIP_MASK;
}

static void remove_masks(struct strlist *env)
{
    static const char *const names[] = { ROCR_MASK, HIP_MASK, CUDA_MASK, "GPU_DEVICE_ORDINAL" };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        os_env_set(env, names[i], NULL);
}

void gpu_masks_select(struct strlist *env, enum os_kind os, const int *hip_indices, size_t count)
{
    struct buf value = { 0 };
    for (size_t i = 0; i < count; i++)
        buf_addf(&value, "%s%d", i ? "," : "", hip_indices[i]);
    remove_masks(env);
    os_env_set(env, gpu_mask_variable(os), count ? buf_str(&value) : "-1");
    buf_release(&value);
}

void gpu_masks_hide_all(struct strlist *env)
{
    os_env_apply(env, GPU_HIDE_HIP);
    os_env_apply(env, GPU_HIDE_VULKAN);
}

void gpu_masks_clear(struct strlist *env)
{
    remove_masks(env);
    os_env_remove_prefix(env, OVERRIDE);
}

struct gpu_target_text gpu_effective_target(const struct strlist *env, enum os_kind os, const struct gpu *gpu)
{
    char own_name[48];
    snprintf(own_name, sizeof own_name, OVERRIDE "_%d", gpu->kfd_node);
    const char *own = os_env_get(env, own_name);
    const char *override = own ? own : os_env_get(env, OVERRIDE);
    return override && os == OS_LINUX ? gpu_target_from_override(override) : gpu_target_bare(gpu->target);
}
