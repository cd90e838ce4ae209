/* abi.h: the few fields of HIP's and Vulkan's structures that a probe reads, so that building needs neither SDK.
 * tests/e2e/test_gpus_real.py checks every number here against the real headers. */
#ifndef GFXRUN_GPU_ABI_H
#define GFXRUN_GPU_ABI_H

/* Byte offsets in hipDeviceProp_t: R0600 from HIP 6 on, R0000 before. The name comes first in both. */
enum {
    ABI_HIP_PROPERTIES_ROOM = 4096,
    ABI_HIP_TEXT_SIZE = 256,
    ABI_HIP6_LUID = 272,
    ABI_HIP6_MEMORY = 288,
    ABI_HIP6_INTEGRATED = 396,
    ABI_HIP6_ARCH = 1160,
    ABI_HIP5_MEMORY = 256,
    ABI_HIP5_INTEGRATED = 652,
    ABI_HIP5_ARCH = 396,
};

/* Vulkan: each structure's sType, and byte offsets from its start. */
enum {
    ABI_VK_ROOM = 2048,
    ABI_VK_TYPE_APPLICATION = 0,
    ABI_VK_TYPE_INSTANCE = 1,
    ABI_VK_TYPE_PROPERTIES = 1000059001,
    ABI_VK_API_VERSION = 16,
    ABI_VK_VENDOR = 24,
    ABI_VK_DEVICE = 28,
    ABI_VK_KIND = 32,
    ABI_VK_NAME = 36,
    ABI_VK_KIND_INTEGRATED = 1,
    ABI_VK_KIND_DISCRETE = 2,
    ABI_VK_KIND_CPU = 4,
    ABI_VK_TYPE_ID = 1000071004,
    ABI_VK_LUID = 48,
    ABI_VK_LUID_VALID = 60,
    ABI_VK_TYPE_DRIVER = 1000196000,
    ABI_VK_DRIVER_NAME = 20,
    ABI_VK_DRIVER_INFO = 276,
    ABI_VK_TYPE_PCI = 1000212000,
    ABI_VK_PCI_DOMAIN = 16, /* then bus, device and function */
    ABI_VK_EXTENSION_SIZE = 260,
    ABI_VK_HEAP_COUNT = 260,
    ABI_VK_HEAPS = 264,
    ABI_VK_HEAP_SIZE = 16, /* bytes, then flags */
    ABI_VK_MAX_HEAPS = 16,
    ABI_VK_HEAP_LOCAL = 1,
};
#endif
