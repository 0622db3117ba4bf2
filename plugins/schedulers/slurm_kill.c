#include "schedulers/slurm_kill.h"

#include <string.h>

#include "util/clock.h"
#include "util/program.h"
#include "util/text.h"

/* The ranks are saving meanwhile, but dlaunch serves nothing else. */
static const double QUERY_TIME_LIMIT = 2;

static bool ask(char *const *argv, struct buffer *answer)
{
    SCOPED(buffer) complaints = {0};
    struct program_call call = {
        .argv = argv, .time_limit = QUERY_TIME_LIMIT, .out = answer, .err = &complaints};
    return program_run(&call, &(struct error){0}) == 0;
}

/* A job that is cancelled, requeued or out of time has KillWait seconds left. One that still runs
 * has been given a partition's GraceTime, or only a signal: Slurm sends TERM again at its end. */
double slurm_time_until_kill(const struct allocation *allocation)
{
    SCOPED(buffer) state = {0};
    SCOPED(buffer) settings = {0};
    if (!ask((char *[]){"scontrol", "--oneliner", "show", "job", allocation->job_id, NULL}, &state))
        return NEVER;
    if (strstr(buffer_text(&state), " JobState=RUNNING ") ||
        !ask((char *[]){"scontrol", "show", "config", NULL}, &settings))
        return NEVER;
    const char *setting = text_after(buffer_text(&settings), "\nKillWait ");
    int seconds = setting ? number_after(setting, "=") : NO_NUMBER;
    return seconds == NO_NUMBER ? NEVER : seconds;
}
