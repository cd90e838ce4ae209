/* completion.h: what may come next on a command line, from the command table. Every shell's script asks this. */
#ifndef GFXRUN_CLI_COMPLETION_H
#define GFXRUN_CLI_COMPLETION_H
#include "cli/cli.h"

/* Appends the names of the models that are here. Called only where a model is wanted. */
typedef void completion_models(struct strlist *names);

/* `words` are the finished ones after the program's name. Appends "value<TAB>description" for each value that starts
 * with `current`. Where it appends nothing, the shell offers file names. */
void completion_suggest(const struct command *const *commands, const struct strlist *words, const char *current,
                        completion_models *models, struct strlist *out);
#endif
