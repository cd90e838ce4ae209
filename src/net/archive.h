/* archive.h: unpacks a zip (a Python wheel is one), tar, tar.gz or tar.zst file that nobody vouches for.
 * No symbolic link is ever made, so nothing can be written through one: a link to a file of the archive becomes a hard
 * link or a copy, and links to folders, devices and pipes are left out. */
#ifndef GFXRUN_NET_ARCHIVE_H
#define GFXRUN_NET_ARCHIVE_H
#include "base/progress.h"

#define ARCHIVE_MAX_BYTES (32 * GIB) /* of the files that are kept */
#define ARCHIVE_MAX_ENTRIES 500000
#define ARCHIVE_MAX_NAME 1024

struct archive_job {
    const char *file;
    const char *dir; /* created if need be; files already in it are replaced */
    /* Given an entry's clean path, returns the tail of it to store the entry under, or NULL to leave it out.
     * NULL keeps everything. */
    const char *(*place)(void *context, const char *name);
    void *context;
    uint64_t max_bytes; /* 0: ARCHIVE_MAX_BYTES */
    const struct progress *progress;
};

/* ERR_BAD_INPUT: damaged, or an entry leaves the folder by its path or by a link, even one that is not kept.
 * ERR_LIMIT, ERR_NO_SPACE, ERR_CANCELLED. A failure leaves dir partly filled: unpack under a temporary name. */
bool archive_unpack(const struct archive_job *job, struct err *err);

/* Pure. `path` taken from the folder `from` ("" for the top), with '/' between its parts and no "." or "..";
 * NULL if it is absolute or climbs out of the top. */
char *archive_resolve(const char *from, const char *path);
#endif
