/* json.h: small helpers over yyjson. Getters take NULL or a value of the wrong type and give the fallback;
 * setters copy their value (not the key) and write null for a NULL string. */
#ifndef GFXRUN_JSON_H
#define GFXRUN_JSON_H
#include "base/err.h"
#include "base/strlist.h"
#include <stdint.h>
#include <yyjson.h>

#define JSON_MAX_DEPTH 128

/* Strict JSON nested at most JSON_MAX_DEPTH deep. The error names line and column. End with yyjson_doc_free. */
yyjson_doc *json_parse(const char *text, size_t len, struct err *err);
/* A document whose root is an empty object, given in *root. End with json_finish or yyjson_mut_doc_free. */
yyjson_mut_doc *json_new(yyjson_mut_val **root);
/* Never NULL. Bytes that are not UTF-8 become U+FFFD; NaN becomes null. */
char *json_write(const yyjson_mut_val *value, bool pretty);
/* Compact text of the root; frees doc. */
char *json_finish(yyjson_mut_doc *doc);

const char *json_str(yyjson_val *object, const char *key); /* borrowed; NULL if absent */
int64_t json_int(yyjson_val *object, const char *key, int64_t fallback);
double json_real(yyjson_val *object, const char *key, double fallback);
bool json_bool(yyjson_val *object, const char *key, bool fallback);
void json_strlist(yyjson_val *object, const char *key, struct strlist *out);

void json_add_str(yyjson_mut_doc *doc, yyjson_mut_val *object, const char *key, const char *value);
/* null for 0, which stands for unknown. */
void json_add_count(yyjson_mut_doc *doc, yyjson_mut_val *object, const char *key, uint64_t count);
void json_add_strlist(yyjson_mut_doc *doc, yyjson_mut_val *object, const char *key, const struct strlist *list);
#endif
