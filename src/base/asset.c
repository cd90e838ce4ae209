#include "base/asset.h"

#include "base/json.h"
#include "base/str.h"
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

struct parsed {
    const struct asset *asset;
    yyjson_doc *doc;
    struct parsed *next;
};

/* Only ever pushed to. Two threads may both parse an asset; either copy serves. */
static _Atomic(struct parsed *) parsed_assets;

const struct asset *asset_find(const char *name)
{
    for (const struct asset *asset = asset_table; asset->name; asset++)
        if (str_eq(asset->name, name))
            return asset;
    return NULL;
}

yyjson_val *asset_json(const char *name)
{
    for (struct parsed *known = atomic_load(&parsed_assets); known; known = known->next)
        if (str_eq(known->asset->name, name))
            return yyjson_doc_get_root(known->doc);
    struct err err = { .message = "not built in" };
    const struct asset *asset = asset_find(name);
    yyjson_doc *doc = asset ? json_parse(asset->bytes, asset->size, &err) : NULL;
    if (!doc) {
        fprintf(stderr, "gfxrun: bug: %s: %s\n", name, err.message);
        abort();
    }
    struct parsed *entry = mem_alloc(1, sizeof *entry);
    *entry = (struct parsed){ asset, doc, atomic_load(&parsed_assets) };
    while (!atomic_compare_exchange_weak(&parsed_assets, &entry->next, entry))
        continue;
    return yyjson_doc_get_root(doc);
}
