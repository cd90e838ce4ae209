/* memory.h: GPU memory in use at this moment. An idle GPU's memory may be moved out, so ask while it works. */
#ifndef GFXRUN_GPU_MEMORY_H
#define GFXRUN_GPU_MEMORY_H
#include "gpu/survey.h"

/* Each is false, with a zeroed result, where the OS does not say. `gpu` comes from a survey of this boot. */
bool gpu_memory_of_process(const struct gpu *gpu, int pid, struct os_gpu_memory *memory);
/* gpu_usable_memory, less what is in use. */
bool gpu_memory_free(const struct gpu_survey *survey, const struct gpu *gpu, uint64_t *bytes);
#endif
