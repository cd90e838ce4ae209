/* The names in an archive, which are ours to judge; libarchive reads the rest. */
#include "base/path.h"
#include "base/str.h"
#include "install/prune.h"
#include "net/archive.h"
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len)
{
    char *text = str_ndup((const char *)bytes, len);
    char *name = archive_resolve("a/b", text);
    struct strlist targets = { 0 };
    strlist_add(&targets, "gfx1100");
    const char *tail = name ? prune_place(&targets, name) : NULL;
    char *path = name ? path_join("/top", tail ? tail : name) : NULL;
    if (path && !path_within(path, "/top"))
        abort();
    free(path);
    strlist_release(&targets);
    free(name);
    free(text);
    return 0;
}
