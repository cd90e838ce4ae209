#include "net/sse.h"

#include "base/str.h"
#include <string.h>

static const char *field_value(const char *line, const char *field)
{
    if (!str_starts(line, field))
        return NULL;
    const char *value = line + strlen(field);
    return value + (*value == ' ');
}

static bool end_line(struct sse *sse, struct err *err)
{
    if (sse->line.len && sse->line.data[sse->line.len - 1] == '\r')
        buf_truncate(&sse->line, sse->line.len - 1);
    const char *line = buf_str(&sse->line), *data = field_value(line, "data:"), *name = field_value(line, "event:");
    bool ok = true;
    if (data) {
        buf_adds(&sse->data, data);
        buf_addc(&sse->data, '\n');
    } else if (name) {
        buf_truncate(&sse->name, 0);
        buf_adds(&sse->name, name);
    } else if (!*line) {
        if (sse->data.len) {
            buf_truncate(&sse->data, sse->data.len - 1);
            ok = sse->on_event(sse->context, buf_str(&sse->name), sse->data.data, sse->data.len, err);
        }
        buf_truncate(&sse->data, 0);
        buf_truncate(&sse->name, 0);
    }
    buf_truncate(&sse->line, 0);
    return ok;
}

bool sse_feed(struct sse *sse, const char *bytes, size_t len, struct err *err)
{
    while (len) {
        const char *end = memchr(bytes, '\n', len);
        size_t part = end ? (size_t)(end - bytes) : len;
        if (sse->line.len + sse->data.len + part > SSE_MAX_EVENT)
            return err_set(err, ERR_LIMIT, "a streamed event is larger than %s", str_limit(SSE_MAX_EVENT).text);
        buf_add(&sse->line, bytes, part);
        if (!end)
            break;
        if (!end_line(sse, err))
            return false;
        bytes += part + 1;
        len -= part + 1;
    }
    return true;
}

void sse_release(struct sse *sse)
{
    buf_release(&sse->line);
    buf_release(&sse->name);
    buf_release(&sse->data);
}
