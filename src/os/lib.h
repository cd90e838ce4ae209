/* lib.h: shared libraries opened at run time. A vendor's library may crash or hang: open it only in a child. */
#ifndef GFXRUN_OS_LIB_H
#define GFXRUN_OS_LIB_H
#include "base/err.h"

struct os_lib;
typedef void (*os_function)(void);

/* An absolute path, or a bare name for the OS to search for. NULL, with err set, on failure. It stays loaded. */
struct os_lib *os_lib_open(const char *path, struct err *err);
os_function os_lib_function(struct os_lib *lib, const char *name); /* NULL if absent */
#endif
