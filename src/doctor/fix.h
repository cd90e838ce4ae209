/* fix.h: the cures that doctor can carry out itself. They change files in an app's folder and nothing else, always
 * through the journal. */
#ifndef GFXRUN_DOCTOR_FIX_H
#define GFXRUN_DOCTOR_FIX_H
#include "doctor/doctor.h"

enum fix_outcome {
    FIX_DECLINED,
    FIX_PROVED,
    FIX_UNPROVED,
    FIX_REVERTED, /* it was made, failed the proof, and was taken back */
    FIX_FAILED,
};

struct fix {
    char *app;
    const char *cause;
    struct strlist changes; /* for people */
    enum fix_outcome outcome;
    char *problem; /* why it was reverted or failed */
};

struct fixes {
    struct fix *items;
    size_t count;
};

/* Shows each cure for `result` and asks, through progress. If options->prove, which `result` must have been made with,
 * only a cure that passed is offered, and it is proved again in place. False if cancelled. Release fixes either way. */
bool fix_apply(struct fixes *fixes, const struct doctor_result *result, const struct doctor_options *options,
               const struct progress *progress, struct err *err);
const char *fix_outcome_name(enum fix_outcome outcome);
void fixes_release(struct fixes *fixes);

/* Takes back the fixes of one app, named as for doctor_examine, or with NULL all. Appends the files put back. */
bool fix_undo(const char *target, struct strlist *restored, struct err *err);
#endif
