#include "model/ollama_manifest.h"

#include "base/json.h"
#include "base/str.h"
#include <string.h>

static struct ollama_layer *layer_for(struct ollama_manifest *manifest, const char *kind)
{
    return str_eq(kind, "model")       ? &manifest->model
           : str_eq(kind, "projector") ? &manifest->projector
           : str_eq(kind, "system")    ? &manifest->system
           : str_eq(kind, "params")    ? &manifest->parameters
                                       : NULL;
}

static bool take_layer(struct ollama_manifest *manifest, yyjson_val *row, struct err *err)
{
    const char *type = json_str(row, "mediaType");
    const char *kind = type ? str_after(type, "application/vnd.ollama.image.") : NULL;
    struct ollama_layer *layer = layer_for(manifest, kind);
    if (str_eq(kind, "adapter"))
        return err_set(err, ERR_UNSUPPORTED, "it needs a LoRA adapter, which gfxrun does not apply");
    if (!layer)
        return true;
    if (layer == &manifest->model && *layer->sha256)
        return err_set(err, ERR_UNSUPPORTED, "it is made of several models");
    int64_t size = json_int(row, "size", -1);
    layer->size = (uint64_t)size;
    return (size >= 0 && sha256_parse(json_str(row, "digest"), layer->sha256)) ||
           err_set(err, ERR_BAD_INPUT, "its manifest has a layer with no size or SHA-256");
}

bool ollama_manifest_parse(struct ollama_manifest *manifest, const char *text, size_t len, struct err *err)
{
    *manifest = (struct ollama_manifest){ 0 };
    yyjson_doc *doc = json_parse(text, len, NULL);
    yyjson_val *root = yyjson_doc_get_root(doc), *layers = yyjson_obj_get(root, "layers"), *row;
    bool ok = layers || yyjson_obj_get(root, "schemaVersion") ||
              err_set(err, ERR_BAD_INPUT, "what came for its manifest is not one");
    yyjson_arr_iter rows = yyjson_arr_iter_with(layers);
    while (ok && (row = yyjson_arr_iter_next(&rows)))
        ok = take_layer(manifest, row, err);
    yyjson_doc_free(doc);
    return ok && (*manifest->model.sha256 ||
                  err_set(err, ERR_UNSUPPORTED, "it has no GGUF file: it runs in Ollama's cloud or its own engine"));
}
