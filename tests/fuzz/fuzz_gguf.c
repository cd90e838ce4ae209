#include "model/gguf_info.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct gguf gguf;
    struct gguf_info info = { 0 };
    if (gguf_parse(&gguf, data, size, size % 2 ? size : 1024 * GIB, "fuzz", NULL) &&
        gguf_info_from(&info, &gguf, 1, NULL))
        fit_choose(&info.fit, &(struct fit_plan){ .context = 32768 }, FIT_MIN_CONTEXT, 8 * GIB);
    gguf_info_release(&info);
    gguf_release(&gguf);
    return 0;
}
