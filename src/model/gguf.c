/* The header is read in large pieces into one buffer and walked there, so a vocabulary of 250,000 strings costs no
 * allocation. Numbers are copied as they lie: gfxrun runs on little-endian machines only. */
#include "model/gguf.h"
#include "base/str.h"
#include "os/fs.h"
#include <stdlib.h>
#include <string.h>

#define READ_PIECE (256 * KIB)
#define MAX_KEY 65535
#define MAX_ELEMENTS (1ULL << 48) /* of one tensor: keeps every sum of sizes inside 64 bits */
#define SNIFF_BYTES 512

struct reader {
    struct gguf *gguf;
    struct os_file *file; /* NULL when all the bytes there are have been given */
    size_t at, loaded;
    const char *name;
    struct err *err;
};

static bool damaged(struct reader *r, const char *what)
{
    err_set(r->err, ERR_BAD_INPUT, "'%s' is a damaged GGUF file: %s", r->name, what);
    return err_next_step(r->err, "delete it and download it again");
}

static bool header_cut_short(struct reader *r)
{
    err_set(r->err, ERR_BAD_INPUT, "'%s' is truncated: it ends inside its header, after %s", r->name,
            str_size(r->gguf->file_size).text);
    return err_next_step(r->err, "the download or copy did not finish; fetch it again");
}

static bool load(struct reader *r, uint64_t len)
{
    struct gguf *gguf = r->gguf;
    if (!r->file || len > gguf->file_size - r->at)
        return header_cut_short(r);
    if (len > GGUF_MAX_HEADER - r->at)
        return err_set(r->err, ERR_LIMIT, "'%s' has a header of more than %llu MiB", r->name, GGUF_MAX_HEADER / MIB);
    uint64_t end = r->at + len + READ_PIECE + r->loaded / 4;
    end = MIN_OF(end, MIN_OF(gguf->file_size, GGUF_MAX_HEADER));
    gguf->header = mem_resize(gguf->header, end + 1, 1);
    if (!os_file_read_at(r->file, r->loaded, gguf->header + r->loaded, end - r->loaded, r->err))
        return false;
    r->loaded = end;
    return true;
}

static inline bool skip(struct reader *r, uint64_t len)
{
    if (len > r->loaded - r->at && !load(r, len))
        return false;
    r->at += len;
    return true;
}

static inline bool take(struct reader *r, void *out, size_t len)
{
    if (!skip(r, len))
        return false;
    memcpy(out, r->gguf->header + r->at - len, len);
    return true;
}

/* Names the things that people end up with under a .gguf name. */
static bool refuse_other_file(struct reader *r)
{
    const char *bytes = (const char *)r->gguf->header, *kind = NULL;
    const char *step = "give a .gguf file, or a folder of safetensors with its config.json";
    char *text = str_trim(str_ndup(bytes, MIN_OF(r->loaded, SNIFF_BYTES)));
    const char *start = str_starts(text, "\xef\xbb\xbf") ? text + 3 : text;
    if (r->loaded > 9 && bytes[7] == 0 && bytes[8] == '{') {
        kind = "a safetensors file";
        step = "give the folder that holds it and its config.json, and gfxrun converts it";
    } else if (str_starts(start, "version https://git-lfs")) {
        kind = "a Git LFS pointer";
        step = "run 'git lfs pull' in its repository, or: gfxrun pull OWNER/REPO";
    } else if (start[0] == '<' && (str_ifind(start, "html") || str_ifind(start, "<?xml"))) {
        kind = "a web page (HTML)";
        step = "the page about the model was saved in its place; give that page's address to: gfxrun pull";
    } else if (start[0] == '{') {
        kind = "JSON text, perhaps a server's error reply";
    } else if (str_starts(text, "PK\3\4")) {
        kind = "a zip archive or a PyTorch checkpoint";
    } else if (str_starts(text, "lmgg") || str_starts(text, "fmgg") || str_starts(text, "tjgg")) {
        kind = "in the retired GGML format";
        step = "get the GGUF edition of this model";
    }
    free(text);
    if (kind)
        err_set(r->err, ERR_BAD_INPUT, "'%s' is not a GGUF model: it is %s", r->name, kind);
    else
        err_set(r->err, ERR_BAD_INPUT, "'%s' is not a GGUF model", r->name);
    return err_next_step(r->err, "%s", step);
}

