#include "base/buf.h"

#include "base/str.h"
#include <stdlib.h>
#include <string.h>

void buf_add(struct buf *buf, const void *bytes, size_t len)
{
    if (!buf->data || buf->capacity - buf->len <= len) {
        buf->capacity = MAX_OF(buf->len + len + 1, buf->capacity + buf->capacity / 2 + 32);
        buf->data = mem_resize(buf->data, buf->capacity, 1);
    }
    if (len)
        memcpy(buf->data + buf->len, bytes, len);
    buf->len += len;
    buf->data[buf->len] = '\0';
}

void buf_adds(struct buf *buf, const char *s)
{
    buf_add(buf, s, s ? strlen(s) : 0);
}

void buf_addc(struct buf *buf, char c)
{
    buf_add(buf, &c, 1);
}

void buf_addf(struct buf *buf, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = str_vformat(format, args);
    va_end(args);
    buf_adds(buf, text);
    free(text);
}

void buf_consume(struct buf *buf, size_t len)
{
    len = MIN_OF(len, buf->len);
    if (len)
        memmove(buf->data, buf->data + len, buf->len - len);
    buf_truncate(buf, buf->len - len);
}

void buf_truncate(struct buf *buf, size_t len)
{
    if (len < buf->len) {
        buf->len = len;
        buf->data[len] = '\0';
    }
}

const char *buf_str(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

char *buf_detach(struct buf *buf)
{
    char *data = buf->data ? buf->data : mem_alloc(1, 1);
    *buf = (struct buf){ 0 };
    return data;
}

void buf_release(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){ 0 };
}
