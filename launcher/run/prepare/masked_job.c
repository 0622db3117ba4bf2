#include "run/prepare/masked_job.h"

#include <string.h>

#define MASK "REDACTED_BY_DLAUNCH"

int refuse_masked_job(const struct job *job, struct error *error)
{
    SCOPED(strlist) texts = {0};
    const struct strlist *lists[] = {&job->setup,         &job->host_setup,     &job->host_cleanup,
                                     &job->launcher.args, &job->container.args, &job->wrap.with,
                                     &job->launcher.line};
    for (size_t i = 0; i < LENGTH_OF(lists); i++)
        strlist_extend(&texts, lists[i]->items);
    STRLIST_ADD(&texts, job->health_check.command);
    for (int i = 0; i < job->role_count; i++) {
        STRLIST_ADD(&texts, job->roles[i].script);
        strlist_extend(&texts, job->roles[i].args.items);
    }
    for (int i = 0; i < texts.count; i++)
        if (strstr(texts.items[i], MASK))
            return fail(
                error, EXIT_USAGE,
                "this job is from a run's record, which left out what looked like a secret\n"
                "  put the value back in place of each " MASK);
    return 0;
}
