#include "base/str.h"
#include "hub/address.h"
#include "model/name.h"
#include "model/ollama_manifest.h"
#include <stdlib.h>

/* The input as a manifest, as an address, and as the lines of a repo's list of files. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len)
{
    struct ollama_manifest manifest;
    ollama_manifest_parse(&manifest, (const char *)bytes, len, NULL);

    char *text = str_ndup((const char *)bytes, len), *name = name_from_path(text);
    if (!name_check(name, NULL))
        abort();
    struct address address;
    if (address_parse(&address, text, "http://mirror", NULL)) {
        free(address_name(&address, address.tag));
        free(address_source(&address));
    }
    address_release(&address);

    struct strlist files = { 0 };
    strlist_split(&files, text, "\n");
    size_t chosen = name_choose_file(&files, NULL);
    if (chosen != NAME_NONE) {
        free(name_tag_of(&files, chosen));
        name_choose_projector(&files, files.items[chosen]);
    }
    name_match(&files, name);
    name_nearest(&files, name);
    strlist_release(&files);
    free(name);
    free(text);
    return 0;
}
