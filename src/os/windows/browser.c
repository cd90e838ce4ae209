#include "os/browser.h"
#include "os/windows/win.h"
#include <objbase.h>
#include <shellapi.h>
#include <stdlib.h>

bool os_browser_open(const char *url, struct err *err)
{
    wchar_t *wide = win_wide(url);
    SHELLEXECUTEINFOW request = { .cbSize = sizeof request,
                                  .fMask = SEE_MASK_NOASYNC | SEE_MASK_FLAG_NO_UI,
                                  .lpFile = wide,
                                  .nShow = SW_SHOWNORMAL };
    HRESULT com = CoInitializeEx(NULL, COINIT_APARTMENTTHREADED | COINIT_DISABLE_OLE1DDE);
    bool ok = ShellExecuteExW(&request);
    if (!ok)
        win_err_set(err, GetLastError(), "cannot start the browser");
    if (SUCCEEDED(com))
        CoUninitialize();
    free(wide);
    return ok;
}
