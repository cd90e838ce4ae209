/* tokenizer.model is a protobuf message, of which five fields matter here. */
#include "hub/convert/vocab.h"
#include <string.h>

enum { WIRE_VARINT = 0, WIRE_64 = 1, WIRE_BYTES = 2, WIRE_32 = 5 };
enum { MODEL_PIECE = 1, MODEL_TRAINER = 2, MODEL_NORMALIZER = 3 };
enum { PIECE_TEXT = 1, PIECE_SCORE = 2, PIECE_TYPE = 3 };
enum { TRAINER_KIND = 3, KIND_BPE = 2, NORMALIZER_ADDS_SPACE = 3 };

struct span {
    const unsigned char *at;
    size_t len;
};

struct field {
    uint64_t number, value;
    struct span bytes;
};

static bool read_varint(struct span *in, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64 && in->len; shift += 7) {
        unsigned char byte = *in->at++;
        in->len--;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static bool read_field(struct span *in, struct field *field)
{
    uint64_t tag, len;
    if (!read_varint(in, &tag))
        return false;
    *field = (struct field){ .number = tag >> 3, .bytes.at = in->at };
    unsigned wire = tag & 7;
    if (wire == WIRE_VARINT)
        return read_varint(in, &field->value);
    if (wire == WIRE_32 || wire == WIRE_64)
        len = wire == WIRE_32 ? 4 : 8;
    else if (wire != WIRE_BYTES || !read_varint(in, &len))
        return false;
    if (len > in->len)
        return false;
    field->bytes = (struct span){ in->at, len };
    in->at += len;
    in->len -= len;
    return true;
}

/* Leaves *found alone if the message has no such field. */
static void find_field(struct span message, uint64_t number, struct field *found)
{
    for (struct field field; read_field(&message, &field);)
        if (field.number == number)
            *found = field;
}

static bool damaged(struct err *err)
{
    return err_set(err, ERR_BAD_INPUT, "tokenizer.model is not a whole SentencePiece model");
}

static bool add_piece(struct vocab *vocab, size_t id, struct span piece, struct err *err)
{
    struct field text = { 0 }, score = { 0 }, type = { .value = TOKEN_NORMAL };
    find_field(piece, PIECE_TEXT, &text);
    find_field(piece, PIECE_SCORE, &score);
    find_field(piece, PIECE_TYPE, &type);
    if (!text.bytes.len || type.value < TOKEN_NORMAL || type.value > TOKEN_BYTE)
        return damaged(err);
    if (!vocab_set(vocab, id, (const char *)text.bytes.at, text.bytes.len, err))
        return false;
    vocab->tokens[id].type = type.value;
    if (score.bytes.len == sizeof(float))
        memcpy(&vocab->tokens[id].score, score.bytes.at, sizeof(float));
    return true;
}

bool vocab_from_sentencepiece(struct vocab *vocab, const void *bytes, size_t len, struct err *err)
{
    struct field field, kind = { 0 }, adds_space = { .value = 1 };
    size_t count = 0;
    bool has_trainer = false;
    for (struct span in = { bytes, len }; in.len;) {
        if (!read_field(&in, &field))
            return damaged(err);
        if (field.number == MODEL_PIECE && !add_piece(vocab, count++, field.bytes, err))
            return false;
        has_trainer |= field.number == MODEL_TRAINER;
        if (field.number == MODEL_TRAINER)
            find_field(field.bytes, TRAINER_KIND, &kind);
        if (field.number == MODEL_NORMALIZER)
            find_field(field.bytes, NORMALIZER_ADDS_SPACE, &adds_space);
    }
    if (!count || !has_trainer)
        return damaged(err);
    vocab->adds_space = adds_space.value != 0;
    return kind.value == KIND_BPE ||
           err_set(err, ERR_UNSUPPORTED, "its SentencePiece tokenizer is not of the BPE kind, the one gfxrun converts");
}
