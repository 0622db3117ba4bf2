/* Which of a job's keys an exported line can carry. */
#include "exporters/exporter.h"
#include "util/env.h"

/* The line carries these and the keys of roles, or --to takes their place. A key that is in no list
 * here is reported as left out, so a new key cannot be dropped silently. */
static const char *const carried[] = {
    "name",          "nodes",         "ranks_per_node",          "hosts", "placement.*", "mpi",
    "launcher.path", "launcher.shim", "launcher.allow_mismatch", NULL};

static const char *const carried_with_commands[] = {"input", "stdin", "output.file", NULL};

static bool has_daemon(const struct job *job)
{
    for (int i = 0; i < job->role_count; i++)
        if (job->roles[i].daemon)
            return true;
    return false;
}

static const char *key_that_needs_dlaunch(const struct job *job, bool with_commands)
{
    if (placement_is_native(&job->placement))
        return "placement.engine";
    if (job->placement.bind_memory)
        return "placement.bind_memory";
    if (!with_commands)
        return NULL;
    if (has_daemon(job))
        return "daemon";
    if (job->container.image)
        return "container";
    if (job->wrap.with.count)
        return "wrap";
    if (job->stdin_rank != 0 && job->stdin_rank != STDIN_NONE)
        return "stdin";
    if (job->setup.count)
        return "setup";
    if (job->host_setup.count)
        return "host_setup";
    return job->host_cleanup.count ? "host_cleanup" : NULL;
}

int export_check_keys(const struct job *job, bool with_commands, struct strlist *left_out,
                      struct error *error)
{
    const char *key = key_that_needs_dlaunch(job, with_commands);
    if (key)
        return fail(error, EXIT_USAGE,
                    "a bare launcher's line cannot express the job's %s\n"
                    "  export a copy of the job without it, or a layout from --record",
                    key);
    SCOPED(strlist) names = {0};
    job_list_stated_keys(job, &names);
    for (int i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (!env_matches(name, carried) &&
            !(with_commands && env_matches(name, carried_with_commands)))
            strlist_add(left_out, name);
    }
    if (has_daemon(job))
        strlist_add(left_out, "daemon");
    return 0;
}
