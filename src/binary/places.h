/* places.h: for the files of binary/ alone. The folders in which a loader looks, in order. */
#ifndef GFXRUN_BINARY_PLACES_H
#define GFXRUN_BINARY_PLACES_H
#include "base/buf.h"
#include "binary/search.h"

struct place {
    enum library_place kind;
    char *dir; /* NULL for LIBRARY_CACHE */
};

struct places {
    struct place *items;
    size_t count;
};

/* What stays the same for every file that a process loads. */
struct loader {
    enum os_kind os;
    bool foreign;
    struct places before_runpath, after_runpath;
    struct strlist known; /* Windows' known DLLs */
    struct buf cache;     /* ld.so.cache */
};

void loader_init(struct loader *loader, enum os_kind os, const char *program, const struct library_search *search);
void loader_release(struct loader *loader);

/* Appends the folders of an ELF search path that belongs to the file `owner`. NULL adds nothing. */
void places_add_elf_path(struct places *places, enum library_place kind, const char *list, const char *owner);
void places_extend(struct places *places, const struct places *more);
void places_release(struct places *places);
/* Appends the files of that name in a place. */
void loader_look(const struct loader *loader, const struct place *place, const char *name, struct strlist *paths);
/* Pure: appends the paths that the bytes of an ld.so.cache give for a name. */
void loader_cache_lookup(const char *cache, size_t len, const char *name, struct strlist *paths);
#endif
