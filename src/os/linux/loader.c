#include "os/loader.h"
#include "os/linux/machine.h"

#ifdef __aarch64__
#define TRIPLET "aarch64-linux-gnu"
#else
#define TRIPLET "x86_64-linux-gnu"
#endif

void os_library_dirs(struct strlist *dirs)
{
    strlist_split(dirs, "/lib/" TRIPLET ":/usr/lib/" TRIPLET ":/lib64:/usr/lib64:/lib:/usr/lib", ":");
}

void os_known_libraries(struct strlist *names)
{
    (void)names;
}

char *os_library_cache(void)
{
    return linux_machine_path("/etc/ld.so.cache");
}

void os_rocm_parents(struct strlist *dirs)
{
    strlist_take(dirs, linux_machine_path("/opt"));
}
