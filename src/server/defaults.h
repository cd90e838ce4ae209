/* defaults.h: what holds for a request that does not say. */
#ifndef GFXRUN_SERVER_DEFAULTS_H
#define GFXRUN_SERVER_DEFAULTS_H
#include "model/store.h"

/* Lays the user's settings for this model, as they are now, over its own system prompt and parameters. */
bool defaults_apply(struct local_model *model, struct err *err);
/* A JSON object with the members of `over` and the other members of `under`, which is JSON text or NULL. */
char *defaults_merge(const char *under, yyjson_mut_val *over);
#endif
