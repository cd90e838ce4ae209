/* cure.h: what might mend an engine. Pure: a cure is a description, which prove.c tries and fix.c carries out. */
#ifndef GFXRUN_DOCTOR_CURE_H
#define GFXRUN_DOCTOR_CURE_H
#include "doctor/facts.h"

struct cure {
    char *name;        /* the key of its trial; reads after "with": "HIP_VISIBLE_DEVICES=1" */
    const char *cause; /* what was wrong, if it works */
    /* As in struct stack. */
    struct strlist env, library_dirs, dlls_beside, dlls_omitted;
};

struct cures {
    struct cure *items;
    size_t count;
};

/* Likeliest first. */
void cures_for(struct cures *cures, const struct doctor_facts *facts, const struct engine_facts *engine);
void cures_release(struct cures *cures);
/* Whether --fix can make it, by changing files in the app's folder. */
bool cure_changes_files(const struct cure *cure);

/* The copy of HIP that the engine may need in place of the one that it loads; NULL if none. */
const struct hip_copy *engine_rival_hip(const struct engine_facts *engine);
/* With NULL, the trial of the engine as it is. NULL if there was none. */
const struct trial *engine_trial(const struct engine_facts *engine, const char *cure);
bool trial_passed(const struct trial *trial);

/* An integrated AMD GPU that HIP will list beside a card; NULL if none. */
const struct gpu *visible_igpu(const struct doctor_facts *facts);
#endif
