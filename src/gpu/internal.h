/* internal.h: for the files of gpu/ alone. */
#ifndef GFXRUN_GPU_INTERNAL_H
#define GFXRUN_GPU_INTERNAL_H
#include "base/str.h"
#include "gpu/survey.h"

/* Fills the target, the kind and the name from the table, where it knows better. */
void gpu_complete(struct gpu *gpu);
/* Copies between two arrays of char, or from a string that may be NULL. */
#define GPU_SET_TEXT(field, text) str_copy(field, sizeof(field), text)

/* Unknown is null in JSON, and what is not of the right type or range reads as unknown. */
void gpu_json_add_text(yyjson_mut_doc *doc, yyjson_mut_val *object, const char *key, const char *text);
void gpu_json_add_answer(yyjson_mut_doc *doc, yyjson_mut_val *object, const char *key, enum os_answer answer);
void gpu_json_add_id(yyjson_mut_doc *doc, yyjson_mut_val *object, const char *key, unsigned id);
uint64_t gpu_json_size(yyjson_val *object, const char *key);
enum os_answer gpu_json_answer(yyjson_val *object, const char *key);
unsigned gpu_json_id(yyjson_val *object, const char *key);
#endif
