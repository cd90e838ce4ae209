/* foreground.h: a child that takes our place at the terminal. It has our input and output and gets the signals meant
 * for us; we only listen in on its error stream. It does not survive a hard kill of ours. One at a time, on the main
 * thread, with no other thread running. */
#ifndef GFXRUN_OS_FOREGROUND_H
#define GFXRUN_OS_FOREGROUND_H
#include "os/process.h"

struct os_foreground {
    const char *program;        /* absolute */
    const struct strlist *argv; /* the first item is the name that it sees itself under */
    const struct strlist *env;
    const char *dll_dir; /* as in os_spawn */
    /* Gets a copy of what it writes to stderr; from a Windows console, what is left on the screen when it ends. */
    void (*overhear)(void *context, const char *bytes, size_t len);
    void *context;
};

struct os_foreground_result {
    struct os_exit exit;
    int pid;
    bool interrupted; /* someone asked it to stop */
};

/* The file that a shell would start for a command's first word; NULL if there is none. */
char *os_foreground_find(const char *name);
/* Blocks until it ends. False only if it could not be started. */
bool os_foreground_run(const struct os_foreground *child, struct os_foreground_result *result, struct err *err);
/* Ends this process in the same way: by that signal, or with that code. */
_Noreturn void os_exit_like(struct os_exit exit);
#endif
