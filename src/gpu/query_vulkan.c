#include "base/str.h"
#include "gpu/abi.h"
#include "gpu/internal.h"
#include "gpu/query.h"
#include "os/lib.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define VULKAN_1(minor) (1U << 22 | (minor) << 12)
#define MAX_EXTENSIONS 4096

struct application_info {
    uint32_t type;
    const void *next;
    const char *name;
    uint32_t version;
    const char *engine;
    uint32_t engine_version, api_version;
};

struct instance_info {
    uint32_t type;
    const void *next;
    uint32_t flags;
    const struct application_info *application;
    uint32_t layer_count;
    const void *layers;
    uint32_t extension_count;
    const void *extensions;
};

/* Room for any structure that starts with a type and a link. */
union record {
    struct {
        uint32_t type;
        void *next;
    } head;
    char bytes[ABI_VK_ROOM];
};

struct vulkan {
    int (*create)(const struct instance_info *info, const void *allocator, void **instance);
    void (*destroy)(void *instance, const void *allocator);
    int (*list)(void *instance, uint32_t *count, void **devices);
    int (*extensions)(void *device, const char *layer, uint32_t *count, void *extensions);
    void (*properties)(void *device, void *properties);
    void (*memory)(void *device, void *properties);
};

static bool bind_functions(struct vulkan *vk, struct os_lib *lib)
{
    vk->create = (int (*)(const struct instance_info *, const void *, void **))os_lib_function(lib, "vkCreateInstance");
    vk->destroy = (void (*)(void *, const void *))os_lib_function(lib, "vkDestroyInstance");
    vk->list = (int (*)(void *, uint32_t *, void **))os_lib_function(lib, "vkEnumeratePhysicalDevices");
    vk->extensions =
        (int (*)(void *, const char *, uint32_t *, void *))os_lib_function(lib, "vkEnumerateDeviceExtensionProperties");
    vk->properties = (void (*)(void *, void *))os_lib_function(lib, "vkGetPhysicalDeviceProperties2");
    vk->memory = (void (*)(void *, void *))os_lib_function(lib, "vkGetPhysicalDeviceMemoryProperties");
    return vk->create && vk->destroy && vk->list && vk->extensions && vk->properties && vk->memory;
}

static uint32_t u32_at(const union record *record, size_t offset)
{
    uint32_t value;
    memcpy(&value, record->bytes + offset, sizeof value);
    return value;
}

static bool has_extension(const struct vulkan *vk, void *handle, const char *name)
{
    uint32_t count = MAX_EXTENSIONS;
    bool found = false;
    char *extensions = mem_alloc(count, ABI_VK_EXTENSION_SIZE);
    if (vk->extensions(handle, NULL, &count, extensions) >= 0)
        for (size_t i = 0; i < count && !found; i++)
            found = str_eq(extensions + i * ABI_VK_EXTENSION_SIZE, name);
    free(extensions);
    return found;
}

static uint64_t largest_local_heap(const struct vulkan *vk, void *handle)
{
    union record memory = { .bytes = { 0 } };
    uint64_t largest = 0, size;
    vk->memory(handle, &memory);
    for (size_t i = 0; i < MIN_OF(u32_at(&memory, ABI_VK_HEAP_COUNT), ABI_VK_MAX_HEAPS); i++) {
        size_t heap = ABI_VK_HEAPS + i * ABI_VK_HEAP_SIZE;
        memcpy(&size, memory.bytes + heap, sizeof size);
        if (u32_at(&memory, heap + sizeof size) & ABI_VK_HEAP_LOCAL)
            largest = MAX_OF(largest, size);
    }
    return largest;
}

/* Chains `record` onto `main`, for the driver to fill. */
static void ask_for(union record *main, union record *record, uint32_t type)
{
    record->head.type = type;
    record->head.next = main->head.next;
    main->head.next = record;
}

static void describe(struct gpu_device *device, const struct vulkan *vk, void *handle)
{
    union record main = { .bytes = { 0 } }, id = main, driver = main, pci = main;
    main.head.type = ABI_VK_TYPE_PROPERTIES;
    vk->properties(handle, &main);
    if (u32_at(&main, ABI_VK_API_VERSION) >= VULKAN_1(1))
        ask_for(&main, &id, ABI_VK_TYPE_ID);
    if (u32_at(&main, ABI_VK_API_VERSION) >= VULKAN_1(2))
        ask_for(&main, &driver, ABI_VK_TYPE_DRIVER);
    if (has_extension(vk, handle, "VK_EXT_pci_bus_info"))
        ask_for(&main, &pci, ABI_VK_TYPE_PCI);
    vk->properties(handle, &main);

    uint32_t kind = u32_at(&main, ABI_VK_KIND);
    GPU_SET_TEXT(device->name, main.bytes + ABI_VK_NAME);
    device->vendor_id = u32_at(&main, ABI_VK_VENDOR);
    device->device_id = u32_at(&main, ABI_VK_DEVICE);
    device->software = kind == ABI_VK_KIND_CPU;
    if (kind == ABI_VK_KIND_INTEGRATED || kind == ABI_VK_KIND_DISCRETE)
        device->integrated = kind == ABI_VK_KIND_INTEGRATED ? OS_YES : OS_NO;
    device->memory_bytes = largest_local_heap(vk, handle);
    if (u32_at(&id, ABI_VK_LUID_VALID))
        memcpy(&device->luid, id.bytes + ABI_VK_LUID, sizeof device->luid);
    snprintf(device->driver, sizeof device->driver, "%s %s", driver.bytes + ABI_VK_DRIVER_NAME,
             driver.bytes + ABI_VK_DRIVER_INFO);
    str_trim(device->driver);
    if (pci.head.type)
        snprintf(device->pci, sizeof device->pci, "%04x:%02x:%02x.%x", u32_at(&pci, ABI_VK_PCI_DOMAIN),
                 u32_at(&pci, ABI_VK_PCI_DOMAIN + 4), u32_at(&pci, ABI_VK_PCI_DOMAIN + 8),
                 u32_at(&pci, ABI_VK_PCI_DOMAIN + 12));
}

void gpu_query_vulkan(struct gpu_probe *probe)
{
    struct err err = { 0 };
    struct vulkan vk;
    struct application_info application = { .type = ABI_VK_TYPE_APPLICATION, .api_version = VULKAN_1(2) };
    struct instance_info info = { .type = ABI_VK_TYPE_INSTANCE, .application = &application };
    void *instance = NULL, *handles[GPU_MAX_COUNT];
    uint32_t count = GPU_MAX_COUNT;
    struct os_lib *lib = os_lib_open(os_platform.kind == OS_WINDOWS ? "vulkan-1.dll" : "libvulkan.so.1", &err);
    *probe = (struct gpu_probe){ .outcome = GPU_PROBE_NO_LIBRARY };
    if (!lib || !bind_functions(&vk, lib)) {
        GPU_SET_TEXT(probe->error, lib ? "the Vulkan loader is older than 1.1" : err.message);
        return;
    }
    probe->outcome = GPU_PROBE_ANSWERED;
    int status = vk.create(&info, NULL, &instance);
    if (status != 0) {
        snprintf(probe->error, sizeof probe->error, "no Vulkan driver started (error %d)", status);
        return;
    }
    status = vk.list(instance, &count, handles);
    for (size_t i = 0; status >= 0 && i < count; i++)
        describe(ARRAY_PUSH(probe->devices, probe->count), &vk, handles[i]);
    if (!probe->count)
        GPU_SET_TEXT(probe->error, "Vulkan lists no device");
    vk.destroy(instance, NULL);
}
