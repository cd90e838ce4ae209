#include "binary/search.h"
#include "base/path.h"
#include "base/str.h"
#include "binary/places.h"
#include "os/fs.h"
#include <stdlib.h>
#include <string.h>

#define MAX_LIBRARIES 4096
#define NO_LOAD SIZE_MAX

/* A file in the modelled process. */
struct module {
    char *path;
    struct binary binary;
    struct places rpaths; /* its own, then those of the files that brought it in */
    size_t load;          /* its position in the result; NO_LOAD for the program and the file itself */
    bool followed;        /* whether its imports are looked for */
};

struct process {
    struct loader loader;
    struct library_loads *loads;
    struct module **modules;
    size_t count;
    unsigned parts;
    const char *machine;
};

static bool same_name(const struct process *process, const char *a, const char *b)
{
    return process->loader.os == OS_WINDOWS ? str_ieq(a, b) : str_eq(a, b);
}

static bool is_windows_own(const struct loader *loader, const char *name)
{
    /* For a DLL read on Linux; on Windows the machine itself answers. */
    static const char *const usual[] = { "kernel32", "ntdll",   "msvcrt",  "ucrtbase", "advapi32", "user32",
                                         "gdi32",    "shell32", "ole32",   "oleaut32", "ws2_32",   "bcrypt",
                                         "crypt32",  "secur32", "shlwapi", "setupapi", "version",  "dbghelp" };
    if (str_istarts(name, "api-ms-") || str_istarts(name, "ext-ms-"))
        return true;
    for (size_t i = 0; i < loader->known.count; i++)
        if (str_ieq(loader->known.items[i], name))
            return true;
    for (size_t i = 0; loader->foreign && i < COUNT_OF(usual); i++)
        if (str_istarts(name, usual[i]) && str_ieq(name + strlen(usual[i]), ".dll"))
            return true;
    return false;
}

/* Both loaders pass over a library for another processor. */
static bool is_for_other_machine(const char *path, const char *machine)
{
    struct binary binary;
    binary_read(&binary, path, 0, NULL);
    bool other = machine && !str_eq(binary.machine, "other") && !str_eq(binary.machine, machine);
    binary_release(&binary);
    return other;
}

static void consider(struct library_load *load, const char *path, enum library_place place, const char *machine,
                     struct strlist *seen)
{
    char *real = os_realpath(path);
    if (real && !strlist_has(seen, real) && !is_for_other_machine(path, machine)) {
        strlist_add(seen, real);
        if (load->path) {
            strlist_add(&load->shadowed, path);
        } else {
            load->path = str_dup(path);
            load->place = place;
        }
    }
    free(real);
}

static void locate(struct library_load *load, const struct loader *loader, const struct places *places,
                   const char *machine)
{
    struct strlist seen = { 0 };
    if (loader->os == OS_WINDOWS && is_windows_own(loader, load->name)) {
        load->place = LIBRARY_OS;
        return;
    }
    bool named = strpbrk(load->name, "/\\") != NULL;
    /* A path on another machine is never opened: that would send the user's credentials there. */
    if (named && !str_starts(load->name, "\\\\") && !str_starts(load->name, "//") && os_is_file(load->name))
        consider(load, load->name, LIBRARY_NAMED_PATH, machine, &seen);
    for (size_t i = 0; i < places->count && !named; i++) {
        struct strlist paths = { 0 };
        loader_look(loader, &places->items[i], load->name, &paths);
        for (size_t j = 0; j < paths.count; j++)
            consider(load, paths.items[j], places->items[i].kind, machine, &seen);
        strlist_release(&paths);
    }
    strlist_release(&seen);
}

static void places_for(const struct loader *loader, const struct module *module, struct places *places)
{
    if (module && !module->binary.runpath)
        places_extend(places, &module->rpaths);
    places_extend(places, &loader->before_runpath);
    if (module)
        places_add_elf_path(places, LIBRARY_RUNPATH, module->binary.runpath, module->path);
    places_extend(places, &loader->after_runpath);
}

