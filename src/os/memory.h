/* memory.h: this process's heap. */
#ifndef GFXRUN_OS_MEMORY_H
#define GFXRUN_OS_MEMORY_H

/* Gives the OS back what has been freed, which an allocator otherwise keeps for later. */
void os_memory_trim(void);
#endif
