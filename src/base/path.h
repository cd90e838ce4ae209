/* path.h: paths as text; nothing here touches the disk. Both OSes' spellings are understood
 * in both builds, so that facts gathered on Windows can be judged on Linux. */
#ifndef GFXRUN_PATH_H
#define GFXRUN_PATH_H
#include <stdbool.h>

/* Starts with a drive letter or two backslashes. Only such a path has backslashes as separators
 * in path_join and path_clean. */
bool path_is_windows(const char *path);
bool path_is_absolute(const char *path);
/* `name` may hold several parts, separated by '/'. */
char *path_join(const char *dir, const char *name);
const char *path_base(const char *path);
char *path_dir(const char *path); /* "." for a bare name */
/* Without ".", "..", doubled or trailing separators. */
char *path_clean(const char *path);
/* Compare cleaned paths, ignoring case for Windows ones. A folder is within itself. */
bool path_same(const char *a, const char *b);
bool path_within(const char *path, const char *dir);
/* One file name that is safe on both OSes: no separator, control or reserved character, not "." or "..",
 * no device name such as NUL, no final dot or space, at most 200 bytes. */
bool path_name_is_safe(const char *name);
#endif
