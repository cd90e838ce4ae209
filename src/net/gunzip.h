/* gunzip.h: inflates a gzip stream and checks its CRC and length, which libarchive's own filter does not. */
#ifndef GFXRUN_NET_GUNZIP_H
#define GFXRUN_NET_GUNZIP_H
#include "base/err.h"

/* Gives the next block of input, valid until the next call; *len is 0 at the end. */
typedef bool gunzip_source(void *context, const void **bytes, size_t *len, struct err *err);

bool gunzip_recognises(const void *start, size_t len);
struct gunzip *gunzip_new(gunzip_source *source, void *context);
/* The next block of output, valid until the next call. *len is 0 only once all of it has been read and found whole.
 * ERR_BAD_INPUT: damaged or cut short. */
bool gunzip_read(struct gunzip *gunzip, const void **bytes, size_t *len, struct err *err);
void gunzip_free(struct gunzip *gunzip); /* NULL is fine */
#endif
