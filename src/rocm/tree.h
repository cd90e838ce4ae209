/* tree.h: for the files of rocm/ alone. */
#ifndef GFXRUN_ROCM_TREE_H
#define GFXRUN_ROCM_TREE_H
#include "rocm/runtime.h"

/* Fills the libraries and their folders from runtime->root, and the version if the tree gives one. */
void runtime_scan(struct runtime *runtime);
/* Whether this very folder has a HIP or BLAS library. */
bool runtime_dir_has_library(const char *dir);
#endif
