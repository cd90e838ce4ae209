#include "cli/completion.h"
#include "base/str.h"
#include <stdlib.h>
#include <string.h>

/* Where the finished words leave us. Unlike args_parse, reading them never fails. */
struct position {
    const struct command *command, *verb;
    const struct option_spec *awaiting; /* the option whose value comes next */
    size_t operands;
    bool options_ended;
};

struct offer {
    const struct command *const *commands;
    const char *current;
    completion_models *models;
    struct strlist *out;
};

static const struct command *find_verb(const struct command *command, const char *name)
{
    for (const struct command *verb = command->verbs; verb && verb->name; verb++)
        if (str_eq(verb->name, name))
            return verb;
    return NULL;
}

/* `word` is "-x", "--name" or "--name=value". */
static const struct option_spec *find_option(const struct position *at, const char *word)
{
    const struct option_spec *lists[] = { at->verb ? at->verb->options : NULL, at->command->options };
    size_t length = strcspn(word, "=");
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const struct option_spec *option = lists[i]; option && option->name; option++) {
            if (length == 2 && word[1] == option->letter)
                return option;
            if (word[1] == '-' && strlen(option->name) == length - 2 && str_starts(word + 2, option->name))
                return option;
        }
    return NULL;
}

static void read_word(struct position *at, const char *word)
{
    if (at->awaiting) {
        at->awaiting = NULL;
    } else if (!at->options_ended && str_eq(word, "--")) {
        at->options_ended = true;
    } else if (!at->options_ended && word[0] == '-' && word[1]) {
        const struct option_spec *option = find_option(at, word);
        at->awaiting = option && option->kind != OPTION_FLAG && !strchr(word, '=') ? option : NULL;
    } else if (!at->verb && !at->operands && find_verb(at->command, word)) {
        at->verb = find_verb(at->command, word);
    } else {
        at->operands++;
        at->options_ended |= (at->verb ? at->verb : at->command)->stop_at_operand;
    }
}

static void add(const struct offer *offer, const char *prefix, const char *name, const char *description)
{
    char *value = str_format("%s%s", prefix, name);
    if (str_starts(value, offer->current) && !strpbrk(value, "\t\r\n"))
        strlist_addf(offer->out, "%s\t%s", value, description ? description : "");
    free(value);
}

static void add_commands(const struct offer *offer)
{
    for (const struct command *const *command = offer->commands; *command; command++)
        if ((*command)->group != GROUP_HIDDEN)
            add(offer, "", (*command)->name, (*command)->summary);
}

static void add_options(const struct offer *offer, const struct command *command)
{
    for (const struct option_spec *option = command ? command->options : NULL; option && option->name; option++)
        add(offer, "--", option->name, option->help);
}

/* `placeholder` is how the help names the value: "MODEL", "[COMMAND]", "on|off". */
static void add_values(const struct offer *offer, const char *prefix, const char *placeholder)
{
    struct strlist choices = { 0 }, values = { 0 };
    strlist_split(&choices, placeholder, "[]|.");
    for (size_t i = 0; i < choices.count; i++) {
        const char *choice = choices.items[i];
        if (str_eq(choice, "MODEL"))
            offer->models(&values);
        else if (choices.count > 1 && !(*choice >= 'A' && *choice <= 'Z'))
            strlist_add(&values, choice);
    }
    for (size_t i = 0; i < values.count; i++)
        add(offer, prefix, values.items[i], NULL);
    strlist_release(&choices);
    strlist_release(&values);
}

static void add_joined_values(const struct offer *offer, const struct position *at)
{
    const struct option_spec *option = find_option(at, offer->current);
    if (!option)
        return;
    char *prefix = str_format("--%s=", option->name);
    add_values(offer, prefix, option->value);
    free(prefix);
}

static void add_operands(const struct offer *offer, const struct position *at)
{
    if (!at->verb && !at->operands)
        for (const struct command *verb = at->command->verbs; verb && verb->name; verb++)
            add(offer, "", verb->name, verb->summary);
    const struct command *command = at->verb ? at->verb : at->command;
    struct strlist placeholders = { 0 };
    strlist_split(&placeholders, command->operands, " ");
    if (placeholders.count && at->operands < command->max_operands)
        add_values(offer, "", placeholders.items[MIN_OF(at->operands, placeholders.count - 1)]);
    strlist_release(&placeholders);
}

void completion_suggest(const struct command *const *commands, const struct strlist *words, const char *current,
                        completion_models *models, struct strlist *out)
{
    const struct offer offer = { commands, current, models, out };
    size_t first = words->count && str_eq(words->items[0], "help") ? 1 : 0;
    if (words->count == first) {
        add_commands(&offer);
        return;
    }
    struct position at = { 0 };
    for (const struct command *const *command = commands; *command; command++)
        if (str_eq((*command)->name, words->items[first]))
            at.command = *command;
    if (!at.command)
        return;
    for (size_t i = first + 1; i < words->count; i++)
        read_word(&at, words->items[i]);

    if (at.awaiting) {
        add_values(&offer, "", at.awaiting->value);
    } else if (at.options_ended || current[0] != '-') {
        add_operands(&offer, &at);
    } else if (strchr(current, '=')) {
        add_joined_values(&offer, &at);
    } else {
        add_options(&offer, at.verb);
        add_options(&offer, at.command);
        add(&offer, "--", "help", "show the help");
    }
}
