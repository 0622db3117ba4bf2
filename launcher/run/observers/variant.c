/* In a variant of a sweep: notes for the sweep how the run has ended. */
#include <stdio.h>

#include "run/core/requeue.h"
#include "run/launch/launch.h"
#include "run/output/output.h"
#include "schedulers/scheduler.h"

static bool begin(void *self, struct run *run)
{
    (void)self;
    return run->options.variant != NULL;
}

static void end(void *self, struct run *run, struct error *result)
{
    (void)self, (void)result;
    struct variant_outcome *outcome = &run->options.variant->outcome;
    const struct event *warned = events_last(&run->events, EVENT_WARNED);
    const char *number = run->job_launch ? output_result(run->job_launch->output) : NULL;
    snprintf(outcome->result, sizeof(outcome->result), "%s", number ? number : "");
    outcome->was_stopped = run_call_to_end(run) != NULL;
    if (!warned)
        return;
    AUTO_FREE char *failure =
        requeue_find_failure_to_save(&run->events, &run->progress, warned->number);
    outcome->warning = warned->number;
    outcome->has_saved = !failure;
}

const struct observer variant_observer = {.begin = begin, .end = end};
