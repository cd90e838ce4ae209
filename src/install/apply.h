/* apply.h: carries out a plan. What it installs is registered beside the rest, and is active only if it is the first.
 */
#ifndef GFXRUN_INSTALL_APPLY_H
#define GFXRUN_INSTALL_APPLY_H
#include "install/plan.h"

/* Hold staging_lock. After a failure or a kill, the same plan goes on from what was downloaded. ERR_ENGINE: a build
 * was whole but does not start here. */
bool plan_apply(const struct plan *plan, const struct progress *progress, struct err *err);
#endif
