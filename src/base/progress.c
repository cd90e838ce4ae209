#include "base/progress.h"

#include "base/str.h"
#include <stdlib.h>

static void report(const struct progress *progress, enum progress_kind kind, const char *format, va_list args)
    PRINTF_LIKE(3, 0);

static void report(const struct progress *progress, enum progress_kind kind, const char *format, va_list args)
{
    if (!progress || !progress->report)
        return;
    char *text = str_vformat(format, args);
    progress->report(progress->context, &(struct progress_event){ .kind = kind, .text = text });
    free(text);
}

void progress_step(const struct progress *progress, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    report(progress, PROGRESS_STEP, format, args);
    va_end(args);
}

void progress_note(const struct progress *progress, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    report(progress, PROGRESS_NOTE, format, args);
    va_end(args);
}

void progress_warn(const struct progress *progress, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    report(progress, PROGRESS_WARNING, format, args);
    va_end(args);
}

void progress_bytes(const struct progress *progress, const char *text, uint64_t done, uint64_t total)
{
    if (progress && progress->report)
        progress->report(progress->context, &(struct progress_event){ PROGRESS_BYTES, text, done, total });
}

bool progress_confirm(const struct progress *progress, const char *question)
{
    return progress && progress->confirm && progress->confirm(progress->context, question);
}

bool progress_cancelled(const struct progress *progress, struct err *err)
{
    if (!progress || !progress->cancelled || !progress->cancelled(progress->context))
        return false;
    err_set(err, ERR_CANCELLED, "interrupted");
    return true;
}
