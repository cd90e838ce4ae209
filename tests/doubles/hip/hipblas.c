#include "test_hip.h"

EXPORT int hipblasCreate(void **handle)
{
    return rocblas_create_handle(handle);
}
