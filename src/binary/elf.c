/* 64-bit little-endian ELF. What the loader needs is read as the loader reads it, through the program headers, so
 * a file stripped of its section table still answers. GPU code is found by section name. */
#include "base/str.h"
#include "binary/reader.h"
#include <stdlib.h>
#include <string.h>

enum { TYPE_SHARED = 3, SEGMENT_LOAD = 1, SEGMENT_DYNAMIC = 2, SEGMENT_INTERPRETER = 3, SECTION_NO_BITS = 8 };
enum { SEGMENT_SIZE = 56, SECTION_SIZE = 64, DYNAMIC_SIZE = 16, SYMBOL_SIZE = 24 };
enum { MACHINE_X86 = 3, MACHINE_X86_64 = 62, MACHINE_ARM64 = 183, MACHINE_AMDGPU = 224 };
enum { BIND_LOCAL = 0, BIND_WEAK = 2, VERSION_WEAK = 2, VERSION_BASE = 1, VERSION_INDEX_MASK = 0x7fff };
enum {
    TAG_NEEDED = 1,
    TAG_HASH = 4,
    TAG_STRINGS = 5,
    TAG_SYMBOLS = 6,
    TAG_SONAME = 14,
    TAG_RPATH = 15,
    TAG_RUNPATH = 29,
    TAG_GNU_HASH = 0x6ffffef5,
    TAG_SYMBOL_VERSIONS = 0x6ffffff0,
    TAG_VERSIONS_DEFINED = 0x6ffffffc,
    TAG_VERSIONS_NEEDED = 0x6ffffffe,
};
enum { SECTION_DYNAMIC_SYMBOLS = 11 };

struct elf {
    struct binary *binary;
    struct reader *in;
    uint64_t segments, segment_count;
    struct extent dynamic;
    uint64_t strings, symbol_count;
    size_t *version_import; /* by version index: the import's position plus one */
};

static uint64_t file_offset(struct elf *elf, uint64_t address)
{
    for (uint64_t i = 0; i < elf->segment_count && reader_ok(elf->in); i++) {
        uint64_t at = elf->segments + i * SEGMENT_SIZE, start = reader_uint(elf->in, at + 16, 8);
        if (reader_uint(elf->in, at, 4) == SEGMENT_LOAD && address >= start &&
            address - start < reader_uint(elf->in, at + 32, 8))
            return reader_uint(elf->in, at + 8, 8) + (address - start);
    }
    reader_damaged(elf->in, "a table lies outside its segments");
    return 0;
}

/* The next entry with a tag, from *position on. */
static bool next_tag(struct elf *elf, uint64_t tag, uint64_t *position, uint64_t *value)
{
    while (*position + DYNAMIC_SIZE <= elf->dynamic.size) {
        uint64_t at = elf->dynamic.offset + *position, found = reader_uint(elf->in, at, 8);
        *position += DYNAMIC_SIZE;
        if (!found)
            break;
        *value = reader_uint(elf->in, at + 8, 8);
        if (found == tag)
            return true;
    }
    return false;
}

/* Its offset in the file; 0 if there is none. */
static uint64_t table(struct elf *elf, uint64_t tag)
{
    uint64_t position = 0, address;
    return next_tag(elf, tag, &position, &address) ? file_offset(elf, address) : 0;
}

static char *tag_string(struct elf *elf, uint64_t tag)
{
    uint64_t position = 0, offset;
    return next_tag(elf, tag, &position, &offset) ? reader_string(elf->in, elf->strings + offset) : NULL;
}

static char *name_at(struct elf *elf, uint64_t field)
{
    return reader_string(elf->in, elf->strings + reader_uint(elf->in, field, 4));
}

/* Version records form chains: each holds the distance to the next, or 0. */
static uint64_t chain_next(struct elf *elf, uint64_t record, uint64_t link_field, unsigned *budget)
{
    uint64_t distance = reader_uint(elf->in, record + link_field, 4);
    if (++*budget > VERSION_INDEX_MASK)
        reader_damaged(elf->in, "its symbol versions do not end");
    return distance && reader_ok(elf->in) ? record + distance : 0;
}

static void read_defined_versions(struct elf *elf)
{
    unsigned budget = 0;
    for (uint64_t at = table(elf, TAG_VERSIONS_DEFINED); at; at = chain_next(elf, at, 16, &budget))
        if (!(reader_uint(elf->in, at + 2, 2) & VERSION_BASE))
            strlist_take(&elf->binary->versions, name_at(elf, at + reader_uint(elf->in, at + 12, 4)));
}

