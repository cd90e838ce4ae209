/* Clang's offload bundles. A section holds one for each source file, with zeroes between them. Only a bundle's table
 * of contents is read, or decompressed; the code itself is stepped over. */
#include "base/str.h"
#include "binary/reader.h"
#include <stdlib.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

#define PLAIN_MAGIC "__CLANG_OFFLOAD_BUNDLE__"
#define COMPRESSED_MAGIC "CCOB"
#define MAX_CONTENTS_BYTES (64 * KIB)
#define MAX_SETS 4096
#define MAX_WINDOW_LOG 28
#define BUNDLE_ALIGNMENT 4096

enum { METHOD_ZLIB, METHOD_ZSTD };

bool bundle_starts_at(struct reader *reader, uint64_t offset)
{
    return reader_matches(reader, offset, PLAIN_MAGIC) || reader_matches(reader, offset, COMPRESSED_MAGIC);
}

void gpu_code_add_set(struct binary_gpu_code *code, struct reader *reader, struct strlist *ids)
{
    if (!ids->count || !reader_ok(reader))
        return;
    strlist_sort(ids);
    char *set = strlist_join(ids, ",");
    bool is_new = !strlist_has(&code->sets, set);
    if (is_new)
        strlist_add(&code->sets, set);
    for (size_t i = 0; is_new && i < ids->count; i++) {
        str_take(&set, str_ndup(ids->items[i], strcspn(ids->items[i], ":")));
        strlist_add_unique(&code->targets, set);
    }
    free(set);
    if (code->targets.count > BINARY_MAX_TARGETS)
        reader_over_limit(reader, "GPU targets", BINARY_MAX_TARGETS);
    if (code->sets.count > MAX_SETS)
        reader_over_limit(reader, "different lists of GPU targets", MAX_SETS);
}

/* "hipv4-amdgcn-amd-amdhsa--gfx906:xnack-". Before version 4 there was a single dash. */
static void add_id(struct strlist *ids, const char *entry)
{
    const char *target = str_after(entry, "-amdhsa-");
    if (target && str_starts(target, "unknown-"))
        target += strlen("unknown");
    if (target && *target == '-')
        target++;
    if (!str_empty(target))
        strlist_add_unique(ids, target);
}

/* Returns the bundle's length. */
static uint64_t read_contents(struct reader *reader, uint64_t start, struct strlist *ids)
{
    uint64_t at = start + strlen(PLAIN_MAGIC), count = reader_uint(reader, at, 8), length = 0;
    at += 8;
    if (count > BINARY_MAX_TARGETS)
        reader_over_limit(reader, "GPU targets", BINARY_MAX_TARGETS);
    for (; count > 0 && reader_ok(reader); count--) {
        uint64_t offset = reader_uint(reader, at, 8), size = reader_uint(reader, at + 8, 8);
        uint64_t id_len = reader_uint(reader, at + 16, 8);
        char *entry = reader_text(reader, at + 24, id_len);
        if (size)
            add_id(ids, entry);
        length = MAX_OF(length, size > UINT64_MAX - offset ? UINT64_MAX : offset + size);
        at += 24 + id_len;
        free(entry);
    }
    return MAX_OF(length, at - start);
}

static size_t next_input(struct reader *reader, struct extent *rest, unsigned char *input)
{
    size_t len = MIN_OF(rest->size, READER_PAGE);
    if (!reader_read(reader, rest->offset, input, len))
        return 0;
    rest->offset += len;
    rest->size -= len;
    return len;
}

static size_t inflate_start(struct reader *reader, struct extent rest, unsigned char *out)
{
    unsigned char input[READER_PAGE];
    z_stream stream = { .next_out = out, .avail_out = MAX_CONTENTS_BYTES };
    for (int status = inflateInit(&stream); status == Z_OK && stream.avail_out;) {
        stream.next_in = input;
        stream.avail_in = (uInt)next_input(reader, &rest, input);
        status = inflate(&stream, Z_NO_FLUSH);
    }
    inflateEnd(&stream);
    return MAX_CONTENTS_BYTES - stream.avail_out;
}

