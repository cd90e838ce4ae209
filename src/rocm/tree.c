/* What is in a ROCm tree. Libraries are tried by name: listing System32 or /usr/lib would slow every start. */
#include "rocm/tree.h"
#include "base/path.h"
#include "base/str.h"
#include "os/fs.h"
#include "os/system.h"
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define MAX_VERSION_FILE_BYTES MIB
#define NEWEST_MAJOR 9 /* of any library's name; HIP is at 7 */
#define OLDEST_NUMBERED_DLL 6
#define HIP_5 5

static bool on_windows(void)
{
    return os_platform.kind == OS_WINDOWS;
}

/* Takes `name`. */
static char *file_in(const char *dir, char *name)
{
    char *path = path_join(dir, name);
    if (!os_is_file(path))
        str_take(&path, NULL);
    free(name);
    return path;
}

/* The newest libSTEM.so.N, else libSTEM.so. */
static char *shared_object_in(const char *dir, const char *stem, int *major)
{
    char *path = NULL;
    for (*major = NEWEST_MAJOR; *major >= 0; --*major)
        if ((path = file_in(dir, str_format("lib%s.so.%d", stem, *major))))
            return path;
    *major = 0;
    return file_in(dir, str_format("lib%s.so", stem));
}

static char *hip_in(const char *dir, int *major)
{
    char *path = NULL;
    if (!on_windows())
        return shared_object_in(dir, "amdhip64", major);
    for (*major = NEWEST_MAJOR; *major >= OLDEST_NUMBERED_DLL; --*major)
        if ((path = file_in(dir, str_format("amdhip64_%d.dll", *major))))
            return path;
    path = file_in(dir, str_dup("amdhip64.dll"));
    *major = path ? HIP_5 : 0;
    return path;
}

static char *blas_in(const char *dir, const char *stem)
{
    int major;
    if (!on_windows())
        return shared_object_in(dir, stem, &major);
    char *path = file_in(dir, str_format("%s.dll", stem));
    return path ? path : file_in(dir, str_format("lib%s.dll", stem));
}

bool runtime_dir_has_library(const char *dir)
{
    int major;
    char *path = os_is_dir(dir) ? hip_in(dir, &major) : NULL;
    if (!path && os_is_dir(dir))
        path = blas_in(dir, "rocblas");
    bool found = path != NULL;
    free(path);
    return found;
}

static void add_if_dir(struct strlist *dirs, const char *parent, const char *name)
{
    char *path = path_join(parent, name);
    if (os_is_dir(path))
        strlist_add_unique(dirs, path);
    free(path);
}

static void scan_dir(struct runtime *runtime, const char *dir)
{
    bool used = false;
    if (!runtime->hip_library)
        used |= (runtime->hip_library = hip_in(dir, &runtime->hip_major)) != NULL;
    if (!runtime->hipblas_library)
        used |= (runtime->hipblas_library = blas_in(dir, "hipblas")) != NULL;
    if (!runtime->rocblas_library)
        used |= (runtime->rocblas_library = blas_in(dir, "rocblas")) != NULL;
    if (!used)
        return;
    strlist_add_unique(&runtime->lib_dirs, dir);
    add_if_dir(&runtime->lib_dirs, dir, "rocm_sysdeps/lib");
    add_if_dir(&runtime->lib_dirs, dir, "llvm/lib");
}

static void scan_tree(struct runtime *runtime, const char *root)
{
    struct strlist dirs = { 0 };
    strlist_add(&dirs, root);
    add_if_dir(&dirs, root, on_windows() ? "bin" : "lib");
    add_if_dir(&dirs, root, on_windows() ? "lib" : "lib64");
    for (size_t i = 0; i < dirs.count; i++)
        scan_dir(runtime, dirs.items[i]);
    strlist_release(&dirs);
}

static char *version_prefix(const char *text)
{
    size_t len = text && isdigit((unsigned char)*text) ? strspn(text, "0123456789.abcr") : 0;
    return len && memchr(text, '.', len) ? str_ndup(text, len) : NULL;
}

static char *read_in(const char *root, const char *name)
{
    char *path = path_join(root, name);
    char *text = os_read_text(path, MAX_VERSION_FILE_BYTES, NULL);
    free(path);
    return text;
}

static char *tree_version(const char *root)
{
    char *text = read_in(root, "share/therock/therock_manifest.json");
    yyjson_doc *manifest = text ? json_parse(text, strlen(text), NULL) : NULL;
    char *version = version_prefix(json_str(yyjson_doc_get_root(manifest), "rocm_version"));
    if (!version) {
        str_take(&text, read_in(root, ".info/version"));
        version = version_prefix(text);
    }
    yyjson_doc_free(manifest);
    free(text);
    return version;
}

