#include "model/gguf_write.h"
#include "base/str.h"
#include "os/fs.h"
#include "os/system.h"
#include <stdlib.h>
#include <string.h>

#define START_BYTES 24 /* magic, version and two counts */

struct gguf_writer {
    struct buf pairs, tensors;
    uint64_t pair_count, data_size;
    uint64_t *sizes; /* of each tensor */
    size_t tensor_count;

    char *path, *partial;
    struct os_file *file;
    size_t current;   /* the tensor being written */
    uint64_t written; /* of it */
};

static uint64_t padded(uint64_t size)
{
    return (size + GGUF_ALIGNMENT - 1) / GGUF_ALIGNMENT * GGUF_ALIGNMENT;
}

static void add_u32(struct buf *out, uint32_t value)
{
    buf_add(out, &value, sizeof value);
}

static void add_u64(struct buf *out, uint64_t value)
{
    buf_add(out, &value, sizeof value);
}

static void add_text(struct buf *out, const char *text, size_t len)
{
    add_u64(out, len);
    buf_add(out, text, len);
}

static struct buf *start_pair(struct gguf_writer *writer, const char *key, enum gguf_kind kind)
{
    writer->pair_count++;
    add_text(&writer->pairs, key, strlen(key));
    add_u32(&writer->pairs, kind);
    return &writer->pairs;
}

struct gguf_writer *gguf_writer_new(void)
{
    return mem_alloc(1, sizeof(struct gguf_writer));
}

void gguf_writer_free(struct gguf_writer *writer)
{
    if (!writer)
        return;
    os_file_close(writer->file);
    if (writer->partial)
        os_remove(writer->partial, NULL);
    buf_release(&writer->pairs);
    buf_release(&writer->tensors);
    free(writer->sizes);
    free(writer->path);
    free(writer->partial);
    free(writer);
}

void gguf_put_u32(struct gguf_writer *writer, const char *key, uint32_t value)
{
    add_u32(start_pair(writer, key, GGUF_U32), value);
}

void gguf_put_f32(struct gguf_writer *writer, const char *key, float value)
{
    buf_add(start_pair(writer, key, GGUF_F32), &value, sizeof value);
}

void gguf_put_bool(struct gguf_writer *writer, const char *key, bool value)
{
    buf_addc(start_pair(writer, key, GGUF_BOOL), value ? 1 : 0);
}

void gguf_put_string(struct gguf_writer *writer, const char *key, const char *value)
{
    add_text(start_pair(writer, key, GGUF_STRING), value, strlen(value));
}

static void start_array(struct gguf_writer *writer, const char *key, enum gguf_kind kind, size_t count)
{
    add_u32(start_pair(writer, key, GGUF_ARRAY), kind);
    add_u64(&writer->pairs, count);
}

void gguf_put_array(struct gguf_writer *writer, const char *key, enum gguf_kind kind, const void *items, size_t count)
{
    start_array(writer, key, kind, count);
    buf_add(&writer->pairs, items, count * gguf_kind_size(kind));
}

void gguf_put_strings_start(struct gguf_writer *writer, const char *key, size_t count)
{
    start_array(writer, key, GGUF_STRING, count);
}

void gguf_put_item(struct gguf_writer *writer, const char *text, size_t len)
{
    add_text(&writer->pairs, text, len);
}

void gguf_put_strings(struct gguf_writer *writer, const char *key, const struct strlist *values)
{
    gguf_put_strings_start(writer, key, values->count);
    for (size_t i = 0; i < values->count; i++)
        gguf_put_item(writer, values->items[i], strlen(values->items[i]));
}

uint64_t gguf_put_tensor(struct gguf_writer *writer, const char *name, uint32_t type, unsigned rank,
                         const uint64_t *dims)
{
    uint64_t elements = 1;
    add_text(&writer->tensors, name, strlen(name));
    add_u32(&writer->tensors, rank);
    for (unsigned i = 0; i < rank; i++) {
        add_u64(&writer->tensors, dims[i]);
        elements *= dims[i];
    }
    add_u32(&writer->tensors, type);
    add_u64(&writer->tensors, writer->data_size);
    uint64_t bytes = elements / gguf_tensor_type(type)->block_elements * gguf_tensor_type(type)->block_bytes;
    *ARRAY_PUSH(writer->sizes, writer->tensor_count) = bytes;
    writer->data_size += padded(bytes);
    return bytes;
}

static uint64_t header_size(const struct gguf_writer *writer)
{
    return START_BYTES + writer->pairs.len + writer->tensors.len;
}

uint64_t gguf_writer_size(const struct gguf_writer *writer)
{
    return padded(header_size(writer)) + writer->data_size;
}

static bool write_padding(struct gguf_writer *writer, uint64_t size, struct err *err)
{
    static const char zeros[GGUF_ALIGNMENT];
    return padded(size) == size || os_file_write(writer->file, zeros, padded(size) - size, err);
}

bool gguf_writer_begin(struct gguf_writer *writer, const char *path, struct err *err)
{
    if (!os_make_parent(path, err))
        return false;
    char id[9];
    os_random_hex(id, sizeof id);
    writer->path = str_dup(path);
    writer->partial = str_format("%s.%s.partial", path, id);
    writer->file = os_file_open(writer->partial, OS_CREATE, err);
    struct buf start = { 0 };
    buf_adds(&start, "GGUF");
    add_u32(&start, 3);
    add_u64(&start, writer->tensor_count);
    add_u64(&start, writer->pair_count);
    bool ok = writer->file && os_file_write(writer->file, start.data, start.len, err) &&
              os_file_write(writer->file, buf_str(&writer->pairs), writer->pairs.len, err) &&
              os_file_write(writer->file, buf_str(&writer->tensors), writer->tensors.len, err) &&
              write_padding(writer, header_size(writer), err);
    buf_release(&start);
    return ok;
}

bool gguf_writer_data(struct gguf_writer *writer, const void *bytes, size_t len, struct err *err)
{
    for (const char *next = bytes; len > 0;) {
        if (writer->current == writer->tensor_count)
            return err_set(err, ERR_FAILED, "more data than tensors for '%s'", writer->path);
        uint64_t size = writer->sizes[writer->current];
        size_t piece = MIN_OF(len, size - writer->written);
        if (!os_file_write(writer->file, next, piece, err))
            return false;
        next += piece;
        len -= piece;
        writer->written += piece;
        if (writer->written < size)
            continue;
        writer->current++;
        writer->written = 0;
        if (!write_padding(writer, size, err))
            return false;
    }
    return true;
}

bool gguf_writer_finish(struct gguf_writer *writer, struct err *err)
{
    if (writer->current < writer->tensor_count)
        return err_set(err, ERR_FAILED, "less data than tensors for '%s'", writer->path);
    bool ok = os_file_sync(writer->file, err);
    os_file_close(writer->file);
    writer->file = NULL;
    if (!ok || !os_rename(writer->partial, writer->path, err))
        return false;
    str_take(&writer->partial, NULL);
    return true;
}
