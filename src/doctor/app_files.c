#include "base/path.h"
#include "base/str.h"
#include "doctor/gather.h"
#include "os/fs.h"
#include <stdlib.h>

static bool is_library(const char *name)
{
    return str_iends(name, ".dll") || str_ends(name, ".so") || str_contains(name, ".so.");
}

const char *app_file_backend(const char *path)
{
    static const struct {
        const char *pattern, *backend;
    } kinds[] = { { "*ggml?hip.*", "rocm" },      { "*ggml?rocm.*", "rocm" },         { "koboldcpp_hipblas.*", "rocm" },
                  { "*ggml?vulkan.*", "vulkan" }, { "koboldcpp_vulkan.*", "vulkan" }, { "*ggml?cuda.*", "other" },
                  { "*ggml?sycl.*", "other" },    { "koboldcpp_cublas.*", "other" } };
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (str_glob(kinds[i].pattern, path_base(path)) && is_library(path_base(path)))
            return kinds[i].backend;
    return NULL;
}

/* libggml-hip.so, .so.0 and .so.0.9.4 are one library, and the shortest name sorts first. */
static void add_once(struct strlist *list, const char *path)
{
    const char *last = list->count ? list->items[list->count - 1] : NULL;
    if (!last || !str_contains(path_base(last), ".so") || !str_starts(path, last))
        strlist_add_unique(list, path);
}

static struct strlist *list_for(struct app_files *files, const char *name)
{
    if (str_ieq(name, "llama-server") || str_ieq(name, "llama-server.exe"))
        return &files->servers;
    if (!is_library(name))
        return NULL;
    if (app_file_backend(name))
        return &files->backends;
    if (str_glob("*ggml*", name) || str_starts(name, "libllama") || str_glob("koboldcpp_*", name))
        return &files->cores;
    return str_glob("*amdhip64*", name) || str_glob("*hipblas*", name) || str_glob("*rocblas*", name) ? &files->rocm
                                                                                                      : NULL;
}

/* Models, sources, kernel files and Python's packages are many, and hold no engine. */
static bool worth_entering(const char *dir, const char *name)
{
    static const char *const skipped[] = { "models",  "blobs",   "node_modules", "__pycache__", "CMakeFiles",
                                           "include", "library", "share",        "pkgs" };
    for (size_t i = 0; i < COUNT_OF(skipped); i++)
        if (str_ieq(name, skipped[i]))
            return false;
    if (str_ieq(path_base(dir), "site-packages"))
        return str_istarts(name, "llama_cpp") || str_istarts(name, "_rocm_sdk");
    return name[0] != '.' || str_eq(name, ".venv");
}

void app_files_find(struct app_files *files, const char *dir, unsigned depth)
{
    struct strlist names = { 0 }, folders = { 0 };
    os_list_dir(dir, &names, NULL);
    for (size_t i = 0; i < names.count && files->entries < APP_MAX_ENTRIES; i++, files->entries++) {
        struct strlist *list = list_for(files, names.items[i]);
        struct os_stat stat;
        char *path = path_join(dir, names.items[i]);
        if (list && os_is_file(path))
            add_once(list, path);
        else if (depth > 0 && worth_entering(dir, names.items[i]) && os_lstat(path, &stat, NULL) && stat.is_dir)
            strlist_add(&folders, path);
        free(path);
    }
    for (size_t i = 0; i < folders.count; i++)
        app_files_find(files, folders.items[i], depth - 1);
    strlist_release(&names);
    strlist_release(&folders);
}

void app_files_release(struct app_files *files)
{
    strlist_release(&files->backends);
    strlist_release(&files->cores);
    strlist_release(&files->servers);
    strlist_release(&files->rocm);
}
