#include "tune/stats.h"
#include "base/mem.h"
#include <math.h>

#define SMALLEST_CHANGE 0.01 /* two loads of one model differ by this much, however steady each is */

/* Student's t, two-sided, for 1 to 10 degrees of freedom and then for infinitely many. */
static const double t95[] = { 12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228, 1.960 };
static const double t99[] = { 63.657, 9.925, 5.841, 4.604, 4.032, 3.707, 3.499, 3.355, 3.250, 3.169, 2.576 };

static double critical(const double *table, double freedom)
{
    if (freedom >= 11)
        return table[10] + (table[9] - table[10]) * 10 / freedom;
    return table[freedom >= 1 ? (size_t)freedom - 1 : 0];
}

void samples_add(struct samples *samples, double value)
{
    if (samples->count < STATS_MAX_SAMPLES)
        samples->values[samples->count++] = value;
}

double samples_mean(const struct samples *samples)
{
    double sum = 0;
    for (size_t i = 0; i < samples->count; i++)
        sum += samples->values[i];
    return samples->count ? sum / (double)samples->count : 0;
}

static double variance_of_mean(const struct samples *samples)
{
    double mean = samples_mean(samples), count = (double)samples->count, sum = 0;
    for (size_t i = 0; i < samples->count; i++)
        sum += (samples->values[i] - mean) * (samples->values[i] - mean);
    return count > 1 ? sum / (count - 1) / count : 0;
}

double samples_spread(const struct samples *samples)
{
    return critical(t95, (double)samples->count - 1) * sqrt(variance_of_mean(samples));
}

struct change samples_compare(const struct samples *before, const struct samples *after)
{
    double base = samples_mean(before);
    struct change change = { .ratio = base > 0 ? samples_mean(after) / base - 1 : 0 };
    if (before->count < 2 || after->count < 2 || base <= 0)
        return change;
    double a = variance_of_mean(before), b = variance_of_mean(after);
    double weight = a * a / (double)(before->count - 1) + b * b / (double)(after->count - 1);
    change.margin = weight > 0 ? critical(t99, (a + b) * (a + b) / weight) * sqrt(a + b) / base : 0;
    if (fabs(change.ratio) > MAX_OF(change.margin, SMALLEST_CHANGE))
        change.kind = change.ratio > 0 ? CHANGE_UP : CHANGE_DOWN;
    else if (fabs(change.ratio) + change.margin < STATS_RESOLUTION)
        change.kind = CHANGE_NONE;
    return change;
}
