/* prove.h: runs gfxrun's proof on other apps' engines. A cure is tried from a folder of our own, so the app's files
 * stay as they are. */
#ifndef GFXRUN_DOCTOR_PROVE_H
#define GFXRUN_DOCTOR_PROVE_H
#include "base/progress.h"
#include "doctor/cure.h"

/* A timeout of 0 is the default.
 * Records a trial of each engine as it is and, if that fails, of each cure until one passes. False if cancelled. */
bool prove_apps(struct doctor_facts *facts, unsigned timeout_s, const struct progress *progress, struct err *err);
/* The engine where it stands, with only the cure's settings: for after its files have been changed.
 * False, with the reason in err, unless it passes. */
bool prove_in_place(const struct engine_facts *engine, const struct cure *cure, unsigned timeout_s,
                    const struct progress *progress, struct err *err);
#endif
