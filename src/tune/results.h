/* results.h: what `bench` measured, kept in bench.json in the home. */
#ifndef GFXRUN_TUNE_RESULTS_H
#define GFXRUN_TUNE_RESULTS_H
#include "base/json.h"
#include "tune/stats.h"

#define RESULTS_KEPT 500
#define RESULT_MAX_DEPTHS 8
#define RESULT_MAX_MEASURES (3 * RESULT_MAX_DEPTHS + 1)

enum measure_kind { MEASURE_PROMPT, MEASURE_GENERATION, MEASURE_FIRST_TOKEN, MEASURE_LOAD };

struct measure {
    enum measure_kind kind;
    int depth;
    struct samples samples;
};

const char *measure_name(enum measure_kind kind); /* "prompt", "generation", "first_token", "load" */
bool measure_is_rate(enum measure_kind kind);     /* tokens a second, else milliseconds */
/* "faster", "slower", "same" or "unclear". */
const char *measure_verdict(enum measure_kind kind, struct change change);

/* One model on one stack. Strings are owned; label may be NULL. */
struct result {
    char *id, *time, *label, *model;
    char *stack, *engine, *settings; /* for people */
    int prompt_tokens, generated_tokens;
    uint64_t device_bytes, host_bytes;
    struct measure measures[RESULT_MAX_MEASURES];
    size_t measure_count;
};

struct results {
    struct result *items; /* oldest first */
    size_t count;
};

void result_add_sample(struct result *result, enum measure_kind kind, int depth, double value);
const struct measure *result_measure(const struct result *result, enum measure_kind kind, int depth); /* or NULL */
/* Whether its speeds scatter too widely to show a change of STATS_RESOLUTION. */
bool result_is_noisy(const struct result *result);
/* With `before`, which may be NULL, each measure also tells how it changed. */
yyjson_mut_val *result_to_json(yyjson_mut_doc *doc, const struct result *result, const struct result *before);

/* Release results either way. */
bool results_load(struct results *results, struct err *err);
bool results_keep(const struct results *added, struct err *err);
void results_release(struct results *results);
/* The newest that measured the same model and lengths as `result`, on the same stack if there is one. With a name,
 * only one with that id or label, of any model. NULL if none. */
const struct result *results_baseline(const struct results *kept, const struct result *result, const char *name);

/* {"results": [...]} of all that are kept, for the web page. The caller frees it. */
char *tune_results_json(void);
#endif
