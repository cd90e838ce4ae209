/* ledger.h: what has been tried on this machine, in ledger.json: records by key, each key holding a fingerprint.
 * It only saves work, so a ledger that is damaged or cannot be written stops nothing. Safe between processes. */
#ifndef GFXRUN_STACK_LEDGER_H
#define GFXRUN_STACK_LEDGER_H
#include "stack/fault.h"

#define LEDGER_MAX_RECORDS 1000 /* the oldest go first */

struct ledger_key {
    char text[64];
};
/* kind is "devices", "proof" or "model"; `model` is 0 for all but the last. */
struct ledger_key ledger_key(const char *kind, uint64_t fingerprint, uint64_t model);

struct ledger {
    yyjson_doc *stored;
    struct ledger_own *own; /* what this holder has put since ledger_open, which wins over the file */
    size_t own_count;
};

/* Fails only for a file from a newer gfxrun. Release ledger either way. */
bool ledger_open(struct ledger *ledger, struct err *err);
void ledger_reload(struct ledger *ledger);
void ledger_release(struct ledger *ledger);

yyjson_val *ledger_get(const struct ledger *ledger, struct ledger_key key); /* NULL if none; valid until a change */
bool ledger_is_own(const struct ledger *ledger, struct ledger_key key);
/* Takes the document, whose root is the record; NULL removes it. The second keeps it from the file. */
void ledger_put(struct ledger *ledger, struct ledger_key key, yyjson_mut_doc *record);
void ledger_put_private(struct ledger *ledger, struct ledger_key key, yyjson_mut_doc *record);
/* Removes what is known of every model on a stack. */
void ledger_forget_models(struct ledger *ledger, uint64_t fingerprint);

/* The rest is pure, and is about the fields that all records share. */

struct ledger_moment {
    int64_t now, boot; /* Unix times */
    unsigned timeout_s;
    bool eager; /* the user asked for a check: a temporary failure does not wait for its time */
};

/* For a try that is about to be made. */
void ledger_mark_trying(yyjson_mut_doc *record, const struct ledger_moment *moment);
/* Adds the fault, and when to try again: later for each of `failures` earlier ones in a row. */
void ledger_mark_fault(yyjson_mut_doc *record, const struct fault *fault, int64_t failures,
                       const struct ledger_moment *moment);
int64_t ledger_failures(yyjson_val *record);
/* Whether the record is missing, or no longer stands. */
bool ledger_is_due(yyjson_val *record, const struct ledger_moment *moment);
/* The fault of a record that stands; a try that a reboot cut short is one. */
void ledger_fault(struct fault *fault, yyjson_val *record);
#endif
