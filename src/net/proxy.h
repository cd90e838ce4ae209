/* proxy.h: which proxy an address goes through. */
#ifndef GFXRUN_NET_PROXY_H
#define GFXRUN_NET_PROXY_H
#include "os/proxy.h"

/* For curl: "" for none, which loopback always gets; else the OS's, unless the environment names one. NULL leaves the
 * choice to the environment. */
char *proxy_for(const char *url);
/* The pure half: the server that these settings give the address, or NULL. */
char *proxy_choose(const struct os_proxy *settings, const char *url);
#endif
