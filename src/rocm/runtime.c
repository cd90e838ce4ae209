#include "rocm/runtime.h"
#include "base/path.h"
#include "base/rng.h"
#include "base/str.h"
#include "os/fs.h"
#include "rocm/kernels.h"
#include <stdlib.h>
#include <string.h>

void runtime_copy(struct runtime *copy, const struct runtime *runtime)
{
    *copy = (struct runtime){ .name = str_dup(runtime->name),
                              .version = str_dup(runtime->version),
                              .root = str_dup(runtime->root),
                              .source = str_dup(runtime->source),
                              .hip_library = str_dup(runtime->hip_library),
                              .hip_major = runtime->hip_major,
                              .hipblas_library = str_dup(runtime->hipblas_library),
                              .rocblas_library = str_dup(runtime->rocblas_library) };
    strlist_extend(&copy->lib_dirs, &runtime->lib_dirs);
}

void runtime_release(struct runtime *runtime)
{
    free(runtime->name);
    free(runtime->version);
    free(runtime->root);
    free(runtime->source);
    free(runtime->hip_library);
    free(runtime->hipblas_library);
    free(runtime->rocblas_library);
    strlist_release(&runtime->lib_dirs);
    *runtime = (struct runtime){ 0 };
}

bool runtime_is_present(const struct runtime *runtime)
{
    return runtime->lib_dirs.count > 0;
}

static uint64_t hash_file(uint64_t hash, const char *path)
{
    struct os_stat stat = { 0 };
    if (!path || !os_stat(path, &stat, NULL))
        return hash_bytes(hash, "", 1);
    hash = hash_bytes(hash, path, strlen(path) + 1);
    hash = hash_bytes(hash, &stat.size, sizeof stat.size);
    return hash_bytes(hash, &stat.mtime_ns, sizeof stat.mtime_ns);
}

uint64_t runtime_hash(uint64_t hash, const struct runtime *runtime)
{
    char *kernels = runtime->rocblas_library ? kernels_blas_dir(runtime->rocblas_library, NULL) : NULL;
    char *packs = runtime->rocblas_library ? str_format("%s/../../.kpack", runtime->rocblas_library) : NULL;
    if (packs)
        str_take(&packs, path_clean(packs));
    const char *paths[] = { runtime->hip_library, runtime->hipblas_library, runtime->rocblas_library, kernels, packs };
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        hash = hash_file(hash, paths[i]);
    free(packs);
    free(kernels);
    return hash;
}

void runtime_to_json(const struct runtime *runtime, yyjson_mut_doc *doc, yyjson_mut_val *object)
{
    struct strlist targets = { 0 };
    kernels_runtime_targets(runtime, &targets);
    json_add_str(doc, object, "name", runtime->name);
    json_add_str(doc, object, "version", runtime->version);
    json_add_str(doc, object, "path", runtime->root);
    json_add_str(doc, object, "source", runtime->source);
    json_add_str(doc, object, "hip_library", runtime->hip_library);
    json_add_count(doc, object, "hip_major", (uint64_t)runtime->hip_major);
    yyjson_mut_obj_add_bool(doc, object, "blas", runtime->hipblas_library && runtime->rocblas_library);
    json_add_strlist(doc, object, "targets", &targets);
    strlist_release(&targets);
}
