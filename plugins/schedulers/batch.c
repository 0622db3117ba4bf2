/* What the batch systems' requests have in common. */
#include "schedulers/batch.h"

#include <signal.h>

const char *batch_warning_signal(const struct batch_spec *batch)
{
    return batch->warn_signal == SIGUSR2 ? "USR2" : "USR1";
}

void batch_add_time_limit(const struct batch_request *request, const char *option,
                          struct strlist *directives)
{
    long seconds = request->seconds;
    if (seconds)
        strlist_addf(directives, "%s%02ld:%02ld:%02ld", option, seconds / 3600, seconds / 60 % 60,
                     seconds % 60);
}

bool batch_job_outlives_hosts(const struct job *job)
{
    return job->spares || job->min_nodes;
}

void batch_add_hosts(const struct job *job, const char *format, const char *separator,
                     struct strlist *directives)
{
    int count = job->nodes ? job->nodes + job->spares : job->hosts.count;
    SCOPED(strlist) names = host_set_names(&job->hosts, count);
    AUTO_FREE char *list = strlist_join(&names, separator);
    if (names.count)
        strlist_addf(directives, format, list);
}

int batch_require_rank_count(const struct batch_request *request, struct error *error)
{
    if (request->ranks)
        return 0;
    return fail(error, EXIT_USAGE,
                "the job leaves its number of ranks to the hardware, but this batch system must be "
                "told\n  set ranks_per_node");
}
