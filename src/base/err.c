#include "base/err.h"

#include "base/str.h"
#include <stdlib.h>

bool err_set(struct err *err, enum err_code code, const char *format, ...)
{
    if (!err)
        return false;
    va_list args;
    va_start(args, format);
    char *text = str_vformat(format, args);
    va_end(args);
    err->code = code;
    str_copy(err->message, sizeof err->message, text);
    err->next_step[0] = '\0';
    free(text);
    return false;
}

bool err_next_step(struct err *err, const char *format, ...)
{
    if (!err)
        return false;
    va_list args;
    va_start(args, format);
    char *text = str_vformat(format, args);
    va_end(args);
    str_copy(err->next_step, sizeof err->next_step, text);
    free(text);
    return false;
}

bool err_copy(struct err *err, const struct err *caught)
{
    if (err)
        *err = *caught;
    return false;
}

bool err_wrap(struct err *err, const char *format, ...)
{
    if (!err)
        return false;
    va_list args;
    va_start(args, format);
    char *text = str_vformat(format, args);
    va_end(args);
    str_take(&text, str_format("%s: %s", text, err->message));
    str_copy(err->message, sizeof err->message, text);
    free(text);
    return false;
}
