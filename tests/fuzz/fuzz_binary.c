#include "binary/places.h"
#include "rocm/kernels.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct binary binary;
    struct strlist paths = { 0 };
    if (binary_parse(&binary, data, size, BINARY_SYMBOLS | BINARY_GPU_CODE, NULL)) {
        kernels_cover(&binary.gpu, "gfx1100");
        binary_exports(&binary, "main");
    }
    binary_release(&binary);
    loader_cache_lookup((const char *)data, size, "libc.so.6", &paths);
    strlist_release(&paths);
    return 0;
}
