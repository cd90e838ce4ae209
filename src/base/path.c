#include "base/path.h"

#include "base/buf.h"
#include "base/str.h"
#include "base/strlist.h"
#include <stdlib.h>
#include <string.h>

static bool has_drive(const char *path)
{
    return ((path[0] >= 'a' && path[0] <= 'z') || (path[0] >= 'A' && path[0] <= 'Z')) && path[1] == ':';
}

static bool is_separator(char c)
{
    return c == '/' || c == '\\';
}

bool path_is_windows(const char *path)
{
    return (has_drive(path) && (!path[2] || is_separator(path[2]))) || str_starts(path, "\\\\");
}

bool path_is_absolute(const char *path)
{
    return path[0] == '/' || path_is_windows(path);
}

char *path_join(const char *dir, const char *name)
{
    bool ends_open = !*dir || is_separator(dir[strlen(dir) - 1]);
    char *path = str_format("%s%s%s", dir, ends_open ? "" : "/", name);
    if (path_is_windows(dir))
        str_take(&path, str_replace(path, "/", "\\"));
    return path;
}

const char *path_base(const char *path)
{
    const char *base = path;
    for (const char *c = path; *c; c++)
        if (is_separator(*c))
            base = c + 1;
    return base;
}

char *path_dir(const char *path)
{
    size_t len = (size_t)(path_base(path) - path);
    if (!len)
        return str_dup(".");
    size_t root = has_drive(path) ? 3 : 1;
    while (len > root && is_separator(path[len - 1]))
        len--;
    return str_ndup(path, len);
}

char *path_clean(const char *path)
{
    bool windows = path_is_windows(path), absolute = path_is_absolute(path);
    size_t drive = windows && has_drive(path) ? 2 : 0;
    struct strlist parts = { 0 };
    strlist_split(&parts, path + drive, windows ? "/\\" : "/");
    struct strlist kept = { 0 };
    for (size_t i = 0; i < parts.count; i++) {
        bool up = str_eq(parts.items[i], "..");
        if (up && kept.count && !str_eq(kept.items[kept.count - 1], ".."))
            strlist_remove(&kept, kept.count - 1);
        else if (up ? !absolute : !str_eq(parts.items[i], "."))
            strlist_add(&kept, parts.items[i]);
    }
    char *rest = strlist_join(&kept, windows ? "\\" : "/");
    const char *root = drive ? "\\" : windows ? "\\\\" : absolute ? "/" : kept.count ? "" : ".";
    char *clean = str_format("%.*s%s%s", (int)drive, path, root, rest);
    free(rest);
    strlist_release(&parts);
    strlist_release(&kept);
    return clean;
}

static char *comparable(const char *path)
{
    char *clean = path_clean(path);
    return path_is_windows(clean) ? str_lower(clean) : clean;
}

bool path_same(const char *a, const char *b)
{
    return a && b && path_within(a, b) && path_within(b, a);
}

bool path_within(const char *path, const char *dir)
{
    char *inner = comparable(path), *outer = comparable(dir);
    size_t len = strlen(outer);
    char separator = path_is_windows(outer) ? '\\' : '/';
    bool within = str_starts(inner, outer) && (!inner[len] || inner[len] == separator || outer[len - 1] == separator);
    free(inner);
    free(outer);
    return within;
}

static bool is_device_name(const char *name)
{
    static const char *const devices[] = { "con", "prn", "aux", "nul", "conin$", "conout$" };
    char *stem = str_trim(str_ndup(name, strcspn(name, ".")));
    bool device = (str_glob("com?", stem) || str_glob("lpt?", stem)) && stem[3] >= '0' && stem[3] <= '9';
    for (size_t i = 0; i < COUNT_OF(devices); i++)
        device = device || str_ieq(stem, devices[i]);
    free(stem);
    return device;
}

bool path_name_is_safe(const char *name)
{
    if (str_empty(name) || strlen(name) > 200 || strpbrk(name, "/\\:*?\"<>|"))
        return false;
    for (const char *c = name; *c; c++)
        if ((unsigned char)*c < 0x20 || *c == 0x7F)
            return false;
    return !str_ends(name, ".") && !str_ends(name, " ") && !is_device_name(name);
}
