/* The double's ROCm backend. Like the real one it imports HIP and hipBLAS, and carries a bundle of GPU code. */
#include "backend.h"
#include "test_hip.h"
#include <string.h>

#ifdef _WIN32
#define GPU_CODE_SECTION ".hip_fat"
#else
#define GPU_CODE_SECTION ".hip_fatbin"
#endif

EXPORT __attribute__((section(GPU_CODE_SECTION), used)) const char double_gpu_code[4096] =
    "gfxrun: the test writes an offload bundle over this";

static bool describe(int device, struct backend_device *description)
{
    struct hip_properties properties;
    size_t free_bytes = 0, total_bytes = 0;
    int count = 0;
    if (hipGetDeviceCount(&count) || device >= count || hipGetDevicePropertiesR0600(&properties, device))
        return false;
    memcpy(description->name, properties.name, sizeof description->name);
    memcpy(description->target, properties.gcnArchName, sizeof description->target);
    description->memory_bytes = hipSetDevice(device) || hipMemGetInfo(&free_bytes, &total_bytes) ? 0 : total_bytes;
    return true;
}

static int start(int device)
{
    void *handle;
    return hipSetDevice(device) || hipblasCreate(&handle);
}

static int compute(int device)
{
    return hipSetDevice(device) || hipLaunchKernel();
}

EXPORT const struct backend double_backend = { describe, start, compute };
