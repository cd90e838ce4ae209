#include "os/proxy.h"
#include "os/windows/win.h"

#define SETTINGS L"Software\\Microsoft\\Windows\\CurrentVersion\\Internet Settings"

static char *text_of(const wchar_t *name)
{
    wchar_t text[8192];
    DWORD size = sizeof text;
    LSTATUS status = RegGetValueW(HKEY_CURRENT_USER, SETTINGS, name, RRF_RT_REG_SZ, NULL, text, &size);
    return status == ERROR_SUCCESS ? win_utf8(text) : NULL;
}

struct os_proxy os_proxy_settings(void)
{
    DWORD enabled = 0, size = sizeof enabled;
    RegGetValueW(HKEY_CURRENT_USER, SETTINGS, L"ProxyEnable", RRF_RT_DWORD, NULL, &enabled, &size);
    return enabled ? (struct os_proxy){ text_of(L"ProxyServer"), text_of(L"ProxyOverride") } : (struct os_proxy){ 0 };
}
