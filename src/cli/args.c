#include "base/str.h"
#include "cli/cli.h"
#include <stdlib.h>
#include <string.h>

/* The nearest of the names offered, if it is near enough to be a slip. */
struct guess {
    const char *typed, *best;
    size_t distance;
};

static void guess_offer(struct guess *guess, const char *name)
{
    size_t len = strlen(guess->typed);
    size_t distance = len >= 3 && str_istarts(name, guess->typed) ? 1 : str_distance(guess->typed, name);
    if (distance <= (len > 4 ? 2U : 1U) && (!guess->best || distance < guess->distance))
        *guess = (struct guess){ guess->typed, name, distance };
}

static bool unknown(const struct guess *guess, const char *what, const char *dashes, struct err *err)
{
    err_set(err, ERR_USAGE, "unknown %s '%s%s'", what, dashes, guess->typed);
    return guess->best && err_next_step(err, "did you mean '%s%s'?", dashes, guess->best);
}

static bool take_command(struct args *args, const struct command *const *commands, const char *word, struct err *err)
{
    struct guess guess = { .typed = word };
    for (; *commands && !args->command; commands++) {
        if (str_eq((*commands)->name, word))
            args->command = *commands;
        else if ((*commands)->group != GROUP_HIDDEN)
            guess_offer(&guess, (*commands)->name);
    }
    return args->command || unknown(&guess, "command", "", err);
}

static bool take_operand(struct args *args, const char *word, struct err *err)
{
    if (args->command->verbs && !args->verb && !args->operands.count) {
        struct guess guess = { .typed = word };
        for (const struct command *verb = args->command->verbs; verb->name; verb++) {
            if (str_eq(verb->name, word)) {
                args->verb = verb;
                return true;
            }
            guess_offer(&guess, verb->name);
        }
        if (!args->command->run || !args->command->max_operands)
            return unknown(&guess, "sub-command", "", err);
    }
    strlist_add(&args->operands, word);
    return true;
}

static const struct option_spec *find_option(const struct args *args, const char *name, bool is_long, struct err *err)
{
    struct guess guess = { .typed = name };
    const struct option_spec *lists[] = { args->verb ? args->verb->options : NULL, args->command->options };
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const struct option_spec *option = lists[i]; option && option->name; option++) {
            if (is_long ? str_eq(option->name, name) : option->letter == name[0] && !name[1])
                return option;
            guess_offer(&guess, option->name);
        }
    err_set(err, ERR_USAGE, "unknown option '%s%s'", is_long ? "--" : "-", name);
    if (guess.best)
        err_next_step(err, "did you mean '--%s'?", guess.best);
    return NULL;
}

static bool check_number(const struct option_spec *option, const char *value, struct err *err)
{
    int64_t whole = 0;
    double number = 0;
    bool ok = str_to_real(value, &number) && (option->kind == OPTION_REAL || str_to_int(value, &whole));
    if (ok && number >= option->min && number <= option->max)
        return true;
    return err_set(err, ERR_USAGE, "--%s takes a %snumber from %.15g to %.15g, not '%s'", option->name,
                   option->kind == OPTION_INT ? "whole " : "", option->min, option->max, value);
}

/* Gives a choice in the table's own spelling. NULL if the value is not allowed. */
static char *checked_value(const struct option_spec *option, const char *value, struct err *err)
{
    if (option->kind == OPTION_INT || option->kind == OPTION_REAL)
        return check_number(option, value, err) ? str_dup(value) : NULL;
    if (option->kind == OPTION_PATH && !*value) {
        err_set(err, ERR_USAGE, "--%s needs a path, not an empty word", option->name);
        return NULL;
    }
    if (option->kind != OPTION_TEXT || !str_contains(option->value, "|"))
        return str_dup(value);
    struct strlist choices = { 0 };
    strlist_split(&choices, option->value, "|");
    char *choice = NULL;
    for (size_t i = 0; !choice && i < choices.count; i++)
        if (str_ieq(choices.items[i], value))
            choice = str_dup(choices.items[i]);
    strlist_release(&choices);
    if (!choice)
        err_set(err, ERR_USAGE, "--%s takes one of %s, not '%s'", option->name, option->value, value);
    return choice;
}

