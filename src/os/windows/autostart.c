#include "os/autostart.h"
#include "base/str.h"
#include "os/windows/win.h"
#include <stdlib.h>
#include <wchar.h>

#define RUN_KEY "Software\\Microsoft\\Windows\\CurrentVersion\\Run"
/* Task Manager's switch for each Run value: an odd first byte means disabled. */
#define APPROVED_KEY L"Software\\Microsoft\\Windows\\CurrentVersion\\Explorer\\StartupApproved\\Run"
#define VALUE L"gfxrun"
#define MAX_RUN_COMMAND 260 /* Windows ignores a longer one */

char *os_autostart_place(void)
{
    return str_dup("HKEY_CURRENT_USER\\" RUN_KEY);
}

bool os_autostart_available(void)
{
    return true;
}

static bool disabled_by_user(void)
{
    BYTE state[64] = { 0 };
    DWORD size = sizeof state;
    return RegGetValueW(HKEY_CURRENT_USER, APPROVED_KEY, VALUE, RRF_RT_REG_BINARY, NULL, state, &size) ==
               ERROR_SUCCESS &&
           (state[0] & 1);
}

char *os_autostart_command(void)
{
    wchar_t command[MAX_RUN_COMMAND + 1];
    DWORD size = sizeof command;
    if (RegGetValueW(HKEY_CURRENT_USER, L"" RUN_KEY, VALUE, RRF_RT_REG_SZ, NULL, command, &size) != ERROR_SUCCESS)
        return NULL;
    return disabled_by_user() ? NULL : win_utf8(command);
}

static bool remove_value(const wchar_t *key, struct err *err)
{
    LSTATUS status = RegDeleteKeyValueW(HKEY_CURRENT_USER, key, VALUE);
    return status == ERROR_SUCCESS || status == ERROR_FILE_NOT_FOUND ||
           win_err_set(err, (DWORD)status, "cannot change the login entry");
}

static bool write_command(const wchar_t *command, struct err *err)
{
    size_t length = wcslen(command);
    if (length > MAX_RUN_COMMAND) {
        err_set(err, ERR_LIMIT, "the login command has %zu characters, and Windows allows %d", length, MAX_RUN_COMMAND);
        return err_next_step(err, "move gfxrun.exe or GFXRUN_HOME to a shorter path");
    }
    LSTATUS status = RegSetKeyValueW(HKEY_CURRENT_USER, L"" RUN_KEY, VALUE, REG_SZ, command,
                                     (DWORD)((length + 1) * sizeof *command));
    return status == ERROR_SUCCESS || win_err_set(err, (DWORD)status, "cannot write the login entry");
}

bool os_autostart_set(const struct strlist *argv, struct err *err)
{
    wchar_t *command = win_command_line(argv);
    bool ok = write_command(command, err) && remove_value(APPROVED_KEY, err);
    free(command);
    return ok;
}

bool os_autostart_clear(struct err *err)
{
    return remove_value(L"" RUN_KEY, err) && remove_value(APPROVED_KEY, err);
}

static bool start_hidden(const struct strlist *argv, const struct strlist *env, HANDLE log, struct err *err)
{
    wchar_t *program = win_native_path(argv->items[0]);
    wchar_t *command = win_command_line(argv);
    wchar_t *block = win_environment_block(env);
    STARTUPINFOW startup = { .cb = sizeof startup, .dwFlags = STARTF_USESTDHANDLES };
    startup.hStdOutput = startup.hStdError = log;
    PROCESS_INFORMATION child;
    bool ok = CreateProcessW(program, command, NULL, NULL, TRUE, CREATE_NO_WINDOW | CREATE_UNICODE_ENVIRONMENT, block,
                             NULL, &startup, &child);
    if (ok) {
        CloseHandle(child.hThread);
        CloseHandle(child.hProcess);
    } else {
        win_err_set(err, GetLastError(), "cannot start '%s'", argv->items[0]);
    }
    free(program);
    free(command);
    free(block);
    return ok;
}

bool os_autostart_hand_over(const struct strlist *argv, const struct strlist *env, const char *log_path,
                            struct err *err)
{
    /* Whoever waits for our own output to end must not be kept waiting by the child. */
    SetHandleInformation(GetStdHandle(STD_OUTPUT_HANDLE), HANDLE_FLAG_INHERIT, 0);
    SetHandleInformation(GetStdHandle(STD_ERROR_HANDLE), HANDLE_FLAG_INHERIT, 0);
    SECURITY_ATTRIBUTES inherited = { .nLength = sizeof inherited, .bInheritHandle = TRUE };
    wchar_t *path = win_native_path(log_path);
    HANDLE log = CreateFileW(path, FILE_APPEND_DATA, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, &inherited,
                             OPEN_ALWAYS, FILE_ATTRIBUTE_NORMAL, NULL);
    DWORD failure = GetLastError();
    free(path);
    if (log == INVALID_HANDLE_VALUE)
        return win_err_set(err, failure, "cannot write '%s'", log_path);
    bool ok = start_hidden(argv, env, log, err);
    CloseHandle(log);
    return ok;
}
