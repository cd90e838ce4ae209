#include "os/cpu.h"
#include <stddef.h>

const char *os_cpu_vector_extension(void)
{
#if defined(__x86_64__)
    return __builtin_cpu_supports("avx2") ? "AVX2" : __builtin_cpu_supports("avx") ? "AVX" : NULL;
#elif defined(__aarch64__)
    return "NEON";
#else
    return NULL;
#endif
}
