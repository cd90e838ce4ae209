/* weights.h: moves the weights from the shards into the GGUF through two fixed buffers. */
#ifndef GFXRUN_CONVERT_WEIGHTS_H
#define GFXRUN_CONVERT_WEIGHTS_H
#include "base/progress.h"
#include "hub/convert/layout.h"

/* Declares the tensors and general.file_type. */
void weights_declare(const struct layout *layout, const struct model_config *config, struct gguf_writer *writer);
/* Writes their data, after gguf_writer_begin. */
bool weights_write(const struct layout *layout, const struct model_config *config, const struct checkpoint *checkpoint,
                   struct gguf_writer *writer, const struct progress *progress, struct err *err);
#endif
