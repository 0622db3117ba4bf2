/* Tells the user of wasted hardware: at the start if threads are sure to be crowded, and in one
 * line at the end of a run that has plainly wasted it. */
#include <stdlib.h>

#include "inspect/listing.h"
#include "report/findings.h"
#include "report/gathering.h"
#include "report/render.h"
#include "run/run.h"

static const double LEAST_SECONDS = 10, PLAIN_WASTE = 0.12;

/* The variants of a sweep stay quiet, here and at the end, since there may be thousands. */
static void on_wake(void *self, struct run *run)
{
    bool *has_looked = self;
    const struct job_usage *usage = gathering_usage(run);
    if (*has_looked || !usage || run->job->is_variant)
        return;
    *has_looked = true;
    AUTO_FREE char *warning = findings_foresee_crowding(usage);
    if (warning)
        warn_user("%s", warning);
}

/* A job that has failed ends with the cause of that. */
static void end(void *self, struct run *run, struct error *result)
{
    (void)self;
    const json_t *report = result->exit_code || run->job->is_variant ? NULL : gathering_report(run);
    const json_t *worst = json_array_get(json_object_get(report, "findings"), 0);
    if (report_number(report, "seconds") < LEAST_SECONDS ||
        report_number(worst, "waste_share") < PLAIN_WASTE)
        return;
    if (run->options.listing->listed)
        tell_user("%s; see dlaunch report %s", report_text(worst, "text"), run->context->job_id);
    else
        tell_user("%s; %s", report_text(worst, "text"), report_text(worst, "advice"));
}

const struct observer waste_observer = {sizeof(bool), .on_wake = on_wake, .end = end};
