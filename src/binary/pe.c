/* Windows' PE format, 64-bit and 32-bit. */
#include "base/str.h"
#include "binary/reader.h"
#include <stdlib.h>
#include <string.h>

enum { MAGIC_64 = 0x20b, MAGIC_32 = 0x10b, FLAG_DLL = 0x2000, SECTION_SIZE = 40, MAX_SECTIONS = 1024 };
enum { DIRECTORY_EXPORTS = 0, DIRECTORY_IMPORTS = 1, DIRECTORY_RESOURCES = 2, DIRECTORY_DELAYED = 13 };
enum { IMPORT_SIZE = 20, DELAYED_SIZE = 32, RESOURCE_VERSION = 16, MAX_ORDINALS = 65536 };
#define RESOURCE_IS_FOLDER 0x80000000U
#define VERSION_SIGNATURE 0xfeef04bdU

struct section {
    uint64_t address;
    struct extent extent;
};

struct pe {
    struct binary *binary;
    struct reader *in;
    size_t pointer_size;
    uint64_t directories, directory_count, symbol_count;
    struct section *sections;
    size_t section_count;
};

static uint64_t u32(struct pe *pe, uint64_t offset)
{
    return reader_uint(pe->in, offset, 4);
}

static uint64_t file_offset(struct pe *pe, uint64_t address)
{
    for (size_t i = 0; i < pe->section_count; i++)
        if (address >= pe->sections[i].address && address - pe->sections[i].address < pe->sections[i].extent.size)
            return pe->sections[i].extent.offset + (address - pe->sections[i].address);
    reader_damaged(pe->in, "a table lies outside its sections");
    return 0;
}

/* The offset of what the address in a field points to; 0 for a null one. */
static uint64_t follow(struct pe *pe, uint64_t field)
{
    uint64_t address = u32(pe, field);
    return address ? file_offset(pe, address) : 0;
}

static uint64_t directory(struct pe *pe, unsigned index)
{
    return index < pe->directory_count ? follow(pe, pe->directories + 8 * index) : 0;
}

static bool count_symbol(struct pe *pe)
{
    return (++pe->symbol_count <= BINARY_MAX_SYMBOLS || reader_over_limit(pe->in, "symbols", BINARY_MAX_SYMBOLS)) &&
           reader_ok(pe->in);
}

static void read_import_symbols(struct pe *pe, struct binary_import *import, uint64_t at)
{
    for (uint64_t entry; at && (entry = reader_uint(pe->in, at, pe->pointer_size)) && count_symbol(pe);) {
        if (entry >> (pe->pointer_size == 8 ? 63 : 31))
            strlist_addf(&import->symbols, "#%u", (unsigned)(entry & 0xffff));
        else
            strlist_take(&import->symbols, reader_string(pe->in, file_offset(pe, entry) + 2));
        at += pe->pointer_size;
    }
}

static void read_imports(struct pe *pe, bool delayed, unsigned parts)
{
    uint64_t at = directory(pe, delayed ? DIRECTORY_DELAYED : DIRECTORY_IMPORTS);
    for (uint64_t name; at && (name = follow(pe, at + (delayed ? 4 : 12)));
         at += delayed ? DELAYED_SIZE : IMPORT_SIZE) {
        struct binary_import *import = binary_add_import(pe->binary, pe->in, name);
        if (!import)
            return;
        import->delayed = delayed;
        /* Some linkers leave out the lookup table; the address table then holds the same. */
        if (parts & BINARY_SYMBOLS)
            read_import_symbols(pe, import, follow(pe, !delayed && u32(pe, at) ? at : at + 16));
    }
}

static void read_exports(struct pe *pe)
{
    uint64_t at = directory(pe, DIRECTORY_EXPORTS);
    if (!at)
        return;
    uint64_t base = u32(pe, at + 16), function_count = u32(pe, at + 20), name_count = u32(pe, at + 24);
    uint64_t functions = function_count ? follow(pe, at + 28) : 0, names = name_count ? follow(pe, at + 32) : 0;
    for (uint64_t i = 0; i < MIN_OF(function_count, MAX_ORDINALS); i++)
        if (u32(pe, functions + 4 * i))
            strlist_addf(&pe->binary->exports, "#%u", (unsigned)(base + i));
    for (uint64_t i = 0; i < name_count && count_symbol(pe); i++)
        strlist_take(&pe->binary->exports, reader_string(pe->in, follow(pe, names + 4 * i)));
}

