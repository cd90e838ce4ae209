#include "os/linux/machine.h"
#include "base/str.h"
#include "os/loader.h"
#include <unistd.h>

char *linux_machine_path(const char *path)
{
    return str_dup(path);
}

/* Opening it would wake a sleeping GPU. */
bool linux_device_usable(const char *path)
{
    return access(path, R_OK | W_OK) == 0;
}

char *os_glibc_version(void)
{
    char text[32];
    return confstr(_CS_GNU_LIBC_VERSION, text, sizeof text) ? str_dup(str_after(text, "glibc ")) : NULL;
}
