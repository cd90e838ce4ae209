/* url.h: questions about addresses, for the files of net/. */
#ifndef GFXRUN_URL_H
#define GFXRUN_URL_H
#include <stdbool.h>

/* NULL if it is not an http or https address. */
char *url_host(const char *url);
bool url_is_loopback(const char *url);
/* `reference` as a browser would read it on the page `base`; NULL if it is no address. */
char *url_resolve(const char *base, const char *reference);
#endif
