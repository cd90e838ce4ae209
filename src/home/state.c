#include "home/state.h"

#include "base/str.h"
#include <stdlib.h>
#include <string.h>

#define LOCK_PATIENCE_MS 60000

static bool check_version(const char *path, yyjson_doc *doc, int version, struct err *err)
{
    int64_t found = json_int(yyjson_doc_get_root(doc), "version", 0);
    if (found < 1)
        return err_set(err, ERR_BAD_INPUT, "it has no version");
    if (found <= version)
        return true;
    err_set(err, ERR_UNSUPPORTED, "'%s' was written by a newer gfxrun (format %lld; this one reads up to %d)", path,
            (long long)found, version);
    return err_next_step(err, "update gfxrun; the file was left as it is");
}

bool state_load(const char *path, int version, yyjson_doc **doc, struct err *err)
{
    struct err problem = { 0 };
    *doc = NULL;
    char *text = os_read_text(path, STATE_MAX_BYTES, &problem);
    if (!text && problem.code == ERR_NOT_FOUND)
        return true;
    if (text)
        *doc = json_parse(text, strlen(text), &problem);
    bool ok = *doc && check_version(path, *doc, version, &problem);
    if (!ok && text && problem.code != ERR_UNSUPPORTED) {
        err_set(&problem, ERR_BAD_INPUT, "'%s' is damaged: %s", path, problem.message);
        err_next_step(&problem, "mend that file, or move it away to start afresh");
    }
    free(text);
    if (!ok) {
        yyjson_doc_free(*doc);
        *doc = NULL;
        err_copy(err, &problem);
    }
    return ok;
}

bool state_is_newer(const char *path, int version)
{
    struct err problem = { 0 };
    yyjson_doc *doc;
    state_load(path, version, &doc, &problem);
    yyjson_doc_free(doc);
    return problem.code == ERR_UNSUPPORTED;
}

bool state_save(const char *path, int version, yyjson_mut_doc *doc, struct err *err)
{
    yyjson_mut_val *root = yyjson_mut_doc_get_root(doc);
    yyjson_mut_obj_remove_key(root, "version");
    yyjson_mut_obj_insert(root, yyjson_mut_str(doc, "version"), yyjson_mut_int(doc, version), 0);
    char *text = json_write(root, true);
    str_take(&text, str_format("%s\n", text));
    size_t len = strlen(text);
    bool ok = len <= STATE_MAX_BYTES
                  ? os_write_file(path, text, len, err)
                  : err_set(err, ERR_LIMIT, "'%s' would pass the limit of %s", path, str_limit(STATE_MAX_BYTES).text);
    free(text);
    return ok;
}

struct os_lock *state_lock(const char *path, struct err *err)
{
    char *lock_path = str_format("%s.lock", path);
    struct os_lock *lock = os_lock_take(lock_path, LOCK_PATIENCE_MS, err);
    free(lock_path);
    return lock;
}