/* NULL if the file cannot be read. */
static struct module *add_module(struct process *process, const char *path, const struct module *parent,
                                 struct err *err)
{
    struct module *module = mem_alloc(1, sizeof *module);
    if (!binary_read(&module->binary, path, process->parts, err)) {
        binary_release(&module->binary);
        free(module);
        return NULL;
    }
    /* $ORIGIN is where a program really is, but where a library was found. */
    char *real = module->binary.format == BINARY_ELF && !module->binary.is_library ? os_realpath(path) : NULL;
    module->path = real ? real : str_dup(path);
    module->load = NO_LOAD;
    module->followed = true;
    if (!module->binary.runpath)
        places_add_elf_path(&module->rpaths, LIBRARY_RPATH, module->binary.rpath, module->path);
    if (parent)
        places_extend(&module->rpaths, &parent->rpaths);
    *ARRAY_PUSH(process->modules, process->count) = module;
    return module;
}

static struct library_load *find_load(const struct process *process, const char *name)
{
    for (size_t i = 0; i < process->loads->count; i++)
        if (same_name(process, process->loads->items[i].name, name))
            return &process->loads->items[i];
    return NULL;
}

static const struct module *find_module(const struct process *process, const char *name)
{
    for (size_t i = 0; i < process->count; i++) {
        const struct module *module = process->modules[i];
        const char *own = module->load == NO_LOAD ? path_base(module->path) : process->loads->items[module->load].name;
        if (same_name(process, own, name) || str_eq(module->binary.soname, name))
            return module;
    }
    return NULL;
}

/* The drivers' libraries in System32 are not Windows' own. */
static bool worth_following(const struct process *process, const struct library_load *load)
{
    return process->loader.os == OS_LINUX || load->place != LIBRARY_SYSTEM || str_istarts(load->name, "amd");
}

static void load_import(struct process *process, const struct module *parent, const struct places *places,
                        const char *name, bool delayed)
{
    struct library_loads *loads = process->loads;
    struct err err = { 0 };
    if (find_load(process, name) || find_module(process, name) || loads->count >= MAX_LIBRARIES)
        return;
    struct library_load *load = ARRAY_PUSH(loads->items, loads->count);
    *load = (struct library_load){ .name = str_dup(name), .needed_by = str_dup(parent->path), .delayed = delayed };
    locate(load, &process->loader, places, process->machine);
    struct module *module = load->path ? add_module(process, load->path, parent, &err) : NULL;
    if (module && module->binary.format != parent->binary.format)
        load->damage = str_format("'%s' is a library for another OS", load->path);
    else if (load->path && !module)
        load->damage = str_dup(err.message);
    if (module) {
        module->load = loads->count - 1;
        module->followed = !load->damage && worth_following(process, load);
    }
}

/* What is needed at the start is loaded in a first pass, so that the second finds only what can wait. */
static void load_all(struct process *process, bool delayed)
{
    for (size_t i = 0; i < process->count; i++) {
        const struct module *module = process->modules[i];
        struct places places = { 0 };
        places_for(&process->loader, module, &places);
        for (size_t j = 0; module->followed && j < module->binary.import_count; j++)
            if (delayed || !module->binary.imports[j].delayed)
                load_import(process, module, &places, module->binary.imports[j].name, delayed);
        places_release(&places);
    }
}

static bool anyone_exports(const struct process *process, const char *symbol)
{
    for (size_t i = 0; i < process->count; i++)
        if (binary_exports(&process->modules[i]->binary, symbol))
            return true;
    return false;
}

/* ELF binds a symbol to whichever library has it; only its versions are tied to one. */
static void check_import(const struct process *process, const struct binary_import *import)
{
    struct library_load *load = find_load(process, import->name);
    const struct module *module = find_module(process, import->name);
    if (!load || !module || load->damage || import->delayed)
        return;
    for (size_t i = 0; i < import->versions.count && module->binary.versions.count; i++)
        if (!strlist_has(&module->binary.versions, import->versions.items[i]))
            strlist_add_unique(&load->missing_symbols, import->versions.items[i]);
    for (size_t i = 0; i < import->symbols.count; i++) {
        const char *symbol = import->symbols.items[i];
        if (!binary_exports(&module->binary, symbol) &&
            (process->loader.os == OS_WINDOWS || !anyone_exports(process, symbol)))
            strlist_add_unique(&load->missing_symbols, symbol);
    }
}

