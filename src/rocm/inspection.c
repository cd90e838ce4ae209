#include "rocm/inspection.h"
#include "base/path.h"
#include "base/str.h"
#include "gpu/target.h"
#include "os/fs.h"
#include <stdlib.h>

static bool is_blas_name(const char *name)
{
    return str_glob("*rocblas.dll", name) || str_glob("librocblas.so*", name) || str_glob("*hipblaslt.dll", name) ||
           str_glob("libhipblaslt.so*", name);
}

static void find_blas_library(struct inspection *inspection)
{
    inspection->is_blas = is_blas_name(path_base(inspection->path));
    const struct library_load *load = library_loads_find(&inspection->loads, "*rocblas.*");
    inspection->blas_library = str_dup(inspection->is_blas ? inspection->path : load ? load->path : NULL);
}

static bool inspect_kernel_dir(struct inspection *inspection, struct err *err)
{
    inspection->is_blas = true;
    inspection->blas_dir = str_dup(inspection->path);
    kernels_dir_targets(inspection->blas_dir, &inspection->blas_targets);
    if (inspection->blas_targets.count)
        return true;
    err_set(err, ERR_UNSUPPORTED, "'%s' is a folder, and not one of BLAS kernel files", inspection->path);
    return err_next_step(err, "name a program or a library in it, or for a whole app run: gfxrun doctor FOLDER");
}

bool inspection_make(struct inspection *inspection, const char *path, const struct library_search *search,
                     struct err *err)
{
    *inspection = (struct inspection){ .path = os_absolute(path) };
    if (os_is_dir(path))
        return inspect_kernel_dir(inspection, err);
    if (!binary_read(&inspection->binary, path, BINARY_GPU_CODE, err))
        return false;
    if (inspection->binary.import_count && !library_resolve(&inspection->loads, path, search, err))
        return false;
    find_blas_library(inspection);
    if (inspection->blas_library)
        inspection->blas_dir = kernels_blas_dir(inspection->blas_library, search->env);
    kernels_dir_targets(inspection->blas_dir, &inspection->blas_targets);
    return true;
}

static bool has_own_code(const struct inspection *inspection)
{
    return inspection->binary.gpu.sets.count || inspection->binary.gpu.kpack_patterns.count;
}

void inspection_targets(const struct inspection *inspection, struct strlist *targets)
{
    bool by_files = inspection->is_blas && !has_own_code(inspection);
    strlist_extend(targets, by_files ? &inspection->blas_targets : &inspection->binary.gpu.targets);
}

static bool lacks(const struct inspection *inspection, const char *what, const struct strlist *built,
                  const char *target, struct err *err)
{
    char *list = strlist_join(built, ", ");
    struct gpu_target_text override = gpu_target_override_for(built, target);
    err_set(err, ERR_UNSUPPORTED, "'%s' has no %s for %s%s%s", path_base(inspection->path), what, target,
            built->count ? ", only for " : "", list);
    free(list);
    if (override.text[0] && inspection->binary.format != BINARY_PE)
        return err_next_step(err, "build it for %s; until then HSA_OVERRIDE_GFX_VERSION=%s may let it run", target,
                             override.text);
    return err_next_step(err, "build it for %s", target);
}

bool inspection_require(const struct inspection *inspection, const char *target, struct err *err)
{
    const struct binary_gpu_code *code = &inspection->binary.gpu;
    const char *name = path_base(inspection->path);
    enum kernel_cover cover = kernels_cover(code, target);
    if (!has_own_code(inspection) && !inspection->is_blas) {
        err_set(err, ERR_UNSUPPORTED, "'%s' has no GPU code at all", name);
        return err_next_step(err, "name the library that has it; in llama.cpp that is ggml-hip");
    }
    if (cover == KERNELS_NONE && code->kpack_patterns.count) {
        err_set(err, ERR_UNSUPPORTED, "'%s' has no kpack archive for %s", name, target);
        return err_next_step(err, "put that target's archive at '%s', relative to it", code->kpack_patterns.items[0]);
    }
    if (cover == KERNELS_NONE)
        return lacks(inspection, "code", &code->targets, target, err);
    if (cover == KERNELS_SOME) {
        err_set(err, ERR_UNSUPPORTED, "only some of the source files in '%s' were built for %s", name, target);
        return err_next_step(err, "build all of it again, with one list of targets");
    }
    if (inspection->is_blas && !gpu_targets_run(&inspection->blas_targets, target))
        return lacks(inspection, "kernel files", &inspection->blas_targets, target, err);
    return true;
}

void inspection_release(struct inspection *inspection)
{
    free(inspection->path);
    free(inspection->blas_library);
    free(inspection->blas_dir);
    binary_release(&inspection->binary);
    library_loads_release(&inspection->loads);
    strlist_release(&inspection->blas_targets);
    *inspection = (struct inspection){ 0 };
}
