#include "os/windows/win.h"

#include "base/buf.h"
#include "base/str.h"
#include "os/internal.h"
#include <stdlib.h>
#include <string.h>

static wchar_t *widen(const char *utf8, size_t len)
{
    int count = MultiByteToWideChar(CP_UTF8, 0, utf8, (int)len, NULL, 0);
    wchar_t *wide = mem_alloc((size_t)count + 2, sizeof(wchar_t));
    MultiByteToWideChar(CP_UTF8, 0, utf8, (int)len, wide, count);
    return wide;
}

wchar_t *win_wide(const char *utf8)
{
    return widen(utf8, strlen(utf8));
}

char *win_utf8(const wchar_t *wide)
{
    int size = WideCharToMultiByte(CP_UTF8, 0, wide, -1, NULL, 0, NULL, NULL);
    char *utf8 = mem_alloc((size_t)size + 1, 1);
    WideCharToMultiByte(CP_UTF8, 0, wide, -1, utf8, size, NULL, NULL);
    return utf8;
}

wchar_t *win_native_path(const char *path)
{
    char *native = os_long_path(path);
    wchar_t *wide = win_wide(native);
    free(native);
    return wide;
}

static void add_quoted(struct buf *line, const char *word)
{
    buf_addc(line, '"');
    for (const char *c = word;; c++) {
        /* Backslashes are special only before a quote, the closing one included. */
        size_t backslashes = strspn(c, "\\");
        c += backslashes;
        if (*c == '"' || !*c)
            backslashes = 2 * backslashes + (*c == '"');
        while (backslashes--)
            buf_addc(line, '\\');
        if (!*c)
            break;
        buf_addc(line, *c);
    }
    buf_addc(line, '"');
}

wchar_t *win_command_line(const struct strlist *argv)
{
    struct buf line = { 0 };
    for (size_t i = 0; i < argv->count; i++) {
        buf_adds(&line, i ? " " : "");
        if (!argv->items[i][0] || strpbrk(argv->items[i], " \t\n\v\"&|<>^()"))
            add_quoted(&line, argv->items[i]);
        else
            buf_adds(&line, argv->items[i]);
    }
    wchar_t *wide = win_wide(buf_str(&line));
    buf_release(&line);
    return wide;
}

wchar_t *win_environment_block(const struct strlist *env)
{
    struct buf block = { 0 };
    for (size_t i = 0; i < env->count; i++)
        buf_add(&block, env->items[i], strlen(env->items[i]) + 1);
    wchar_t *wide = widen(buf_str(&block), block.len);
    buf_release(&block);
    return wide;
}

static enum err_code kind_of(DWORD code)
{
    switch (code) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_MOD_NOT_FOUND:
        return ERR_NOT_FOUND;
    case ERROR_ACCESS_DENIED:
        return ERR_DENIED;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
        return ERR_NO_SPACE;
    case ERROR_SHARING_VIOLATION:
        return ERR_BUSY;
    default:
        return ERR_FAILED;
    }
}

bool win_err_set(struct err *err, DWORD code, const char *format, ...)
{
    wchar_t words[512] = L"";
    FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, NULL, code, 0, words, COUNT_OF(words),
                   NULL);
    char *reason = str_trim(win_utf8(words));
    if (str_ends(reason, "."))
        reason[strlen(reason) - 1] = '\0';
    va_list args;
    va_start(args, format);
    char *message = str_vformat(format, args);
    va_end(args);
    err_set(err, kind_of(code), "%s: %s (Windows error %lu)", message, reason, code);
    free(message);
    free(reason);
    return false;
}
