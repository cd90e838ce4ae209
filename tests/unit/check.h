/* check.h: cmocka, checks that name the failing row of a table, and a scratch folder.
 * A failed check ends its test. Unit tests run with the checkout as the working directory. */
#ifndef GFXRUN_TESTS_CHECK_H
#define GFXRUN_TESTS_CHECK_H
#include "base/str.h"
#include "os/fs.h"
#include "os/system.h"
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define CHECK_TRUE(row, condition) check_true(row, condition, #condition, __FILE__, __LINE__)
#define CHECK_INT(row, want, got) check_int(row, (long long)(want), (long long)(got), __FILE__, __LINE__)
#define CHECK_STR(row, want, got) check_str(row, want, got, __FILE__, __LINE__) /* either may be NULL */
#define CHECK_CONTAINS(row, part, got) check_contains(row, part, got, __FILE__, __LINE__)

/* Takes the message. */
static inline _Noreturn void check_fail(char *message, const char *file, int line)
{
    cmocka_print_error("%s\n", message);
    free(message);
    _fail(file, line);
    abort();
}

static inline void check_true(const char *row, bool ok, const char *text, const char *file, int line)
{
    if (!ok)
        check_fail(str_format("%s: not true: %s", row, text), file, line);
}

static inline void check_int(const char *row, long long want, long long got, const char *file, int line)
{
    if (want != got)
        check_fail(str_format("%s: want %lld, got %lld", row, want, got), file, line);
}

static inline void check_str(const char *row, const char *want, const char *got, const char *file, int line)
{
    if (want && got ? strcmp(want, got) != 0 : want != got)
        check_fail(str_format("%s: want \"%s\", got \"%s\"", row, want ? want : "(NULL)", got ? got : "(NULL)"), file,
                   line);
}

static inline void check_contains(const char *row, const char *part, const char *got, const char *file, int line)
{
    if (!got || !strstr(got, part))
        check_fail(str_format("%s: no \"%s\" in \"%s\"", row, part, got ? got : "(NULL)"), file, line);
}

/* A new, empty folder with a space and an accent in its absolute path. End with temp_dir_remove. */
static inline char *temp_dir_make(void)
{
    char id[17];
    struct err err = { 0 };
    os_random_hex(id, sizeof id);
    char *relative = str_format("build/scratch/tëst %s", id);
    char *dir = os_absolute(relative);
    free(relative);
    CHECK_TRUE(dir, os_make_dirs(dir, &err));
    return dir;
}

/* Frees dir too. */
static inline void temp_dir_remove(char *dir)
{
    struct err err = { 0 };
    CHECK_TRUE(dir, os_remove_tree(dir, &err));
    free(dir);
}
#endif
