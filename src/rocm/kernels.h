/* kernels.h: which GPUs a library has code for, in itself or in the kernel files beside it. */
#ifndef GFXRUN_ROCM_KERNELS_H
#define GFXRUN_ROCM_KERNELS_H
#include "binary/binary.h"
#include "rocm/runtime.h"

enum kernel_cover {
    KERNELS_UNKNOWN, /* no GPU code was found, or only SPIR-V, which is compiled at load time */
    KERNELS_NONE,
    KERNELS_SOME, /* some source files were built for it and some were not */
    KERNELS_ALL,
};
/* Pure. Generic targets count. */
enum kernel_cover kernels_cover(const struct binary_gpu_code *code, const char *target);

/* The folder of kernel files that belongs to a rocBLAS or hipBLASLt library, given by its path; NULL if it has none.
 * With an env, ROCBLAS_TENSILE_LIBPATH or HIPBLASLT_TENSILE_LIBPATH wins, as it does in the library. */
char *kernels_blas_dir(const char *library, const struct strlist *env);
/* Appends, sorted, the targets that such a folder serves. NULL or a missing folder adds none. */
void kernels_dir_targets(const char *dir, struct strlist *targets);
/* Both steps for a runtime's rocBLAS. Test the result with gpu_targets_run. */
void kernels_runtime_targets(const struct runtime *runtime, struct strlist *targets);
#endif