/* What the entry with that id (0: the first) in a folder of the resource tree leads to; 0 if there is none. */
static uint64_t resource_entry(struct pe *pe, uint64_t root, uint64_t folder, uint64_t id)
{
    uint64_t count = folder ? reader_uint(pe->in, folder + 12, 2) + reader_uint(pe->in, folder + 14, 2) : 0;
    for (uint64_t at = folder + 16; count > 0 && reader_ok(pe->in); count--, at += 8)
        if (!id || u32(pe, at) == id)
            return root + (u32(pe, at + 4) & ~RESOURCE_IS_FOLDER);
    return 0;
}

/* The loader does not read resources, so damage there is only a version unknown. */
static void read_version(struct pe *pe)
{
    enum { FIXED_INFO = 40 };
    if (!reader_ok(pe->in))
        return;
    uint64_t root = directory(pe, DIRECTORY_RESOURCES);
    uint64_t names = resource_entry(pe, root, root, RESOURCE_VERSION);
    uint64_t leaf = resource_entry(pe, root, resource_entry(pe, root, names, 0), 0);
    uint64_t info = leaf ? follow(pe, leaf) + FIXED_INFO : 0;
    if (info && u32(pe, info) == VERSION_SIGNATURE) {
        unsigned high = (unsigned)u32(pe, info + 8), low = (unsigned)u32(pe, info + 12);
        pe->binary->version = str_format("%u.%u.%u.%u", high >> 16, high & 0xffff, low >> 16, low & 0xffff);
    }
    pe->in->err = (struct err){ 0 };
}

static void read_sections(struct pe *pe, uint64_t first, uint64_t count, struct gpu_sections *gpu)
{
    if (count > MAX_SECTIONS)
        reader_over_limit(pe->in, "sections", MAX_SECTIONS);
    for (uint64_t at = first; count > 0 && reader_ok(pe->in); count--, at += SECTION_SIZE) {
        char name[9] = { 0 };
        struct section *section = ARRAY_PUSH(pe->sections, pe->section_count);
        *section = (struct section){ u32(pe, at + 12), { u32(pe, at + 20), u32(pe, at + 16) } };
        if (section->extent.size && section->extent.offset + section->extent.size > pe->in->size)
            reader_damaged(pe->in, "it is cut short");
        /* On disk a section is padded; an object file gives no other size. */
        uint64_t used = u32(pe, at + 8);
        struct extent content = { section->extent.offset,
                                  used ? MIN_OF(used, section->extent.size) : section->extent.size };
        reader_read(pe->in, at, name, 8);
        if (str_eq(name, ".hip_fat"))
            gpu->bundles = content;
        if (str_eq(name, ".kpackrf"))
            gpu->kpack_note = content;
    }
}

static const char *machine_name(uint64_t machine)
{
    switch (machine) {
    case 0x14c:
        return "x86";
    case 0x8664:
        return "x86-64";
    case 0xaa64:
        return "arm64";
    default:
        return "other";
    }
}

void pe_parse(struct binary *binary, struct reader *reader, unsigned parts, struct gpu_sections *sections)
{
    struct pe pe = { .binary = binary, .in = reader };
    uint64_t header = u32(&pe, 0x3c), optional = header + 24, magic = reader_uint(reader, optional, 2);
    binary->format = BINARY_PE;
    if (!reader_matches(reader, header, "PE") || (magic != MAGIC_64 && magic != MAGIC_32))
        reader_damaged(reader, "it starts like a Windows program, but has no PE header");
    binary->machine = machine_name(reader_uint(reader, header + 4, 2));
    binary->is_library = reader_uint(reader, header + 22, 2) & FLAG_DLL;
    pe.pointer_size = magic == MAGIC_64 ? 8 : 4;
    pe.directories = optional + (magic == MAGIC_64 ? 112 : 96);
    pe.directory_count = u32(&pe, pe.directories - 4);
    read_sections(&pe, optional + reader_uint(reader, header + 20, 2), reader_uint(reader, header + 6, 2), sections);
    read_imports(&pe, false, parts);
    read_imports(&pe, true, parts);
    if (parts & BINARY_SYMBOLS)
        read_exports(&pe);
    read_version(&pe);
    free(pe.sections);
}
