/* gguf_write.h: writes a GGUF file without holding its weights. In order: gguf_writer_new; keys and tensors, mixed
 * freely; gguf_writer_begin; the tensors' bytes, in the order they were declared and in pieces of any size;
 * gguf_writer_finish; gguf_writer_free. Nothing is under the real name until finish has succeeded. */
#ifndef GFXRUN_MODEL_GGUF_WRITE_H
#define GFXRUN_MODEL_GGUF_WRITE_H
#include "base/err.h"
#include "base/strlist.h"
#include "model/gguf_types.h"

struct gguf_writer;
struct gguf_writer *gguf_writer_new(void);
/* Removes an unfinished file. NULL is fine. */
void gguf_writer_free(struct gguf_writer *writer);

/* Each key once. */
void gguf_put_u32(struct gguf_writer *writer, const char *key, uint32_t value);
void gguf_put_f32(struct gguf_writer *writer, const char *key, float value);
void gguf_put_bool(struct gguf_writer *writer, const char *key, bool value);
void gguf_put_string(struct gguf_writer *writer, const char *key, const char *value);
void gguf_put_strings(struct gguf_writer *writer, const char *key, const struct strlist *values);
/* An array of numbers of one kind, such as GGUF_I32 or GGUF_F32. */
void gguf_put_array(struct gguf_writer *writer, const char *key, enum gguf_kind kind, const void *items, size_t count);
/* An array of strings that may hold NUL: follow with `count` calls of gguf_put_item. */
void gguf_put_strings_start(struct gguf_writer *writer, const char *key, size_t count);
void gguf_put_item(struct gguf_writer *writer, const char *text, size_t len);

/* dims go fastest first, and dims[0] holds whole blocks of a known type. Returns the bytes to write for it. */
uint64_t gguf_put_tensor(struct gguf_writer *writer, const char *name, uint32_t type, unsigned rank,
                         const uint64_t *dims);
/* The size of the finished file. */
uint64_t gguf_writer_size(const struct gguf_writer *writer);

/* Creates the folder and writes the header. */
bool gguf_writer_begin(struct gguf_writer *writer, const char *path, struct err *err);
/* Unbuffered, so prefer large pieces. Padding is added for you. */
bool gguf_writer_data(struct gguf_writer *writer, const void *bytes, size_t len, struct err *err);
bool gguf_writer_finish(struct gguf_writer *writer, struct err *err);
#endif