/* AMD's installers name their folders "6.4", "rocm-6.4.1" or "core-7.14". */
static char *folder_version(const char *root)
{
    char *parent = path_dir(root);
    const char *name = path_base(root);
    bool in_rocm = str_ieq(path_base(parent), "rocm");
    free(parent);
    if (str_istarts(name, "rocm-") || (in_rocm && str_starts(name, "core-")))
        return version_prefix(str_after(name, "-"));
    return in_rocm ? version_prefix(name) : NULL;
}

/* AMD's wheels split a tree in two; PyTorch's older ones carry their own copy. */
static char *scan_wheels(struct runtime *runtime)
{
    struct strlist trees = { 0 }, records = { 0 };
    char *version = NULL;
    add_if_dir(&trees, runtime->root, "_rocm_sdk_core");
    if (trees.count) {
        os_list_matching(runtime->root, "_rocm_sdk_libraries*", &trees);
        os_list_matching(runtime->root, "rocm_sdk_core-*.dist-info", &records);
        version = tree_version(trees.items[0]);
    }
    add_if_dir(&trees, runtime->root, "torch");
    for (size_t i = 0; i < trees.count; i++)
        scan_tree(runtime, trees.items[i]);
    if (!version && records.count) {
        char *record = str_replace(path_base(records.items[records.count - 1]), ".dist-info", "");
        version = version_prefix(str_after(record, "-"));
        free(record);
    }
    strlist_release(&records);
    strlist_release(&trees);
    return version;
}

void runtime_scan(struct runtime *runtime)
{
    scan_tree(runtime, runtime->root);
    char *version = runtime_is_present(runtime) ? tree_version(runtime->root) : scan_wheels(runtime);
    if (!version && !runtime->version)
        version = folder_version(runtime->root);
    if (version)
        str_take(&runtime->version, version);
}

/* Where the root of the tree that `path` points into may be, likeliest first. */
static void possible_roots(const char *path, struct strlist *roots)
{
    struct strlist pythons = { 0 };
    char *dir = os_absolute(path);
    if (os_is_file(dir))
        str_take(&dir, path_dir(dir));
    char *root = str_dup(dir);
    if (str_ieq(path_base(root), "bin") || str_ieq(path_base(root), "lib") || str_eq(path_base(root), "lib64"))
        str_take(&root, path_dir(root));
    if (str_starts(path_base(root), "_rocm_sdk_"))
        str_take(&root, path_dir(root));
    strlist_add(roots, root);
    strlist_add_unique(roots, dir);
    add_if_dir(roots, root, "Lib/site-packages");
    str_take(&dir, path_join(root, "lib"));
    os_list_matching(dir, "python3*", &pythons);
    for (size_t i = 0; i < pythons.count; i++)
        add_if_dir(roots, pythons.items[i], "site-packages");
    strlist_release(&pythons);
    free(root);
    free(dir);
}

static char *default_name(const struct runtime *runtime)
{
    if (runtime->version)
        return str_format("rocm-%s", runtime->version);
    return str_dup(path_name_is_safe(path_base(runtime->root)) ? path_base(runtime->root) : "rocm");
}

bool runtime_from_dir(struct runtime *runtime, const char *path, const char *name, struct err *err)
{
    struct strlist roots = { 0 };
    struct os_stat stat;
    *runtime = (struct runtime){ 0 };
    if (name && !path_name_is_safe(name)) {
        err_set(err, ERR_USAGE, "'%s' cannot be a runtime's name", name);
        return err_next_step(err, "use letters, digits, dots and dashes");
    }
    if (!os_stat(path, &stat, err))
        return false;
    possible_roots(path, &roots);
    for (size_t i = 0; i < roots.count && !runtime_is_present(runtime); i++) {
        runtime_release(runtime);
        runtime->root = str_dup(roots.items[i]);
        runtime_scan(runtime);
    }
    strlist_release(&roots);
    if (!runtime_is_present(runtime)) {
        err_set(err, ERR_NOT_FOUND, "there is no ROCm in '%s': found neither %s", path,
                on_windows() ? "amdhip64_7.dll nor rocblas.dll" : "libamdhip64.so nor librocblas.so");
        return err_next_step(err, "name the folder of an unpacked ROCm for this OS, or run: gfxrun runtime install");
    }
    runtime->name = name ? str_dup(name) : default_name(runtime);
    runtime->source = str_dup(SOURCE_ADDED);
    return true;
}

char *runtime_library(const struct runtime *runtime, const char *name)
{
    char *path = NULL;
    for (size_t i = 0; i < runtime->lib_dirs.count && !path; i++)
        path = file_in(runtime->lib_dirs.items[i], str_dup(name));
    return path;
}
