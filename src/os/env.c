#include "os/env.h"

#include "base/path.h"
#include "base/str.h"
#include "os/system.h"
#include <stdlib.h>
#include <string.h>
#include <uv.h>

char *os_getenv_raw(const char *name)
{
    size_t size = 256;
    char *value = NULL;
    int result;
    do {
        value = mem_resize(value, size, 1);
        result = uv_os_getenv(name, value, &size);
    } while (result == UV_ENOBUFS);
    if (result != 0)
        str_take(&value, NULL);
    return value;
}

char *os_getenv(const char *name)
{
    char *value = os_getenv_raw(name);
    if (str_empty(value))
        str_take(&value, NULL);
    return value;
}

bool os_getenv_flag(const char *name)
{
    static const char *const off[] = { "", "0", "false", "no", "off" };
    char *value = str_trim(os_getenv(name));
    bool on = value != NULL;
    for (size_t i = 0; i < COUNT_OF(off); i++)
        on = on && !str_ieq(value, off[i]);
    free(value);
    return on;
}

void os_getenv_dirs(const char *name, struct strlist *dirs)
{
    struct strlist entries = { 0 };
    char *list = os_getenv(name);
    if (list && os_platform.kind == OS_WINDOWS)
        str_take(&list, str_replace(list, "\"", ""));
    strlist_split(&entries, list, os_platform.list_separator);
    for (size_t i = 0; i < entries.count; i++)
        if (path_is_absolute(entries.items[i]))
            strlist_add(dirs, entries.items[i]);
    strlist_release(&entries);
    free(list);
}

void os_env_current(struct strlist *env)
{
    uv_env_item_t *items;
    int count;
    if (uv_os_environ(&items, &count) != 0)
        return;
    for (int i = 0; i < count; i++)
        strlist_addf(env, "%s=%s", items[i].name, items[i].value);
    uv_os_free_environ(items, count);
}

static bool name_starts(const char *entry, const char *prefix)
{
    return os_platform.kind == OS_WINDOWS ? str_istarts(entry, prefix) : str_starts(entry, prefix);
}

const char *os_env_get(const struct strlist *env, const char *name)
{
    size_t len = strlen(name);
    for (size_t i = 0; i < env->count; i++)
        if (name_starts(env->items[i], name) && env->items[i][len] == '=')
            return env->items[i] + len + 1;
    return NULL;
}

void os_env_remove_prefix(struct strlist *env, const char *prefix)
{
    for (size_t i = env->count; i-- > 0;)
        if (name_starts(env->items[i], prefix))
            strlist_remove(env, i);
}

void os_env_set(struct strlist *env, const char *name, const char *value)
{
    /* value may point into the entry that it replaces. */
    char *entry = value ? str_format("%s=%s", name, value) : NULL;
    char *prefix = str_format("%s=", name);
    os_env_remove_prefix(env, prefix);
    free(prefix);
    if (entry)
        strlist_take(env, entry);
}

void os_env_apply(struct strlist *env, const char *change)
{
    char *name = str_ndup(change, strcspn(change, "="));
    os_env_set(env, name, str_after(change, "="));
    free(name);
}

void os_env_prepend(struct strlist *env, const char *name, const char *dir)
{
    const char *old = os_env_get(env, name);
    char *value = str_empty(old) ? str_dup(dir) : str_format("%s%s%s", dir, os_platform.list_separator, old);
    os_env_set(env, name, value);
    free(value);
}
