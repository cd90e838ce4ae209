/* optional.h: functions of system DLLs that most commands never call, and that are not worth loading at every start. */
#ifndef GFXRUN_OS_WIN_OPTIONAL_H
#define GFXRUN_OS_WIN_OPTIONAL_H
#include "os/lib.h"
#include "os/windows/win.h"

/* NULL if the DLL or the function is absent. The DLL stays loaded. */
static inline os_function win_optional(const wchar_t *dll, const char *name)
{
    HMODULE module = LoadLibraryExW(dll, NULL, LOAD_LIBRARY_SEARCH_SYSTEM32);
    return module ? (os_function)GetProcAddress(module, name) : NULL;
}

/* The same, with the type that the function's own header gives it. */
#define WIN_OPTIONAL(dll, function) ((__typeof__(&(function)))win_optional(dll, #function))
#endif
