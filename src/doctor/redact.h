/* redact.h: takes what identifies a person out of a report. Pure. Paths keep their shape and each GPU id gets a
 * stand-in of its own, so the facts lead to the same findings afterwards. */
#ifndef GFXRUN_DOCTOR_REDACT_H
#define GFXRUN_DOCTOR_REDACT_H
#include "base/json.h"

struct identity {
    const char *home;       /* the user's folder; may be NULL */
    struct strlist names;   /* of the user and the computer */
    struct strlist secrets; /* values that must not appear at all */
    struct strlist gpu_ids; /* "GPU-..." as met so far; start it with the survey's */
};

char *redact_text(struct identity *identity, const char *text);
/* Every string below `value`, in place. */
void redact_json(struct identity *identity, yyjson_mut_doc *doc, yyjson_mut_val *value);
void identity_release(struct identity *identity);
#endif
