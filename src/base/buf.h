/* buf.h: growing bytes. Start it as { 0 }. After any append, data[len] is NUL. */
#ifndef GFXRUN_BUF_H
#define GFXRUN_BUF_H
#include "base/mem.h"

struct buf {
    char *data;
    size_t len, capacity;
};

void buf_add(struct buf *buf, const void *bytes, size_t len);
void buf_adds(struct buf *buf, const char *s);
void buf_addc(struct buf *buf, char c);
void buf_addf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);
/* Drops the first `len` bytes. */
void buf_consume(struct buf *buf, size_t len);
/* Keeps the first `len` bytes. */
void buf_truncate(struct buf *buf, size_t len);
const char *buf_str(const struct buf *buf); /* "" when empty */
/* Hands over the bytes, never NULL, and leaves buf empty. */
char *buf_detach(struct buf *buf);
void buf_release(struct buf *buf);
#endif
