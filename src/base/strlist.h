/* strlist.h: an owned list of strings. Start it as { 0 }. Once it has an item, items[count] is NULL. */
#ifndef GFXRUN_STRLIST_H
#define GFXRUN_STRLIST_H
#include "base/mem.h"
#include <stdbool.h>

struct strlist {
    char **items;
    size_t count;
};

void strlist_add(struct strlist *list, const char *s);
void strlist_take(struct strlist *list, char *owned);
void strlist_addf(struct strlist *list, const char *format, ...) PRINTF_LIKE(2, 3);
void strlist_add_unique(struct strlist *list, const char *s);
void strlist_extend(struct strlist *list, const struct strlist *more);
void strlist_remove(struct strlist *list, size_t index);
/* Appends the non-empty pieces of s between any of the separator characters. NULL adds nothing. */
void strlist_split(struct strlist *list, const char *s, const char *separators);
bool strlist_has(const struct strlist *list, const char *s);
/* Whether any item, as a pattern of str_glob, matches s. */
bool strlist_matches(const struct strlist *patterns, const char *s);
void strlist_sort(struct strlist *list); /* by str_natural_cmp */
char *strlist_join(const struct strlist *list, const char *separator);
void strlist_release(struct strlist *list);
#endif
