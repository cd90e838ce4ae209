/* The child's stderr passes through us. Where ours is a terminal it gets one too, so that it keeps its colours and
 * progress bars. */
#include "os/foreground.h"
#include "base/str.h"
#include "os/fs.h"
#include "os/system.h"
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#define CHUNK_BYTES (64 * KIB)
#define MAX_CHUNKS_AFTER_EXIT 64 /* something that it left running may write for ever */
#define EXIT_NOT_STARTED 127

struct tap {
    int ours, theirs;
    bool terminal, takes_stdout;
};

char *os_foreground_find(const char *name)
{
    if (!strchr(name, '/'))
        return os_find_program(name);
    return os_is_file(name) ? os_absolute(name) : NULL;
}

static void copy_window_size(const struct tap *tap)
{
    struct winsize size;
    if (tap->terminal && ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0)
        ioctl(tap->ours, TIOCSWINSZ, &size);
}

static bool open_terminal(struct tap *tap)
{
    char name[64];
    struct termios modes;
    tap->ours = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (tap->ours < 0)
        return false;
    bool named = grantpt(tap->ours) == 0 && unlockpt(tap->ours) == 0 && ptsname_r(tap->ours, name, sizeof name) == 0;
    tap->theirs = named ? open(name, O_RDWR | O_NOCTTY | O_CLOEXEC) : -1;
    if (tap->theirs < 0) {
        close(tap->ours);
        return false;
    }
    /* The real terminal translates line ends; doing it twice would double the carriage returns. */
    if (tcgetattr(STDERR_FILENO, &modes) == 0) {
        modes.c_oflag &= ~(tcflag_t)OPOST;
        tcsetattr(tap->theirs, TCSANOW, &modes);
    }
    tap->terminal = true;
    copy_window_size(tap);
    return true;
}

static bool open_tap(struct tap *tap)
{
    struct stat out, error;
    int ends[2];
    *tap = (struct tap){ 0 };
    if (!isatty(STDERR_FILENO) || !open_terminal(tap)) {
        if (pipe2(ends, O_CLOEXEC) != 0)
            return false;
        *tap = (struct tap){ ends[0], ends[1] };
        /* After 2>&1 both must take the same way, or their lines would change places. */
        tap->takes_stdout = !isatty(STDOUT_FILENO) && fstat(STDOUT_FILENO, &out) == 0 &&
                            fstat(STDERR_FILENO, &error) == 0 && out.st_dev == error.st_dev &&
                            out.st_ino == error.st_ino;
    }
    fcntl(tap->ours, F_SETFL, O_NONBLOCK);
    return true;
}

static bool write_all(const char *bytes, size_t len)
{
    while (len) {
        ssize_t done = write(STDERR_FILENO, bytes, len);
        if (done < 0 && errno == EAGAIN)
            poll(&(struct pollfd){ STDERR_FILENO, POLLOUT, 0 }, 1, -1);
        else if (done < 0 && errno != EINTR)
            return errno != EPIPE;
        bytes += MAX_OF(done, 0);
        len -= MAX_OF(done, 0);
    }
    return true;
}

/* False when there is nothing more just now. If our reader has gone, the child finds that its own has. */
static bool relay(struct tap *tap, const struct os_foreground *child)
{
    char bytes[CHUNK_BYTES];
    ssize_t got = read(tap->ours, bytes, sizeof bytes);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    if (got > 0)
        child->overhear(child->context, bytes, (size_t)got);
    if (got > 0 && write_all(bytes, (size_t)got))
        return true;
    close(tap->ours);
    tap->ours = -1;
    return false;
}

/* Tells the parent through `report` if the program cannot be started. */
static _Noreturn void become(const struct os_foreground *child, const struct tap *tap, const sigset_t *mask,
                             pid_t parent, int report)
{
    static char *const no_variables[] = { NULL };
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_NOT_STARTED);
    dup2(tap->theirs, STDERR_FILENO);
    if (tap->takes_stdout)
        dup2(tap->theirs, STDOUT_FILENO);
    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvpe(child->program, child->argv->items, child->env->count ? child->env->items : no_variables);
    int reason = errno;
    _exit(write(report, &reason, sizeof reason) > 0 ? EXIT_NOT_STARTED : 1);
}

