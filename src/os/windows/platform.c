#include <uv.h>

#include "base/path.h"
#include "base/str.h"
#include "os/internal.h"
#include "os/system.h"
#include "os/windows/win.h"
#include <stdlib.h>
#include <string.h>

const struct os_platform os_platform = { OS_WINDOWS, "windows", ".exe", ";", "PATH" };

bool os_is_wine(void)
{
    return GetProcAddress(GetModuleHandleW(L"ntdll.dll"), "wine_get_version") != NULL;
}

char *os_absolute(const char *path)
{
    wchar_t *wide = win_wide(*path ? path : ".");
    DWORD size = GetFullPathNameW(wide, 0, NULL, NULL);
    wchar_t *full = mem_alloc((size_t)size + 1, sizeof(wchar_t));
    char *absolute = size && GetFullPathNameW(wide, size, full, NULL) ? win_utf8(full) : str_dup(path);
    if (!str_starts(absolute, "\\\\.\\"))
        str_take(&absolute, path_clean(absolute));
    free(full);
    free(wide);
    return absolute;
}

char *os_long_path(const char *path)
{
    enum { LONGEST_PLAIN = MAX_PATH - 20 }; /* a folder must leave room for a short name */
    if (!*path)
        return str_dup(path);
    char *full = os_absolute(path);
    if (strlen(full) > LONGEST_PLAIN && !str_starts(full, "\\\\?\\"))
        str_take(&full,
                 str_starts(full, "\\\\") ? str_format("\\\\?\\UNC%s", full + 1) : str_format("\\\\?\\%s", full));
    return full;
}

int os_try_lock(int descriptor)
{
    OVERLAPPED start = { 0 };
    if (LockFileEx(uv_get_osfhandle(descriptor), LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, &start))
        return 0;
    DWORD code = GetLastError();
    return code == ERROR_LOCK_VIOLATION ? UV_EBUSY : uv_translate_sys_error((int)code);
}

static BOOL WINAPI on_console_event(DWORD event)
{
    bool first = os_interrupt_raise(event != CTRL_C_EVENT);
    /* Windows ends the process when the handler of a closing console returns; leave time to tidy up. */
    if (event != CTRL_C_EVENT && event != CTRL_BREAK_EVENT)
        Sleep(3000);
    return first;
}

void os_interrupt_catch(void)
{
    SetConsoleCtrlHandler(on_console_event, FALSE); /* or it would run once per call */
    SetConsoleCtrlHandler(on_console_event, TRUE);
}
