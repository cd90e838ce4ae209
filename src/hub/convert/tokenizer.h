/* tokenizer.h: a folder's tokenizer, special tokens and chat templates, as GGUF keys. */
#ifndef GFXRUN_CONVERT_TOKENIZER_H
#define GFXRUN_CONVERT_TOKENIZER_H
#include "base/progress.h"
#include "hub/convert/config.h"
#include "hub/convert/source.h"

#define CONVERT_MAX_TOKENIZER (48 * MIB)

/* config_json is the root that config came from. */
bool tokenizer_write(const struct source *source, const struct model_config *config, yyjson_val *config_json,
                     struct gguf_writer *writer, const struct progress *progress, struct err *err);
#endif
