#include "tune/samples.h"

#include <math.h>

#include "util/alloc.h"

void samples_add(struct samples *samples, struct measurement measurement)
{
    if (measurement.end == RUN_CUT_SHORT)
        return;
    samples->end = measurement.end;
    samples->seconds = measurement.seconds;
    if (measurement.end != RUN_FINISHED || samples->count == MOST_RUNS)
        return;
    /* The values are kept in order. */
    int place = samples->count++;
    for (; place > 0 && samples->values[place - 1] > measurement.value; place--)
        samples->values[place] = samples->values[place - 1];
    samples->values[place] = measurement.value;
}

bool samples_have_lost(const struct samples *samples)
{
    return samples->end == RUN_FAILED || samples->end == RUN_TOO_SLOW;
}

int samples_count_runs(const struct samples *samples)
{
    return samples->count + samples_have_lost(samples);
}

double samples_median(const struct samples *samples)
{
    if (samples->end != RUN_FINISHED)
        return NAN;
    return samples->values[(samples->count - 1) / 2] / 2 + samples->values[samples->count / 2] / 2;
}

double samples_spread(const struct samples *samples)
{
    if (samples->end != RUN_FINISHED || samples->count < 2)
        return NAN;
    double lowest = samples->values[0], highest = samples->values[samples->count - 1];
    double middle = fabs(samples_median(samples));
    if (lowest == highest)
        return 0;
    return middle > 0 ? (highest - lowest) / 2 / middle : 1;
}

char *samples_describe_value(const struct samples *samples, enum judge judge)
{
    if (samples->end == RUN_TOO_SLOW)
        return xasprintf("> %.2f s", samples->seconds);
    if (samples->end != RUN_FINISHED)
        return xstrdup("-");
    return xasprintf(judge == BY_WALL_TIME ? "%.2f s" : "%.6g", samples_median(samples));
}

char *samples_describe_spread(const struct samples *samples)
{
    double spread = samples_spread(samples);
    return isnan(spread) ? xstrdup("-") : xasprintf("%.1f%%", 100 * spread);
}

double judge_ratio(enum judge judge, double value, double other)
{
    if (value <= 0 || other <= 0)
        return NAN;
    return judge == BY_HIGHEST_RESULT ? value / other : other / value;
}
