/* machine.h: the way to files that describe this machine rather than the user's data: /sys, /proc, /dev and the like.
 */
#ifndef GFXRUN_OS_LINUX_MACHINE_H
#define GFXRUN_OS_LINUX_MACHINE_H
#include <stdbool.h>

/* Where an absolute path of that kind is opened. The caller frees it. */
char *linux_machine_path(const char *path);
/* Whether this user may read and write a device, given by a path from above. */
bool linux_device_usable(const char *path);
#endif
