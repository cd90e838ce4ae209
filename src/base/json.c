#include "base/json.h"

#include "base/str.h"
#include "base/text.h"
#include <stdlib.h>
#include <string.h>

/* yyjson reads any depth without recursion, but copying and comparing values do recurse. */
static bool too_deep(const char *text, size_t len)
{
    int depth = 0;
    bool quoted = false;
    for (size_t i = 0; i < len; i++) {
        char c = text[i];
        if (c == '"')
            quoted = !quoted;
        else if (quoted)
            i += c == '\\';
        else if (c == '[' || c == '{')
            depth++;
        else if ((c == ']' || c == '}') && depth)
            depth--;
        if (depth > JSON_MAX_DEPTH)
            return true;
    }
    return false;
}

yyjson_doc *json_parse(const char *text, size_t len, struct err *err)
{
    if (!text || !len) {
        err_set(err, ERR_BAD_INPUT, "not valid JSON: it is empty");
        return NULL;
    }
    if (too_deep(text, len)) {
        err_set(err, ERR_LIMIT, "JSON is nested more than %d deep", JSON_MAX_DEPTH);
        return NULL;
    }
    yyjson_read_err problem;
    yyjson_doc *doc = yyjson_read_opts((char *)text, len, 0, NULL, &problem);
    if (doc)
        return doc;
    size_t line = 1, column = 1;
    for (size_t i = 0; i < MIN_OF(problem.pos, len); i++) {
        line += text[i] == '\n';
        column = text[i] == '\n' ? 1 : column + 1;
    }
    err_set(err, ERR_BAD_INPUT, "not valid JSON at line %zu, column %zu: %s", line, column, problem.msg);
    return NULL;
}

yyjson_mut_doc *json_new(yyjson_mut_val **root)
{
    yyjson_mut_doc *doc = yyjson_mut_doc_new(NULL);
    *root = yyjson_mut_obj(doc);
    yyjson_mut_doc_set_root(doc, *root);
    return doc;
}

char *json_write(const yyjson_mut_val *value, bool pretty)
{
    yyjson_write_flag flags = YYJSON_WRITE_ALLOW_INVALID_UNICODE | YYJSON_WRITE_INF_AND_NAN_AS_NULL;
    size_t len = 0;
    char *text = yyjson_mut_val_write(value, flags | (pretty ? YYJSON_WRITE_PRETTY_TWO_SPACES : 0), &len);
    if (!text)
        return str_dup("null");
    if (text_utf8_valid(text, len))
        return text;
    struct buf mended = { 0 };
    for (size_t at = 0; at < len;) {
        uint32_t c = 0xFFFD;
        size_t size = text_utf8_next(text + at, len - at, &c);
        text_utf8_add(&mended, c);
        at += size ? size : 1;
    }
    free(text);
    return buf_detach(&mended);
}

char *json_finish(yyjson_mut_doc *doc)
{
    char *text = json_write(yyjson_mut_doc_get_root(doc), false);
    yyjson_mut_doc_free(doc);
    return text;
}

const char *json_str(yyjson_val *object, const char *key)
{
    return yyjson_get_str(yyjson_obj_get(object, key));
}

int64_t json_int(yyjson_val *object, const char *key, int64_t fallback)
{
    yyjson_val *value = yyjson_obj_get(object, key);
    if (yyjson_is_uint(value))
        return yyjson_get_uint(value) <= INT64_MAX ? (int64_t)yyjson_get_uint(value) : fallback;
    if (yyjson_is_sint(value))
        return yyjson_get_sint(value);
    double real = yyjson_get_real(value); /* JavaScript and Python often write 4096 as 4096.0 */
    bool whole = yyjson_is_real(value) && real > -9e18 && real < 9e18 && real == (double)(int64_t)real;
    return whole ? (int64_t)real : fallback;
}

double json_real(yyjson_val *object, const char *key, double fallback)
{
    yyjson_val *value = yyjson_obj_get(object, key);
    return yyjson_is_num(value) ? yyjson_get_num(value) : fallback;
}

bool json_bool(yyjson_val *object, const char *key, bool fallback)
{
    yyjson_val *value = yyjson_obj_get(object, key);
    return yyjson_is_bool(value) ? yyjson_get_bool(value) : fallback;
}

void json_strlist(yyjson_val *object, const char *key, struct strlist *out)
{
    yyjson_arr_iter iter = yyjson_arr_iter_with(yyjson_obj_get(object, key));
    for (yyjson_val *item; (item = yyjson_arr_iter_next(&iter));)
        if (yyjson_is_str(item))
            strlist_add(out, yyjson_get_str(item));
}

void json_add_str(yyjson_mut_doc *doc, yyjson_mut_val *object, const char *key, const char *value)
{
    if (value)
        yyjson_mut_obj_add_strcpy(doc, object, key, value);
    else
        yyjson_mut_obj_add_null(doc, object, key);
}

void json_add_count(yyjson_mut_doc *doc, yyjson_mut_val *object, const char *key, uint64_t count)
{
    yyjson_mut_obj_add_val(doc, object, key, count ? yyjson_mut_uint(doc, count) : yyjson_mut_null(doc));
}

void json_add_strlist(yyjson_mut_doc *doc, yyjson_mut_val *object, const char *key, const struct strlist *list)
{
    yyjson_mut_val *array = yyjson_mut_obj_add_arr(doc, object, key);
    for (size_t i = 0; i < list->count; i++)
        yyjson_mut_arr_add_strcpy(doc, array, list->items[i]);
}
