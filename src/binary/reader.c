#include "binary/reader.h"
#include "base/str.h"
#include <stdlib.h>
#include <string.h>

struct reader *reader_open(const char *path, struct err *err)
{
    struct os_stat stat;
    if (!os_stat(path, &stat, err))
        return NULL;
    if (!stat.is_file) {
        err_set(err, ERR_UNSUPPORTED, "'%s' is %s", path, stat.is_dir ? "a folder, not a file" : "not a regular file");
        return NULL;
    }
    struct os_file *file = os_file_open(path, OS_READ, err);
    if (!file)
        return NULL;
    struct reader *reader = reader_of_bytes(NULL, 0);
    reader->file = file;
    reader->path = path;
    reader->size = os_file_size(file);
    return reader;
}

struct reader *reader_of_bytes(const void *bytes, size_t len)
{
    struct reader *reader = mem_alloc(1, sizeof *reader);
    reader->bytes = bytes;
    reader->size = len;
    return reader;
}

void reader_close(struct reader *reader)
{
    if (reader)
        os_file_close(reader->file);
    free(reader);
}

bool reader_ok(const struct reader *reader)
{
    return reader->err.code == ERR_NONE;
}

bool reader_damaged(struct reader *reader, const char *what)
{
    return reader_ok(reader) && err_set(&reader->err, ERR_BAD_INPUT, "it is damaged: %s", what);
}

bool reader_over_limit(struct reader *reader, const char *what, uint64_t limit)
{
    return reader_ok(reader) &&
           err_set(&reader->err, ERR_LIMIT, "it has more than %llu %s", (unsigned long long)limit, what);
}

/* The bytes at offset, and in *len how many follow without another read. NULL on failure. */
static const unsigned char *view(struct reader *reader, uint64_t offset, size_t *len)
{
    if (offset >= reader->size)
        reader_damaged(reader, "it is cut short, or a table points past its end");
    if (!reader_ok(reader))
        return NULL;
    uint64_t number = offset / READER_PAGE, start = number * READER_PAGE;
    size_t slot = number % READER_PAGES, filled = MIN_OF(READER_PAGE, reader->size - start);
    *len = filled - (offset - start);
    if (!reader->file)
        return reader->bytes + offset;
    if (reader->page_number[slot] != number + 1) {
        if (!os_file_read_at(reader->file, start, reader->page[slot], filled, &reader->err))
            return NULL;
        reader->page_number[slot] = number + 1;
    }
    return reader->page[slot] + (offset - start);
}

bool reader_read(struct reader *reader, uint64_t offset, void *bytes, size_t len)
{
    for (size_t done = 0, step; done < len; done += step) {
        const unsigned char *from = view(reader, offset + done, &step);
        if (!from) {
            memset(bytes, 0, len);
            return false;
        }
        step = MIN_OF(step, len - done);
        memcpy((char *)bytes + done, from, step);
    }
    return reader_ok(reader);
}

uint64_t reader_uint(struct reader *reader, uint64_t offset, size_t width)
{
    unsigned char bytes[8] = { 0 };
    uint64_t value = 0;
    reader_read(reader, offset, bytes, width);
    while (width > 0)
        value = value << 8 | bytes[--width];
    return value;
}

bool reader_matches(struct reader *reader, uint64_t offset, const char *magic)
{
    char bytes[32] = { 0 };
    size_t len = strlen(magic);
    return offset <= reader->size && len <= reader->size - offset && reader_read(reader, offset, bytes, len) &&
           memcmp(bytes, magic, len) == 0;
}

char *reader_text(struct reader *reader, uint64_t offset, uint64_t len)
{
    if (len > BINARY_MAX_NAME_BYTES)
        reader_over_limit(reader, "bytes in one name", BINARY_MAX_NAME_BYTES);
    else if ((reader->text_bytes += len + 1) > BINARY_MAX_TEXT_BYTES)
        reader_over_limit(reader, "bytes of names", BINARY_MAX_TEXT_BYTES);
    if (!reader_ok(reader))
        return str_dup("");
    char *text = mem_alloc(len + 1, 1);
    reader_read(reader, offset, text, len);
    return text;
}

char *reader_string(struct reader *reader, uint64_t offset)
{
    size_t len = 0, step;
    for (const unsigned char *from; len <= BINARY_MAX_NAME_BYTES && (from = view(reader, offset + len, &step));) {
        const unsigned char *end = memchr(from, 0, step);
        len += end ? (size_t)(end - from) : step;
        if (end)
            break;
    }
    return reader_text(reader, offset, len);
}
