/* dlaunch tune: finds the ranks, threads and binding with which a job runs best. */
#include "cli/tune.h"

#include <regex.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/planned_hosts.h"
#include "inspect/format.h"
#include "run/prepare/masked_job.h"
#include "spec/spelling.h"
#include "sweep/checks.h"
#include "tune/choices.h"
#include "tune/openmp.h"
#include "tune/scaling.h"
#include "tune/standings.h"
#include "tune/trials.h"
#include "util/clock.h"
#include "util/duration.h"

/* Whether the pattern names a unit such as ns/day, or has another word for a speed. */
static bool looks_like_rate(const char *pattern)
{
    static const char rate[] = "(/|per.)(s|sec|second|min|minute|hour|day)([^a-z]|$)|flops|"
                               "(^|[^a-z])(performance|throughput|bandwidth|speed|rate|score)";
    regex_t compiled;
    if (regcomp(&compiled, rate, REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0)
        return false;
    bool matches = regexec(&compiled, pattern, 0, NULL, 0) == 0;
    regfree(&compiled);
    return matches;
}

static int choose_judge(const char *best, const struct job *job, struct tune_options *options,
                        struct error *error)
{
    if (best ? spelled_alike(best, "time") : !job->result) {
        options->judge = BY_WALL_TIME;
        return 0;
    }
    if (best && !spelled_alike(best, "lowest") && !spelled_alike(best, "highest"))
        return fail(error, EXIT_USAGE, "--best takes lowest, highest or time, not \"%.80s\"", best);
    if (!job->result)
        return fail(error, EXIT_USAGE,
                    "--best %s compares results, but the job has no key `result`\n"
                    "  add one, as in result: 'Loop time of ([\\d.]+)', or leave out --best",
                    best);
    bool is_highest = best ? spelled_alike(best, "highest") : looks_like_rate(job->result);
    options->judge = is_highest ? BY_HIGHEST_RESULT : BY_LOWEST_RESULT;
    options->is_judge_assumed = !best;
    return 0;
}

static int refuse_sweep(struct error *error)
{
    return fail(error, EXIT_USAGE,
                "tune takes one job, but this one has a sweep\n"
                "  add --set sweep=none, and set the values of the variant to tune");
}

int tune_read_options(const struct invocation *invocation, struct tune_options *options,
                      struct error *error)
{
    const struct job *job = invocation->job;
    *options = (struct tune_options){.job_file = invocation->job_file,
                                     .output = invocation_flag(invocation, "output"),
                                     .budget = NEVER,
                                     .tries_all = invocation_flag(invocation, "all"),
                                     .measures_scaling = invocation_flag(invocation, "scaling"),
                                     .shows_output = invocation_flag(invocation, "verbose")};
    if (invocation->sweep)
        return refuse_sweep(error);
    const char *budget = invocation_flag(invocation, "budget");
    if (budget && duration_parse(budget, &options->budget, error) < 0)
        return fail(error, EXIT_USAGE, "--budget: %s", error->text);
    if (options->budget <= 0)
        return fail(error, EXIT_USAGE, "--budget must be more than zero");
    if (stdin_holds_input(job, invocation->job_file))
        return fail(error, EXIT_USAGE,
                    "stdin is a file, which the candidates do not get\n"
                    "  set the job's `input` to that file; each run then reads it");
    if (refuse_masked_job(job, error) < 0 ||
        (options->measures_scaling && scaling_check_job(job, error) < 0) ||
        format_choose(invocation_flag(invocation, "format"), &options->prints_json, error) < 0)
        return -1;
    return choose_judge(invocation_flag(invocation, "best"), job, options, error);
}

int plan_tuning(const struct invocation *invocation, struct error *error)
{
    struct job *job = invocation->job;
    const char *topology = invocation_flag(invocation, "topology");
    const char *format = invocation_flag(invocation, "format");
    bool json = format && spelled_alike(format, "json");
    if (invocation->sweep)
        return refuse_sweep(error);
    if (invocation->flags.count != 1 + (format != NULL) + (topology != NULL) ||
        (format && !json && !spelled_alike(format, "table")))
        return fail(error, EXIT_USAGE,
                    "the plan of a tuning is a list of its candidates, as a table or as JSON\n"
                    "  for the layout of one candidate, leave out --tune and --set its keys");
    /* A plan needs no command, but each candidate is loaded as a whole job. */
    FOR_EACH (role, job->roles, job->role_count)
        if (!role->script && role->args.count == 0)
            strlist_add(&role->args, "true");
    AUTO_FREE char *job_text = trials_describe_job(job, error);
    if (!job_text ||
        (!topology && (refuse_masked_job(job, error) < 0 || openmp_apply_setup(job, error) < 0)))
        return -1;
    SCOPED(strlist) env = strlist_copy(environ);
    AUTO(inventory) *pool = find_inventory(job, topology, &env, error);
    SCOPED(candidates) candidates = {0};
    if (!pool ||
        choices_list(&candidates, &(struct tuning_site){job_text, job, pool, &env}, error) < 0)
        return -1;
    SCOPED(buffer) text = {0};
    if (json)
        format_json(&text, standings_plan_to_json(&candidates), JSON_INDENT(2));
    else
        standings_write_plan(&text, &candidates);
    printf("%s%s", buffer_text(&text), json ? "\n" : "");
    return 0;
}

static int tune(const struct invocation *invocation, struct error *error)
{
    struct tune_options options;
    if (tune_read_options(invocation, &options, error) < 0)
        return -1;
    return run_tune(invocation->job, options, error);
}

const struct command tune_command = {
    .name = "tune",
    .synopsis = "[JOB.yaml] [FLAGS] [-- ARGS]",
    .summary = "Find the ranks, threads and binding with which a job runs best.",
    .details =
        "Runs the job many times, one run after another, so give it a short input. Keys that\n"
        "the job sets are not varied. Runs are compared by the job's `result`, or else by wall "
        "time.\n"
        "  dlaunch plan --tune job.yaml      lists the candidates\n"
        "  dlaunch submit --tune job.yaml    tunes in a batch job\n",
    .operands = TAKES_JOB,
    .flags =
        (const struct flag[]){
            TUNE_FLAGS,
            {"format", "FORMAT", "The tables as text (the default) or json."},
            {"verbose", NULL, "Show the program's output on stderr."},
            {0},
        },
    .run = tune,
};