static void read_needed_versions(struct elf *elf)
{
    unsigned budget = 0;
    struct binary *binary = elf->binary;
    for (uint64_t at = table(elf, TAG_VERSIONS_NEEDED); at; at = chain_next(elf, at, 12, &budget)) {
        size_t import = 0;
        char *file = name_at(elf, at + 4);
        while (import < binary->import_count && !str_eq(binary->imports[import].name, file))
            import++;
        free(file);
        uint64_t item = import < binary->import_count ? at + reader_uint(elf->in, at + 8, 4) : 0;
        for (; item; item = chain_next(elf, item, 12, &budget)) {
            elf->version_import[reader_uint(elf->in, item + 6, 2) & VERSION_INDEX_MASK] = import + 1;
            if (!(reader_uint(elf->in, item + 4, 2) & VERSION_WEAK))
                strlist_take(&binary->imports[import].versions, name_at(elf, item + 8));
        }
    }
}

/* Without a section table only the hash tables tell. GNU's gives it as the end of its last chain. */
static uint64_t count_hashed_symbols(struct elf *elf)
{
    uint64_t hash = table(elf, TAG_HASH), gnu = table(elf, TAG_GNU_HASH), last = 0;
    if (hash || !gnu)
        return hash ? reader_uint(elf->in, hash + 4, 4) : 0;
    uint64_t bucket_count = reader_uint(elf->in, gnu, 4), first = reader_uint(elf->in, gnu + 4, 4);
    uint64_t buckets = gnu + 16 + 8 * reader_uint(elf->in, gnu + 8, 4), chains = buckets + 4 * bucket_count;
    for (uint64_t i = 0; i < bucket_count && reader_ok(elf->in); i++) {
        uint64_t start = reader_uint(elf->in, buckets + 4 * i, 4);
        last = MAX_OF(last, start);
    }
    if (last < first)
        return first;
    while (!(reader_uint(elf->in, chains + 4 * (last - first), 4) & 1) && reader_ok(elf->in))
        last++;
    return last + 1;
}

static void read_symbols(struct elf *elf)
{
    struct binary *binary = elf->binary;
    uint64_t symbols = table(elf, TAG_SYMBOLS), versions = table(elf, TAG_SYMBOL_VERSIONS);
    uint64_t count = elf->symbol_count ? elf->symbol_count : count_hashed_symbols(elf);
    if (count > BINARY_MAX_SYMBOLS)
        reader_over_limit(elf->in, "symbols", BINARY_MAX_SYMBOLS);
    for (uint64_t i = 1; symbols && i < count && reader_ok(elf->in); i++) {
        uint64_t at = symbols + i * SYMBOL_SIZE, binding = reader_uint(elf->in, at + 4, 1) >> 4;
        bool defined = reader_uint(elf->in, at + 6, 2) != 0;
        if (binding == BIND_LOCAL || (!defined && binding == BIND_WEAK))
            continue;
        size_t import =
            versions ? elf->version_import[reader_uint(elf->in, versions + 2 * i, 2) & VERSION_INDEX_MASK] : 0;
        struct strlist *needed = import ? &binary->imports[import - 1].symbols : &binary->undefined;
        strlist_take(defined ? &binary->exports : needed, name_at(elf, at));
    }
}

static void read_dynamic(struct elf *elf, unsigned parts)
{
    struct binary *binary = elf->binary;
    elf->strings = table(elf, TAG_STRINGS);
    for (uint64_t position = 0, name; next_tag(elf, TAG_NEEDED, &position, &name);)
        binary_add_import(binary, elf->in, elf->strings + name);
    binary->soname = tag_string(elf, TAG_SONAME);
    binary->rpath = tag_string(elf, TAG_RPATH);
    binary->runpath = tag_string(elf, TAG_RUNPATH);
    elf->version_import = mem_alloc(VERSION_INDEX_MASK + 1, sizeof *elf->version_import);
    read_defined_versions(elf);
    read_needed_versions(elf);
    if (parts & BINARY_SYMBOLS)
        read_symbols(elf);
    free(elf->version_import);
}

