/* engines.json */
#include "base/str.h"
#include "engine/engine.h"
#include "home/home.h"
#include "home/state.h"
#include <stdlib.h>
#include <string.h>

#define ENGINES_FILE "engines.json"
#define ENGINES_VERSION 1

static bool read_set(struct engine_set *set, yyjson_val *root)
{
    yyjson_arr_iter iter = yyjson_arr_iter_with(yyjson_obj_get(root, "engines"));
    for (yyjson_val *item; (item = yyjson_arr_iter_next(&iter));) {
        struct engine *engine = ARRAY_PUSH(set->items, set->count);
        engine->name = str_dup(json_str(item, "name"));
        engine->version = str_dup(json_str(item, "version"));
        engine->build = json_int(item, "build", 0);
        engine->source = str_dup(json_str(item, "source"));
        json_strlist(item, "dirs", &engine->dirs);
        if (!engine->name || !engine->version || !engine->source || !engine->dirs.count)
            return false;
        for (size_t i = 0; i < engine->dirs.count; i++)
            str_take(&engine->dirs.items[i], home_resolve(engine->dirs.items[i]));
    }
    set->active = str_dup(json_str(root, "active"));
    set->previous = str_dup(json_str(root, "previous"));
    set->pinned = json_bool(root, "pinned", false);
    return true;
}

bool engine_set_load(struct engine_set *set, struct err *err)
{
    *set = (struct engine_set){ 0 };
    char *path = home_path(ENGINES_FILE);
    yyjson_doc *doc;
    bool ok = state_load(path, ENGINES_VERSION, &doc, err);
    if (ok && !read_set(set, yyjson_doc_get_root(doc))) {
        err_set(err, ERR_BAD_INPUT, "'%s' is damaged: an engine lacks its name, version, source or folders", path);
        ok = err_next_step(err, "mend that file, or move it away to start afresh");
    }
    yyjson_doc_free(doc);
    free(path);
    return ok;
}

static bool save(const struct engine_set *set, const char *path, struct err *err)
{
    yyjson_mut_val *root;
    yyjson_mut_doc *doc = json_new(&root);
    json_add_str(doc, root, "active", set->active);
    json_add_str(doc, root, "previous", set->previous);
    yyjson_mut_obj_add_bool(doc, root, "pinned", set->pinned);
    yyjson_mut_val *list = yyjson_mut_obj_add_arr(doc, root, "engines");
    for (size_t i = 0; i < set->count; i++) {
        const struct engine *engine = &set->items[i];
        yyjson_mut_val *item = yyjson_mut_arr_add_obj(doc, list);
        json_add_str(doc, item, "name", engine->name);
        json_add_str(doc, item, "version", engine->version);
        yyjson_mut_obj_add_int(doc, item, "build", engine->build);
        json_add_str(doc, item, "source", engine->source);
        struct strlist dirs = { 0 };
        for (size_t j = 0; j < engine->dirs.count; j++)
            strlist_take(&dirs, home_relative(engine->dirs.items[j]));
        json_add_strlist(doc, item, "dirs", &dirs);
        strlist_release(&dirs);
    }
    bool ok = state_save(path, ENGINES_VERSION, doc, err);
    yyjson_mut_doc_free(doc);
    return ok;
}

bool engine_set_change(bool (*change)(struct engine_set *set, void *context, struct err *err), void *context,
                       struct err *err)
{
    char *path = home_path(ENGINES_FILE);
    struct engine_set set = { 0 };
    struct os_lock *lock = state_lock(path, err);
    bool ok = lock && engine_set_load(&set, err) && change(&set, context, err) && save(&set, path, err);
    os_lock_release(lock);
    engine_set_release(&set);
    free(path);
    return ok;
}

struct engine *engine_set_find(const struct engine_set *set, const char *name)
{
    for (size_t i = 0; name && i < set->count; i++)
        if (str_ieq(set->items[i].name, name))
            return &set->items[i];
    return NULL;
}

void engine_set_put(struct engine_set *set, const struct engine *engine)
{
    struct engine copy, *slot = engine_set_find(set, engine->name);
    engine_copy(&copy, engine);
    if (!slot)
        slot = ARRAY_PUSH(set->items, set->count);
    engine_release(slot);
    *slot = copy;
    if (!set->active || str_ieq(set->active, copy.name))
        str_take(&set->active, str_dup(copy.name));
}

void engine_set_activate(struct engine_set *set, const char *name)
{
    const struct engine *engine = engine_set_find(set, name);
    if (!engine || str_ieq(set->active, name))
        return;
    str_take(&set->previous, set->active);
    set->active = str_dup(engine->name);
}

void engine_set_remove(struct engine_set *set, const char *name)
{
    struct engine *engine = engine_set_find(set, name);
    if (!engine)
        return;
    struct engine removed = *engine;
    set->count--;
    memmove(engine, engine + 1, (size_t)(set->items + set->count - engine) * sizeof *engine);
    if (str_ieq(set->previous, removed.name))
        str_take(&set->previous, NULL);
    if (str_ieq(set->active, removed.name)) {
        str_take(&set->active, set->previous || !set->count ? set->previous : str_dup(set->items[set->count - 1].name));
        set->previous = NULL;
        set->pinned = false;
    }
    engine_release(&removed);
}

void engine_set_release(struct engine_set *set)
{
    for (size_t i = 0; i < set->count; i++)
        engine_release(&set->items[i]);
    free(set->items);
    free(set->active);
    free(set->previous);
    *set = (struct engine_set){ 0 };
}
