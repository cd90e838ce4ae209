/* ollama_manifest.h: which blobs make up one of Ollama's models, on its registry or on disk. Pure. */
#ifndef GFXRUN_MODEL_OLLAMA_MANIFEST_H
#define GFXRUN_MODEL_OLLAMA_MANIFEST_H
#include "os/sha256.h"

#define OLLAMA_MAX_TEXT (1 * MIB) /* a manifest, a system prompt or parameters */

struct ollama_layer {
    char sha256[SHA256_HEX_SIZE]; /* "" if the model has no such layer */
    uint64_t size;
};

struct ollama_manifest {
    struct ollama_layer model, projector, system, parameters;
};

/* ERR_UNSUPPORTED for a model that is not one GGUF: a cloud model, one in loose tensors, one with an adapter. */
bool ollama_manifest_parse(struct ollama_manifest *manifest, const char *text, size_t len, struct err *err);
#endif