/* -1, with errno set, on failure. */
static pid_t start(const struct os_foreground *child, const struct tap *tap, const sigset_t *mask)
{
    int report[2], reason = 0;
    if (pipe2(report, O_CLOEXEC) != 0)
        return -1;
    pid_t parent = getpid(), pid = fork();
    if (pid == 0)
        become(child, tap, mask, parent, report[1]);
    reason = pid < 0 ? errno : 0;
    close(report[1]);
    if (pid > 0 && read(report[0], &reason, sizeof reason) > 0)
        waitpid(pid, NULL, 0);
    close(report[0]);
    errno = reason;
    return reason ? -1 : pid;
}

static void pass_signal(int signals, const struct tap *tap, struct os_foreground_result *result)
{
    struct signalfd_siginfo info;
    if (read(signals, &info, sizeof info) != sizeof info || info.ssi_signo == SIGCHLD)
        return;
    int number = (int)info.ssi_signo;
    if (number == SIGWINCH)
        copy_window_size(tap);
    result->interrupted |= number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
    /* The terminal sends Ctrl-C to the child itself, and many programs take a second one as "quit at once". */
    if (info.ssi_code != SI_KERNEL || number == SIGHUP || number == SIGWINCH)
        kill(result->pid, number);
}

static void attend(const struct os_foreground *child, struct tap *tap, int signals, struct os_foreground_result *result)
{
    int status = 0;
    while (waitpid(result->pid, &status, WNOHANG) == 0) {
        struct pollfd watched[] = { { signals, POLLIN, 0 }, { tap->ours, POLLIN, 0 } };
        poll(watched, COUNT_OF(watched), -1);
        if (watched[0].revents)
            pass_signal(signals, tap, result);
        if (watched[1].revents)
            relay(tap, child);
    }
    for (int i = 0; i < MAX_CHUNKS_AFTER_EXIT && tap->ours >= 0 && relay(tap, child); i++)
        continue;
    result->exit = WIFSIGNALED(status) ? (struct os_exit){ .signal = WTERMSIG(status) }
                                       : (struct os_exit){ .code = WEXITSTATUS(status) };
}

bool os_foreground_run(const struct os_foreground *child, struct os_foreground_result *result, struct err *err)
{
    static const int passed[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGWINCH, SIGCHLD };
    struct tap tap;
    sigset_t watched, before;
    *result = (struct os_foreground_result){ 0 };
    if (!open_tap(&tap))
        return err_set(err, ERR_FAILED, "cannot start '%s': %s", child->program, strerror(errno));
    sigemptyset(&watched);
    for (size_t i = 0; i < COUNT_OF(passed); i++)
        sigaddset(&watched, passed[i]);
    sigprocmask(SIG_BLOCK, &watched, &before);
    int signals = signalfd(-1, &watched, SFD_CLOEXEC);
    result->pid = signals < 0 ? -1 : start(child, &tap, &before);
    if (result->pid < 0)
        err_set(err, errno == EACCES ? ERR_DENIED : ERR_FAILED, "cannot start '%s': %s", child->program,
                strerror(errno));
    close(tap.theirs);
    if (result->pid > 0)
        attend(child, &tap, signals, result);
    if (tap.ours >= 0)
        close(tap.ours);
    if (signals >= 0)
        close(signals);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return result->pid > 0;
}

void os_exit_like(struct os_exit exit)
{
    if (exit.signal) {
        sigset_t only;
        prctl(PR_SET_DUMPABLE, 0); /* the crash is not ours, so no core file and no crash report */
        sigemptyset(&only);
        sigaddset(&only, exit.signal);
        signal(exit.signal, SIG_DFL);
        sigprocmask(SIG_UNBLOCK, &only, NULL);
        raise(exit.signal);
    }
    _exit(exit.signal ? 128 + exit.signal : (int)exit.code);
}
