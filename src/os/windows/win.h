/* win.h: what the Windows files share. Nothing outside os/windows includes it. */
#ifndef GFXRUN_OS_WIN_H
#define GFXRUN_OS_WIN_H
#include "base/err.h"
#include "base/strlist.h"
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

/* Results are the caller's to free. */
wchar_t *win_wide(const char *utf8);
char *win_utf8(const wchar_t *wide);
/* Absolute, with backslashes, and with the \\?\ prefix where it is too long without. */
wchar_t *win_native_path(const char *path);
/* Quoted so that the child's C runtime reads the same arguments back. */
wchar_t *win_command_line(const struct strlist *argv);
/* For CreateProcessW with CREATE_UNICODE_ENVIRONMENT. */
wchar_t *win_environment_block(const struct strlist *env);
/* Sets "message: the OS's words for code" and returns false. */
bool win_err_set(struct err *err, DWORD code, const char *format, ...) PRINTF_LIKE(3, 4);
#endif
