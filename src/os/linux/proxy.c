#include "os/proxy.h"

/* Linux desktops hand theirs on in the environment. */
struct os_proxy os_proxy_settings(void)
{
    return (struct os_proxy){ 0 };
}
