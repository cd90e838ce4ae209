/* A console is handed to the child as it is, and read back when it has ended. A redirected stderr passes through us. */
#include "os/foreground.h"
#include "base/path.h"
#include "base/str.h"
#include "os/env.h"
#include "os/fs.h"
#include "os/windows/win.h"
#include <stdlib.h>
#include <string.h>

#define CHUNK_BYTES (64 * KIB)
#define MAX_CHUNKS_AFTER_EXIT 64 /* something that it left running may write for ever */
#define POLL_MS 10
#define MAX_CONSOLE_ROWS 2000
#define CLOSE_PATIENCE_MS 4500 /* Windows allows five seconds */

static volatile LONG interrupted;

static char *runnable_in(const char *dir, const char *name)
{
    static const char *const suffixes[] = { ".com", ".exe", ".bat", ".cmd" };
    char *base = dir ? path_join(dir, name) : str_dup(name), *found = NULL;
    for (size_t i = 0; i < COUNT_OF(suffixes) && !found; i++) {
        char *path = str_format("%s%s", base, str_iends(base, suffixes[i]) ? "" : suffixes[i]);
        found = os_is_file(path) ? os_absolute(path) : NULL;
        free(path);
    }
    free(base);
    return found;
}

/* PATH comes before the working folder, so that a download lying there cannot stand in for an installed program. */
char *os_foreground_find(const char *name)
{
    struct strlist dirs = { 0 };
    char *found = NULL;
    if (!strpbrk(name, "/\\:"))
        os_getenv_dirs("PATH", &dirs);
    for (size_t i = 0; i < dirs.count && !found; i++)
        found = runnable_in(dirs.items[i], name);
    strlist_release(&dirs);
    return found ? found : runnable_in(NULL, name);
}

/* The child shares the console, so it gets the same event. Returning from a close would end us, and it with us. */
static BOOL WINAPI on_console_event(DWORD event)
{
    InterlockedExchange(&interrupted, 1);
    if (event != CTRL_C_EVENT && event != CTRL_BREAK_EVENT)
        Sleep(CLOSE_PATIENCE_MS);
    return TRUE;
}

static void limit_job(HANDLE job, DWORD flags)
{
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = { .BasicLimitInformation.LimitFlags =
                                                        flags | JOB_OBJECT_LIMIT_BREAKAWAY_OK };
    SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits);
}

