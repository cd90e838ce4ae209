/* Stands in for src/os/linux/machine.c: /sys, /dev, /proc, /opt and glibc are those of the simulated machine. */
#include "os/linux/machine.h"
#include "../sim.h"
#include "os/loader.h"
#include <ctype.h>
#include <sys/stat.h>

char *linux_machine_path(const char *path)
{
    /* A test cannot know its children's ids, so one folder describes every process. */
    const char *process = str_starts(path, "/proc/") ? path + strlen("/proc/") : "";
    char *relative = isdigit((unsigned char)*process) ? str_format("root/proc/any%s", process + strcspn(process, "/"))
                                                      : str_format("root%s", path);
    char *simulated = sim_path(relative);
    free(relative);
    if (str_eq(path, "/etc/ld.so.cache") && !os_is_file(simulated))
        str_take(&simulated, str_dup(path));
    return simulated;
}

/* By its mode, because tests may run as root. */
bool linux_device_usable(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && info.st_mode & S_IWOTH;
}

char *os_glibc_version(void)
{
    yyjson_doc *doc = sim_load();
    char *version = str_dup(json_str(yyjson_doc_get_root(doc), "glibc"));
    yyjson_doc_free(doc);
    return version;
}
