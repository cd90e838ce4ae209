/* download.h: one file from an address, whole or not at all.
 * Bytes gather in "path.partial", which a later call resumes after a kill, a full disk or a lost connection, and
 * which is renamed once its size and digest are right. Two callers with one path take turns, and share the result. */
#ifndef GFXRUN_DOWNLOAD_H
#define GFXRUN_DOWNLOAD_H
#include "net/http.h"
#include "os/fs.h"
#include "os/sha256.h"

#define DOWNLOAD_MAX_BYTES (2048 * GIB)
#define DOWNLOAD_TRIES 4 /* in a row that bring no new byte; twice as many once some have come */
#define DOWNLOAD_STALL_MS 60000

struct download {
    const char *url;
    const char *path;   /* its folder is created */
    const char *label;  /* for progress and errors; NULL: the file's name */
    const char *token;  /* see http_request; may be NULL */
    uint64_t size;      /* 0: unknown */
    const char *sha256; /* hex; NULL: unknown, and then only a server that names a validator is resumed from */
    /* May reword the error for a reply that is not a success. May be NULL. */
    void (*explain)(const void *context, const struct http_response *response, struct err *err);
    const void *context;
};

/* A file already at path is kept if it matches the size and digest that are known. `digest` may be NULL; else it gets
 * the file's SHA-256. Fails with ERR_NO_SPACE, ERR_BAD_DOWNLOAD, or as http_fetch and download_status_error do. */
bool download_file(const struct download *download, char digest[SHA256_HEX_SIZE], const struct progress *progress,
                   struct err *err);

/* http_fetch, tried again after a failure that may pass: a broken connection, 408, 429 or 5xx. */
bool download_reply(const struct http_request *request, struct http_response *response, struct err *err);
/* Sets err from a reply's status: ERR_NOT_FOUND, ERR_DENIED, ERR_BUSY or ERR_NETWORK. Returns false. */
bool download_status_error(const char *what, const struct http_response *response, struct err *err);
#endif
