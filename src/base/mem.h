/* mem.h: allocation that cannot fail. Running out of memory ends the program, so every
 * size that comes from outside must be checked against a stated limit first. */
#ifndef GFXRUN_MEM_H
#define GFXRUN_MEM_H
#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN_OF(a, b) ((a) < (b) ? (a) : (b))
#define MAX_OF(a, b) ((a) > (b) ? (a) : (b))
#define KIB 1024ULL
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

#ifdef __MINGW32__
#define PRINTF_LIKE(fmt, first) __attribute__((format(gnu_printf, fmt, first)))
#else
#define PRINTF_LIKE(fmt, first) __attribute__((format(printf, fmt, first)))
#endif

/* Zeroed. */
void *mem_alloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *mem_resize(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
/* Makes room for element number `count` and zeroes it. `items` is NULL or came from this function. */
void *mem_grow(void *items, size_t count, size_t size) __attribute__((returns_nonnull));

/* Appends a zeroed element to a pointer-and-count array and yields its address, valid until the next push. */
#define ARRAY_PUSH(items, count) ((items) = mem_grow((items), (count), sizeof(*(items))), &(items)[(count)++])
#endif
