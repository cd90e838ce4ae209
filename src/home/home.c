#include "home/home.h"

#include "base/path.h"
#include "base/str.h"
#include "os/env.h"
#include "os/fs.h"
#include "os/system.h"
#include <stdlib.h>
#include <string.h>

char *home_dir(void)
{
    char *dir = os_getenv("GFXRUN_HOME");
    if (!dir) {
        char *data = os_user_data_dir();
        dir = path_join(data, "gfxrun");
        free(data);
    }
    /* cmd.exe keeps the quotes of `set GFXRUN_HOME="D:\my files"`, and no name on Windows can have one. */
    if (os_platform.kind == OS_WINDOWS)
        str_take(&dir, str_replace(dir, "\"", ""));
    str_take(&dir, os_absolute(dir));
    return dir;
}

char *home_path(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *name = str_vformat(format, args);
    va_end(args);
    char *dir = home_dir(), *path = path_join(dir, name);
    free(dir);
    free(name);
    return path;
}

char *home_relative(const char *path)
{
    char *dir = home_dir(), *stored = path_clean(path);
    if (path_within(stored, dir) && !path_same(stored, dir)) {
        const char *rest = stored + strlen(dir);
        rest += strspn(rest, "/\\");
        str_take(&stored, path_is_windows(dir) ? str_replace(rest, "\\", "/") : str_dup(rest));
    }
    free(dir);
    return stored;
}

char *home_resolve(const char *stored)
{
    return path_is_absolute(stored) ? str_dup(stored) : home_path("%s", stored);
}

/* A log that is still being written, such as a server's engine's, is kept however old its name. */
static void prune_logs(const char *dir)
{
    enum { IN_USE_SECONDS = 3600 };
    struct strlist names = { 0 };
    os_list_dir(dir, &names, NULL);
    for (size_t i = 0; i + HOME_LOGS_KEPT <= names.count; i++) {
        char *path = path_join(dir, names.items[i]);
        struct os_stat stat;
        if (str_glob("2*-*-*.log", names.items[i]) && os_stat(path, &stat, NULL) &&
            os_unix_time() - stat.mtime_ns / 1000000000 > IN_USE_SECONDS)
            os_remove(path, NULL);
        free(path);
    }
    strlist_release(&names);
}

char *home_new_log(const char *topic, struct err *err)
{
    char *dir = home_path("logs"), *path = NULL;
    if (os_make_private_dir(dir, err)) {
        prune_logs(dir);
        struct os_time_text now = os_time_text(os_unix_time());
        const char *t = now.text;
        char unique[5];
        os_random_hex(unique, sizeof unique);
        path = home_path("logs/%.4s%.2s%.2s-%.2s%.2s%.2s-%s-%s.log", t, t + 5, t + 8, t + 11, t + 14, t + 17, topic,
                         unique);
    }
    free(dir);
    return path;
}
