#include "base/str.h"
#include "home/home.h"
#include "home/state.h"
#include "model/store.h"
#include <stdlib.h>

#define LAST_USED_FILE "last-used.json"
#define LAST_USED_VERSION 1

char *store_last_used(void)
{
    yyjson_doc *doc;
    char *path = home_path(LAST_USED_FILE);
    state_load(path, LAST_USED_VERSION, &doc, NULL);
    char *model = str_dup(json_str(yyjson_doc_get_root(doc), "model"));
    yyjson_doc_free(doc);
    free(path);
    return model;
}

void store_note_used(const struct local_model *model)
{
    const char *used = model->stored || model->app ? model->name : model->path;
    char *path = home_path(LAST_USED_FILE), *last = store_last_used();
    if (!str_eq(last, used) && !state_is_newer(path, LAST_USED_VERSION)) {
        yyjson_mut_val *root;
        yyjson_mut_doc *doc = json_new(&root);
        json_add_str(doc, root, "model", used);
        state_save(path, LAST_USED_VERSION, doc, NULL);
        yyjson_mut_doc_free(doc);
    }
    free(last);
    free(path);
}
