#include <fcntl.h>
#include <locale.h>
#include <signal.h>

int cli_main(int argc, char **argv);

int main(int argc, char **argv)
{
    /* A closed standard stream would be taken by the next file that we open. */
    for (int stream = 0; stream <= 2; stream++)
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            return 1;
    /* A closed pipe and a file size limit are reported where they happen. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* An inherited "ignore" would have children reaped before we can read their status. */
    signal(SIGCHLD, SIG_DFL);
    /* libarchive converts names through the locale. */
    setlocale(LC_CTYPE, "C.UTF-8");
    return cli_main(argc, argv);
}
