/* Each child runs in a process group led by a guard: a shell that waits on a pipe whose other end only we hold, and
 * kills the group when it closes. Unlike a parent-death signal, that also reaches the children of a wrapper script,
 * and does not depend on which thread started the child. */
#include "os/process.h"

#include "base/str.h"
#include "os/fs.h"
#include "os/internal.h"
#include "os/system.h"
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

struct os_process {
    pid_t pid, guard;
    int guard_pipe, output, pidfd; /* -1 if absent */
    bool exited, output_in_memory;
    struct os_exit exit;
};

struct launch {
    char *const *argv, *const *env;
    const char *cwd;
    int input, output; /* -1: /dev/null */
    pid_t group;       /* 0: a new one */
};

/* 0 or an errno. */
static int launch(pid_t *pid, const struct launch *how)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int stream = 0; stream <= 2; stream++) {
        int source = stream == 0 ? how->input : how->output;
        if (source >= 0)
            posix_spawn_file_actions_adddup2(&actions, source, stream);
        else
            posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
    }
    posix_spawn_file_actions_addclosefrom_np(&actions, 3);
    if (how->cwd)
        posix_spawn_file_actions_addchdir_np(&actions, how->cwd);

    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setpgroup(&attributes, how->group);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);

    pid_t started;
    int error = posix_spawn(&started, how->argv[0], &actions, &attributes, how->argv, how->env);
    if (!error)
        *pid = started;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static int start_guard(struct os_process *process)
{
    static char *const argv[] = { "/bin/sh", "-c", "trap '' HUP INT TERM; read -r line; kill -s KILL 0", NULL };
    static char *const env[] = { NULL };
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    int error = launch(&process->guard, &(struct launch){ argv, env, "/", ends[0], -1, 0 });
    close(ends[0]);
    process->guard_pipe = ends[1];
    return error;
}

struct os_process *os_process_start(const struct os_spawn *spawn, struct err *err)
{
    static char *const no_env[] = { NULL };
    int output = spawn->log_path ? open(spawn->log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)
                                 : memfd_create("output", MFD_CLOEXEC);
    if (output < 0) {
        os_path_error(err, -errno, "write", spawn->log_path ? spawn->log_path : "a temporary file");
        return NULL;
    }
    struct os_process *process = mem_alloc(1, sizeof *process);
    *process =
        (struct os_process){ .guard_pipe = -1, .output = output, .pidfd = -1, .output_in_memory = !spawn->log_path };
    char *const *env = !spawn->env ? environ : spawn->env->items ? spawn->env->items : no_env;
    int error = start_guard(process);
    if (!error)
        error =
            launch(&process->pid, &(struct launch){ spawn->argv->items, env, spawn->cwd, -1, output, process->guard });
    if (error) {
        os_path_error(err, -error, "start", spawn->argv->items[0]);
        if (error == EACCES)
            err_next_step(err, "make it executable (chmod +x), on a drive that is not mounted noexec");
        if (error == ENOEXEC || (error == ENOENT && os_is_file(spawn->argv->items[0])))
            err_next_step(err, "it is built for another system, or its interpreter is missing");
        os_process_end(process);
        return NULL;
    }
    process->pidfd = (int)syscall(SYS_pidfd_open, process->pid, 0);
    return process;
}

int os_process_id(const struct os_process *process)
{
    return process->pid;
}

/* Only the end is ever read, and a child that never stops printing would fill the machine's memory. */
static void forget_old_output(const struct os_process *process)
{
    struct stat file;
    const off_t kept = 2 * OS_MAX_CAPTURE;
    if (process->output_in_memory && fstat(process->output, &file) == 0 && file.st_size > kept)
        fallocate(process->output, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, file.st_size - kept);
}

bool os_process_wait(struct os_process *process, unsigned timeout_ms, struct os_exit *exit)
{
    for (uint64_t deadline = os_clock_ms() + timeout_ms; !process->exited;) {
        int status;
        if (waitpid(process->pid, &status, WNOHANG) == process->pid) {
            process->exited = true;
            process->exit = WIFSIGNALED(status) ? (struct os_exit){ .signal = WTERMSIG(status) }
                                                : (struct os_exit){ .code = (uint32_t)WEXITSTATUS(status) };
            break;
        }
        forget_old_output(process);
        uint64_t now = os_clock_ms();
        if (now >= deadline)
            return false;
        /* With no pidfd (Linux before 5.3), poll only sleeps. */
        uint64_t slice = process->pidfd >= 0 ? 60000 : 5;
        poll(&(struct pollfd){ .fd = process->pidfd, .events = POLLIN }, 1, (int)MIN_OF(deadline - now, slice));
    }
    if (exit)
        *exit = process->exit;
    return true;
}

char *os_process_output(struct os_process *process)
{
    char *path = str_format("/proc/self/fd/%d", process->output);
    char *text = os_read_tail(path, OS_MAX_CAPTURE, NULL);
    free(path);
    return text ? text : str_dup("");
}

void os_process_end(struct os_process *process)
{
    /* A child stuck in a hung GPU driver cannot be killed; it must not hang us too. */
    enum { PATIENCE_MS = 10000 };
    if (!process)
        return;
    if (process->guard) {
        /* The guard is not reaped yet, so its id still names our group. */
        kill(-process->guard, SIGKILL);
        while (waitpid(process->guard, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    if (process->pid && !process->exited) {
        kill(process->pid, SIGKILL);
        os_process_wait(process, PATIENCE_MS, NULL);
    }
    const int descriptors[] = { process->guard_pipe, process->output, process->pidfd };
    for (size_t i = 0; i < COUNT_OF(descriptors); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    free(process);
}
