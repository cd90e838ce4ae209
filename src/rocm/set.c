/* runtimes.json, which keeps where each runtime is. What is in it is read from the disk. */
#include "base/str.h"
#include "home/home.h"
#include "home/state.h"
#include "rocm/tree.h"
#include <stdlib.h>
#include <string.h>

#define RUNTIMES_FILE "runtimes.json"
#define RUNTIMES_VERSION 1

static bool read_set(struct runtime_set *set, yyjson_val *root)
{
    yyjson_arr_iter iter = yyjson_arr_iter_with(yyjson_obj_get(root, "runtimes"));
    for (yyjson_val *item; (item = yyjson_arr_iter_next(&iter));) {
        if (!json_str(item, "name") || !json_str(item, "source") || str_empty(json_str(item, "path")))
            return false;
        struct runtime *runtime = ARRAY_PUSH(set->items, set->count);
        runtime->name = str_dup(json_str(item, "name"));
        runtime->version = str_dup(json_str(item, "version"));
        runtime->source = str_dup(json_str(item, "source"));
        runtime->root = home_resolve(json_str(item, "path"));
        runtime_scan(runtime);
    }
    set->active = str_dup(json_str(root, "active"));
    set->previous = str_dup(json_str(root, "previous"));
    set->pinned = json_bool(root, "pinned", false);
    return true;
}

bool runtime_set_load(struct runtime_set *set, struct err *err)
{
    *set = (struct runtime_set){ 0 };
    char *path = home_path(RUNTIMES_FILE);
    yyjson_doc *doc = NULL;
    bool ok = state_load(path, RUNTIMES_VERSION, &doc, err);
    if (ok && !read_set(set, yyjson_doc_get_root(doc))) {
        err_set(err, ERR_BAD_INPUT, "'%s' is damaged: a runtime lacks its name, source or path", path);
        ok = err_next_step(err, "mend that file, or move it away to start afresh");
    }
    yyjson_doc_free(doc);
    free(path);
    return ok;
}

static bool save(const struct runtime_set *set, const char *path, struct err *err)
{
    yyjson_mut_val *root;
    yyjson_mut_doc *doc = json_new(&root);
    json_add_str(doc, root, "active", set->active);
    json_add_str(doc, root, "previous", set->previous);
    yyjson_mut_obj_add_bool(doc, root, "pinned", set->pinned);
    yyjson_mut_val *list = yyjson_mut_obj_add_arr(doc, root, "runtimes");
    for (size_t i = 0; i < set->count; i++) {
        yyjson_mut_val *item = yyjson_mut_arr_add_obj(doc, list);
        char *stored = home_relative(set->items[i].root);
        json_add_str(doc, item, "name", set->items[i].name);
        json_add_str(doc, item, "version", set->items[i].version);
        json_add_str(doc, item, "source", set->items[i].source);
        json_add_str(doc, item, "path", stored);
        free(stored);
    }
    bool ok = state_save(path, RUNTIMES_VERSION, doc, err);
    yyjson_mut_doc_free(doc);
    return ok;
}

bool runtime_set_change(bool (*change)(struct runtime_set *set, void *context, struct err *err), void *context,
                        struct err *err)
{
    char *path = home_path(RUNTIMES_FILE);
    struct runtime_set set = { 0 };
    struct os_lock *lock = state_lock(path, err);
    bool ok = lock && runtime_set_load(&set, err) && change(&set, context, err) && save(&set, path, err);
    os_lock_release(lock);
    runtime_set_release(&set);
    free(path);
    return ok;
}

struct runtime *runtime_set_find(const struct runtime_set *set, const char *name)
{
    for (size_t i = 0; name && i < set->count; i++)
        if (str_ieq(set->items[i].name, name))
            return &set->items[i];
    return NULL;
}

void runtime_set_put(struct runtime_set *set, const struct runtime *runtime)
{
    struct runtime copy, *slot = runtime_set_find(set, runtime->name);
    runtime_copy(&copy, runtime);
    if (!slot)
        slot = ARRAY_PUSH(set->items, set->count);
    runtime_release(slot);
    *slot = copy;
    if (!set->active || str_ieq(set->active, copy.name))
        str_take(&set->active, str_dup(copy.name));
}

void runtime_set_activate(struct runtime_set *set, const char *name)
{
    const struct runtime *runtime = runtime_set_find(set, name);
    if (!runtime || str_ieq(set->active, name))
        return;
    str_take(&set->previous, set->active);
    set->active = str_dup(runtime->name);
}

void runtime_set_remove(struct runtime_set *set, const char *name)
{
    struct runtime *runtime = runtime_set_find(set, name);
    if (!runtime)
        return;
    struct runtime removed = *runtime;
    set->count--;
    memmove(runtime, runtime + 1, (size_t)(set->items + set->count - runtime) * sizeof *runtime);
    if (str_ieq(set->previous, removed.name))
        str_take(&set->previous, NULL);
    if (str_ieq(set->active, removed.name)) {
        str_take(&set->active, set->previous || !set->count ? set->previous : str_dup(set->items[set->count - 1].name));
        set->previous = NULL;
        set->pinned = false;
    }
    runtime_release(&removed);
}

void runtime_set_release(struct runtime_set *set)
{
    for (size_t i = 0; i < set->count; i++)
        runtime_release(&set->items[i]);
    free(set->items);
    free(set->active);
    free(set->previous);
    *set = (struct runtime_set){ 0 };
}
