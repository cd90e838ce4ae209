#include "os/memory.h"
#include <malloc.h>

void os_memory_trim(void)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}