/* Moves *at past the value, if that is a word of its own. */
static bool take_option(struct args *args, const struct strlist *words, size_t *at, struct err *err)
{
    const char *word = words->items[*at];
    bool is_long = word[1] == '-';
    const char *start = word + 1 + is_long, *value = str_after(start, "=");
    char *name = str_ndup(start, strcspn(start, "="));
    const struct option_spec *option = find_option(args, name, is_long, err);
    free(name);
    if (!option)
        return false;
    if (option->kind == OPTION_FLAG && value)
        return err_set(err, ERR_USAGE, "--%s takes no value", option->name);
    if (option->kind != OPTION_FLAG && !value) {
        if (*at + 1 == words->count)
            return err_set(err, ERR_USAGE, "--%s needs a value (%s)", option->name, option->value);
        value = words->items[++*at];
    }
    char *checked = checked_value(option, value ? value : "", err);
    if (!checked)
        return false;
    strlist_add(&args->names, option->name);
    strlist_take(&args->values, checked);
    return true;
}

static bool check_operands(const struct args *args, struct err *err)
{
    const struct command *command = args->verb ? args->verb : args->command;
    if (!command->run) {
        struct strlist names = { 0 };
        for (const struct command *verb = command->verbs; verb->name; verb++)
            strlist_add(&names, verb->name);
        char *list = strlist_join(&names, ", ");
        err_set(err, ERR_USAGE, "'%s' needs one of: %s", command->name, list);
        free(list);
        strlist_release(&names);
        return false;
    }
    if (args->operands.count < command->min_operands)
        return err_set(err, ERR_USAGE, "'%s' needs %s", command->name, command->operands);
    if (args->operands.count > command->max_operands)
        return err_set(err, ERR_USAGE, "unexpected word '%s'%s", args->operands.items[command->max_operands],
                       command->max_operands ? "; put quotes around text that has spaces" : "");
    return true;
}

static bool is_help(const char *word)
{
    return str_eq(word, "--help") || str_eq(word, "-h") || str_eq(word, "/?");
}

/* A prompt may start with a dash, as "- milk\n- eggs" or "-5 squared" do. */
static bool is_option(const char *word)
{
    return word[0] == '-' && word[1] && !strchr("0123456789 ", word[1]) && strcspn(word, " \n") >= strcspn(word, "=");
}

bool args_parse(struct args *args, const struct command *const *commands, const struct strlist *words, struct err *err)
{
    *args = (struct args){ 0 };
    args->help = !words->count || is_help(words->items[0]) || str_eq(words->items[0], "help");
    size_t at = args->help;
    if (at >= words->count)
        return true;
    if (!take_command(args, commands, words->items[at], err))
        return false;
    bool options_ended = false;
    while (++at < words->count) {
        const char *word = words->items[at];
        if (options_ended)
            strlist_add(&args->operands, word);
        else if (str_eq(word, "--"))
            options_ended = true;
        else if (is_help(word))
            args->help = true;
        else if (!(is_option(word) ? take_option(args, words, &at, err) : take_operand(args, word, err)))
            return false;
        options_ended = options_ended || (args->command->stop_at_operand && args->operands.count);
    }
    return args->help || check_operands(args, err);
}

void args_release(struct args *args)
{
    strlist_release(&args->operands);
    strlist_release(&args->names);
    strlist_release(&args->values);
}

bool args_flag(const struct args *args, const char *name)
{
    return strlist_has(&args->names, name);
}

const char *args_text(const struct args *args, const char *name)
{
    for (size_t i = args->names.count; i-- > 0;)
        if (str_eq(args->names.items[i], name))
            return args->values.items[i];
    return NULL;
}

void args_all(const struct args *args, const char *name, struct strlist *values)
{
    for (size_t i = 0; i < args->names.count; i++)
        if (str_eq(args->names.items[i], name))
            strlist_add(values, args->values.items[i]);
}

int64_t args_int(const struct args *args, const char *name, int64_t fallback)
{
    str_to_int(args_text(args, name), &fallback);
    return fallback;
}

double args_real(const struct args *args, const char *name, double fallback)
{
    str_to_real(args_text(args, name), &fallback);
    return fallback;
}

const char *args_operand(const struct args *args, size_t index)
{
    return index < args->operands.count ? args->operands.items[index] : NULL;
}
