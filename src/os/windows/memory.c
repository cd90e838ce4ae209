#include "os/memory.h"
#include <malloc.h>

void os_memory_trim(void)
{
    _heapmin();
}
