#include "os/lib.h"

#include <dlfcn.h>
#include <string.h>

struct os_lib *os_lib_open(const char *path, struct err *err)
{
    void *lib = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!lib)
        err_set(err, ERR_NOT_FOUND, "cannot load '%s': %s", path, dlerror());
    return lib;
}

os_function os_lib_function(struct os_lib *lib, const char *name)
{
    void *address = dlsym(lib, name);
    os_function function;
    memcpy(&function, &address, sizeof function);
    return function;
}
