/* query.h: the child's side of a probe, which loads a vendor's library into this process. */
#ifndef GFXRUN_GPU_QUERY_H
#define GFXRUN_GPU_QUERY_H
#include "gpu/probe.h"

/* The child prints its state as JSON after this, on one line, each time it has learnt more. The last line counts. */
#define GPU_PROBE_MARKER "gfxrun-probe: "

/* Called before each step that may crash. The library is never unloaded. */
typedef void (*gpu_query_checkpoint)(const struct gpu_probe *probe);
void gpu_query_hip(struct gpu_probe *probe, const char *library, gpu_query_checkpoint checkpoint);
void gpu_query_vulkan(struct gpu_probe *probe);
#endif