static void read_segments(struct elf *elf)
{
    for (uint64_t i = 0; i < elf->segment_count && reader_ok(elf->in); i++) {
        uint64_t at = elf->segments + i * SEGMENT_SIZE, type = reader_uint(elf->in, at, 4);
        struct extent extent = { reader_uint(elf->in, at + 8, 8), reader_uint(elf->in, at + 32, 8) };
        if (type == SEGMENT_DYNAMIC)
            elf->dynamic = extent;
        if (type == SEGMENT_INTERPRETER)
            elf->binary->is_library = false;
        if (type == SEGMENT_LOAD && extent.size &&
            (extent.offset > elf->in->size || extent.size > elf->in->size - extent.offset))
            reader_damaged(elf->in, "it is cut short");
    }
}

static void read_sections(struct elf *elf, struct gpu_sections *sections)
{
    struct reader *in = elf->in;
    uint64_t first = reader_uint(in, 40, 8), count = reader_uint(in, 60, 2), names_index = reader_uint(in, 62, 2);
    if (!first || names_index >= count)
        return;
    uint64_t names = reader_uint(in, first + names_index * SECTION_SIZE + 24, 8);
    for (uint64_t i = 0; i < count && reader_ok(in); i++) {
        uint64_t at = first + i * SECTION_SIZE, type = reader_uint(in, at + 4, 4);
        struct extent extent = { reader_uint(in, at + 24, 8), reader_uint(in, at + 32, 8) };
        char *name = reader_string(in, names + reader_uint(in, at, 4));
        if (type == SECTION_DYNAMIC_SYMBOLS)
            elf->symbol_count = extent.size / SYMBOL_SIZE;
        if (str_eq(name, ".hip_fatbin") && type != SECTION_NO_BITS)
            sections->bundles = extent;
        if (str_eq(name, ".rocm_kpack_ref"))
            sections->kpack_note = extent;
        free(name);
    }
}

/* A bare code object, such as a .hsaco, names its target in a note: "amdgcn-amd-amdhsa--gfx1100", after
 * a MessagePack length. */
static void read_code_object_target(struct elf *elf)
{
    static const char key[] = "amdhsa.target";
    enum { SEGMENT_NOTE = 4, LENGTH_FOLLOWS = 0xd9, SHORT_LENGTH_MASK = 0x1f };
    struct strlist ids = { 0 };
    uint64_t budget = elf->in->size;
    for (uint64_t i = 0; i < elf->segment_count && !ids.count && reader_ok(elf->in); i++) {
        uint64_t header = elf->segments + i * SEGMENT_SIZE, at = reader_uint(elf->in, header + 8, 8);
        uint64_t left = reader_uint(elf->in, header, 4) == SEGMENT_NOTE ? reader_uint(elf->in, header + 32, 8) : 0;
        for (; left && budget && !reader_matches(elf->in, at, key); left--, budget--)
            at++;
        if (!left || !budget)
            continue;
        at += strlen(key);
        uint64_t len = reader_uint(elf->in, at++, 1);
        len = len == LENGTH_FOLLOWS ? reader_uint(elf->in, at++, 1) : len & SHORT_LENGTH_MASK;
        char *triple = reader_text(elf->in, at, len);
        if (str_after(triple, "--"))
            strlist_add(&ids, str_after(triple, "--"));
        free(triple);
    }
    gpu_code_add_set(&elf->binary->gpu, elf->in, &ids);
    strlist_release(&ids);
}

static const char *machine_name(uint64_t machine)
{
    switch (machine) {
    case MACHINE_X86:
        return "x86";
    case MACHINE_X86_64:
        return "x86-64";
    case MACHINE_ARM64:
        return "arm64";
    case MACHINE_AMDGPU:
        return "amdgpu";
    default:
        return "other";
    }
}

void elf_parse(struct binary *binary, struct reader *reader, unsigned parts, struct gpu_sections *sections)
{
    struct elf elf = { .binary = binary, .in = reader };
    binary->format = BINARY_ELF;
    binary->machine = machine_name(reader_uint(reader, 18, 2));
    if (!reader_matches(reader, 4, "\2\1") && reader_ok(reader))
        err_set(&reader->err, ERR_UNSUPPORTED, "it is a 32-bit or big-endian ELF file, which ROCm does not use");
    binary->is_library = reader_uint(reader, 16, 2) == TYPE_SHARED;
    elf.segments = reader_uint(reader, 32, 8);
    elf.segment_count = reader_uint(reader, 56, 2);
    read_segments(&elf);
    if (parts)
        read_sections(&elf, sections);
    if (elf.dynamic.size)
        read_dynamic(&elf, parts);
    binary->is_library |= binary->soname != NULL;
    if (parts & BINARY_GPU_CODE && str_eq(binary->machine, "amdgpu"))
        read_code_object_target(&elf);
}
