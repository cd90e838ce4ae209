/* deadline.h: a progress that also cancels when time is up. */
#ifndef GFXRUN_TUNE_DEADLINE_H
#define GFXRUN_TUNE_DEADLINE_H
#include "base/progress.h"

struct deadline {
    struct progress progress; /* pass this on; the struct must stay where it is */
    const struct progress *outer;
    uint64_t end_ms;
};

void deadline_start(struct deadline *deadline, const struct progress *outer, uint64_t ms);
bool deadline_passed(const struct deadline *deadline);
#endif
