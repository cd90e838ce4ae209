/* autostart.h: one command that the OS runs when this user logs in: a systemd user unit, or a value under the
 * registry's Run key. Nothing here needs an administrator, or touches a running program. */
#ifndef GFXRUN_OS_AUTOSTART_H
#define GFXRUN_OS_AUTOSTART_H
#include "base/err.h"
#include "base/strlist.h"

/* Where the entry is kept, for people to read. The caller frees it. */
char *os_autostart_place(void);
/* The command as the entry spells it; NULL if there is none or it has been disabled. */
char *os_autostart_command(void);
/* Whether anything on this system will read the entry. */
bool os_autostart_available(void);
/* argv starts with an absolute path. Replaces an earlier entry, but not one that somebody else wrote. */
bool os_autostart_set(const struct strlist *argv, struct err *err);
/* No entry is a success. */
bool os_autostart_clear(struct err *err);

/* Passes control to a program that runs with no window, for as long as it likes. On Linux it replaces this process,
 * so that systemd supervises it and keeps its output. On Windows its output goes to log_path, and the caller exits. */
bool os_autostart_hand_over(const struct strlist *argv, const struct strlist *env, const char *log_path,
                            struct err *err);
#endif
