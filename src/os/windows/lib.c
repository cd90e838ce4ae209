#include "os/lib.h"

#include "base/path.h"
#include "os/windows/win.h"
#include <stdlib.h>

struct os_lib *os_lib_open(const char *path, struct err *err)
{
    bool absolute = path_is_absolute(path);
    wchar_t *wide = absolute ? win_native_path(path) : win_wide(path);
    /* Never PATH or the working directory: another app's copy of a dependency must not be picked up. */
    HMODULE lib =
        LoadLibraryExW(wide, NULL, LOAD_LIBRARY_SEARCH_SYSTEM32 | (absolute ? LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR : 0));
    if (!lib)
        win_err_set(err, GetLastError(), "cannot load '%s'", path);
    free(wide);
    return (struct os_lib *)lib;
}

os_function os_lib_function(struct os_lib *lib, const char *name)
{
    return (os_function)GetProcAddress((HMODULE)lib, name);
}
