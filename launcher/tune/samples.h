/* What the runs of one candidate have measured. */
#pragma once

#include <stdbool.h>

enum judge { BY_WALL_TIME, BY_LOWEST_RESULT, BY_HIGHEST_RESULT };

enum run_end {
    RUN_NOT_BEGUN,
    RUN_FINISHED,
    RUN_TOO_SLOW, /* it was stopped at its time limit */
    RUN_FAILED,
    RUN_CUT_SHORT, /* by the budget or a signal, which says nothing about the candidate */
};

struct measurement {
    enum run_end end;
    double value; /* the wall time or the result, whichever judges */
    double seconds;
};

enum { MOST_RUNS = 7 };

/* `{0}` is empty. */
struct samples {
    enum run_end end; /* of the last run that was not cut short */
    double values[MOST_RUNS];
    int count;
    double seconds; /* that the same run took */
};

void samples_add(struct samples *samples, struct measurement measurement);

/* Whether the last run has failed or was stopped. Such a run has no value, but counts as a run. */
bool samples_have_lost(const struct samples *samples);
int samples_count_runs(const struct samples *samples);

/* Both are NAN unless the last run has finished, and the spread also after only one run. The spread
 * is half of the range, as a part of the median. */
double samples_median(const struct samples *samples);
double samples_spread(const struct samples *samples);

/* "12.3 s" or "4567", and "1.2%". Both are "-" if they are not known. The caller frees them. */
char *samples_describe_value(const struct samples *samples, enum judge judge);
char *samples_describe_spread(const struct samples *samples);

/* How many times as good the first value is as the second; NAN unless both are above zero. */
double judge_ratio(enum judge judge, double value, double other);
