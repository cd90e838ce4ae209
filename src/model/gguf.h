/* gguf.h: the header of one GGUF file: its keys and its list of tensors. The weights are never read.
 * Most callers want the summary in gguf_info.h. */
#ifndef GFXRUN_MODEL_GGUF_H
#define GFXRUN_MODEL_GGUF_H
#include "base/json.h"
#include "model/gguf_types.h"

#define GGUF_MAX_HEADER (256 * MIB)
#define GGUF_MAX_PAIRS 65536
#define GGUF_MAX_TENSORS 262144

struct gguf_pair {
    char *key;
    bool is_array;
    enum gguf_kind kind; /* of the value, or of an array's items */
    uint64_t count;      /* 1 unless it is an array */
    size_t at;           /* where the first item starts in gguf.header */
};

struct gguf_tensor {
    char name[GGUF_NAME_SIZE];
    uint32_t type, rank;
    uint64_t dims[GGUF_MAX_RANK]; /* fastest first; 1 past the rank */
    uint64_t offset;              /* from gguf.data_start */
    uint64_t elements, bytes;
};

struct gguf {
    unsigned char *header;
    struct gguf_pair *pairs;
    struct gguf_tensor *tensors;
    size_t pair_count, tensor_count;
    uint64_t data_start, file_size;
};

/* Checks that the file is whole. ERR_BAD_INPUT says what it is instead (cut short, a web page, a Git LFS pointer, ...);
 * ERR_UNSUPPORTED is an old or foreign GGUF. Release gguf either way. */
bool gguf_read(struct gguf *gguf, const char *path, struct err *err);
/* The same for the first len bytes of a file of file_size bytes; `name` is for messages. */
bool gguf_parse(struct gguf *gguf, const void *bytes, size_t len, uint64_t file_size, const char *name,
                struct err *err);
void gguf_release(struct gguf *gguf);

const struct gguf_pair *gguf_find(const struct gguf *gguf, const char *key);
/* Item `index` of a number or boolean; a single value stands for every index. A NULL pair gives the fallback. */
int64_t gguf_int_at(const struct gguf *gguf, const struct gguf_pair *pair, uint64_t index, int64_t fallback);
int64_t gguf_int(const struct gguf *gguf, const char *key, int64_t fallback);
char *gguf_string(const struct gguf *gguf, const char *key); /* a copy; NULL if absent */
/* Walks the strings of a pair: start with *at = pair->at and call pair->count times. The text has no NUL. */
const char *gguf_next_string(const struct gguf *gguf, size_t *at, size_t *len);
/* An object of every key. An array of more than max_items becomes null. */
yyjson_mut_val *gguf_metadata_json(const struct gguf *gguf, yyjson_mut_doc *doc, uint64_t max_items);
#endif
