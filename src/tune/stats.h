/* stats.h: what a handful of noisy timings can and cannot show. Pure. */
#ifndef GFXRUN_TUNE_STATS_H
#define GFXRUN_TUNE_STATS_H
#include <stddef.h>

#define STATS_MAX_SAMPLES 64
#define STATS_RESOLUTION 0.03 /* the change that a quiet machine must show */

struct samples {
    double values[STATS_MAX_SAMPLES];
    size_t count;
};

void samples_add(struct samples *samples, double value); /* ignored once full */
double samples_mean(const struct samples *samples);
/* Half the width of the mean's 95% confidence interval; 0 for fewer than two. */
double samples_spread(const struct samples *samples);

enum change_kind { CHANGE_UNCLEAR, CHANGE_NONE, CHANGE_UP, CHANGE_DOWN };

struct change {
    enum change_kind kind;
    double ratio, margin; /* after / before - 1, give or take */
};

/* Welch's test at 99%, since a report makes several. CHANGE_NONE rules out a change of STATS_RESOLUTION. */
struct change samples_compare(const struct samples *before, const struct samples *after);
#endif
