/* ensure.h: what the commands that need an engine ask of the installer. */
#ifndef GFXRUN_INSTALL_ENSURE_H
#define GFXRUN_INSTALL_ENSURE_H
#include "base/progress.h"

/* Makes sure that an engine is registered and active; one small file is read when it already is. Otherwise takes one
 * from this machine, from llama.cpp's releases or from Debian testing. It announces that download and asks nothing. */
bool install_ensure_engine(const struct progress *progress, struct err *err);

/* Call before choosing a stack. If this machine has an AMD GPU that the engine can reach only through ROCm, and ROCm is
 * not installed, asks whether to install it now. A refusal or a failure is reported and leaves the CPU; false only
 * when cancelled. Nearly free on other machines, and once the user has answered. */
bool install_rocm_if_only_way(const struct progress *progress, struct err *err);
/* The same offer, for when Vulkan lists the GPU but has failed on it. True if ROCm was installed just now. */
bool install_rocm_after_fallback(const struct progress *progress);

/* Call after the first answer, with the backend that gave it ("vulkan", "cpu", ...). Where ROCm would serve a GPU here
 * and is not installed, says how to get it; where it cannot, says why. Speaks once for a set of GPUs and a driver,
 * and uses no network. */
void install_offer_rocm(const char *backend, const struct progress *progress);
#endif
