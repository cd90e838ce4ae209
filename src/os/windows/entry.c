#include "os/windows/win.h"

int cli_main(int argc, char **argv);
int wmain(int argc, wchar_t **wide_argv);

int wmain(int argc, wchar_t **wide_argv)
{
    /* Children inherit this: a missing DLL must give an exit code, not a dialog that waits for a click. Crash reporting
     * stays on, since it writes the Event Log entry that names the faulting module. */
    SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOOPENFILEERRORBOX);
    struct strlist argv = { 0 };
    for (int i = 0; i < argc; i++)
        strlist_take(&argv, win_utf8(wide_argv[i]));
    int code = cli_main(argc, argv.items);
    strlist_release(&argv);
    return code;
}
