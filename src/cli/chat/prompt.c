#include "cli/chat/prompt.h"

#include "base/str.h"
#include "base/text.h"
#include "cli/chat/chat.h"
#include "cli/output.h"
#include "os/fs.h"
#include "os/system.h"
#include <stdlib.h>
#include <string.h>

/* Programs often hand their children a pipe that they never write to or close. */
#define PIPE_PATIENCE_MS 2000

/* Without its last line end, which echo and editors add unasked. */
static char *read_input(struct err *err)
{
    struct buf bytes = { 0 };
    struct os_file *input = os_file_stdin();
    char *text = os_file_read_rest(input, CHAT_MAX_PROMPT, &bytes, err) ? text_decode(bytes.data, bytes.len) : NULL;
    if (text && str_ends(text, "\n"))
        text[strlen(text) - 1] = '\0';
    os_file_close(input);
    buf_release(&bytes);
    return text;
}

static bool input_goes_with_argument(void)
{
    if (os_is_terminal(OS_STDIN))
        return false;
    if (os_stdin_ready(PIPE_PATIENCE_MS))
        return true;
    out_note("Nothing has come on standard input, so it is not used. To wait for it: gfxrun run MODEL - -p PROMPT");
    return false;
}

bool chat_prompt_read(char **prompt, const struct args *args, struct err *err)
{
    const char *operand = args_operand(args, 1), *option = args_text(args, "prompt");
    bool dash = str_eq(operand, "-") || str_eq(option, "-");
    operand = str_eq(operand, "-") ? NULL : operand;
    option = str_eq(option, "-") ? NULL : option;
    *prompt = NULL;
    if (operand && option)
        return err_set(err, ERR_USAGE, "there are two prompts: give one, after the model or with -p");
    const char *argument = operand ? operand : option;
    if (!argument && !dash && cli_interactive() && os_is_terminal(OS_STDOUT) && !args_flag(args, "json"))
        return true;

    bool reads = dash || !argument || input_goes_with_argument();
    if (reads && os_is_terminal(OS_STDIN))
        out_note("Type the prompt, then %s on a line of its own.",
                 os_platform.kind == OS_WINDOWS ? "Ctrl-Z and Enter" : "Ctrl-D");
    char *input = reads ? read_input(err) : str_dup("");
    if (!input)
        return false;
    char *text = str_format("%s%s%s", input, *input && argument ? "\n\n" : "", argument ? argument : "");
    free(input);
    if (text[strspn(text, " \t\r\n")]) {
        *prompt = text;
        return true;
    }
    free(text);
    err_set(err, ERR_USAGE, "the prompt is empty");
    return err_next_step(err, "give one, as in: gfxrun run -p \"Why is the sky blue?\"");
}
