/* home.h: the one folder that holds all of gfxrun's state. Nothing here creates it; writers make their own folders. */
#ifndef GFXRUN_HOME_H
#define GFXRUN_HOME_H
#include "base/err.h"

#define HOME_LOGS_KEPT 50

/* Absolute: $GFXRUN_HOME, else "gfxrun" in the user's data folder. */
char *home_dir(void);
/* A path inside it; parts are separated by '/'. */
char *home_path(const char *format, ...) PRINTF_LIKE(1, 2);
/* For storing, so that the home can be moved: relative with '/' if it is inside the home, else unchanged. */
char *home_relative(const char *path);
char *home_resolve(const char *stored);
/* A new name under logs/, such as 20261201-100000-engine-1a2b.log. Idle logs past the newest HOME_LOGS_KEPT are
 * removed. */
char *home_new_log(const char *topic, struct err *err);
#endif
