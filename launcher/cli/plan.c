/* dlaunch plan: shows the layout of a job, and launches none of it. */
#include <unistd.h>

#include "cli/command.h"
#include "cli/plan_sweep.h"
#include "cli/planned_hosts.h"
#include "cli/tune.h"
#include "containers/container.h"
#include "environment/preview.h"
#include "environment/variables.h"
#include "layout/file/file.h"
#include "layout/render/render.h"
#include "run/job/run_job.h"
#include "run/prepare/job_setup.h"
#include "run/prepare/masked_job.h"
#include "spec/spelling.h"
#include "util/clock.h"
#include "util/text.h"

enum output { TABLE, MAP, JSON, SVG, EXPLANATION, VARIABLES };

struct request {
    enum output output;
    const char *rank; /* for the last two */
};

static int read_format(const char *name, struct request *request, struct error *error)
{
    static const char *const formats[] = {
        [TABLE] = "table", [MAP] = "map", [JSON] = "json", [SVG] = "svg"};
    for (request->output = TABLE; request->output <= SVG; request->output++)
        if (spelled_alike(name, formats[request->output]))
            return 0;
    return fail(error, EXIT_USAGE, "unknown format \"%s\"\n  give table, map, json or svg", name);
}

static int read_request(const struct invocation *invocation, struct request *request,
                        struct error *error)
{
    const char *format = invocation_flag(invocation, "format");
    const char *explain = invocation_flag(invocation, "explain");
    const char *env = invocation_flag(invocation, "env");
    if ((format != NULL) + (explain != NULL) + (env != NULL) > 1)
        return fail(error, EXIT_USAGE,
                    "--format, --explain and --env each choose what to print\n  give one of them");
    *request = explain ? (struct request){EXPLANATION, explain}
                       : (struct request){env ? VARIABLES : TABLE, env};
    return format ? read_format(format, request, error) : 0;
}

static int print_variables(const struct job *job, const struct layout *layout, int rank,
                           const struct strlist *env, struct error *error)
{
    SCOPED(strlist) variables = {0};
    if (preview_variables(job, layout, rank, env, &variables, error) < 0)
        return -1;
    for (int i = 0; i < variables.count; i++)
        puts(variables.items[i]);
    return 0;
}

static int print(struct request request, const struct job *job, const struct layout *layout,
                 const struct inventory *inventory, const struct strlist *env, struct error *error)
{
    int rank = 0;
    if (request.rank && !text_to_int(request.rank, 0, layout->rank_count - 1, &rank))
        return fail(error, EXIT_USAGE, "the job has no rank \"%s\"\n  give a number from 0 to %d",
                    request.rank, layout->rank_count - 1);
    switch (request.output) {
    case TABLE:
        layout_render_table(stdout, layout, job);
        return container_print(stdout, job, env, error);
    case MAP:
        layout_render_map(stdout, layout, inventory, colour_wanted(STDOUT_FILENO));
        break;
    case JSON:
        layout_write(stdout, layout);
        break;
    case SVG:
        layout_render_svg(stdout, layout, job, inventory);
        break;
    case EXPLANATION:
        layout_explain(stdout, layout, job, inventory, rank);
        break;
    case VARIABLES:
        return print_variables(job, layout, rank, env, error);
    }
    return 0;
}

static int print_command_line(const struct invocation *invocation, struct error *error)
{
    if (invocation->flags.count > 1)
        return fail(error, EXIT_USAGE,
                    "--dry-run prints the launcher's command line, for the real hosts\n"
                    "  give it without the other flags of plan");
    return run_job(invocation->job, (struct run_options){.began_at = clock_now(), .dry_run = true},
                   error);
}

static void print_warnings(const struct job *job, const struct layout *layout)
{
    if (placement_is_native(&job->placement))
        warn_user("with --native the launcher places the ranks, so the real layout may differ from "
                  "this plan\n"
                  "  to see the real layout, run the job with --report-bindings or --record");
    if (layout->warning)
        warn_user("%s", layout->warning);
}

static int plan(const struct invocation *invocation, struct error *error)
{
    if (invocation_flag(invocation, "tune"))
        return plan_tuning(invocation, error);
    if (invocation->sweep)
        return plan_sweep(invocation, error);
    struct job *job = invocation->job;
    const char *record = invocation_flag(invocation, "record");
    if (layout_check_destination(record, error) < 0)
        return -1;
    bool runs_setup = job->setup.count > 0 && !invocation_flag(invocation, "topology");
    if (runs_setup &&
        (refuse_masked_job(job, error) < 0 || job_setup_apply_for_report(job, error) < 0))
        return -1;
    if (invocation_flag(invocation, "dry-run"))
        return print_command_line(invocation, error);
    struct request request = {0};
    if (read_request(invocation, &request, error) < 0 || variables_check_job(job, error) < 0)
        return -1;
    SCOPED(strlist) env = strlist_copy(environ);
    AUTO(inventory) *inventory =
        find_inventory(job, invocation_flag(invocation, "topology"), &env, error);
    AUTO(layout) *layout = inventory ? layout_for_job(job, inventory, error) : NULL;
    if (!layout)
        return -1;
    print_warnings(job, layout);
    if (invocation_flag(invocation, "report-bindings") && request.output != TABLE)
        layout_render_table(stderr, layout, job);
    if (record && layout_save(record, layout, error) < 0)
        return -1;
    return print(request, job, layout, inventory, &env, error);
}

const struct command plan_command = {
    .name = "plan",
    .synopsis = "[JOB.yaml] [FLAGS]",
    .summary = "Show where a job's ranks would go, without running it.",
    .details =
        "Reads the hardware of the job's hosts through the launcher. With --topology it contacts\n"
        "no host, and the job may give `nodes` in place of host names.",
    .operands = TAKES_JOB,
    .command_optional = true,
    .flags =
        (const struct flag[]){
            {"format", "FORMAT", "One of table (the default), map, json or svg."},
            {"topology", "MACHINE",
             "Every host's hardware: an hwloc XML file, or \"package:2 core:8 pu:2\"."},
            {"explain", "RANK", "Say why that rank is where it is."},
            {"env", "RANK", "Print the variables that rank would be given."},
            {"record", "FILE", "Also write the layout to a file, for --layout."},
            {"report-bindings", NULL, "Beside any other output, show the table on stderr."},
            {"dry-run", NULL, "Print the launcher's command line instead, as run does."},
            {"tune", NULL, "List the candidates of dlaunch tune instead."},
            {0},
        },
    .run = plan,
};
