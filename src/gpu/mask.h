/* mask.h: what the variables that hide or disguise GPUs mean to HIP, on either OS. All pure. */
#ifndef GFXRUN_GPU_MASK_H
#define GFXRUN_GPU_MASK_H
#include "gpu/survey.h"

/* Entries of an environment that leave llama.cpp no GPU of that kind. */
#define GPU_HIDE_HIP "HIP_VISIBLE_DEVICES=-1"
#define GPU_HIDE_VULKAN "GGML_VK_VISIBLE_DEVICES="

/* Borrowed. NULL is unset, which is not the same as empty. */
struct gpu_masks {
    const char *rocr, *hip, *cuda; /* ROCR_, HIP_ and CUDA_VISIBLE_DEVICES */
};

struct gpu_visible {
    size_t count;
    int index[GPU_MAX_COUNT]; /* the unmasked number of what HIP will call device 0, 1, ... */
    const char *emptied_by;   /* the name of the variable that left no GPU; else NULL */
    const char *bad_token_in; /* the name of one with an entry that names no GPU, which ends its list; else NULL */
};

struct gpu_masks gpu_masks_from_env(const struct strlist *env);
/* Whether any of them has an effect on that OS. */
bool gpu_masks_set(const struct gpu_masks *masks, enum os_kind os);
/* For `count` GPUs in HIP's unmasked order. `uuids` is NULL, or has an entry (possibly "") for each. */
struct gpu_visible gpu_masks_apply(const struct gpu_masks *masks, enum os_kind os, size_t count,
                                   const char *const *uuids);
/* The same for a survey's AMD GPUs; the result holds hip_index values. Where those are unknown only its count and
 * the variables' names mean anything. */
struct gpu_visible gpu_masks_apply_survey(const struct gpu_masks *masks, const struct gpu_survey *survey);
/* Whether HIP will list this GPU. */
enum os_answer gpu_masks_show(const struct gpu_masks *masks, const struct gpu_survey *survey, const struct gpu *gpu);

/* The variable that hides a GPU most thoroughly: ROCR_VISIBLE_DEVICES on Linux, HIP_VISIBLE_DEVICES on Windows. */
const char *gpu_mask_variable(enum os_kind os);
/* Replaces every mask in env with one that leaves just these unmasked HIP indices. */
void gpu_masks_select(struct strlist *env, enum os_kind os, const int *hip_indices, size_t count);
/* For a run that needs no GPU: llama.cpp starts every backend even so, and one may crash on a GPU that is not proved.
 */
void gpu_masks_hide_all(struct strlist *env);
/* Removes every HIP mask and every HSA_OVERRIDE_GFX_VERSION from env. */
void gpu_masks_clear(struct strlist *env);

/* The target that HIP will take this GPU for under env's overrides, which Windows ignores. "" if unknown, or if a
 * malformed override will stop HIP from starting. */
struct gpu_target_text gpu_effective_target(const struct strlist *env, enum os_kind os, const struct gpu *gpu);
#endif
