/* Someone else's program: it says which HIP library it got and which GPUs it sees, then computes on the first. */
#include "test_hip.h"
#include <stdio.h>

static int failed(const char *what, int status)
{
    if (status)
        fprintf(stderr, "ROCm error: %s\n  in %s\n", hipGetErrorString(status), what);
    return status;
}

int main(void)
{
    struct hip_properties properties;
    size_t free_bytes, total_bytes;
    void *handle;
    int count;
    printf("hip: %s\n", testHipIdentity());
    fflush(stdout);
    if (failed("hipGetDeviceCount", hipGetDeviceCount(&count)))
        return 1;
    for (int i = 0; i < count && !hipGetDevicePropertiesR0600(&properties, i); i++)
        printf("device %d: %s, %s\n", i, properties.name, properties.gcnArchName);
    fflush(stdout);
    if (failed("hipMemGetInfo", hipMemGetInfo(&free_bytes, &total_bytes)) || hipblasCreate(&handle) ||
        failed("hipLaunchKernel", hipLaunchKernel()))
        return 1;
    puts("computed");
    return 0;
}
