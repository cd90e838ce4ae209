/* settings.h: a command line completed from the environment and the config file. */
#ifndef GFXRUN_CLI_SETTINGS_H
#define GFXRUN_CLI_SETTINGS_H
#include "cli/cli.h"
#include "model/store.h"

/* Copies args, and adds each option of the command that was not given but has a setting for that model (may be
 * NULL). Warns of unknown keys, once a run. End with args_release either way. */
bool settings_apply(struct args *completed, const struct args *args, const struct local_model *model, struct err *err);
/* Whether the flag or its variable is given: unlike the file, a running server sees neither. */
bool settings_given_here(const struct args *args, const char *key);
#endif
