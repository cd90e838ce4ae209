/* search.h: a model of each OS's library search. It says which file a program will load for each library that it
 * needs, and which other copies that one hides, without running anything.
 *
 *   Windows  known DLLs, the program's folder, SetDllDirectory's, System32, Windows, the working folder, PATH
 *   Linux    RPATH (of the file and of those that loaded it; not with a RUNPATH), LD_LIBRARY_PATH, RUNPATH,
 *            ld.so.cache, the system's folders
 *
 * On both, a name that is loaded already is not looked for again. */
#ifndef GFXRUN_BINARY_SEARCH_H
#define GFXRUN_BINARY_SEARCH_H
#include "binary/binary.h"
#include "os/system.h"

enum library_place {
    LIBRARY_NOWHERE,
    LIBRARY_PROGRAM_DIR,
    LIBRARY_DLL_DIR,
    LIBRARY_SYSTEM,
    LIBRARY_WORKING_DIR,
    LIBRARY_PATH, /* PATH or LD_LIBRARY_PATH */
    LIBRARY_RPATH,
    LIBRARY_RUNPATH,
    LIBRARY_CACHE,
    LIBRARY_NAMED_PATH, /* the import is itself a path */
    LIBRARY_OS,         /* a part of the OS that needs no search, such as an API set; it has no path */
};

/* How a program is started. Everything is borrowed. */
struct library_search {
    const char *program;       /* the executable; NULL means the file being resolved */
    const struct strlist *env; /* NULL: ours */
    const char *cwd;           /* NULL: not searched */
    const char *dll_dir;       /* Windows: given to SetDllDirectory; may be NULL */
    bool check_symbols;        /* fill missing_symbols, which is slower */
};

struct library_load {
    char *name;      /* as imported */
    char *needed_by; /* the path of the first file to ask for it */
    char *path;      /* NULL if it was not found, or is LIBRARY_OS */
    enum library_place place;
    bool delayed;                   /* only ever delay-loaded: its absence does not stop the start */
    struct strlist shadowed;        /* other files of that name later in the search */
    struct strlist missing_symbols; /* symbols and symbol versions that are asked of it and that it lacks */
    char *damage;                   /* why the file found cannot load; else NULL */
};

struct library_loads {
    struct library_load *items; /* breadth first */
    size_t count;
    struct strlist searched;  /* the folders tried for the file's own imports, in order */
    struct strlist undefined; /* Linux, check_symbols: unversioned symbols of the file that nothing loaded defines */
    bool foreign;             /* the file is for the other OS: system folders and the environment were not searched */
};

/* All that loading `file` brings in: the program itself, or a library that the program opens (with the program's own).
 * The imports of the OS's own DLLs are not followed. False only if `file` cannot be read. Release loads either way. */
bool library_resolve(struct library_loads *loads, const char *file, const struct library_search *search,
                     struct err *err);
/* The one whose name matches a pattern of str_glob, such as "*amdhip64*"; NULL if none. */
const struct library_load *library_loads_find(const struct library_loads *loads, const char *pattern);
/* Not found or damaged, and not delayed: the file will not load. */
bool library_load_is_missing(const struct library_load *load);
void library_loads_release(struct library_loads *loads);

/* One name, as a program of this OS would look for it at run time. Release load afterwards. */
void library_find(struct library_load *load, const char *name, const struct library_search *search);
void library_load_release(struct library_load *load);
const char *library_place_name(enum library_place place); /* "program-folder", "system", "path", ... */
#endif
