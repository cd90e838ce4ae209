/* test_hip.h: the part of HIP, hipBLAS and rocBLAS that the test libraries have. */
#ifndef GFXRUN_TESTS_TEST_HIP_H
#define GFXRUN_TESTS_TEST_HIP_H
#include <stddef.h>
#include <stdint.h>

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif

enum { HIP_INVALID_VALUE = 1, HIP_INVALID_DEVICE_FUNCTION = 98, HIP_NO_DEVICE = 100, HIP_INVALID_DEVICE = 101 };

/* hipDeviceProp_t as of HIP 6. */
struct hip_properties {
    char name[256], uuid[16];
    uint64_t luid;
    char unused1[8];
    uint64_t totalGlobalMem;
    char unused2[100];
    int integrated;
    char unused3[760];
    char gcnArchName[256], unused4[56];
};

int hipGetDeviceCount(int *count);
int hipSetDevice(int device);
int hipGetDevice(int *device);
int hipGetDevicePropertiesR0600(struct hip_properties *properties, int device);
int hipDeviceGetPCIBusId(char *text, int size, int device);
int hipMemGetInfo(size_t *free_bytes, size_t *total_bytes);
int hipRuntimeGetVersion(int *version);
const char *hipGetErrorString(int code);
/* The real one's arguments are left out. */
int hipLaunchKernel(void);
/* Not HIP's: the behaviour and label of the copy that was loaded, such as "good system32". */
const char *testHipIdentity(void);

/* Both fail, printing rocBLAS's complaint, if there are no kernel files for the current device. */
int rocblas_create_handle(void **handle);
int hipblasCreate(void **handle);
#endif
