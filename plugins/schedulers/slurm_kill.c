#include "schedulers/slurm_kill.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "util/clock.h"
#include "util/program.h"
#include "util/text.h"

/* The ranks go on saving meanwhile. */
static const double QUERY_TIME_LIMIT = 10;

/* Returns what scontrol shows, or NULL. The caller frees it. */
static char *show(char *subject, char *id)
{
    SCOPED(buffer) answer = {0};
    SCOPED(buffer) complaints = {0};
    struct program_call call = {
        .argv = (char *[]){"env", "SLURM_TIME_FORMAT=%s", "scontrol", "show", subject, id, NULL},
        .time_limit = QUERY_TIME_LIMIT,
        .out = &answer,
        .err = &complaints};
    return program_run(&call, &(struct error){0}) == 0 ? buffer_take(&answer) : NULL;
}

/* The time after `key`, or 0 where there is none, as in "PreemptTime=None". */
static double time_after(const char *job, const char *key)
{
    const char *value = text_after(job, key);
    return value ? strtod(value, NULL) : 0;
}

/* A job that is cancelled, requeued or out of time gets KILL after KillWait. One that still runs
 * has until its end, which preemption moves to the end of the partition's GraceTime. */
double slurm_time_to_save(const struct allocation *allocation, double elapsed, bool signalled)
{
    AUTO_FREE char *job = show("job", allocation->job_id);
    AUTO_FREE char *settings = job ? show("config", NULL) : NULL;
    const char *setting = settings ? text_after(settings, "\nKillWait ") : NULL;
    if (!setting)
        return 0;
    double kill_wait = fmax(0, number_after(setting, "="));
    if (!strstr(job, " JobState=RUNNING "))
        return kill_wait;
    if (!signalled && time_after(job, " PreemptTime=") == 0)
        return 0;
    return elapsed + fmax(0, time_after(job, " EndTime=") - (double)time(NULL)) + kill_wait;
}
