#include "doctor/cure.h"
#include "base/path.h"
#include "base/str.h"
#include "gpu/mask.h"
#include "os/env.h"
#include <stdlib.h>
#include <string.h>

const struct hip_copy *engine_rival_hip(const struct engine_facts *engine)
{
    const struct hip_copy *best = NULL;
    for (size_t i = 1; i < engine->hip_count; i++) {
        const struct hip_copy *copy = &engine->hips[i];
        if (!copy->same_as_loaded && copy->complete && (!best || (copy->with_blas && !best->with_blas)))
            best = copy;
    }
    return best;
}

const struct trial *engine_trial(const struct engine_facts *engine, const char *cure)
{
    for (size_t i = 0; i < engine->trial_count; i++)
        if (str_eq(engine->trials[i].cure, cure))
            return &engine->trials[i];
    return NULL;
}

bool trial_passed(const struct trial *trial)
{
    return trial && str_eq(trial->verdict, "passed");
}

const struct gpu *visible_igpu(const struct doctor_facts *facts)
{
    const struct gpu *card = gpu_survey_best(&facts->survey);
    struct gpu_masks masks = gpu_masks_from_env(&facts->env);
    for (size_t i = 0; card && card->integrated == OS_NO && i < facts->survey.count; i++) {
        const struct gpu *gpu = &facts->survey.gpus[i];
        if (gpu_is_amd(gpu) && gpu->integrated == OS_YES && gpu_masks_show(&masks, &facts->survey, gpu) == OS_YES)
            return gpu;
    }
    return NULL;
}

static struct cure *add_cure(struct cures *cures, const char *cause, char *name)
{
    struct cure *cure = ARRAY_PUSH(cures->items, cures->count);
    cure->cause = cause;
    cure->name = name;
    return cure;
}

static void add_hip_cure(struct cures *cures, const struct doctor_facts *facts, const struct engine_facts *engine,
                         const struct hip_copy *copy)
{
    const struct hip_copy *loaded = &engine->hips[0];
    bool windows = facts->survey.os == OS_WINDOWS;
    if (windows && copy->in_system && !loaded->beside_program)
        return;
    struct cure *cure = add_cure(cures, "runtime-shadowed", str_dup(copy->path));
    if (!windows)
        strlist_take(&cure->library_dirs, path_dir(copy->path));
    else if (!copy->in_system)
        strlist_extend(&cure->dlls_beside, &copy->set);
    for (size_t i = 0; windows && copy->in_system && i < loaded->set.count; i++)
        strlist_add(&cure->dlls_omitted, path_base(loaded->set.items[i]));
}

static void add_library_cures(struct cures *cures, const struct doctor_facts *facts, const struct engine_facts *engine)
{
    const struct hip_copy *rival = engine_rival_hip(engine);
    if (rival)
        add_hip_cure(cures, facts, engine, rival);
    for (size_t i = 1; i < engine->hip_count; i++)
        if (&engine->hips[i] != rival && !engine->hips[i].same_as_loaded && engine->hips[i].complete)
            add_hip_cure(cures, facts, engine, &engine->hips[i]);
    for (size_t i = 0; i < engine->fault_count; i++) {
        if (!engine->faults[i].elsewhere)
            continue;
        char *dir = path_dir(engine->faults[i].elsewhere);
        struct cure *cure = add_cure(cures, "runtime-missing", str_format("%s on the library path", dir));
        strlist_take(&cure->library_dirs, dir);
        return;
    }
}

static void add_unset_cure(struct cures *cures, const struct doctor_facts *facts, const char *cause,
                           const char *pattern)
{
    struct strlist names = { 0 };
    for (size_t i = 0; i < facts->env.count; i++)
        if (str_glob(pattern, facts->env.items[i]))
            strlist_take(&names, str_ndup(facts->env.items[i], strcspn(facts->env.items[i], "=")));
    if (names.count == 0)
        return;
    char *list = strlist_join(&names, " and ");
    add_cure(cures, cause, str_format("%s unset", list))->env = names;
    free(list);
}

static void add_setting_cures(struct cures *cures, const struct doctor_facts *facts, const struct engine_facts *engine)
{
    const struct gpu *card = gpu_survey_best(&facts->survey);
    add_unset_cure(cures, facts, "mask-wrong", "*_VISIBLE_DEVICES=*");
    if (!str_eq(engine->backend, "rocm"))
        return;
    if (facts->survey.os == OS_LINUX)
        add_unset_cure(cures, facts, "override-wrong", "HSA_OVERRIDE_GFX_VERSION*");
    add_unset_cure(cures, facts, "runtime-stale", "*_TENSILE_LIBPATH=*");
    if (visible_igpu(facts) && card->hip_index >= 0) {
        char *setting = str_format("%s=%d", gpu_mask_variable(facts->survey.os), card->hip_index);
        struct cure *cure = add_cure(cures, "igpu-selected", setting);
        strlist_split(&cure->env, "ROCR_VISIBLE_DEVICES HIP_VISIBLE_DEVICES CUDA_VISIBLE_DEVICES", " ");
        strlist_add(&cure->env, setting);
    }
    if (!card || facts->survey.os != OS_LINUX)
        return;
    bool lacks_own = engine->targets.count > 0 && !gpu_targets_run(&engine->targets, card->target);
    struct gpu_target_text override =
        gpu_target_override_for(lacks_own ? &engine->targets : &engine->blas_targets, card->target);
    if (*override.text) {
        char *setting = str_format("HSA_OVERRIDE_GFX_VERSION=%s", override.text);
        strlist_add(&add_cure(cures, lacks_own ? "target-not-built" : "blas-kernels-missing", setting)->env, setting);
    }
}

/* An integrated GPU and a wrong HIP often come together, and then neither cure is enough alone. */
static void add_combined_cure(struct cures *cures)
{
    size_t mask = 1;
    while (mask < cures->count && !str_eq(cures->items[mask].cause, "igpu-selected"))
        mask++;
    if (mask >= cures->count || !str_starts(cures->items[0].cause, "runtime-"))
        return;
    char *name = str_format("%s and %s", cures->items[0].name, cures->items[mask].name);
    struct cure *both = add_cure(cures, cures->items[0].cause, name);
    strlist_extend(&both->library_dirs, &cures->items[0].library_dirs);
    strlist_extend(&both->dlls_beside, &cures->items[0].dlls_beside);
    strlist_extend(&both->dlls_omitted, &cures->items[0].dlls_omitted);
    strlist_extend(&both->env, &cures->items[0].env);
    strlist_extend(&both->env, &cures->items[mask].env);
}

void cures_for(struct cures *cures, const struct doctor_facts *facts, const struct engine_facts *engine)
{
    *cures = (struct cures){ 0 };
    add_library_cures(cures, facts, engine);
    add_setting_cures(cures, facts, engine);
    add_combined_cure(cures);
}

bool cure_changes_files(const struct cure *cure)
{
    return cure->dlls_beside.count > 0 || cure->dlls_omitted.count > 0;
}

void cures_release(struct cures *cures)
{
    for (size_t i = 0; i < cures->count; i++) {
        free(cures->items[i].name);
        strlist_release(&cures->items[i].env);
        strlist_release(&cures->items[i].library_dirs);
        strlist_release(&cures->items[i].dlls_beside);
        strlist_release(&cures->items[i].dlls_omitted);
    }
    free(cures->items);
    *cures = (struct cures){ 0 };
}