static void check_symbols(const struct process *process, const struct module *file)
{
    bool complete = true;
    for (size_t i = 0; i < process->count; i++)
        for (size_t j = 0; process->modules[i]->followed && j < process->modules[i]->binary.import_count; j++)
            check_import(process, &process->modules[i]->binary.imports[j]);
    for (size_t i = 0; i < process->loads->count; i++)
        complete &= !library_load_is_missing(&process->loads->items[i]);
    for (size_t i = 0; complete && i < file->binary.undefined.count; i++)
        if (!anyone_exports(process, file->binary.undefined.items[i]))
            strlist_add(&process->loads->undefined, file->binary.undefined.items[i]);
}

static void note_searched(struct process *process, const struct module *file)
{
    struct places places = { 0 };
    places_for(&process->loader, file, &places);
    for (size_t i = 0; i < places.count; i++)
        strlist_add_unique(&process->loads->searched, places.items[i].dir ? places.items[i].dir : "ld.so.cache");
    places_release(&places);
}

static void process_release(struct process *process)
{
    for (size_t i = 0; i < process->count; i++) {
        free(process->modules[i]->path);
        binary_release(&process->modules[i]->binary);
        places_release(&process->modules[i]->rpaths);
        free(process->modules[i]);
    }
    free(process->modules);
    loader_release(&process->loader);
}

bool library_resolve(struct library_loads *loads, const char *file, const struct library_search *search,
                     struct err *err)
{
    struct process process = { .loads = loads, .parts = search->check_symbols ? BINARY_SYMBOLS : 0 };
    char *path = os_absolute(file), *program = os_absolute(search->program ? search->program : file);
    *loads = (struct library_loads){ 0 };
    /* A program that cannot be read, such as a script, still gives its folder. */
    const struct module *host = path_same(program, path) ? NULL : add_module(&process, program, NULL, NULL);
    const struct module *module = add_module(&process, path, host, err);
    if (module) {
        process.machine = module->binary.machine;
        loader_init(&process.loader, module->binary.format == BINARY_PE ? OS_WINDOWS : OS_LINUX, program, search);
        loads->foreign = process.loader.foreign;
        note_searched(&process, module);
        load_all(&process, false);
        load_all(&process, true);
        if (search->check_symbols)
            check_symbols(&process, module);
    }
    process_release(&process);
    free(program);
    free(path);
    return module != NULL;
}

void library_find(struct library_load *load, const char *name, const struct library_search *search)
{
    struct process process = { 0 };
    struct places places = { 0 };
    const struct module *host = search->program ? add_module(&process, search->program, NULL, NULL) : NULL;
    *load = (struct library_load){ .name = str_dup(name), .needed_by = str_dup(search->program) };
    loader_init(&process.loader, os_platform.kind, search->program, search);
    places_for(&process.loader, host, &places);
    locate(load, &process.loader, &places, host ? host->binary.machine : NULL);
    places_release(&places);
    process_release(&process);
}

const struct library_load *library_loads_find(const struct library_loads *loads, const char *pattern)
{
    for (size_t i = 0; i < loads->count; i++)
        if (str_glob(pattern, loads->items[i].name))
            return &loads->items[i];
    return NULL;
}

bool library_load_is_missing(const struct library_load *load)
{
    return !load->delayed && (load->place == LIBRARY_NOWHERE || load->damage);
}

void library_load_release(struct library_load *load)
{
    free(load->name);
    free(load->needed_by);
    free(load->path);
    free(load->damage);
    strlist_release(&load->shadowed);
    strlist_release(&load->missing_symbols);
    *load = (struct library_load){ 0 };
}

void library_loads_release(struct library_loads *loads)
{
    for (size_t i = 0; i < loads->count; i++)
        library_load_release(&loads->items[i]);
    free(loads->items);
    strlist_release(&loads->searched);
    strlist_release(&loads->undefined);
    *loads = (struct library_loads){ 0 };
}

const char *library_place_name(enum library_place place)
{
    static const char *const names[] = { "nowhere", "program-folder", "dll-directory", "system",      "working-folder",
                                         "path",    "rpath",          "runpath",       "ld.so.cache", "named",
                                         "os" };
    return names[place];
}
