#include "base/strlist.h"

#include "base/buf.h"
#include "base/str.h"
#include <stdlib.h>
#include <string.h>

void strlist_take(struct strlist *list, char *owned)
{
    if (!list->items)
        list->items = mem_grow(NULL, 0, sizeof(char *));
    list->items[list->count++] = owned;
    list->items = mem_grow(list->items, list->count, sizeof(char *));
}

void strlist_add(struct strlist *list, const char *s)
{
    strlist_take(list, str_dup(s ? s : ""));
}

void strlist_addf(struct strlist *list, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    strlist_take(list, str_vformat(format, args));
    va_end(args);
}

void strlist_add_unique(struct strlist *list, const char *s)
{
    if (!strlist_has(list, s))
        strlist_add(list, s);
}

void strlist_extend(struct strlist *list, const struct strlist *more)
{
    for (size_t i = 0; more && i < more->count; i++)
        strlist_add(list, more->items[i]);
}

void strlist_remove(struct strlist *list, size_t index)
{
    free(list->items[index]);
    memmove(list->items + index, list->items + index + 1, (list->count - index) * sizeof(char *));
    list->count--;
}

void strlist_split(struct strlist *list, const char *s, const char *separators)
{
    while (s && *(s += strspn(s, separators))) {
        size_t len = strcspn(s, separators);
        strlist_take(list, str_ndup(s, len));
        s += len;
    }
}

bool strlist_matches(const struct strlist *patterns, const char *s)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (str_glob(patterns->items[i], s))
            return true;
    return false;
}

bool strlist_has(const struct strlist *list, const char *s)
{
    for (size_t i = 0; i < list->count; i++)
        if (str_eq(list->items[i], s))
            return true;
    return false;
}

static int compare(const void *a, const void *b)
{
    const char *left = *(char *const *)a, *right = *(char *const *)b;
    int order = str_natural_cmp(left, right);
    return order ? order : strcmp(left, right);
}

void strlist_sort(struct strlist *list)
{
    if (list->count)
        qsort(list->items, list->count, sizeof(char *), compare);
}

char *strlist_join(const struct strlist *list, const char *separator)
{
    struct buf out = { 0 };
    for (size_t i = 0; i < list->count; i++) {
        buf_adds(&out, i ? separator : "");
        buf_adds(&out, list->items[i]);
    }
    return buf_detach(&out);
}

void strlist_release(struct strlist *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strlist){ 0 };
}
