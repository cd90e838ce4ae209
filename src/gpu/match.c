/* One GPU across the OS, HIP and Vulkan, each of which numbers devices its own way. */
#include "base/str.h"
#include "gpu/internal.h"
#include "gpu/probe.h"

static bool same_chip(const struct gpu *gpu, const struct gpu_device *device)
{
    if ((gpu->luid && device->luid) || (gpu->pci[0] && device->pci[0]) || gpu->vendor_id != device->vendor_id)
        return false;
    if (gpu->device_id && device->device_id)
        return gpu->device_id == device->device_id;
    return device->target[0] && str_eq(gpu->target, device->target);
}

const struct gpu *gpu_survey_match(const struct gpu_survey *survey, const struct gpu_device *device)
{
    const struct gpu *found = gpu_survey_by_pci(survey, device->pci);
    for (size_t i = 0; i < survey->count && device->luid; i++)
        if (survey->gpus[i].luid == device->luid)
            return &survey->gpus[i];
    if (found || device->software)
        return found;
    for (size_t i = 0; i < survey->count; i++) {
        if (!same_chip(&survey->gpus[i], device))
            continue;
        if (found)
            return NULL;
        found = &survey->gpus[i];
    }
    return found;
}

/* A device that could be either of two identical cards is neither of them, and no third. */
static bool is_new(const struct gpu_survey *survey, const struct gpu_device *device)
{
    for (size_t i = 0; i < survey->count; i++)
        if (same_chip(&survey->gpus[i], device))
            return false;
    return !device->software && survey->count < GPU_MAX_COUNT;
}

static struct gpu *merge(struct gpu_survey *survey, const struct gpu_device *device)
{
    const struct gpu *match = gpu_survey_match(survey, device);
    if (!match && !is_new(survey, device))
        return NULL;
    struct gpu *gpu = match ? &survey->gpus[match - survey->gpus] : gpu_survey_add(survey);
    if (!gpu->name[0])
        GPU_SET_TEXT(gpu->name, device->name);
    if (!gpu->target[0])
        GPU_SET_TEXT(gpu->target, device->target);
    if (!gpu->pci[0])
        GPU_SET_TEXT(gpu->pci, device->pci);
    gpu->luid = gpu->luid ? gpu->luid : device->luid;
    gpu->vendor_id = gpu->vendor_id ? gpu->vendor_id : device->vendor_id;
    gpu->device_id = gpu->device_id ? gpu->device_id : device->device_id;
    gpu->integrated = gpu->integrated ? gpu->integrated : device->integrated;
    gpu->memory_bytes = gpu->memory_bytes ? gpu->memory_bytes : device->memory_bytes;
    gpu_complete(gpu);
    return gpu;
}

void gpu_survey_add_hip(struct gpu_survey *survey, const struct gpu_probe *probe)
{
    bool complete = probe->outcome == GPU_PROBE_ANSWERED && probe->count;
    for (size_t i = 0; i < survey->count && complete; i++)
        survey->gpus[i].hip_index = -1;
    for (size_t i = 0; i < probe->count; i++) {
        struct gpu *gpu = merge(survey, &probe->devices[i]);
        if (gpu)
            gpu->hip_index = (int)i;
    }
}

void gpu_survey_add_vulkan(struct gpu_survey *survey, const struct gpu_probe *probe)
{
    for (size_t i = 0; i < probe->count; i++) {
        struct gpu *gpu = merge(survey, &probe->devices[i]);
        if (gpu && gpu->vulkan_index < 0) /* two drivers list one card twice */
            gpu->vulkan_index = (int)i;
    }
}
