/* asset.h: the files under data/ and web/, built into the program. */
#ifndef GFXRUN_ASSET_H
#define GFXRUN_ASSET_H
#include <stddef.h>
#include <yyjson.h>

struct asset {
    const char *name;  /* such as "data/gpus.tsv" */
    const char *bytes; /* followed by a NUL that size does not count */
    size_t size;
};

extern const struct asset asset_table[]; /* made by the build; ends with a NULL name */

const struct asset *asset_find(const char *name); /* NULL if there is none */
/* The root of a JSON asset, parsed once and kept; safe on any thread. A missing or broken one is a bug, and aborts. */
yyjson_val *asset_json(const char *name);
#endif
