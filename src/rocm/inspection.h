/* inspection.h: all that can be told of a file without running it, and whether it has code for a GPU. */
#ifndef GFXRUN_ROCM_INSPECTION_H
#define GFXRUN_ROCM_INSPECTION_H
#include "binary/search.h"
#include "rocm/kernels.h"

struct inspection {
    char *path;
    struct binary binary;
    struct library_loads loads;
    /* If it is rocBLAS or hipBLASLt, that library. Else the rocBLAS that it will load; else NULL. */
    char *blas_library;
    bool is_blas;
    char *blas_dir; /* NULL if the kernel files are missing */
    struct strlist blas_targets;
};

/* `path` may also be a folder of BLAS kernel files. Release inspection either way. */
bool inspection_make(struct inspection *inspection, const char *path, const struct library_search *search,
                     struct err *err);
/* Appends the targets that the file itself serves. */
void inspection_targets(const struct inspection *inspection, struct strlist *targets);
/* Pure. False, saying what is lacking, unless the file itself has all of its code for that target. */
bool inspection_require(const struct inspection *inspection, const char *target, struct err *err);
void inspection_release(struct inspection *inspection);
#endif
