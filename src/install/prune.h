/* prune.h: which parts of a ROCm archive llama.cpp needs. Wheels and tarballs both end up in the tarball's layout. */
#ifndef GFXRUN_INSTALL_PRUNE_H
#define GFXRUN_INSTALL_PRUNE_H
#include "base/err.h"
#include "base/strlist.h"

/* Pure; the `place` of net/archive.h, whose context is the strlist of gfx targets (empty: all). Keeps every shared
 * library, and the BLAS kernels of those targets. */
const char *prune_place(void *targets, const char *name);
/* Removes the shared libraries that HIP and BLAS do not import, directly or through others. Their names change from
 * one ROCm version to the next, so this reads the import tables. */
bool prune_libraries(const char *root, struct err *err);
#endif
