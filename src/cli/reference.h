/* reference.h: the command table as docs/commands.md. */
#ifndef GFXRUN_CLI_REFERENCE_H
#define GFXRUN_CLI_REFERENCE_H

/* The caller frees it. */
char *cli_reference(void);

#endif