static HANDLE inheritable(DWORD stream)
{
    HANDLE handle = GetStdHandle(stream);
    SetHandleInformation(handle, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
    return handle;
}

/* After 2>&1 both must take the same way, or their lines would change places. */
static bool stdout_is_stderr(void)
{
    BY_HANDLE_FILE_INFORMATION a, b;
    HANDLE out = GetStdHandle(STD_OUTPUT_HANDLE), error = GetStdHandle(STD_ERROR_HANDLE);
    return out == error || (GetFileType(out) == FILE_TYPE_DISK && GetFileInformationByHandle(out, &a) &&
                            GetFileInformationByHandle(error, &b) && a.dwVolumeSerialNumber == b.dwVolumeSerialNumber &&
                            a.nFileIndexHigh == b.nFileIndexHigh && a.nFileIndexLow == b.nFileIndexLow);
}

static bool start(const struct os_foreground *child, HANDLE tap, PROCESS_INFORMATION *started, struct err *err)
{
    struct strlist argv = { 0 };
    strlist_extend(&argv, child->argv);
    str_take(&argv.items[0], str_dup(child->program)); /* cmd.exe finds a batch file by this word */
    wchar_t *program = win_native_path(child->program), *line = win_command_line(&argv);
    wchar_t *env = win_environment_block(child->env), *dll_dir = child->dll_dir ? win_wide(child->dll_dir) : NULL;
    STARTUPINFOW startup = { .cb = sizeof startup,
                             .dwFlags = STARTF_USESTDHANDLES,
                             .hStdInput = inheritable(STD_INPUT_HANDLE),
                             .hStdOutput = tap && stdout_is_stderr() ? tap : inheritable(STD_OUTPUT_HANDLE),
                             .hStdError = tap ? tap : inheritable(STD_ERROR_HANDLE) };
    SetDllDirectoryW(dll_dir);
    bool ok = CreateProcessW(program, line, NULL, NULL, TRUE, CREATE_UNICODE_ENVIRONMENT | CREATE_SUSPENDED, env, NULL,
                             &startup, started);
    if (!ok)
        win_err_set(err, GetLastError(), "cannot start '%s'", child->program);
    SetDllDirectoryW(NULL);
    free(dll_dir);
    free(env);
    free(line);
    free(program);
    strlist_release(&argv);
    return ok;
}

/* False when there is nothing more just now. */
static bool relay(HANDLE pipe, const struct os_foreground *child)
{
    char bytes[CHUNK_BYTES];
    DWORD waiting = 0, got = 0, written;
    if (!PeekNamedPipe(pipe, NULL, 0, NULL, &waiting, NULL) || !waiting ||
        !ReadFile(pipe, bytes, MIN_OF(waiting, sizeof bytes), &got, NULL))
        return false;
    child->overhear(child->context, bytes, got);
    WriteFile(GetStdHandle(STD_ERROR_HANDLE), bytes, got, &written, NULL);
    return true;
}

static void relay_to_the_end(HANDLE pipe, HANDLE process, const struct os_foreground *child)
{
    while (WaitForSingleObject(process, relay(pipe, child) ? 0 : POLL_MS) == WAIT_TIMEOUT)
        continue;
    for (int i = 0; i < MAX_CHUNKS_AFTER_EXIT && relay(pipe, child); i++)
        continue;
}

/* A row that is filled to its last column goes on in the next. Once the buffer has scrolled, all of it is read. */
static void read_console(HANDLE console, SHORT first_row, const struct os_foreground *child)
{
    CONSOLE_SCREEN_BUFFER_INFO now;
    if (!GetConsoleScreenBufferInfo(console, &now) || now.dwSize.X <= 0)
        return;
    int last = now.dwCursorPosition.Y, first = last >= now.dwSize.Y - 1 || last < first_row ? 0 : first_row;
    wchar_t *wide = mem_alloc((size_t)now.dwSize.X + 1, sizeof *wide);
    for (int row = MAX_OF(first, last - MAX_CONSOLE_ROWS); row <= last; row++) {
        DWORD got = 0;
        ReadConsoleOutputCharacterW(console, wide, (DWORD)now.dwSize.X, (COORD){ 0, (SHORT)row }, &got);
        DWORD len = got;
        while (len && wide[len - 1] == L' ')
            len--;
        bool continued = len && len + 1 >= got;
        wide[continued ? got : len] = L'\0';
        char *text = win_utf8(wide);
        child->overhear(child->context, text, strlen(text));
        if (!continued)
            child->overhear(child->context, "\n", 1);
        free(text);
    }
    free(wide);
}

static void attend(const struct os_foreground *child, const PROCESS_INFORMATION *started, HANDLE pipe,
                   struct os_foreground_result *result)
{
    DWORD code = 1;
    HANDLE job = CreateJobObjectW(NULL, NULL);
    limit_job(job, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE);
    AssignProcessToJobObject(job, started->hProcess);
    ResumeThread(started->hThread);
    if (pipe)
        relay_to_the_end(pipe, started->hProcess, child);
    WaitForSingleObject(started->hProcess, INFINITE);
    GetExitCodeProcess(started->hProcess, &code);
    /* A launcher may have started the real app and gone. */
    limit_job(job, 0);
    CloseHandle(job);
    CloseHandle(started->hThread);
    CloseHandle(started->hProcess);
    *result = (struct os_foreground_result){ { .code = code }, (int)started->dwProcessId, interrupted };
}

bool os_foreground_run(const struct os_foreground *child, struct os_foreground_result *result, struct err *err)
{
    CONSOLE_SCREEN_BUFFER_INFO before = { 0 };
    PROCESS_INFORMATION started;
    HANDLE error = GetStdHandle(STD_ERROR_HANDLE), ours = NULL, theirs = NULL;
    bool console = GetConsoleScreenBufferInfo(error, &before);
    *result = (struct os_foreground_result){ 0 };
    if (!console && !CreatePipe(&ours, &theirs, NULL, CHUNK_BYTES))
        return win_err_set(err, GetLastError(), "cannot start '%s'", child->program);
    if (theirs)
        SetHandleInformation(theirs, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
    SetConsoleCtrlHandler(on_console_event, TRUE);
    bool ok = start(child, theirs, &started, err);
    if (theirs)
        CloseHandle(theirs);
    if (ok)
        attend(child, &started, ours, result);
    if (ok && console)
        read_console(error, before.dwCursorPosition.Y, child);
    if (ours)
        CloseHandle(ours);
    SetConsoleCtrlHandler(on_console_event, FALSE);
    return ok;
}

void os_exit_like(struct os_exit exit)
{
    ExitProcess(exit.code);
}
