/* dlaunch ps: lists this user's jobs. */
#include <ctype.h>
#include <math.h>
#include <stdio.h>

#include "cli/command.h"
#include "inspect/client.h"
#include "inspect/format.h"
#include "inspect/jobs.h"
#include "util/duration.h"

enum { ENDED_SHOWN = 10, CAUSE_WIDTH = 70 };

static json_t *timestamp(double moment)
{
    char text[32];
    strftime(text, sizeof(text), "%FT%TZ", gmtime(&(time_t){(time_t)moment}));
    return json_string(text);
}

static void write_json(struct buffer *out, const struct registry *jobs)
{
    buffer_add_text(out, "{\"jobs\": [");
    const char *separator = "\n  ";
    FOR_EACH (job, jobs->entries, jobs->count) {
        if (job->hidden)
            continue;
        bool ended = job->state == JOB_ENDED;
        buffer_add_text(out, separator);
        separator = ",\n  ";
        format_json(
            out,
            json_pack("{ss ss ss si si ss? ss? so so? so? ss? ss? so? ss?}", "id", job->id, "name",
                      job->name, "state", job_state_name(job), "ranks", job->ranks, "hosts",
                      job->hosts, "dlaunch_host", job->batch_system ? NULL : job->host,
                      "scheduler_id", job->scheduler_id, "started", timestamp(job->began), "ended",
                      ended ? timestamp(job->ended) : NULL, "exit_code",
                      ended ? json_integer(job->exit_code) : NULL, "cause", job->cause, "logs",
                      job->logs, "variants", job->variants ? json_integer(job->variants) : NULL,
                      "sweep", job->sweep),
            0);
    }
    buffer_add_text(out, "\n]}\n");
}

static void add_row(struct strlist *cells, const struct job_entry *job)
{
    AUTO_FREE char *name = xstrdup(job->name);
    for (char *letter = name; *letter; letter++)
        if (iscntrl((unsigned char)*letter))
            *letter = '?';
    STRLIST_ADD(cells, job->id, name, job_state_name(job));
    if (job->variants)
        strlist_add(cells, "sweep");
    else
        strlist_addf(cells, "%d", job->ranks);
    strlist_addf(cells, "%d", job->hosts);
    strlist_add_owned(cells, duration_describe(fmax(0, round(registry_now() - job->began))));
    strlist_add(cells, job->scheduler_id ? job->scheduler_id : "-");
    AUTO_FREE char *length = duration_describe(fmax(0, job->ended - job->began));
    if (job->state == JOB_ENDED)
        strlist_addf(cells, "exit %d after %s%s%.*s", job->exit_code, length,
                     job->cause ? ": " : "", CAUSE_WIDTH, job->cause ? job->cause : "");
    else if (job->state == JOB_KILLED)
        strlist_addf(cells, "dlaunch on %s was killed", job->host);
    else if (job->state == JOB_DEQUEUED && job->cause)
        strlist_addf(cells, "job %s %s", job->scheduler_id, job->cause);
    else
        strlist_add(cells, "-");
}

static void write_table(struct buffer *out, const struct registry *jobs, int ended_shown)
{
    SCOPED(strlist) cells = {0};
    STRLIST_ADD(&cells, "ID", "NAME", "STATE", "RANKS", "HOSTS", "AGE", "SCHEDULER", "END");
    int column_count = cells.count;
    FOR_EACH (job, jobs->entries, jobs->count)
        if (!job->hidden && job->state < JOB_UNREACHABLE)
            add_row(&cells, job);
    FOR_EACH (job, jobs->entries, jobs->count)
        if (!job->hidden && job->state >= JOB_UNREACHABLE && ended_shown-- > 0)
            add_row(&cells, job);
    format_table(out, &cells, column_count);
}

static int ps(const struct invocation *invocation, struct error *error)
{
    bool json;
    if (format_choose(invocation_flag(invocation, "format"), &json, error) < 0)
        return -1;
    if (invocation->words.count > 0)
        return fail(error, EXIT_USAGE, "ps lists all jobs\n  for one: dlaunch status %.80s",
                    invocation->words.items[0]);
    SCOPED(registry) jobs = {0};
    jobs_list(&jobs);
    SCOPED(buffer) out = {0};
    if (json)
        write_json(&out, &jobs);
    else
        write_table(&out, &jobs, invocation_flag(invocation, "all") ? jobs.count : ENDED_SHOWN);
    fputs(out.data, stdout);
    return 0;
}

const struct command ps_command = {
    .name = "ps",
    .synopsis = "[--all] [--format json]",
    .summary = "List your jobs, queued, running and recent.",
    .details = "Shows the jobs that were started on any host that shares this home folder.",
    .operands = TAKES_WORDS,
    .flags = (const struct flag[]){{"all", NULL, "Show all ended jobs, not only the last ten."},
                                   {"format", "FORMAT", "text (the default) or json."},
                                   {0}},
    .run = ps,
};
