/* loader.h: the parts of the OS's library search that belong to the machine. */
#ifndef GFXRUN_OS_LOADER_H
#define GFXRUN_OS_LOADER_H
#include "base/strlist.h"

/* In the order searched. Windows: System32 first. */
void os_library_dirs(struct strlist *dirs);
/* Windows: the DLLs that are only ever taken from System32, in lower case. */
void os_known_libraries(struct strlist *names);
/* Linux: the path of ld.so.cache. NULL on Windows. */
char *os_library_cache(void);
/* Linux: glibc's version, such as "2.36". NULL on Windows, and with another C library. */
char *os_glibc_version(void);
/* Folders whose entries may be machine-wide ROCm installs: /opt, or AMD\ROCm in Program Files. */
void os_rocm_parents(struct strlist *dirs);
#endif
