#include "rocm/kernels.h"
#include "base/path.h"
#include "base/str.h"
#include "gpu/target.h"
#include "os/env.h"
#include "os/fs.h"
#include "rocm/tree.h"
#include <stdlib.h>
#include <string.h>

enum kernel_cover kernels_cover(const struct binary_gpu_code *code, const char *target)
{
    size_t running = 0, portable = 0;
    if (code->kpack_patterns.count && !code->sets.count)
        return KERNELS_NONE;
    for (size_t i = 0; i < code->sets.count; i++) {
        struct strlist built = { 0 };
        strlist_split(&built, code->sets.items[i], ",");
        if (gpu_targets_run(&built, target))
            running++;
        else if (strlist_has(&built, "amdgcnspirv"))
            portable++;
        strlist_release(&built);
    }
    if (running + portable < code->sets.count)
        return running ? KERNELS_SOME : KERNELS_NONE;
    return running && !portable ? KERNELS_ALL : KERNELS_UNKNOWN;
}

/* Distributions put a version between the two: rocblas/4.4.0/library. */
static char *library_dir_under(const char *parent)
{
    struct strlist versions = { 0 };
    char *dir = path_join(parent, "library");
    if (!os_is_dir(dir))
        os_list_matching(parent, "*.*", &versions);
    for (size_t i = versions.count; i > 0 && !os_is_dir(dir); i--)
        str_take(&dir, path_join(versions.items[i - 1], "library"));
    if (!os_is_dir(dir))
        str_take(&dir, NULL);
    strlist_release(&versions);
    return dir;
}

char *kernels_blas_dir(const char *library, const struct strlist *env)
{
    bool lt = str_ifind(path_base(library), "hipblaslt") != NULL;
    const char *chosen = env ? os_env_get(env, lt ? "HIPBLASLT_TENSILE_LIBPATH" : "ROCBLAS_TENSILE_LIBPATH") : NULL;
    if (!str_empty(chosen))
        return str_dup(chosen);
    char *beside = path_dir(library);
    char *parent = path_join(beside, lt ? "hipblaslt" : "rocblas");
    char *dir = library_dir_under(parent);
    free(parent);
    free(beside);
    return dir;
}

/* The index, such as TensileLibrary_lazy_gfx1100.dat, is what the library opens first. Where one index serves all
 * targets, each target's Kernels.so-000-gfx1100.hsaco tells. */
static void add_file_target(const char *name, bool shared_index, struct strlist *targets)
{
    const char *start = strstr(name, "gfx");
    bool index = str_starts(name, "TensileLibrary_lazy_gfx") || str_glob("TensileLibrary_gfx*.dat*", name) ||
                 str_glob("TensileLibrary_gfx*.yaml", name);
    if (!start || !(index || (shared_index && str_starts(name, "Kernels.so-"))))
        return;
    const char *generic = str_after(start, "-generic");
    char *target = str_ndup(start, generic ? (size_t)(generic - start) : 3 + strspn(start + 3, "0123456789abcdef"));
    if (generic || gpu_target_is_valid(target))
        strlist_add_unique(targets, target);
    free(target);
}

static void add_dir_targets(const char *dir, struct strlist *targets)
{
    struct strlist names = { 0 };
    os_list_dir(dir, &names, NULL);
    bool shared_index = strlist_has(&names, "TensileLibrary.dat") || strlist_has(&names, "TensileLibrary.yaml");
    for (size_t i = 0; i < names.count; i++)
        add_file_target(names.items[i], shared_index, targets);
    strlist_release(&names);
}

void kernels_dir_targets(const char *dir, struct strlist *targets)
{
    struct strlist dirs = { 0 };
    if (!dir)
        return;
    strlist_add(&dirs, dir);
    os_list_matching(dir, "gfx*", &dirs);
    for (size_t i = 0; i < dirs.count; i++)
        add_dir_targets(dirs.items[i], targets);
    strlist_sort(targets);
    strlist_release(&dirs);
}

void kernels_runtime_targets(const struct runtime *runtime, struct strlist *targets)
{
    char *dir = runtime->rocblas_library ? kernels_blas_dir(runtime->rocblas_library, NULL) : NULL;
    kernels_dir_targets(dir, targets);
    free(dir);
}
