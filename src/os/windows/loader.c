#include "os/loader.h"
#include "base/path.h"
#include "base/str.h"
#include "os/env.h"
#include "os/windows/win.h"
#include <stdlib.h>

void os_library_dirs(struct strlist *dirs)
{
    wchar_t wide[MAX_PATH + 1] = { 0 };
    if (GetSystemDirectoryW(wide, MAX_PATH))
        strlist_take(dirs, win_utf8(wide));
    if (!GetSystemWindowsDirectoryW(wide, MAX_PATH))
        return;
    char *windows = win_utf8(wide);
    strlist_take(dirs, path_join(windows, "System"));
    strlist_take(dirs, windows);
}

void os_known_libraries(struct strlist *names)
{
    HKEY key;
    if (RegOpenKeyExW(HKEY_LOCAL_MACHINE, L"SYSTEM\\CurrentControlSet\\Control\\Session Manager\\KnownDLLs", 0,
                      KEY_QUERY_VALUE, &key) != ERROR_SUCCESS)
        return;
    for (DWORD i = 0;; i++) {
        wchar_t name[MAX_PATH], file[MAX_PATH] = { 0 };
        DWORD name_len = MAX_PATH, bytes = sizeof file - sizeof file[0];
        if (RegEnumValueW(key, i, name, &name_len, NULL, NULL, (BYTE *)file, &bytes) != ERROR_SUCCESS)
            break;
        strlist_take(names, str_lower(win_utf8(file)));
    }
    RegCloseKey(key);
}

char *os_library_cache(void)
{
    return NULL;
}

char *os_glibc_version(void)
{
    return NULL;
}

void os_rocm_parents(struct strlist *dirs)
{
    char *programs = os_getenv("ProgramFiles");
    if (programs)
        strlist_take(dirs, path_join(programs, "AMD/ROCm"));
    free(programs);
}