static bool read_start(struct reader *r, uint64_t *tensors, uint64_t *pairs)
{
    uint32_t version;
    if (r->gguf->file_size == 0) {
        err_set(r->err, ERR_BAD_INPUT, "'%s' is empty", r->name);
        return err_next_step(r->err, "the download or copy did not finish; fetch it again");
    }
    if (r->file && !load(r, 1))
        return false;
    if (memcmp(r->gguf->header, "GGUF", MIN_OF(r->loaded, 4)) != 0)
        return refuse_other_file(r);
    if (!skip(r, 4) || !take(r, &version, 4))
        return false;
    if (version && (version & 0xffff) == 0)
        return err_set(r->err, ERR_UNSUPPORTED, "'%s' is a big-endian GGUF file, made for another kind of CPU",
                       r->name);
    if (version != 2 && version != 3) {
        err_set(r->err, ERR_UNSUPPORTED, "'%s' is GGUF version %u; gfxrun reads versions 2 and 3", r->name, version);
        return err_next_step(r->err, version < 2 ? "get a newer edition of this model" : "update gfxrun");
    }
    if (!take(r, tensors, 8) || !take(r, pairs, 8))
        return false;
    if (*tensors > GGUF_MAX_TENSORS || *pairs > GGUF_MAX_PAIRS)
        return err_set(r->err, ERR_BAD_INPUT, "'%s' is damaged or too large: it claims over %d keys or %d tensors",
                       r->name, GGUF_MAX_PAIRS, GGUF_MAX_TENSORS);
    return true;
}

static bool skip_items(struct reader *r, const struct gguf_pair *pair)
{
    if (pair->count > GGUF_MAX_HEADER)
        return damaged(r, "an array is impossibly long");
    if (pair->kind != GGUF_STRING)
        return skip(r, pair->count * gguf_kind_size(pair->kind));
    for (uint64_t i = 0, len; i < pair->count; i++)
        if (!take(r, &len, 8) || !skip(r, len))
            return false;
    return true;
}

static bool read_pair(struct reader *r, struct gguf_pair *pair)
{
    uint64_t len;
    uint32_t kind;
    if (!take(r, &len, 8))
        return false;
    if (len == 0 || len > MAX_KEY)
        return damaged(r, "a key has an impossible length");
    pair->key = mem_alloc(len + 1, 1);
    pair->count = 1;
    if (!take(r, pair->key, len) || !take(r, &kind, 4))
        return false;
    pair->is_array = kind == GGUF_ARRAY;
    if (pair->is_array && (!take(r, &kind, 4) || !take(r, &pair->count, 8)))
        return false;
    if (kind != GGUF_STRING && !gguf_kind_size(kind))
        return damaged(r, "a value is of an unknown kind");
    pair->kind = kind;
    pair->at = r->at;
    return skip_items(r, pair);
}

static bool read_tensor(struct reader *r, struct gguf_tensor *tensor)
{
    uint64_t len;
    if (!take(r, &len, 8))
        return false;
    if (len >= GGUF_NAME_SIZE)
        return damaged(r, "a tensor's name is too long");
    if (!take(r, tensor->name, len) || !take(r, &tensor->rank, 4))
        return false;
    if (tensor->rank > GGUF_MAX_RANK)
        return damaged(r, "a tensor has too many dimensions");
    tensor->elements = 1;
    for (unsigned i = 0; i < GGUF_MAX_RANK; i++) {
        tensor->dims[i] = 1;
        if (i < tensor->rank && !take(r, &tensor->dims[i], 8))
            return false;
        if (tensor->dims[i] && tensor->elements > MAX_ELEMENTS / tensor->dims[i])
            return damaged(r, "a tensor is impossibly large");
        tensor->elements *= tensor->dims[i];
    }
    return take(r, &tensor->type, 4) && take(r, &tensor->offset, 8);
}

