/* sse.h: server-sent events, from bytes that arrive in any pieces. */
#ifndef GFXRUN_SSE_H
#define GFXRUN_SSE_H
#include "base/buf.h"
#include "base/err.h"

#define SSE_MAX_EVENT (64 * MIB)

/* Set on_event and context, zero the rest. `name` is "" for an event with none; false stops the feed. */
struct sse {
    bool (*on_event)(void *context, const char *name, const char *data, size_t len, struct err *err);
    void *context;
    struct buf line, name, data;
};

bool sse_feed(struct sse *sse, const char *bytes, size_t len, struct err *err);
void sse_release(struct sse *sse);
#endif
