/* staging.h: how folders enter and leave engines/ and runtimes/ in one step. They are built under install/staging/,
 * renamed into place, and only then registered, so a kill at any point leaves the registries true. */
#ifndef GFXRUN_INSTALL_STAGING_H
#define GFXRUN_INSTALL_STAGING_H
#include "base/progress.h"
#include "os/fs.h"

/* One installer at a time; waits for another. Hold it for all that follows. Both clear the staging area. */
struct os_lock *staging_lock(const struct progress *progress, struct err *err);
void staging_unlock(struct os_lock *lock); /* NULL is fine */

/* A new path in the staging area, where nothing exists yet. */
char *staging_path(void);
/* Renames a finished folder into place. What is there must not be registered: it is discarded. */
bool staging_commit(const char *staged, const char *dir, struct err *err);
/* Removes a folder in one step. ERR_BUSY if a running program holds it. A missing one is a success. */
bool staging_discard(const char *dir, struct err *err);
#endif
