/* browser.h: the user's web browser. */
#ifndef GFXRUN_OS_BROWSER_H
#define GFXRUN_OS_BROWSER_H
#include "base/err.h"

/* Shows an http address, without waiting. Unlike our other children, the browser outlives gfxrun. */
bool os_browser_open(const char *url, struct err *err);
#endif
