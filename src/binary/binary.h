/* binary.h: what an ELF or PE file needs and offers, read without running it. Both formats are read in both builds.
 * Only the tables asked for are read, so a file's size does not matter. */
#ifndef GFXRUN_BINARY_H
#define GFXRUN_BINARY_H
#include "base/err.h"
#include "base/strlist.h"
#include <stdint.h>

enum binary_format { BINARY_ELF, BINARY_PE, BINARY_BUNDLE /* a bare offload bundle */, BINARY_KPACK };

/* What to read besides imports, search paths and the version. */
enum { BINARY_SYMBOLS = 1, BINARY_GPU_CODE = 2 };

struct binary_import {
    char *name;
    bool delayed;            /* PE: loaded at its first use, not at the start */
    struct strlist symbols;  /* PE: those taken from it, "#12" for an ordinal. ELF: those with a version of its */
    struct strlist versions; /* ELF: the symbol versions that it must define, such as "hip_6.0" */
};

struct binary_gpu_code {
    size_t bundles;         /* there is one for each source file */
    struct strlist targets; /* all that occur, sorted, without features: "gfx906", "gfx11-generic", "amdgcnspirv" */
    struct strlist sets;    /* each different list of targets that a bundle has, with features, joined by commas */
    bool compressed;
    struct strlist kpack_patterns; /* where code that was split off is looked for, relative to the file */
    struct strlist kpack_files;    /* the archives found there; their targets count above */
};

struct binary {
    enum binary_format format;
    const char *machine; /* "x86-64", "x86", "arm64", "amdgpu" or "other" */
    bool is_library;
    struct binary_import *imports;
    size_t import_count;
    char *soname, *rpath, *runpath; /* ELF; each may be NULL */
    char *version;                  /* PE: the file version, such as "10.0.3665.0"; may be NULL */
    struct strlist versions;        /* ELF: the symbol versions that it defines */
    struct strlist exports;         /* BINARY_SYMBOLS; sorted by strcmp; a PE's ordinals too, as "#12" */
    struct strlist undefined;       /* BINARY_SYMBOLS, ELF: required from any library, with no version */
    struct binary_gpu_code gpu;     /* BINARY_GPU_CODE */
};

/* ERR_UNSUPPORTED: some other kind of file, such as a script. ERR_BAD_INPUT: damaged. Release binary either way. */
bool binary_read(struct binary *binary, const char *path, unsigned parts, struct err *err);
bool binary_parse(struct binary *binary, const void *bytes, size_t len, unsigned parts, struct err *err);
void binary_release(struct binary *binary);

const char *binary_format_name(enum binary_format format); /* "elf", "pe", "bundle", "kpack" */
bool binary_exports(const struct binary *binary, const char *symbol);
/* The first import whose name matches a pattern of str_glob, such as "*amdhip64*"; NULL if none. */
const struct binary_import *binary_find_import(const struct binary *binary, const char *pattern);
#endif
