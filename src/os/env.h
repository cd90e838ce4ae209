/* env.h: this process's environment, and environments built for children ("NAME=value" lists).
 * Names ignore case on Windows. */
#ifndef GFXRUN_OS_ENV_H
#define GFXRUN_OS_ENV_H
#include "base/strlist.h"

/* A copy; NULL if unset. os_getenv also gives NULL for an empty value, which most settings treat as unset. */
char *os_getenv(const char *name);
char *os_getenv_raw(const char *name);
/* Set to something other than "", "0", "false", "no" or "off". */
bool os_getenv_flag(const char *name);

/* Appends the absolute folders in a list such as PATH, without the quotes that Windows allows. */
void os_getenv_dirs(const char *name, struct strlist *dirs);

void os_env_current(struct strlist *env);
const char *os_env_get(const struct strlist *env, const char *name);       /* borrowed; NULL if unset */
void os_env_set(struct strlist *env, const char *name, const char *value); /* NULL removes it */
/* The same from "NAME=value"; "NAME" alone removes it. */
void os_env_apply(struct strlist *env, const char *change);
void os_env_remove_prefix(struct strlist *env, const char *prefix);
/* Puts dir first in a list such as PATH. */
void os_env_prepend(struct strlist *env, const char *name, const char *dir);
#endif
