/* rng.h: seeded numbers that are the same on every machine (SplitMix64), and a cheap hash. Not for secrets. */
#ifndef GFXRUN_RNG_H
#define GFXRUN_RNG_H
#include <stddef.h>
#include <stdint.h>

struct rng {
    uint64_t state; /* the seed */
};

uint64_t rng_next(struct rng *rng);
uint64_t rng_below(struct rng *rng, uint64_t bound); /* bound > 0 */
double rng_unit(struct rng *rng);                    /* in [0, 1) */

/* FNV-1a. Start from HASH_START, or continue from an earlier result. */
#define HASH_START 0xcbf29ce484222325ULL
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t len);
#endif
