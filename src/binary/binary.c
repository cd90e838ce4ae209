#include "binary/binary.h"
#include "base/str.h"
#include "binary/reader.h"
#include <stdlib.h>
#include <string.h>

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

struct binary_import *binary_add_import(struct binary *binary, struct reader *reader, uint64_t name_offset)
{
    if (binary->import_count == BINARY_MAX_IMPORTS) {
        reader_over_limit(reader, "imported libraries", BINARY_MAX_IMPORTS);
        return NULL;
    }
    struct binary_import *import = ARRAY_PUSH(binary->imports, binary->import_count);
    import->name = reader_string(reader, name_offset);
    return import;
}

static void parse_container(struct binary *binary, struct reader *reader, unsigned parts, struct gpu_sections *sections)
{
    struct strlist ids = { 0 };
    if (reader_matches(reader, 0, "\177ELF")) {
        elf_parse(binary, reader, parts, sections);
    } else if (reader_matches(reader, 0, "MZ")) {
        pe_parse(binary, reader, parts, sections);
    } else if (bundle_starts_at(reader, 0)) {
        *binary = (struct binary){ .format = BINARY_BUNDLE, .machine = "amdgpu" };
        sections->bundles.size = reader->size;
    } else if (reader_matches(reader, 0, "KPAK")) {
        *binary = (struct binary){ .format = BINARY_KPACK, .machine = "amdgpu" };
        kpack_parse_archive(reader, &ids);
        gpu_code_add_set(&binary->gpu, reader, &ids);
    } else if (reader_ok(reader)) {
        err_set(&reader->err, ERR_UNSUPPORTED, "it is %s",
                !reader->size                     ? "empty"
                : reader_matches(reader, 0, "#!") ? "a script, not a compiled program"
                                                  : "not a program, a library or GPU code");
    }
    strlist_release(&ids);
}

/* Closes the reader. */
static bool parse(struct binary *binary, struct reader *reader, unsigned parts, struct err *err)
{
    struct gpu_sections sections = { 0 };
    parse_container(binary, reader, parts, &sections);
    if (parts & BINARY_GPU_CODE && sections.kpack_note.size)
        kpack_follow_note(&binary->gpu, reader, sections.kpack_note);
    else if (parts & BINARY_GPU_CODE)
        bundles_parse(&binary->gpu, reader, sections.bundles);
    if (binary->exports.count)
        qsort(binary->exports.items, binary->exports.count, sizeof(char *), compare_names);
    strlist_sort(&binary->gpu.targets);
    bool ok = reader_ok(reader);
    if (!ok)
        err_copy(err, &reader->err);
    reader_close(reader);
    return ok;
}

bool binary_parse(struct binary *binary, const void *bytes, size_t len, unsigned parts, struct err *err)
{
    *binary = (struct binary){ .machine = "other" };
    return parse(binary, reader_of_bytes(bytes, len), parts, err);
}

bool binary_read(struct binary *binary, const char *path, unsigned parts, struct err *err)
{
    *binary = (struct binary){ .machine = "other" };
    struct reader *reader = reader_open(path, err);
    return reader && (parse(binary, reader, parts, err) || err_wrap(err, "cannot read '%s'", path));
}

void binary_release(struct binary *binary)
{
    for (size_t i = 0; i < binary->import_count; i++) {
        free(binary->imports[i].name);
        strlist_release(&binary->imports[i].symbols);
        strlist_release(&binary->imports[i].versions);
    }
    free(binary->imports);
    free(binary->soname);
    free(binary->rpath);
    free(binary->runpath);
    free(binary->version);
    strlist_release(&binary->versions);
    strlist_release(&binary->exports);
    strlist_release(&binary->undefined);
    strlist_release(&binary->gpu.targets);
    strlist_release(&binary->gpu.sets);
    strlist_release(&binary->gpu.kpack_patterns);
    strlist_release(&binary->gpu.kpack_files);
    *binary = (struct binary){ 0 };
}

const char *binary_format_name(enum binary_format format)
{
    static const char *const names[] = { "elf", "pe", "bundle", "kpack" };
    return names[format];
}

bool binary_exports(const struct binary *binary, const char *symbol)
{
    return binary->exports.count &&
           bsearch(&symbol, binary->exports.items, binary->exports.count, sizeof(char *), compare_names);
}

const struct binary_import *binary_find_import(const struct binary *binary, const char *pattern)
{
    for (size_t i = 0; i < binary->import_count; i++)
        if (str_glob(pattern, binary->imports[i].name))
            return &binary->imports[i];
    return NULL;
}
