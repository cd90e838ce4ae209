/* reader.h: for the files of binary/ alone. Bounded reads from a file or from memory. The first failure is kept and
 * every later read gives zeroes, so a parser checks only where it loops. */
#ifndef GFXRUN_BINARY_READER_H
#define GFXRUN_BINARY_READER_H
#include "binary/binary.h"
#include "os/fs.h"

#define BINARY_MAX_IMPORTS 4096
#define BINARY_MAX_SYMBOLS 2000000
#define BINARY_MAX_NAME_BYTES (64 * KIB)
#define BINARY_MAX_TEXT_BYTES (256 * MIB) /* all names together */
#define BINARY_MAX_TARGETS 1024

#define READER_PAGE 4096
#define READER_PAGES 16

struct reader {
    struct os_file *file; /* NULL: bytes */
    const unsigned char *bytes;
    const char *path; /* NULL for bytes */
    uint64_t size, text_bytes;
    struct err err;
    uint64_t page_number[READER_PAGES]; /* plus one; 0 is empty */
    unsigned char page[READER_PAGES][READER_PAGE];
};

struct reader *reader_open(const char *path, struct err *err);
struct reader *reader_of_bytes(const void *bytes, size_t len);
void reader_close(struct reader *reader);

bool reader_ok(const struct reader *reader);
/* All return false. */
bool reader_damaged(struct reader *reader, const char *what);
bool reader_over_limit(struct reader *reader, const char *what, uint64_t limit);

bool reader_read(struct reader *reader, uint64_t offset, void *bytes, size_t len);
uint64_t reader_uint(struct reader *reader, uint64_t offset, size_t width); /* little-endian */
/* False, and no failure, past the end. */
bool reader_matches(struct reader *reader, uint64_t offset, const char *magic);
/* Up to a NUL, or exactly len bytes; never NULL. */
char *reader_string(struct reader *reader, uint64_t offset);
char *reader_text(struct reader *reader, uint64_t offset, uint64_t len);

struct extent {
    uint64_t offset, size;
};

/* Where a file keeps its GPU code, or the note that says where it went. */
struct gpu_sections {
    struct extent bundles, kpack_note;
};

void elf_parse(struct binary *binary, struct reader *reader, unsigned parts, struct gpu_sections *sections);
void pe_parse(struct binary *binary, struct reader *reader, unsigned parts, struct gpu_sections *sections);
/* NULL, with the reader failed, if there are too many. */
struct binary_import *binary_add_import(struct binary *binary, struct reader *reader, uint64_t name_offset);

bool bundle_starts_at(struct reader *reader, uint64_t offset);
void bundles_parse(struct binary_gpu_code *code, struct reader *reader, struct extent section);
/* Records the targets of one bundle, or of all of a library's archives. */
void gpu_code_add_set(struct binary_gpu_code *code, struct reader *reader, struct strlist *ids);

void kpack_parse_archive(struct reader *reader, struct strlist *ids);
void kpack_follow_note(struct binary_gpu_code *code, struct reader *reader, struct extent note);
#endif
