/* kpack: GPU code split out of a library into an archive for each target. The library keeps a note that says where
 * they are, and each archive a table that lists its targets. Both are MessagePack maps, of which one list is read. */
#include "base/path.h"
#include "base/str.h"
#include "binary/reader.h"
#include <stdlib.h>
#include <string.h>

#define KPACK_VERSION 1
#define TARGET_PLACEHOLDER "@GFXARCH@"

enum item_kind { ITEM_OTHER, ITEM_TEXT, ITEM_LIST, ITEM_MAP };

struct item {
    enum item_kind kind;
    uint64_t offset, bytes; /* of what follows its header */
    uint64_t children;      /* the items that follow and belong to it */
};

/* The tags from 0xc0 to 0xdf: the width of the length field, and the bytes that follow besides that length. */
static const struct {
    unsigned char width, extra, kind;
} long_forms[32] = {
    [0x04] = { 1 },
    { 2 },
    { 4 },
    { 1, 1 },
    { 2, 1 },
    { 4, 1 },
    { 0, 4 },
    { 0, 8 },
    { 0, 1 },
    { 0, 2 },
    { 0, 4 },
    { 0, 8 },
    { 0, 1 },
    { 0, 2 },
    { 0, 4 },
    { 0, 8 },
    { 0, 2 },
    { 0, 3 },
    { 0, 5 },
    { 0, 9 },
    { 0, 17 },
    [0x19] = { 1, 0, ITEM_TEXT },
    { 2, 0, ITEM_TEXT },
    { 4, 0, ITEM_TEXT },
    { 2, 0, ITEM_LIST },
    { 4, 0, ITEM_LIST },
    { 2, 0, ITEM_MAP },
    { 4, 0, ITEM_MAP },
};

/* Moves *at past the item, but not past its children. */
static struct item next_item(struct reader *reader, uint64_t *at)
{
    struct item item = { ITEM_OTHER };
    uint64_t tag = reader_uint(reader, (*at)++, 1), length = 0;
    if (tag >= 0x80 && tag < 0xc0) {
        item.kind = tag < 0x90 ? ITEM_MAP : tag < 0xa0 ? ITEM_LIST : ITEM_TEXT;
        length = tag & (item.kind == ITEM_TEXT ? 0x1f : 0x0f);
    } else if (tag >= 0xc0 && tag < 0xe0) {
        item.kind = long_forms[tag - 0xc0].kind;
        for (unsigned i = 0; i < long_forms[tag - 0xc0].width; i++)
            length = length << 8 | reader_uint(reader, (*at)++, 1);
        length += long_forms[tag - 0xc0].extra;
    }
    item.offset = *at;
    if (item.kind == ITEM_LIST || item.kind == ITEM_MAP)
        item.children = item.kind == ITEM_MAP ? 2 * length : length;
    else
        *at += item.bytes = length;
    return item;
}

static void skip_items(struct reader *reader, uint64_t *at, uint64_t count)
{
    while (count-- > 0 && reader_ok(reader))
        count += next_item(reader, at).children;
}

/* Appends the strings in the list that the map at `at` has under a key. */
static void read_list(struct reader *reader, uint64_t at, const char *key, struct strlist *strings)
{
    struct item map = next_item(reader, &at);
    for (uint64_t i = 0; map.kind == ITEM_MAP && i < map.children && reader_ok(reader); i += 2) {
        struct item name = next_item(reader, &at);
        if (name.kind != ITEM_TEXT || name.bytes != strlen(key) || !reader_matches(reader, name.offset, key)) {
            skip_items(reader, &at, name.children + 1);
            continue;
        }
        struct item list = next_item(reader, &at);
        if (list.children > BINARY_MAX_TARGETS)
            reader_over_limit(reader, "GPU targets", BINARY_MAX_TARGETS);
        for (; list.children > 0 && reader_ok(reader); list.children--) {
            struct item text = next_item(reader, &at);
            if (text.kind != ITEM_TEXT)
                break;
            strlist_take(strings, reader_text(reader, text.offset, text.bytes));
        }
        if (list.kind == ITEM_LIST && !list.children)
            return;
        break;
    }
    reader_damaged(reader, "its kpack table cannot be read");
}

void kpack_parse_archive(struct reader *reader, struct strlist *ids)
{
    uint64_t version = reader_uint(reader, 4, 4);
    if (version != KPACK_VERSION && reader_ok(reader))
        err_set(&reader->err, ERR_UNSUPPORTED, "it is a kpack archive of version %u, and only version %d is known",
                (unsigned)version, KPACK_VERSION);
    read_list(reader, reader_uint(reader, 8, 8), "gfx_arches", ids);
}

/* An archive that cannot be read serves no target, as for the runtime. */
static void add_archive(struct binary_gpu_code *code, const char *path, struct strlist *ids)
{
    struct strlist found = { 0 };
    struct reader *reader = strlist_has(&code->kpack_files, path) ? NULL : reader_open(path, NULL);
    if (reader && reader_matches(reader, 0, "KPAK")) {
        kpack_parse_archive(reader, &found);
        for (size_t i = 0; i < found.count && reader_ok(reader); i++)
            strlist_add_unique(ids, found.items[i]);
        if (reader_ok(reader))
            strlist_add(&code->kpack_files, path);
    }
    reader_close(reader);
    strlist_release(&found);
}

static void add_archives(struct binary_gpu_code *code, const char *library, const char *pattern, struct strlist *ids)
{
    struct strlist archives = { 0 };
    char *real = os_realpath(library), *beside = path_dir(real ? real : library);
    char *joined = path_is_absolute(pattern) ? str_dup(pattern) : path_join(beside, pattern);
    char *full = path_clean(joined), *dir = path_dir(full);
    char *glob = str_replace(path_base(full), TARGET_PLACEHOLDER, "*");
    os_list_matching(dir, glob, &archives);
    for (size_t i = 0; i < archives.count; i++)
        add_archive(code, archives.items[i], ids);
    strlist_release(&archives);
    free(glob);
    free(dir);
    free(full);
    free(joined);
    free(beside);
    free(real);
}

void kpack_follow_note(struct binary_gpu_code *code, struct reader *reader, struct extent note)
{
    struct strlist ids = { 0 };
    read_list(reader, note.offset, "kpack_search_paths", &code->kpack_patterns);
    for (size_t i = 0; reader->path && reader_ok(reader) && i < code->kpack_patterns.count; i++)
        add_archives(code, reader->path, code->kpack_patterns.items[i], &ids);
    gpu_code_add_set(code, reader, &ids);
    strlist_release(&ids);
}
