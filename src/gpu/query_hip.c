#include "base/str.h"
#include "gpu/abi.h"
#include "gpu/internal.h"
#include "gpu/query.h"
#include "os/lib.h"
#include <stdio.h>
#include <string.h>

struct hip {
    int (*count)(int *count);
    int (*properties)(void *properties, int device);
    int (*pci)(char *text, int size, int device);
    int (*select)(int device);
    int (*memory)(size_t *free_bytes, size_t *total_bytes);
    int (*version)(int *version);
    const char *(*error_text)(int code);
    bool old_layout;
};

static bool bind_functions(struct hip *hip, struct os_lib *lib)
{
    os_function properties = os_lib_function(lib, "hipGetDevicePropertiesR0600");
    hip->old_layout = !properties;
    hip->properties = (int (*)(void *, int))(properties ? properties : os_lib_function(lib, "hipGetDeviceProperties"));
    hip->count = (int (*)(int *))os_lib_function(lib, "hipGetDeviceCount");
    hip->pci = (int (*)(char *, int, int))os_lib_function(lib, "hipDeviceGetPCIBusId");
    hip->select = (int (*)(int))os_lib_function(lib, "hipSetDevice");
    hip->memory = (int (*)(size_t *, size_t *))os_lib_function(lib, "hipMemGetInfo");
    hip->version = (int (*)(int *))os_lib_function(lib, "hipRuntimeGetVersion");
    hip->error_text = (const char *(*)(int))os_lib_function(lib, "hipGetErrorString");
    return hip->properties && hip->count && hip->pci && hip->select && hip->memory && hip->version && hip->error_text;
}

static void describe(struct gpu_device *device, const struct hip *hip, int index)
{
    _Alignas(16) char properties[ABI_HIP_PROPERTIES_ROOM] = { 0 };
    int integrated;
    device->vendor_id = GPU_VENDOR_AMD;
    if (hip->pci(device->pci, sizeof device->pci - 1, index) != 0)
        device->pci[0] = '\0';
    str_lower(device->pci);
    if (hip->properties(properties, index) != 0)
        return;
    properties[sizeof properties - 1] = '\0';
    GPU_SET_TEXT(device->name, properties);
    GPU_SET_TEXT(device->target, gpu_target_bare(properties + (hip->old_layout ? ABI_HIP5_ARCH : ABI_HIP6_ARCH)).text);
    memcpy(&device->memory_bytes, properties + (hip->old_layout ? ABI_HIP5_MEMORY : ABI_HIP6_MEMORY), 8);
    memcpy(&integrated, properties + (hip->old_layout ? ABI_HIP5_INTEGRATED : ABI_HIP6_INTEGRATED), sizeof integrated);
    device->integrated = integrated ? OS_YES : OS_NO;
    if (!hip->old_layout && os_platform.kind == OS_WINDOWS)
        memcpy(&device->luid, properties + ABI_HIP6_LUID, 8);
}

/* On Windows this call sets the device up, so it is where a runtime that does not fit the driver first fails. */
static void ask_memory(struct gpu_device *device, const struct hip *hip, int index)
{
    size_t free_bytes = 0, total_bytes = 0;
    device->memory_error = hip->select(index);
    if (!device->memory_error)
        device->memory_error = hip->memory(&free_bytes, &total_bytes);
    device->free_bytes = device->memory_error ? 0 : free_bytes;
}

void gpu_query_hip(struct gpu_probe *probe, const char *library, gpu_query_checkpoint checkpoint)
{
    struct err err = { 0 };
    struct hip hip;
    int version = 0, count = 0;
    struct os_lib *lib = os_lib_open(library, &err);
    *probe = (struct gpu_probe){ 0 };
    if (!lib || !bind_functions(&hip, lib)) {
        probe->outcome = GPU_PROBE_NO_LIBRARY;
        GPU_SET_TEXT(probe->error, lib ? "it lacks HIP's functions" : err.message);
        return;
    }
    if (hip.version(&version) == 0)
        snprintf(probe->version, sizeof probe->version, "%d.%d.%d", version / 10000000, version / 100000 % 100,
                 version % 100000);
    checkpoint(probe);
    int status = hip.count(&count);
    if (status != 0)
        GPU_SET_TEXT(probe->error, hip.error_text(status));
    for (int i = 0; status == 0 && i < MIN_OF(count, GPU_MAX_COUNT); i++)
        describe(ARRAY_PUSH(probe->devices, probe->count), &hip, i);
    for (size_t i = 0; i < probe->count; i++) {
        checkpoint(probe);
        ask_memory(&probe->devices[i], &hip, (int)i);
    }
    probe->outcome = GPU_PROBE_ANSWERED;
}
