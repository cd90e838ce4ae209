/* backend.h: what the double's ggml-hip library exports, as `double_backend`. */
#ifndef GFXRUN_TESTS_ENGINE_BACKEND_H
#define GFXRUN_TESTS_ENGINE_BACKEND_H
#include <stdbool.h>
#include <stdint.h>

struct backend_device {
    char name[256], target[256];
    uint64_t memory_bytes; /* 0 if the query failed */
};

struct backend {
    bool (*describe)(int device, struct backend_device *description); /* false past the last */
    int (*start)(int device);                                         /* hipBLAS's status */
    int (*compute)(int device);                                       /* HIP's status */
};
#endif
