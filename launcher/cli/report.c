/* dlaunch report: what a running or a finished job has used, and what was wrong with that. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/command.h"
#include "cli/variants.h"
#include "inspect/client.h"
#include "inspect/jobs.h"
#include "report/document.h"
#include "report/render.h"
#include "sweep/record.h"
#include "util/file.h"

static void render_json(FILE *out, const json_t *report)
{
    json_dumpf(report, out, JSON_PRESERVE_ORDER | JSON_REAL_PRECISION(9));
    fputc('\n', out);
}

static const struct format {
    const char *name;
    void (*render)(FILE *out, const json_t *report);
} formats[] = {{"text", report_render_text}, {"json", render_json}, {"svg", report_render_svg}};

static const struct format *choose_format(const char *name, struct error *error)
{
    FOR_EACH (format, formats, LENGTH_OF(formats))
        if (!name || strcasecmp(name, format->name) == 0)
            return format;
    fail(error, EXIT_USAGE, "--format is text, json or svg, not \"%.40s\"", name);
    return NULL;
}

static json_t *read_from_logs(const char *folder, struct error *error)
{
    AUTO_FREE char *path = path_join(folder, "summary.json");
    json_error_t problem;
    json_auto_t *summary = json_load_file(path, 0, &problem);
    json_t *report = json_object_get(summary, "report");
    if (!summary)
        fail(error, EXIT_USAGE, "%s holds no summary of a run that has ended: %s", folder,
             problem.text);
    else if (!json_is_object(report))
        fail(error, EXIT_USAGE,
             "%s has no report: no program has started, or the job has `report: false`", path);
    return json_is_object(report) ? json_incref(report) : NULL;
}

static json_t *ask_run(const struct job_entry *run, struct error *error)
{
    SCOPED(client) client = {0};
    if (client_ask(&client, run, ASK_REPORT, NULL, error) < 0)
        return NULL;
    json_t *report = json_loads(buffer_text(&client.text), 0, NULL);
    if (!report)
        fail(error, EXIT_INTERNAL, "%s (%s) sent a report that cannot be read", run->name, run->id);
    return report;
}

static json_t *read_of_variant(const struct job_entry *sweep, int variant, struct error *error)
{
    if (variant < 0 || !sweep->logs) {
        fail(error, EXIT_USAGE,
             "%s (%s) is a sweep\n"
             "  name one of its variants, as in %s/0\n"
             "  a variant that has ended has a report only if output.dir is set",
             sweep->name, sweep->id, sweep->name);
        return NULL;
    }
    AUTO_FREE char *folder = record_folder_of_variant(sweep->logs, variant);
    return read_from_logs(folder, error);
}

static json_t *find_report(const struct strlist *words, struct error *error)
{
    SCOPED(registry) jobs = {0};
    SCOPED(variant_name) name = variant_name_of(words);
    const struct job_entry *job = jobs_choose(&jobs, &name.words, error);
    if (!job && words->count == 1 && path_is_folder(words->items[0]))
        return read_from_logs(words->items[0], error);
    if (!job || variant_check(job, name.variant, error) < 0)
        return NULL;
    if (job->variants)
        return read_of_variant(job, name.variant, error);
    json_t *report = answers_questions(job) ? ask_run(job, error) : NULL;
    /* A run stores its report before it stops answering. A job's latest run comes first. */
    bool may_be_stored = answers_questions(job) || !job_is_live(job) || job->batch_system;
    FOR_EACH (run, jobs.entries, jobs.count)
        if (!report && may_be_stored && (run == job || job->batch_system))
            report = registry_load_report(run->id);
    if (!report && !answers_questions(job)) {
        job_refuse(job, error);
        error_append(error, "\n  it has no report%s",
                     job->state != JOB_ENDED ? ""
                     : job->most_ranks == 0
                         ? ": its programs never started"
                         : ": the job has `report: false`, or ran under an earlier release");
    }
    return report;
}

static int report(const struct invocation *invocation, struct error *error)
{
    const struct format *format = choose_format(invocation_flag(invocation, "format"), error);
    json_auto_t *found = format ? find_report(&invocation->words, error) : NULL;
    if (!found)
        return -1;
    if (strcmp(report_text(found, "format"), REPORT_FORMAT) != 0 ||
        report_number(found, "version") != 1)
        return fail(error, EXIT_USAGE,
                    "that report is damaged, or comes from a later release of dlaunch");
    format->render(stdout, found);
    return 0;
}

const struct command report_command = {
    .name = "report",
    .synopsis = "[JOB | FOLDER] [--format json|svg]",
    .summary = "Show what a job has used, and how to improve its layout.",
    .details = "The job may be running or finished. FOLDER is a run's folder in "
               "output.dir.\n" JOB_OPERAND_HELP,
    .operands = TAKES_WORDS,
    .flags = (const struct flag[]){{"format", "FORMAT", "text (the default), json or svg."}, {0}},
    .run = report,
};