/* A type newer than our table is sized by the gap to the next tensor: the engine may well know it. */
static bool size_tensor(struct reader *r, size_t index, uint64_t data_size)
{
    struct gguf_tensor *tensor = &r->gguf->tensors[index];
    const struct gguf_tensor_type *type = gguf_tensor_type(tensor->type);
    if (tensor->offset > MAX_ELEMENTS)
        return damaged(r, "a tensor lies outside the file");
    if (type && tensor->dims[0] % type->block_elements)
        return damaged(r, "a tensor's rows are not whole blocks");
    if (type) {
        tensor->bytes = tensor->elements / type->block_elements * type->block_bytes;
        return true;
    }
    uint64_t next = index + 1 < r->gguf->tensor_count ? tensor[1].offset : data_size;
    tensor->bytes = next > tensor->offset ? MIN_OF(next - tensor->offset, MAX_ELEMENTS) : 0;
    return true;
}

static bool check_data(struct reader *r)
{
    struct gguf *gguf = r->gguf;
    int64_t alignment = gguf_int(gguf, "general.alignment", GGUF_ALIGNMENT);
    if (alignment <= 0 || alignment > INT32_MAX || (alignment & (alignment - 1)))
        return damaged(r, "its alignment is not a power of two");
    gguf->data_start = (r->at + alignment - 1) / alignment * alignment;
    uint64_t needed = 0;
    for (size_t i = 0; i < gguf->tensor_count; i++) {
        if (!size_tensor(r, i, gguf->file_size - MIN_OF(gguf->data_start, gguf->file_size)))
            return false;
        needed = MAX_OF(needed, gguf->data_start + gguf->tensors[i].offset + gguf->tensors[i].bytes);
    }
    if (needed <= gguf->file_size)
        return true;
    err_set(r->err, ERR_BAD_INPUT, "'%s' is truncated: the last %s of its %s are missing", r->name,
            str_size(needed - gguf->file_size).text, str_size(needed).text);
    return err_next_step(r->err, "the download or copy did not finish; fetch it again");
}

static bool read_header(struct reader *r)
{
    struct gguf *gguf = r->gguf;
    uint64_t tensors = 0, pairs = 0;
    if (!read_start(r, &tensors, &pairs))
        return false;
    while (gguf->pair_count < pairs)
        if (!read_pair(r, ARRAY_PUSH(gguf->pairs, gguf->pair_count)))
            return false;
    while (gguf->tensor_count < tensors)
        if (!read_tensor(r, ARRAY_PUSH(gguf->tensors, gguf->tensor_count)))
            return false;
    return check_data(r);
}

bool gguf_read(struct gguf *gguf, const char *path, struct err *err)
{
    *gguf = (struct gguf){ 0 };
    if (os_is_dir(path))
        return err_set(err, ERR_BAD_INPUT, "'%s' is a folder, not a GGUF file", path);
    struct reader r = { .gguf = gguf, .file = os_file_open(path, OS_READ, err), .name = path, .err = err };
    if (!r.file)
        return false;
    gguf->file_size = os_file_size(r.file);
    bool ok = read_header(&r);
    os_file_close(r.file);
    return ok;
}

bool gguf_parse(struct gguf *gguf, const void *bytes, size_t len, uint64_t file_size, const char *name, struct err *err)
{
    len = MIN_OF(len, GGUF_MAX_HEADER);
    *gguf = (struct gguf){ .header = mem_alloc(len + 1, 1), .file_size = file_size };
    if (len)
        memcpy(gguf->header, bytes, len);
    return read_header(&(struct reader){ .gguf = gguf, .loaded = len, .name = name, .err = err });
}

void gguf_release(struct gguf *gguf)
{
    for (size_t i = 0; i < gguf->pair_count; i++)
        free(gguf->pairs[i].key);
    free(gguf->pairs);
    free(gguf->tensors);
    free(gguf->header);
    *gguf = (struct gguf){ 0 };
}
