#include "os/browser.h"
#include "base/str.h"
#include "os/env.h"
#include "os/system.h"
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char *find_opener(void)
{
    char *chosen = os_getenv("BROWSER");
    char *program = !chosen ? NULL : chosen[0] == '/' ? str_dup(chosen) : os_find_program(chosen);
    free(chosen);
    if (program && access(program, X_OK) != 0)
        str_take(&program, NULL);
    if (!program)
        program = os_find_program("xdg-open");
    return program ? program : os_find_program("wslview");
}

/* In a child of a threaded process: only calls that are safe in a signal handler. */
static _Noreturn void start_detached(const char *program, const char *url, char *const *env)
{
    setsid();
    pid_t grandchild = fork();
    if (grandchild != 0)
        _exit(grandchild < 0);
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int stream = 0; nothing >= 0 && stream <= 2; stream++)
        dup2(nothing, stream);
    signal(SIGPIPE, SIG_DFL);
    execve(program, (char *const[]){ (char *)program, (char *)url, NULL }, env);
    _exit(127);
}

bool os_browser_open(const char *url, struct err *err)
{
    char *program = find_opener();
    if (!program)
        return err_set(err, ERR_NOT_FOUND, "found no browser: BROWSER is not set, and there is no xdg-open");
    struct strlist env = { 0 };
    os_env_current(&env);
    os_env_set(&env, "GFXRUN_API_KEY", NULL);
    int status = 1;
    pid_t child = fork();
    if (child == 0)
        start_detached(program, url, env.items);
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    bool ok = status == 0 || err_set(err, ERR_FAILED, "cannot start '%s'", program);
    strlist_release(&env);
    free(program);
    return ok;
}
