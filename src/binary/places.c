#include "binary/places.h"
#include "base/path.h"
#include "base/str.h"
#include "os/env.h"
#include "os/fs.h"
#include "os/loader.h"
#include <stdlib.h>
#include <string.h>

#define MAX_CACHE_BYTES (64 * MIB)
#define MAX_PLACES 4096

static void add_place(struct places *places, enum library_place kind, const char *dir)
{
    if (places->count < MAX_PLACES)
        *ARRAY_PUSH(places->items, places->count) = (struct place){ kind, dir ? path_clean(dir) : NULL };
}

void places_extend(struct places *places, const struct places *more)
{
    for (size_t i = 0; i < more->count; i++)
        add_place(places, more->items[i].kind, more->items[i].dir);
}

void places_release(struct places *places)
{
    for (size_t i = 0; i < places->count; i++)
        free(places->items[i].dir);
    free(places->items);
    *places = (struct places){ 0 };
}

/* Entries are relative to the working folder, and on Linux an empty one is that folder. */
static void add_list(struct places *places, enum library_place kind, const char *list, enum os_kind os, const char *cwd)
{
    for (const char *rest = str_empty(list) ? NULL : list; rest;) {
        size_t len = strcspn(rest, os == OS_WINDOWS ? ";" : ":;");
        char *dir = str_ndup(rest, len);
        if (os == OS_WINDOWS)
            str_take(&dir, str_replace(dir, "\"", ""));
        if (!path_is_absolute(dir))
            str_take(&dir, cwd && (len || os == OS_LINUX) ? path_join(cwd, len ? dir : ".") : NULL);
        if (dir)
            add_place(places, kind, dir);
        free(dir);
        rest = rest[len] ? rest + len + 1 : NULL;
    }
}

void places_add_elf_path(struct places *places, enum library_place kind, const char *list, const char *owner)
{
    struct strlist entries = { 0 };
    char *origin = path_dir(owner), *real = os_realpath(origin);
    strlist_split(&entries, list, ":");
    for (size_t i = 0; i < entries.count; i++) {
        char *dir = str_replace(entries.items[i], "${ORIGIN}", "$ORIGIN");
        /* ".." must climb from where a linked folder really is. */
        str_take(&dir, str_replace(dir, "$ORIGIN", real && str_contains(dir, "..") ? real : origin));
        if (path_is_absolute(dir))
            add_place(places, kind, dir);
        free(dir);
    }
    strlist_release(&entries);
    free(real);
    free(origin);
}

static void add_system_dirs(struct places *places)
{
    struct strlist dirs = { 0 };
    os_library_dirs(&dirs);
    for (size_t i = 0; i < dirs.count; i++)
        add_place(places, LIBRARY_SYSTEM, dirs.items[i]);
    strlist_release(&dirs);
}

static void init_windows(struct loader *loader, const char *program, const struct library_search *search,
                         const char *path)
{
    struct places *places = &loader->before_runpath;
    char *beside = program ? path_dir(program) : NULL;
    if (beside)
        add_place(places, LIBRARY_PROGRAM_DIR, beside);
    free(beside);
    if (search->dll_dir)
        add_place(places, LIBRARY_DLL_DIR, search->dll_dir);
    if (loader->foreign)
        return;
    os_known_libraries(&loader->known);
    add_system_dirs(places);
    if (search->cwd && !search->dll_dir)
        add_place(places, LIBRARY_WORKING_DIR, search->cwd);
    add_list(places, LIBRARY_PATH, path, OS_WINDOWS, search->cwd);
}

static void init_linux(struct loader *loader, const struct library_search *search, const char *path)
{
    char *cache = os_library_cache();
    add_list(&loader->before_runpath, LIBRARY_PATH, path, OS_LINUX, search->cwd);
    if (cache && os_read_file(cache, MAX_CACHE_BYTES, &loader->cache, NULL))
        add_place(&loader->after_runpath, LIBRARY_CACHE, NULL);
    add_system_dirs(&loader->after_runpath);
    free(cache);
}

void loader_init(struct loader *loader, enum os_kind os, const char *program, const struct library_search *search)
{
    const char *variable = os_platform.library_path;
    char *path = search->env ? str_dup(os_env_get(search->env, variable)) : os_getenv(variable);
    *loader = (struct loader){ .os = os, .foreign = os != os_platform.kind };
    if (os == OS_WINDOWS)
        init_windows(loader, program, search, path);
    else if (!loader->foreign)
        init_linux(loader, search, path);
    free(path);
}

void loader_release(struct loader *loader)
{
    places_release(&loader->before_runpath);
    places_release(&loader->after_runpath);
    strlist_release(&loader->known);
    buf_release(&loader->cache);
}

static uint32_t u32_at(const char *bytes, size_t offset)
{
    uint32_t value;
    memcpy(&value, bytes + offset, sizeof value);
    return value;
}

static const char *cache_string(const char *cache, size_t len, uint32_t offset)
{
    return offset < len && memchr(cache + offset, 0, len - offset) ? cache + offset : NULL;
}

/* Before glibc 2.32 a table in an older format came first. */
void loader_cache_lookup(const char *cache, size_t len, const char *name, struct strlist *paths)
{
    static const char magic[] = "glibc-ld.so.cache1.1", old_magic[] = "ld.so-1.7.0";
    enum { OLD_HEADER = 16, OLD_ENTRY = 12, HEADER = 48, ENTRY = 24 };
    if (len >= OLD_HEADER && memcmp(cache, old_magic, strlen(old_magic)) == 0) {
        size_t old_size = (OLD_HEADER + (size_t)u32_at(cache, 12) * OLD_ENTRY + 7) & ~(size_t)7;
        cache += MIN_OF(old_size, len);
        len -= MIN_OF(old_size, len);
    }
    if (len < HEADER || memcmp(cache, magic, strlen(magic)) != 0)
        return;
    size_t count = MIN_OF(u32_at(cache, strlen(magic)), (len - HEADER) / ENTRY);
    for (size_t at = HEADER; count > 0; count--, at += ENTRY) {
        if (!str_eq(cache_string(cache, len, u32_at(cache, at + 4)), name))
            continue;
        const char *path = cache_string(cache, len, u32_at(cache, at + 8));
        if (path)
            strlist_add(paths, path);
    }
}

/* A Windows program read on Linux still means its names without regard to case. */
static char *find_ignoring_case(const char *dir, const char *name)
{
    struct strlist names = { 0 };
    char *path = NULL;
    os_list_dir(dir, &names, NULL);
    for (size_t i = 0; i < names.count && !path; i++)
        if (str_ieq(names.items[i], name))
            path = path_join(dir, names.items[i]);
    strlist_release(&names);
    return path;
}

void loader_look(const struct loader *loader, const struct place *place, const char *name, struct strlist *paths)
{
    struct strlist found = { 0 };
    if (place->kind == LIBRARY_CACHE) {
        loader_cache_lookup(loader->cache.data, loader->cache.len, name, &found);
    } else {
        char *path = loader->foreign && loader->os == OS_WINDOWS ? find_ignoring_case(place->dir, name)
                                                                 : path_join(place->dir, name);
        if (path)
            strlist_take(&found, path);
    }
    for (size_t i = 0; i < found.count; i++)
        if (os_is_file(found.items[i]))
            strlist_add(paths, found.items[i]);
    strlist_release(&found);
}
