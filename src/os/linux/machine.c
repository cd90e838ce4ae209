#include "os/linux/machine.h"
#include "base/str.h"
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
