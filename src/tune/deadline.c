#include "tune/deadline.h"
#include "os/system.h"

static void report(void *context, const struct progress_event *event)
{
    const struct progress *outer = ((struct deadline *)context)->outer;
    if (outer && outer->report)
        outer->report(outer->context, event);
}

static bool cancelled(void *context)
{
    const struct deadline *deadline = context;
    return deadline_passed(deadline) || progress_cancelled(deadline->outer, NULL);
}

void deadline_start(struct deadline *deadline, const struct progress *outer, uint64_t ms)
{
    *deadline = (struct deadline){ .progress = { .report = report, .cancelled = cancelled, .context = deadline },
                                   .outer = outer,
                                   .end_ms = os_clock_ms() + ms };
}

bool deadline_passed(const struct deadline *deadline)
{
    return os_clock_ms() >= deadline->end_ms;
}
