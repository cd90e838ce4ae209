#include "net/gunzip.h"
#include "base/mem.h"
#include <stdlib.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#define MAGIC "\x1f\x8b"
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)

struct gunzip {
    gunzip_source *source;
    void *context;
    z_stream stream;
    bool between_members;
    unsigned char output[256 * KIB];
};

bool gunzip_recognises(const void *start, size_t len)
{
    return len >= strlen(MAGIC) && memcmp(start, MAGIC, strlen(MAGIC)) == 0;
}

struct gunzip *gunzip_new(gunzip_source *source, void *context)
{
    struct gunzip *gunzip = mem_alloc(1, sizeof(*gunzip));
    gunzip->source = source;
    gunzip->context = context;
    if (inflateInit2(&gunzip->stream, GZIP_WINDOW_BITS) != Z_OK)
        abort(); /* out of memory */
    return gunzip;
}

static bool refill(struct gunzip *gunzip, struct err *err)
{
    const void *bytes;
    size_t len;
    if (!gunzip->source(gunzip->context, &bytes, &len, err))
        return false;
    gunzip->stream.next_in = bytes;
    gunzip->stream.avail_in = (uInt)len;
    return true;
}

bool gunzip_read(struct gunzip *gunzip, const void **bytes, size_t *len, struct err *err)
{
    z_stream *stream = &gunzip->stream;
    stream->next_out = gunzip->output;
    stream->avail_out = sizeof(gunzip->output);
    while (stream->avail_out == sizeof(gunzip->output)) {
        if (!stream->avail_in && !refill(gunzip, err))
            return false;
        /* A member may be followed by another, or by padding. */
        if (gunzip->between_members && (!stream->avail_in || *stream->next_in != MAGIC[0]))
            break;
        if (gunzip->between_members)
            inflateReset(stream);
        int status = inflate(stream, Z_NO_FLUSH);
        if (status != Z_OK && status != Z_STREAM_END)
            return err_set(err, ERR_BAD_INPUT, "it is damaged (%s)", stream->msg ? stream->msg : "cut short");
        gunzip->between_members = status == Z_STREAM_END;
    }
    *bytes = gunzip->output;
    *len = sizeof(gunzip->output) - stream->avail_out;
    return true;
}

void gunzip_free(struct gunzip *gunzip)
{
    if (gunzip)
        inflateEnd(&gunzip->stream);
    free(gunzip);
}
