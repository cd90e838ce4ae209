#include "base/buf.h"
#include "base/str.h"
#include "cli/cli.h"
#include <stdlib.h>
#include <string.h>

enum { TERM_WIDTH = 26 };

const char *cli_group_title(enum command_group group)
{
    static const char *const titles[] = {
        [GROUP_RUN] = "Run and serve",     [GROUP_MODELS] = "Models", [GROUP_GPU] = "GPUs and engines",
        [GROUP_DIAGNOSE] = "Find out why", [GROUP_SPEED] = "Speed",   [GROUP_SETTINGS] = "Settings",
        [GROUP_HIDDEN] = "Internal",
    };
    return titles[group];
}

/* Frees term. */
static void add_row(struct buf *out, char *term, const char *text)
{
    if (strlen(term) >= TERM_WIDTH)
        buf_addf(out, "  %s\n  %*s%s\n", term, TERM_WIDTH, "", text);
    else
        buf_addf(out, "  %-*s%s\n", TERM_WIDTH, term, text);
    free(term);
}

char *cli_synopsis(const struct command *command)
{
    const char *operands = command->operands ? command->operands : command->verbs ? "COMMAND" : "";
    return str_trim(str_format("%s %s", command->name, operands));
}

static void add_options(struct buf *out, const struct option_spec *options)
{
    for (const struct option_spec *option = options; option && option->name; option++) {
        const char letter[] = { '-', option->letter, ',', '\0' };
        add_row(out,
                str_format("%-4s--%s%s%s", option->letter ? letter : "", option->name, option->value ? " " : "",
                           option->value ? option->value : ""),
                option->help);
    }
}

static void add_overview(struct buf *out)
{
    buf_adds(out, "gfxrun runs language models on AMD GPUs, and gets there by itself.\n\n"
                  "Usage: gfxrun COMMAND [OPTIONS]\n"
                  "Start with: gfxrun run\n");
    for (enum command_group group = GROUP_RUN; group < GROUP_HIDDEN; group++) {
        buf_addf(out, "\n%s:\n", cli_group_title(group));
        for (const struct command *const *command = cli_commands; *command; command++)
            if ((*command)->group == group)
                buf_addf(out, "  %-16s%s\n", (*command)->name, (*command)->summary);
    }
    buf_adds(out, "\nSee 'gfxrun COMMAND --help' for a command's options, 'gfxrun --version' for the version.\n");
}

char *cli_help(const struct command *command, const struct command *verb)
{
    struct buf out = { 0 };
    if (!command) {
        add_overview(&out);
        return buf_detach(&out);
    }
    const struct command *subject = verb ? verb : command;
    char *usage = cli_synopsis(subject);
    buf_addf(&out, "Usage: gfxrun %s%s%s [OPTIONS]\n\n", verb ? command->name : "", verb ? " " : "", usage);
    free(usage);
    char first = subject->summary[0];
    buf_addf(&out, "%c%s.\n", first >= 'a' && first <= 'z' ? first - 'a' + 'A' : first, subject->summary + 1);
    if (subject->verbs)
        buf_adds(&out, "\nCommands:\n");
    for (const struct command *each = subject->verbs; each && each->name; each++)
        add_row(&out, cli_synopsis(each), each->summary);
    buf_adds(&out, "\nOptions:\n");
    add_options(&out, verb ? verb->options : NULL);
    add_options(&out, command->options);
    add_row(&out, str_dup("-h, --help"), "show this help");
    if (subject->details)
        buf_addf(&out, "\n%s%s", subject->details, str_ends(subject->details, "\n") ? "" : "\n");
    return buf_detach(&out);
}
