#include "schedulers/slurm_signals.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "util/env.h"
#include "util/text.h"

/* In seconds. The ranks go on saving while Slurm is asked. */
static const double QUERY_TIME_LIMIT = 3;

/* Slurm gives whole seconds, by the clock of another host. */
static const double CLOCK_SLACK = 2;

/* Returns what scontrol shows, or NULL. The caller frees it. */
static char *show(const char *subject, const char *id)
{
    return scheduler_ask(NAMES("env", "SLURM_TIME_FORMAT=%s", "scontrol", "show", subject, id),
                         NULL, QUERY_TIME_LIMIT);
}

/* The id is unknown where the srun of a user's line has made a job of its own. */
static char *show_job(const struct allocation *allocation)
{
    return allocation->job_id ? show("job", allocation->job_id) : NULL;
}

/* The time after `key`, or 0 where there is none, as in "PreemptTime=None". */
static double time_after(const char *job, const char *key)
{
    const char *value = text_after(job, key);
    return value ? strtod(value, NULL) : 0;
}

/* A line of the configuration reads "NAME   = VALUE". */
static bool has_setting(const char *settings, const char *name, const char *value)
{
    const char *rest = settings ? text_after(settings, name) : NULL;
    return rest && text_starts_with(rest, "= ") && text_starts_with(rest + 2, value);
}

/* With the usual proctrack/cgroup, Slurm signals only the processes that it has started itself. */
bool slurm_signals_descendants(void)
{
    AUTO_FREE char *settings = show("config", NULL);
    return has_setting(settings, "\nProctrackType ", "proctrack/linuxproc") ||
           (has_setting(settings, "\nProctrackType ", "proctrack/cgroup") &&
            has_setting(settings, "\nSignalChildrenProcesses ", "yes"));
}

void slurm_prepare_idle_step(const struct allocation *allocation, struct strlist *argv,
                             struct strlist *env)
{
    /* srun would read the job's request, and the user's options for other steps, as its own. */
    for (int i = env->count - 1; i >= 0; i--)
        if (env_matches(env->items[i], NAMES("SLURM_*", "SRUN_*")) &&
            !env_matches(env->items[i], NAMES("SLURM_CONF*", "SLURM_WORKING_CLUSTER")))
            strlist_remove(env, i);
    STRLIST_ADD(argv, "srun", "--job-name=dlaunch-signals", "--nodes=1", "--ntasks=1", "--overlap",
                "--mem=0", "--gres=none", "--mpi=none", "--cpu-bind=none", "--chdir=/");
    strlist_addf(argv, "--jobid=%s", allocation->job_id);
}

/* A job that is cancelled, requeued or out of time gets KILL after KillWait. One that still runs
 * has until its end, which preemption moves to the end of the partition's GraceTime. */
double slurm_time_to_save(const struct allocation *allocation, double elapsed, bool signalled)
{
    AUTO_FREE char *job = show_job(allocation);
    AUTO_FREE char *settings = job || signalled ? show("config", NULL) : NULL;
    const char *setting = settings ? text_after(settings, "\nKillWait ") : NULL;
    if (!setting)
        return 0;
    double kill_wait = fmax(0, number_after(setting, "="));
    if (!job || !strstr(job, " JobState=RUNNING "))
        return kill_wait;
    double end = time_after(job, " EndTime=");
    if (end == 0 || (!signalled && time_after(job, " PreemptTime=") == 0))
        return 0;
    return elapsed + fmax(0, end - (double)time(NULL)) + kill_wait;
}

/* While Slurm ends a job's processes, the state is COMPLETING, and only other fields say why. */
char *slurm_explain_end(const struct allocation *allocation, double seconds)
{
    AUTO_FREE char *job = show_job(allocation);
    const char *state = job ? text_after(job, " JobState=") : NULL;
    if (!state || !text_matches_any(state, NAMES("COMPLET*", "CANCELLED*", "TIMEOUT*", "PREEMPTED*",
                                                 "NODE_FAIL*")))
        return NULL;
    double end = time_after(job, " EndTime=");
    if (end > 0 && end < (double)time(NULL) - seconds - CLOCK_SLACK)
        return NULL;
    const char *why = strstr(job, " Reason=TimeLimit ")      ? "ran out of time"
                      : time_after(job, " PreemptTime=") > 0 ? "was preempted"
                      : strstr(job, " Reason=None ")         ? "was cancelled"
                                                             : "was taken away";
    return xasprintf("the allocation (Slurm job %s) %s", allocation->job_id, why);
}
