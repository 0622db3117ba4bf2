/* `flux run`, inside a Flux instance. */
#include <string.h>
#include <sys/param.h>

#include "launchers/launcher.h"
#include "lib/taskmap.h"
#include "util/env.h"
#include "util/hostlist.h"

/* Flux serves PMI-1. Open MPI had a client for it up to version 4. */
static bool can_start(const struct launcher *launcher, const struct mpi_library *library)
{
    (void)launcher;
    return library->kind == &openmpi_library ? library->major == 4
                                             : library->kind->started_by != STARTED_BY_PMIX;
}

static int cores_on(const struct launch_request *request, int node)
{
    return request->inventory->machines[request->layout->nodes[node].machine].host.granted_cpus;
}

/* N where every host has N cores for each of its ranks, and no more; else 0. */
static int cores_to_fill_hosts(const struct launch_request *request)
{
    const struct layout *layout = request->layout;
    int each = cores_on(request, 0) / layout->nodes[0].rank_count;
    for (int node = 0; node < layout->node_count; node++)
        if (cores_on(request, node) != each * layout->nodes[node].rank_count)
            return 0;
    return each;
}

/* Asks for all that the instance has on the job's hosts, and for the right number of tasks; the
 * task map then says where they go. No one form of request does that for every layout. */
static int add_request(const struct launch_request *request, struct strlist *argv,
                       struct error *error)
{
    int ranks = request->rank_count;
    int nodes = request->layout->node_count;
    long cores = 0;
    int fewest = INT_MAX;
    for (int node = 0; node < nodes; node++) {
        cores += cores_on(request, node);
        fewest = MIN(fewest, cores_on(request, node));
    }
    if (ranks % nodes == 0) {
        strlist_addf(argv, "--nodes=%d", nodes);
        strlist_addf(argv, "--tasks-per-node=%d", ranks / nodes);
        return 0;
    }
    if (ranks > cores)
        return fail(error, EXIT_USAGE,
                    "Flux cannot start %d ranks on %ld cores unless they divide evenly over the %d "
                    "hosts\n  use a multiple of %d ranks, or another launcher",
                    ranks, cores, nodes, nodes);
    strlist_addf(argv, "--ntasks=%d", ranks);
    /* With --nodes, the smallest host would need room for an even share. */
    int each = howmany(ranks, nodes) > fewest ? cores_to_fill_hosts(request) : 0;
    if (each) {
        strlist_addf(argv, "--cores-per-task=%d", each);
        strlist_addf(argv, "--gpus-per-task=%d", request->job->roles[0].gpus_per_rank);
    } else {
        strlist_addf(argv, "--nodes=%d", nodes);
        strlist_add(argv, "--exclusive");
    }
    return 0;
}

/* Flux numbers a job's hosts in the instance's order, so the map must too. Flux can also take a map
 * from a file, but every host would have to be able to read that file. */
static void add_task_map(const struct launch_request *request, struct strlist *argv)
{
    const struct layout *layout = request->layout;
    SCOPED(host_set) ordered = {0};
    AUTO_FREE int *position_of_node = launch_request_order_hosts(request, &ordered);
    SCOPED(strlist) names = host_set_names(&ordered, ordered.count);
    AUTO_FREE int *position_of_rank = xcalloc((size_t)layout->rank_count, sizeof(int));
    for (int rank = 0; rank < layout->rank_count; rank++)
        position_of_rank[rank] = position_of_node[layout->ranks[rank].node];
    AUTO_FREE char *hosts = hostlist_compress(&names);
    AUTO_FREE char *map = taskmap_encode(position_of_rank, layout->rank_count);
    strlist_addf(argv, "--requires=host:%s", hosts);
    strlist_addf(argv, "--taskmap=manual:%s", map);
}

/* Does what `flux run` does, but also cancels the job on TERM. `flux run` would leave a waiting job
 * in the queue. */
static const char run_or_cancel[] =
    "cancel() { \"$0\" job raise --type=cancel \"$job\"; }; trap cancel TERM; "
    "job=$(\"$0\" submit \"$@\") || exit; "
    "\"$0\" job wait-event --quiet --timeout=1 \"$job\" alloc 2>/dev/null || "
    "echo \"job $job is waiting for resources: see flux jobs\" >&2 & "
    "\"$0\" job attach \"$job\" & wait $!";

static int build(const struct launch_request *request, struct launch_command *command,
                 struct error *error)
{
    if (!request->layout)
        return launch_request_refuse(request, "engine", error);
    struct strlist *argv = &command->argv;
    strlist_clear(argv);
    STRLIST_ADD(argv, "/bin/sh", "-c", run_or_cancel, request->launcher->path);
    /* By default Flux ends a job 30 s after its first task. */
    STRLIST_ADD(argv, "--job-name=dlaunch", "--cwd=/", "--setopt=exit-timeout=none",
                "--setopt=cpu-affinity=off");
    /* Where GPUs were granted, Flux tells each host which. Elsewhere it would hide them all. */
    if (!env_get(&command->env, "CUDA_VISIBLE_DEVICES") ||
        !env_get(&command->env, "FLUX_ENCLOSING_ID"))
        strlist_add(argv, "--setopt=gpu-affinity=off");
    if (add_request(request, argv, error) < 0)
        return -1;
    add_task_map(request, argv);
    return 0;
}

/* A job is named after its program, which would now be the shim. The user's own name comes later,
 * and so wins. */
static void adapt_line(const struct launch_request *request, struct launch_command *command)
{
    SCOPED(strlist) typed = command->argv;
    command->argv = strlist_copy((char *[]){typed.items[0], typed.items[1], NULL});
    strlist_addf(&command->argv, "--job-name=%s", basename(request->program));
    strlist_extend(&command->argv, typed.items + 2);
}

const struct flavour flux_flavour = {
    .name = "flux",
    .title = "Flux",
    .programs = NAMES("flux"),
    .banners = NAMES("*libflux-core:*"),
    .version_labels = NAMES("commands:"),
    .can_start = can_start,
    .build = build,
    .end_notices = NAMES("flux-job: *", "*s: job.exception *", "*s: flux-shell*: FATAL: *"),
    .output_settings =
        NAMES("-l*", "-[uvx]*l*", "--lab*", "--ou*", "--er*", "output.*", "-*[o=]output.*"),
    .obstacles =
        (const struct line_obstacle[]){
            {NAMES("pty.interactive*", "-*[o=]pty.interactive*"), NEEDS_TERMINAL},
            {NAMES("--dry*"), STARTS_NO_RANKS},
            {0}},
    .adapt_line = adapt_line,
    .input_settings = NAMES("--inp*"),
    .keep_going_options = NAMES("*exit-timeout=none"),
    .shares_input = true,
    .rank_variables = NAMES("FLUX_TASK_RANK"),
    .size_variable = "FLUX_JOB_SIZE",
    .own_variables = NAMES("FLUX_URI", "FLUX_JOB_*", "FLUX_TASK_*", "FLUX_KVS_NAMESPACE",
                           "FLUX_PMI_LIBRARY_PATH", "PMI_*", "PMIX_*", "PALS_*", "SLINGSHOT_*",
                           "OMPI_MCA_btl_vader_backing_directory"),
    .scheduler = "flux",
    .is_preferred = true,
    .takes_whole_hosts = true,
};
