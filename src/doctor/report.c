/* The part of doctor.h that writes a report for others to read, and reads one back. */
#include "base/path.h"
#include "base/str.h"
#include "doctor/doctor.h"
#include "doctor/facts.h"
#include "doctor/redact.h"
#include "os/env.h"
#include "os/fs.h"
#include <stdlib.h>
#include <string.h>

#define REPORT_VERSION 1
#define REPORT_MAX_BYTES (16 * MIB)
#define SHORTEST_SECRET 8

static void gather_identity(struct identity *identity, const struct gpu_survey *survey)
{
    static const char *const names[] = { "USER",     "USERNAME",     "LOGNAME",   "SUDO_USER",
                                         "HOSTNAME", "COMPUTERNAME", "USERDOMAIN" };
    struct strlist env = { 0 };
    os_env_current(&env);
    strlist_add(&identity->names, path_base(identity->home));
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!str_empty(os_env_get(&env, names[i])))
            strlist_add_unique(&identity->names, os_env_get(&env, names[i]));
    char *host = os_platform.kind == OS_LINUX ? os_read_text("/proc/sys/kernel/hostname", KIB, NULL) : NULL;
    if (host)
        strlist_take(&identity->names, str_trim(host));
    for (size_t i = 0; i < env.count; i++) {
        const char *value = str_after(env.items[i], "=");
        char *name = str_ndup(env.items[i], strcspn(env.items[i], "="));
        bool is_secret =
            str_ifind(name, "TOKEN") || str_ifind(name, "KEY") || str_ifind(name, "SECRET") || str_ifind(name, "PASSW");
        if (is_secret && value && strlen(value) >= SHORTEST_SECRET)
            strlist_add(&identity->secrets, value);
        free(name);
    }
    for (size_t i = 0; i < survey->count; i++)
        if (*survey->gpus[i].uuid)
            strlist_add(&identity->gpu_ids, survey->gpus[i].uuid);
    strlist_release(&env);
}

void doctor_redact(const struct doctor_result *result, yyjson_mut_doc *doc, yyjson_mut_val *value)
{
    char *home = os_user_home();
    struct identity identity = { .home = home };
    gather_identity(&identity, &result->facts->survey);
    redact_json(&identity, doc, value);
    identity_release(&identity);
    free(home);
}

char *doctor_report(const struct doctor_result *result)
{
    yyjson_mut_val *root;
    yyjson_mut_doc *doc = json_new(&root);
    yyjson_mut_obj_add_int(doc, root, "version", REPORT_VERSION);
    json_add_str(doc, root, "gfxrun", GFXRUN_VERSION);
    yyjson_mut_obj_add_val(doc, root, "findings", findings_json(doc, &result->findings));
    doctor_facts_to_json(result->facts, doc, yyjson_mut_obj_add_obj(doc, root, "facts"));
    doctor_redact(result, doc, root);
    char *text = json_write(root, true);
    str_take(&text, str_format("%s\n", text));
    yyjson_mut_doc_free(doc);
    return text;
}

/* A report comes back pasted from an issue, perhaps inside a Markdown fence. */
bool doctor_replay_text(struct doctor_result *result, const char *text, struct err *err)
{
    const char *start = strchr(text, '{'), *end = strrchr(text, '}');
    *result = (struct doctor_result){ .facts = mem_alloc(1, sizeof(*result->facts)) };
    if (!start || !end || end < start)
        return err_set(err, ERR_BAD_INPUT, "it holds no JSON object");
    yyjson_doc *doc = json_parse(start, (size_t)(end - start) + 1, err);
    yyjson_val *root = yyjson_doc_get_root(doc);
    bool ok = doc != NULL;
    if (ok && json_int(root, "version", 0) > REPORT_VERSION)
        ok = err_set(err, ERR_UNSUPPORTED, "it was written by a newer gfxrun");
    else if (ok && (json_int(root, "version", 0) < 1 || !yyjson_is_obj(yyjson_obj_get(root, "facts"))))
        ok = err_set(err, ERR_BAD_INPUT, "it has no \"version\" and \"facts\"");
    ok = ok && doctor_facts_from_json(result->facts, yyjson_obj_get(root, "facts"), err);
    if (ok)
        doctor_judge(result->facts, &result->findings);
    yyjson_doc_free(doc);
    return ok;
}

bool doctor_replay(struct doctor_result *result, const char *path, struct err *err)
{
    char *text = os_read_text(path, REPORT_MAX_BYTES, err);
    *result = (struct doctor_result){ 0 };
    bool ok = text && doctor_replay_text(result, text, err);
    if (text && !ok) {
        err_wrap(err, "cannot replay '%s'", path);
        err_next_step(err, err && err->code == ERR_UNSUPPORTED
                               ? "update gfxrun"
                               : "give a whole file from `gfxrun doctor --report`; for a log, use `gfxrun explain`");
    }
    free(text);
    return ok;
}
