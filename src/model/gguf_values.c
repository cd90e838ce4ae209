/* Values out of a header that gguf.c has checked. */
#include "base/str.h"
#include "model/gguf.h"
#include <string.h>

union number {
    uint8_t u8;
    int8_t i8;
    uint16_t u16;
    int16_t i16;
    uint32_t u32;
    int32_t i32;
    int64_t i64;
    uint64_t u64;
    float f32;
    double f64;
};

static union number number_at(const struct gguf *gguf, const struct gguf_pair *pair, uint64_t index)
{
    union number number = { .u64 = 0 };
    unsigned size = gguf_kind_size(pair->kind);
    memcpy(&number, gguf->header + pair->at + index * size, size);
    return number;
}

const struct gguf_pair *gguf_find(const struct gguf *gguf, const char *key)
{
    for (size_t i = 0; i < gguf->pair_count; i++)
        if (str_eq(gguf->pairs[i].key, key))
            return &gguf->pairs[i];
    return NULL;
}

int64_t gguf_int_at(const struct gguf *gguf, const struct gguf_pair *pair, uint64_t index, int64_t fallback)
{
    if (!pair || (pair->is_array && index >= pair->count))
        return fallback;
    union number number = number_at(gguf, pair, pair->is_array ? index : 0);
    switch (pair->kind) {
    case GGUF_I8:
        return (int64_t)number.i8;
    case GGUF_I16:
        return number.i16;
    case GGUF_I32:
        return number.i32;
    case GGUF_F32:
    case GGUF_F64:
    case GGUF_STRING:
        return fallback;
    default:
        return number.i64;
    }
}

int64_t gguf_int(const struct gguf *gguf, const char *key, int64_t fallback)
{
    return gguf_int_at(gguf, gguf_find(gguf, key), 0, fallback);
}

const char *gguf_next_string(const struct gguf *gguf, size_t *at, size_t *len)
{
    uint64_t stored;
    memcpy(&stored, gguf->header + *at, sizeof stored);
    const char *text = (const char *)gguf->header + *at + sizeof stored;
    *len = stored;
    *at += sizeof stored + stored;
    return text;
}

char *gguf_string(const struct gguf *gguf, const char *key)
{
    const struct gguf_pair *pair = gguf_find(gguf, key);
    if (!pair || pair->is_array || pair->kind != GGUF_STRING)
        return NULL;
    size_t at = pair->at, len;
    const char *text = gguf_next_string(gguf, &at, &len);
    return str_ndup(text, len);
}

static yyjson_mut_val *item_json(const struct gguf *gguf, const struct gguf_pair *pair, uint64_t index, size_t *at,
                                 yyjson_mut_doc *doc)
{
    size_t len;
    switch (pair->kind) {
    case GGUF_STRING: {
        const char *text = gguf_next_string(gguf, at, &len);
        return yyjson_mut_strncpy(doc, text, len);
    }
    case GGUF_BOOL:
        return yyjson_mut_bool(doc, number_at(gguf, pair, index).u8 != 0);
    case GGUF_F32:
        return yyjson_mut_real(doc, number_at(gguf, pair, index).f32);
    case GGUF_F64:
        return yyjson_mut_real(doc, number_at(gguf, pair, index).f64);
    case GGUF_U64:
        return yyjson_mut_uint(doc, number_at(gguf, pair, index).u64);
    default:
        return yyjson_mut_sint(doc, gguf_int_at(gguf, pair, index, 0));
    }
}

static yyjson_mut_val *pair_json(const struct gguf *gguf, const struct gguf_pair *pair, yyjson_mut_doc *doc)
{
    size_t at = pair->at;
    if (!pair->is_array)
        return item_json(gguf, pair, 0, &at, doc);
    yyjson_mut_val *array = yyjson_mut_arr(doc);
    for (uint64_t i = 0; i < pair->count; i++)
        yyjson_mut_arr_append(array, item_json(gguf, pair, i, &at, doc));
    return array;
}

yyjson_mut_val *gguf_metadata_json(const struct gguf *gguf, yyjson_mut_doc *doc, uint64_t max_items)
{
    yyjson_mut_val *object = yyjson_mut_obj(doc);
    for (size_t i = 0; i < gguf->pair_count; i++) {
        const struct gguf_pair *pair = &gguf->pairs[i];
        bool too_long = pair->is_array && pair->count > max_items;
        yyjson_mut_obj_add(object, yyjson_mut_strcpy(doc, pair->key),
                           too_long ? yyjson_mut_null(doc) : pair_json(gguf, pair, doc));
    }
    return object;
}
