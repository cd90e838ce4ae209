/* proxy.h: the proxy that the user has set in the OS. */
#ifndef GFXRUN_OS_PROXY_H
#define GFXRUN_OS_PROXY_H

/* As Windows writes them. Each is the caller's to free, and NULL if unset. */
struct os_proxy {
    char *servers;    /* "host:port" for everything, or "http=host:port;https=host:port;socks=host:port" */
    char *exceptions; /* "*.example.com;10.*;<local>" */
};
struct os_proxy os_proxy_settings(void);
#endif
