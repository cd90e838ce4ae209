/* A HIP runtime that lists the simulated machine's GPUs. It reads masks by its own code, not the product's.
 * tests/support/machines.py writes each copy's behaviour into the file, so that it follows links and copies. */
#include "../os/sim.h"
#include "os/system.h"
#include "test_hip.h"
#include <signal.h>
#include <stdio.h>

#define MAX_DEVICES 16
#define MARKER "TEST-HIP-IDENTITY:"

static volatile char marked_identity[96] = MARKER "good";
static yyjson_doc *machine;
static yyjson_val *devices[MAX_DEVICES];
static int device_count = -1, current;

EXPORT const char *testHipIdentity(void)
{
    return (const char *)marked_identity + strlen(MARKER);
}

static bool behaves(const char *behaviour)
{
    const char *identity = testHipIdentity();
    return strcspn(identity, " ") == strlen(behaviour) && str_starts(identity, behaviour);
}

/* In a sanitized build too, it is the OS that ends the process. */
__attribute__((no_sanitize("address", "undefined"))) static void crash_if(const char *behaviour)
{
    static int *volatile nowhere;
    if (!behaves(behaviour))
        return;
    signal(SIGSEGV, SIG_DFL);
    *nowhere = 1; /* NOLINT(clang-analyzer-core.NullDereference) */
}

static int named_device(const char *token)
{
    int64_t index;
    for (int i = 0; i < device_count && str_starts(token, "GPU-"); i++)
        if (str_starts(json_str(devices[i], "uuid"), token))
            return i;
    return str_to_int(token, &index) && index >= 0 && index < device_count ? (int)index : -1;
}

static bool apply_mask(const char *variable)
{
    struct strlist tokens = { 0 };
    yyjson_val *kept[MAX_DEVICES];
    bool chosen[MAX_DEVICES] = { false };
    int count = 0, index;
    char *value = os_getenv_raw(variable);
    if (!value)
        return false;
    strlist_split(&tokens, value, ",");
    for (size_t i = 0; i < tokens.count && (index = named_device(tokens.items[i])) >= 0; i++) {
        if (!chosen[index])
            kept[count++] = devices[index];
        chosen[index] = true;
    }
    for (int i = 0, n = 0; i < device_count && os_platform.kind == OS_WINDOWS; i++)
        if (chosen[i])
            kept[n++] = devices[i];
    memcpy(devices, kept, (size_t)count * sizeof kept[0]);
    device_count = count;
    strlist_release(&tokens);
    free(value);
    return true;
}

/* False if an override is malformed. */
static bool device_target(yyjson_val *device, char *target, size_t size)
{
    char name[48], rest;
    unsigned major = 0, minor = 0, step = 0;
    snprintf(name, sizeof name, "HSA_OVERRIDE_GFX_VERSION_%d", (int)json_int(device, "node", 0));
    char *value = os_getenv_raw(name);
    value = value ? value : os_getenv_raw("HSA_OVERRIDE_GFX_VERSION");
    bool overridden = value && os_platform.kind == OS_LINUX;
    bool ok = !overridden || sscanf(value, "%u.%u.%u%c", &major, &minor, &step, &rest) == 3;
    if (overridden)
        snprintf(target, size, "gfx%u%x%x", major, minor, step);
    else
        str_copy(target, size, json_str(device, "target"));
    free(value);
    return ok;
}

static int start(void)
{
    char target[32];
    if (device_count >= 0)
        return device_count ? 0 : HIP_NO_DEVICE;
    crash_if("crash-at-start");
    while (behaves("hang"))
        os_sleep_ms(1000);
    machine = sim_load();
    yyjson_arr_iter iter = sim_list(machine, "hip");
    bool ok = !behaves("no-device");
    device_count = 0;
    for (yyjson_val *item; device_count < MAX_DEVICES && (item = yyjson_arr_iter_next(&iter));) {
        devices[device_count++] = item;
        ok &= device_target(item, target, sizeof target);
    }
    if (os_platform.kind == OS_LINUX)
        apply_mask("ROCR_VISIBLE_DEVICES");
    if (!apply_mask("HIP_VISIBLE_DEVICES"))
        apply_mask("CUDA_VISIBLE_DEVICES");
    device_count = ok ? device_count : 0;
    return device_count ? 0 : HIP_NO_DEVICE;
}

static int check_device(int device)
{
    int status = start();
    return status || (device >= 0 && device < device_count) ? status : HIP_INVALID_DEVICE;
}

EXPORT int hipGetDeviceCount(int *count)
{
    int status = start();
    *count = device_count;
    return status;
}

EXPORT int hipSetDevice(int device)
{
    int status = check_device(device);
    current = status ? current : device;
    return status;
}

EXPORT int hipGetDevice(int *device)
{
    *device = current;
    return start();
}

EXPORT int hipGetDevicePropertiesR0600(struct hip_properties *properties, int device)
{
    int status = check_device(device);
    if (status)
        return status;
    memset(properties, 0, sizeof *properties);
    SIM_TEXT(properties->name, devices[device], "name");
    device_target(devices[device], properties->gcnArchName, sizeof properties->gcnArchName);
    properties->luid = os_platform.kind == OS_WINDOWS ? (uint64_t)json_int(devices[device], "luid", 0) : 0;
    properties->totalGlobalMem = (uint64_t)json_int(devices[device], "memory", 0);
    properties->integrated = json_bool(devices[device], "integrated", false);
    return 0;
}

EXPORT int hipDeviceGetPCIBusId(char *text, int size, int device)
{
    int status = check_device(device);
    if (!status)
        str_copy(text, (size_t)size, json_str(devices[device], "pci"));
    return status;
}

EXPORT int hipMemGetInfo(size_t *free_bytes, size_t *total_bytes)
{
    int status = start();
    crash_if("crash-at-memory");
    *free_bytes = *total_bytes = 0;
    if (status || behaves("mismatched") || behaves("no-memory-info"))
        return status ? status : HIP_INVALID_VALUE;
    *total_bytes = (size_t)json_int(devices[current], "memory", 0);
    *free_bytes = *total_bytes - MIN_OF(*total_bytes, (size_t)json_int(devices[current], "used", 0));
    return 0;
}

EXPORT int hipLaunchKernel(void)
{
    int status = start();
    crash_if("crash");
    return !status && behaves("mismatched") ? HIP_INVALID_VALUE : status;
}

EXPORT int hipRuntimeGetVersion(int *version)
{
    *version = 71460850;
    return 0;
}

EXPORT const char *hipGetErrorString(int code)
{
    switch (code) {
    case 0:
        return "no error";
    case HIP_INVALID_VALUE:
        return "invalid argument";
    case HIP_INVALID_DEVICE_FUNCTION:
        return "invalid device function";
    case HIP_NO_DEVICE:
        return "no ROCm-capable device is detected";
    default:
        return "invalid device ordinal";
    }
}
