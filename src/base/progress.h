/* progress.h: how blocking core code talks to whoever called it, a terminal or an HTTP client.
 * The struct pointer and each callback may be NULL: then nothing is shown, nothing is cancelled, and the answer is no.
 */
#ifndef GFXRUN_PROGRESS_H
#define GFXRUN_PROGRESS_H
#include "base/err.h"
#include <stdint.h>

enum progress_kind {
    PROGRESS_STEP,    /* what is happening now; the next event replaces it */
    PROGRESS_BYTES,   /* a step with done and total (0 if unknown); may be sent often */
    PROGRESS_NOTE,    /* something the user should keep seeing */
    PROGRESS_WARNING, /* a fallback or a risk */
};

struct progress_event {
    enum progress_kind kind;
    const char *text;
    uint64_t done, total;
};

struct progress {
    void (*report)(void *context, const struct progress_event *event);
    bool (*cancelled)(void *context);
    bool (*confirm)(void *context, const char *question);
    void *context;
};

void progress_step(const struct progress *progress, const char *format, ...) PRINTF_LIKE(2, 3);
void progress_note(const struct progress *progress, const char *format, ...) PRINTF_LIKE(2, 3);
void progress_warn(const struct progress *progress, const char *format, ...) PRINTF_LIKE(2, 3);
void progress_bytes(const struct progress *progress, const char *text, uint64_t done, uint64_t total);
bool progress_confirm(const struct progress *progress, const char *question);
/* True, with ERR_CANCELLED in err, once the user wants to stop. Long work asks several times a second. */
bool progress_cancelled(const struct progress *progress, struct err *err);
#endif
