/* prompt.h: the prompt of a single answer, from the command line and standard input. */
#ifndef GFXRUN_CHAT_PROMPT_H
#define GFXRUN_CHAT_PROMPT_H
#include "cli/cli.h"

/* Piped text first, then a blank line and the argument. *prompt is NULL if there is neither and the user is at a
 * terminal; else the caller frees it. */
bool chat_prompt_read(char **prompt, const struct args *args, struct err *err);
/* An argument may be "$(cat FILE)", so it is decoded as a file is. NULL for NULL. */
char *chat_prompt_clean(const char *argument);
#endif
