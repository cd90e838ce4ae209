/* gguf_shape.h: the sizes that decide a model's memory, from its headers. For gguf_info.c. */
#ifndef GFXRUN_MODEL_GGUF_SHAPE_H
#define GFXRUN_MODEL_GGUF_SHAPE_H
#include "model/gguf_info.h"

/* The pair "<architecture>.<key>"; NULL if absent. */
const struct gguf_pair *gguf_model_key(const struct gguf *gguf, const char *architecture, const char *key);
/* Fills info->fit and info->memory. Needs info->architecture. An encoder keeps no cache. */
bool gguf_shape_read(struct gguf_info *info, const struct gguf *splits, size_t count, bool encoder, struct err *err);
#endif
