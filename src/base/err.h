/* err.h: a failure, with its cause and the next step. It needs no release; start it as { 0 }.
 * Every function accepts NULL for a caller that does not want the reason. */
#ifndef GFXRUN_ERR_H
#define GFXRUN_ERR_H
#include "base/mem.h"
#include <stdbool.h>

enum err_code {
    ERR_NONE,
    ERR_FAILED,      /* none of the kinds below */
    ERR_USAGE,       /* the command line is wrong: exit 2 */
    ERR_BAD_INPUT,   /* a damaged or malformed file, name or request */
    ERR_UNSUPPORTED, /* sound, but of a kind or version that we cannot use */
    ERR_LIMIT,       /* past a stated limit */
    ERR_NOT_FOUND,
    ERR_EXISTS,
    ERR_DENIED,
    ERR_BUSY, /* locked, rate-limited or in use: may work later */
    ERR_NO_SPACE,
    ERR_NO_MEMORY, /* the model does not fit */
    ERR_OFFLINE,
    ERR_NETWORK,
    ERR_BAD_DOWNLOAD,
    ERR_TIMEOUT,
    ERR_CANCELLED,
    ERR_ENGINE,  /* the engine failed or went away */
    ERR_CONTEXT, /* the prompt is longer than the context */
};

struct err {
    enum err_code code;
    char message[1024]; /* lower case, no final stop */
    char next_step[512];
};

/* All return false, so that `return err_set(...)` works. err_set clears the next step.
 * Arguments may point into err itself. */
bool err_set(struct err *err, enum err_code code, const char *format, ...) PRINTF_LIKE(3, 4);
bool err_next_step(struct err *err, const char *format, ...) PRINTF_LIKE(2, 3);
/* Passes on a failure that was caught in another err, with its next step. */
bool err_copy(struct err *err, const struct err *caught);
/* Puts "context: " before the message. */
bool err_wrap(struct err *err, const char *format, ...) PRINTF_LIKE(2, 3);
#endif
