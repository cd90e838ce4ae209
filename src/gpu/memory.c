#include "gpu/memory.h"

bool gpu_memory_of_process(const struct gpu *gpu, int pid, struct os_gpu_memory *memory)
{
    *memory = (struct os_gpu_memory){ 0 };
    return pid > 0 && os_gpu_memory(gpu->pci, gpu->luid, pid, memory);
}

bool gpu_memory_free(const struct gpu_survey *survey, const struct gpu *gpu, uint64_t *bytes)
{
    struct os_gpu_memory used;
    uint64_t usable = gpu_usable_memory(survey, gpu);
    *bytes = 0;
    if (!usable || !os_gpu_memory(gpu->pci, gpu->luid, 0, &used))
        return false;
    uint64_t taken = used.dedicated_bytes;
    if (usable > gpu->memory_bytes)
        taken = used.shared_bytes + (survey->os == OS_WINDOWS ? used.dedicated_bytes : 0);
    *bytes = usable - MIN_OF(taken, usable);
    return true;
}
