/* config.h: a model's config.json, checked, and the GGUF keys that say the same. Pure. */
#ifndef GFXRUN_CONVERT_CONFIG_H
#define GFXRUN_CONVERT_CONFIG_H
#include "base/json.h"
#include "model/gguf_write.h"

#define CONVERT_MAX_DIMENSION (1 << 20) /* width, vocabulary, feed-forward size */
#define CONVERT_MAX_COUNT 1024          /* layers, heads, experts, a head's size */

enum family { FAMILY_LLAMA, FAMILY_QWEN2, FAMILY_QWEN3, FAMILY_GPT2 };
enum rope_kind { ROPE_PLAIN, ROPE_LINEAR, ROPE_YARN, ROPE_LLAMA3 };

struct rope {
    enum rope_kind kind;
    double base, factor, low_factor, high_factor;
    uint32_t original_context;
};

struct model_config {
    enum family family;
    uint32_t layers, width, feed_forward, heads, kv_heads, head_size, vocabulary, experts, experts_used;
    uint32_t context;
    bool context_cut_to_window; /* the engine has no sliding window for these families, so it stops there */
    bool tied, qkv_bias, output_bias, mlp_bias;
    double epsilon;
    struct rope rope;
};

/* ERR_UNSUPPORTED for a model that the engine would compute differently from Transformers. */
bool model_config_parse(struct model_config *config, yyjson_val *root, struct err *err);
void model_config_write(const struct model_config *config, struct gguf_writer *writer);
/* Entry i, below head_size / 2, of the rope_freqs tensor that ROPE_LLAMA3 needs. */
float model_config_rope_divisor(const struct model_config *config, uint32_t i);
#endif
