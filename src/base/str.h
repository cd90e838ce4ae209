/* str.h: NUL-terminated UTF-8 strings. A `char *` result is the caller's to free.
 * The predicates treat NULL as matching nothing (str_eq: only NULL); case means ASCII case. */
#ifndef GFXRUN_STR_H
#define GFXRUN_STR_H
#include "base/mem.h"
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>

char *str_dup(const char *s); /* NULL for NULL */
char *str_ndup(const char *s, size_t max);
char *str_format(const char *format, ...) PRINTF_LIKE(1, 2);
char *str_vformat(const char *format, va_list args) PRINTF_LIKE(1, 0);
char *str_replace(const char *s, const char *from, const char *to);
/* Frees *slot and stores `owned` there. */
void str_take(char **slot, char *owned);
/* Copies into a fixed buffer, cutting at a character boundary. False if it had to cut. */
bool str_copy(char *dest, size_t size, const char *s);

bool str_empty(const char *s); /* NULL or "" */
bool str_eq(const char *a, const char *b);
bool str_ieq(const char *a, const char *b);
bool str_starts(const char *s, const char *prefix);
bool str_istarts(const char *s, const char *prefix);
bool str_ends(const char *s, const char *suffix);
bool str_iends(const char *s, const char *suffix);
bool str_contains(const char *s, const char *part);
const char *str_ifind(const char *s, const char *part);
/* What follows the first `marker` in s, or NULL. */
const char *str_after(const char *s, const char *marker);
/* Whole-string match with * and ?, ignoring case. */
bool str_glob(const char *pattern, const char *s);
/* Orders runs of digits by value: "b999" < "b1000", "7.2" < "7.14". */
int str_natural_cmp(const char *a, const char *b);
/* Edit distance ignoring case, a swap counting one; for "did you mean". Looks at the first 64 bytes. */
size_t str_distance(const char *a, const char *b);

/* In place; both return s. */
char *str_trim(char *s);
char *str_lower(char *s);

/* The whole string must be the number: decimal, finite. */
bool str_to_int(const char *s, int64_t *value);
bool str_to_real(const char *s, double *value);

/* For people: "512 B", "38.1 MB", "2.7 GB". Use as str_size(n).text within one expression. */
struct size_text {
    char text[16];
};
struct size_text str_size(uint64_t bytes);
/* A limit, as the manual states it: "64 MiB". */
struct size_text str_limit(uint64_t bytes);
#endif
