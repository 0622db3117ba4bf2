#include "run/prepare/context.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "run/prepare/launcher_choice.h"
#include "run/prepare/mpi_library.h"
#include "util/address.h"
#include "util/file.h"
#include "util/proc.h"
#include "util/siphash.h"

char *job_id_create(void)
{
    return xasprintf("%c%011" PRIx64, 'a' + (int)(random_u64() % 6), random_u64() >> 20);
}

/* A job that a rank or host_setup starts lives on what the outer job holds, and must not wait for
 * it. */
struct sharing_scope sharing_scope_of(const struct allocation *allocation)
{
    bool is_in_rank = getenv("DLAUNCH_JOB_ID") &&
                      (proc_find_ancestor("dlaunch-shim") || proc_find_ancestor("dlaunch-host"));
    const char *parts[] = {getenv("DLAUNCH_SHARING_GROUP"),
                           allocation->scheduler ? allocation->scheduler->name : NULL,
                           allocation->job_id,
                           allocation->step_id,
                           is_in_rank ? getenv("DLAUNCH_JOB_ID") : NULL,
                           is_in_rank ? getenv("RANK") : NULL};
    SCOPED(buffer) key = {0};
    for (size_t i = 0; i < LENGTH_OF(parts); i++)
        buffer_printf(&key, "%s\n", parts[i] ? parts[i] : "");
    return (struct sharing_scope){siphash((uint64_t[2]){0}, key.data, key.length),
                                  allocation->scheduler || is_in_rank};
}

char *path_of_own_shim(void)
{
    return path_of_own_file("dlaunch-shim");
}

static int find_shim(struct run_context *context, struct error *error)
{
    const char *named = context->job->launcher.shim;
    context->shim = named ? xstrdup(named) : path_of_own_shim();
    if (!context->shim)
        return fail(error, EXIT_INTERNAL,
                    "dlaunch-shim is not in the folder of dlaunch\n"
                    "  install both together, or give its path as launcher.shim");
    return 0;
}

static int find_address(struct run_context *context, struct error *error)
{
    const char *interface = context->job->network.interface;
    if (!interface)
        return 0;
    SCOPED(interfaces) chosen = interfaces_list(interface);
    if (chosen.addresses.count == 0) {
        AUTO_FREE char *lack = interfaces_explain_lack(interface);
        return fail(error, EXIT_INTERNAL, "on %s, %s", this_host_name(), lack);
    }
    context->interface = xstrdup(chosen.names.items[0]);
    context->address = xstrdup(chosen.addresses.items[0]);
    return 0;
}

void plug_closed_streams(void)
{
    int fd;
    do
        fd = open("/dev/null", O_RDWR);
    while (fd >= 0 && fd <= STDERR_FILENO);
    close_on_return(&fd);
}

struct run_context *run_context_create(const struct job *job, const struct allocation *allocation,
                                       struct error *error)
{
    AUTO(run_context) *context =
        NEW(run_context, .job = job, .allocation = allocation, .job_id = job_id_create(),
            .scope = sharing_scope_of(allocation));
    plug_closed_streams();
    strlist_extend(&context->env, environ);
    /* A line's launcher gets what the user has set, such as MASTER_ADDR, but not an outer rank's.
     */
    if (!job_is_line(job) || getenv("DLAUNCH_JOB_ID"))
        forwarding_drop_identity(&context->env);
    if (mpi_library_of_job(&context->library, job, &context->env, error) < 0 ||
        find_shim(context, error) < 0 || find_address(context, error) < 0)
        return NULL;
    context->launcher = launcher_choose(&job->launcher, &context->library, allocation, error);
    return context->launcher ? TAKE(context) : NULL;
}

void run_context_destroy(struct run_context *context)
{
    if (!context)
        return;
    strlist_clear(&context->env);
    mpi_library_clear(&context->library);
    launcher_destroy(context->launcher);
    line_destroy(context->line);
    free(context->shim);
    free(context->interface);
    free(context->address);
    free(context->job_id);
    free(context);
}
