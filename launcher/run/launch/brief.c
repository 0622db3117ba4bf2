#include "run/launch/brief.h"

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "frameworks/framework.h"
#include "protocol/rlimits.h"
#include "run/output/redirection.h"
#include "schedulers/origin_gpus.h"
#include "util/address.h"
#include "util/env.h"

static bool wants_hardware(const struct launch_spec *launch)
{
    const struct layout *layout = launch->layout;
    if (!layout)
        return launch->wants_seats;
    for (int node = 0; node < layout->node_count; node++)
        if (!launch->inventory->machines[layout->nodes[node].machine].hardware)
            return true;
    return launch->native || launch->hardware_is_guessed;
}

static bool inherits_tmpdir(const struct run_context *context)
{
    const char *stated = env_get(&context->job->roles[0].env, "TMPDIR");
    return stated && text_is_one_of(stated, NAMES(env_get(&context->env, "TMPDIR")));
}

static int current_umask(void)
{
    mode_t mask = umask(0);
    umask(mask);
    return (int)mask;
}

/* A rank's terminal that leads to a file or a pipe must get no colours, and start no pager. */
static void describe_plain_terminal(struct strlist *env)
{
    env_set(env, "TERM", "dumb");
    env_set(env, "PAGER", "cat");
    env_set(env, "GIT_PAGER", "cat");
}

static void describe_streams(struct briefing *briefing, const struct run_context *context)
{
    const struct job *job = context->job;
    briefing->launcher_has_output = context->line && context->line->launcher_has_output;
    briefing->launcher_has_input = context->line && context->line->launcher_has_input;
    briefing->stdin_rank = briefing->launcher_has_input ? STDIN_NONE : input_reader(job);
    for (int i = 0; i < 2; i++)
        briefing->terminal[i] = !briefing->launcher_has_output && isatty(STDOUT_FILENO + i);
    briefing->flush_lines = briefing->kind == LAUNCH_JOB && job->output.buffering == BUFFERING_LINE;
    if (briefing->flush_lines && !briefing->terminal[0] && !job->attach)
        describe_plain_terminal(&briefing->forwarding.variables);
    struct winsize window = {0};
    ioctl(isatty(STDOUT_FILENO) ? STDOUT_FILENO : STDERR_FILENO, TIOCGWINSZ, &window);
    /* On a terminal of no size, tqdm draws nothing. */
    briefing->window_rows = window.ws_col ? window.ws_row : 24;
    briefing->window_columns = window.ws_col ? window.ws_col : 80;
}

void brief_shims(const struct launch_spec *launch, struct strlist *env, struct strlist *exports)
{
    const struct run_context *context = launch->context;
    const struct job *job = context->job;
    const struct line *line = context->line;
    int rank_count = line ? line->stated_ranks : launch->layout->rank_count;

    SCOPED(interfaces) interfaces = {0};
    if (launch->port)
        interfaces = interfaces_list(context->address);
    SCOPED(strlist) gpu_lists = origin_gpus_list(context->allocation, &context->env);
    struct briefing briefing = {
        .kind = launch->kind,
        .front_end.secret = launch->secret,
        .front_end.addresses = interfaces.addresses,
        .front_end.port = launch->port,
        .flavour = context->launcher->flavour,
        .library = context->library.kind,
        .uses_mpi = job->mpi,
        .guard_mpi = !job->launcher.allow_mismatch && (line || rank_count > 1),
        .job_id = context->job_id,
        .job_name = job->name,
        .scope = context->scope,
        .may_take_anything = launch->holds_seats,
        .restart_count = launch->restart_count,
        .rank_count = rank_count,
        .roles = job->roles,
        .role_count = job->role_count,

        .origin_gpu_lists = gpu_lists,
        .network = job->network,
        .host_setup = job->host_setup,
        .host_cleanup = job->host_cleanup,
        .host_setup_timeout = job->host_setup_timeout,
        .inherits_tmpdir = inherits_tmpdir(context),
        .health_check =
            launch->kind == LAUNCH_CHECKUP ? job->health_check : (struct health_check_spec){0},
        .container = job->container,
        .may_restart = job->restarts > 0 || job->batch.requeue || job->is_variant,
        .shed_binding = launch->hardware_is_guessed && context->launcher->flavour->wants_seats &&
                        !launch->native,

        .read_hardware = wants_hardware(launch),
        .read_devices = layout_needs_devices(job),
        .port_for_each_rank = launch->kind == LAUNCH_CHECKUP ||
                              frameworks_want_endpoints(&job->frameworks, rank_count),
        .bind_memory = job->placement.bind_memory,

        .attach = job->attach,
        .watch = job->report,
        .wrap = job->wrap,
        .progress_files = job->progress_files,

        .file_mask = current_umask(),
        .grace = job->grace,
        .front_end.host_timeout = job->host_timeout,
        .follows_line = line != NULL,
    };
    forwarding_select(&briefing.forwarding, job, context->allocation, &context->env);
    describe_streams(&briefing, context);
    rlimits_choose(briefing.limits, job);
    briefing_export(&briefing, env, exports);
    SCOPED(forwarding) forwarding = briefing.forwarding;

    /* The shim itself needs these, before it can read any briefing. */
    for (int i = 0; i < forwarding.variables.count; i++) {
        const char *entry = forwarding.variables.items[i];
        if (env_matches(entry, NAMES("LD_LIBRARY_PATH", "LD_PRELOAD", "HWLOC_*")))
            strlist_add_owned(exports, env_name(entry));
    }
}