static size_t unzstd_start(struct reader *reader, struct extent rest, unsigned char *out)
{
    unsigned char input[READER_PAGE];
    ZSTD_DCtx *context = ZSTD_createDCtx();
    ZSTD_outBuffer output = { out, MAX_CONTENTS_BYTES, 0 };
    if (!context)
        return 0;
    ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
    for (size_t status = 1; status && !ZSTD_isError(status) && output.pos < output.size;) {
        ZSTD_inBuffer in = { input, next_input(reader, &rest, input), 0 };
        status = in.size ? ZSTD_decompressStream(context, &output, &in) : 0;
    }
    ZSTD_freeDCtx(context);
    return output.pos;
}

static void read_compressed_contents(struct reader *reader, uint64_t method, struct extent stream, struct strlist *ids)
{
    unsigned char *start = mem_resize(NULL, MAX_CONTENTS_BYTES, 1);
    size_t len = method == METHOD_ZSTD ? unzstd_start(reader, stream, start) : inflate_start(reader, stream, start);
    struct reader *inner = reader_of_bytes(start, len);
    if (!reader_matches(inner, 0, PLAIN_MAGIC) || (read_contents(inner, 0, ids), !reader_ok(inner)))
        reader_damaged(reader, "its compressed GPU code cannot be unpacked");
    reader_close(inner);
    free(start);
}

/* The first version does not state its length, so it runs to the next bundle. */
static uint64_t distance_to_next(struct reader *reader, struct extent room)
{
    uint64_t distance = BUNDLE_ALIGNMENT;
    while (distance < room.size && reader_ok(reader) && !bundle_starts_at(reader, room.offset + distance))
        distance += BUNDLE_ALIGNMENT;
    return MIN_OF(distance, room.size);
}

static uint64_t read_compressed(struct reader *reader, struct extent room, struct strlist *ids)
{
    static const uint64_t header_sizes[] = { [1] = 20, [2] = 24, [3] = 32 };
    uint64_t version = reader_uint(reader, room.offset + 4, 2), method = reader_uint(reader, room.offset + 6, 2);
    if (version < 1 || version >= COUNT_OF(header_sizes) || method > METHOD_ZSTD) {
        if (reader_ok(reader))
            err_set(&reader->err, ERR_UNSUPPORTED,
                    "its GPU code is compressed in an unknown way (version %u, method %u)", (unsigned)version,
                    (unsigned)method);
        return 0;
    }
    uint64_t header = header_sizes[version];
    uint64_t length =
        version == 1 ? distance_to_next(reader, room) : reader_uint(reader, room.offset + 8, version == 2 ? 4 : 8);
    if (length <= header || length > room.size)
        return UINT64_MAX;
    read_compressed_contents(reader, method, (struct extent){ room.offset + header, length - header }, ids);
    return length;
}

static void skip_padding(struct reader *reader, struct extent *room)
{
    unsigned char bytes[READER_PAGE];
    while (room->size && reader_ok(reader)) {
        size_t len = MIN_OF(room->size, READER_PAGE - room->offset % READER_PAGE), zeroes = 0;
        reader_read(reader, room->offset, bytes, len);
        while (zeroes < len && !bytes[zeroes])
            zeroes++;
        room->offset += zeroes;
        room->size -= zeroes;
        if (zeroes < len)
            return;
    }
}

void bundles_parse(struct binary_gpu_code *code, struct reader *reader, struct extent section)
{
    if (section.offset > reader->size || section.size > reader->size - section.offset)
        reader_damaged(reader, "its GPU code is cut short");
    for (skip_padding(reader, &section); section.size && reader_ok(reader); skip_padding(reader, &section)) {
        struct strlist ids = { 0 };
        bool compressed = reader_matches(reader, section.offset, COMPRESSED_MAGIC);
        if (!bundle_starts_at(reader, section.offset)) {
            reader_damaged(reader, "its GPU code is not in offload bundles");
            return;
        }
        uint64_t length =
            compressed ? read_compressed(reader, section, &ids) : read_contents(reader, section.offset, &ids);
        if (length > section.size)
            reader_damaged(reader, "its GPU code is cut short");
        gpu_code_add_set(code, reader, &ids);
        strlist_release(&ids);
        code->bundles++;
        code->compressed |= compressed;
        section.offset += length;
        section.size -= length;
    }
}
