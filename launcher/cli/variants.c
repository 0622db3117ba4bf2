#include "cli/variants.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "inspect/client.h"
#include "run/output/logs.h"
#include "sweep/questions.h"
#include "sweep/table.h"
#include "util/file.h"
#include "util/text.h"

struct variant_name variant_name_of(const struct strlist *words)
{
    struct variant_name name = {strlist_copy(words->items), ALL_VARIANTS};
    char *slash = name.words.count == 1 ? strrchr(name.words.items[0], '/') : NULL;
    int variant;
    if (!slash || !text_to_int(slash + 1, 0, INT_MAX, &variant))
        return name;
    SCOPED(registry) jobs = {0};
    const struct job_entry *job = jobs_choose(&jobs, words, &(struct error){0});
    if (!job || (job->sweep && !answers_questions(job))) {
        *slash = '\0';
        name.variant = variant;
    }
    return name;
}

void variant_name_clear(struct variant_name *name)
{
    strlist_clear(&name->words);
}

int variant_check(const struct job_entry *job, int variant, struct error *error)
{
    if (variant < job->variants)
        return 0;
    if (job->variants)
        return fail(error, EXIT_USAGE, "%s (%s) has the variants 0 to %d", job->name, job->id,
                    job->variants - 1);
    AUTO_FREE char *text = job_describe(job);
    return fail(error, EXIT_USAGE, "%s\n  it has no variant %d", text, variant);
}

bool sweep_has_status(const struct job_entry *job)
{
    return job->variants > 0 && (answers_questions(job) || (job->logs && !job_is_live(job)));
}

static int print_answer(const struct job_entry *sweep, int question, const struct buffer *body,
                        struct error *error)
{
    SCOPED(client) client = {0};
    if (client_ask(&client, sweep, question, body, error) < 0)
        return -1;
    fputs(buffer_text(&client.text), stdout);
    return 0;
}

int sweep_show_status(const struct job_entry *sweep, int variant, enum view view,
                      struct error *error)
{
    SCOPED(buffer) text = {0};
    if (answers_questions(sweep)) {
        wire_put_int(&text, (int)view);
        if (variant >= 0)
            wire_put_int(&text, variant);
        return print_answer(sweep, variant < 0 ? ASK_STATUS : ASK_VARIANT_STATUS, &text, error);
    }
    AUTO(sweep) *saved = record_load_sweep(sweep->logs, error);
    if (!saved)
        return -1;
    if (variant >= saved->count)
        return fail(error, EXIT_USAGE, "the record in %s has no variant %d", sweep->logs, variant);
    AUTO(sweep_record) *record = record_create(saved);
    record_load_variants(record, sweep->logs);
    sweep_write_status(&text, record, sweep, view, variant);
    fputs(text.data, stdout);
    return 0;
}

static int count_ranks_with_logs(const char *folder)
{
    for (int rank = 0;; rank++) {
        AUTO_FREE char *out = logs_path(folder, rank, STREAM_OUT);
        AUTO_FREE char *err = logs_path(folder, rank, STREAM_ERR);
        if (access(out, F_OK) < 0 && access(err, F_OK) < 0)
            return rank;
    }
}

int sweep_list_logs(struct registry *jobs, const struct job_entry *sweep, int variant,
                    struct error *error)
{
    if (!sweep->logs)
        return fail(error, EXIT_USAGE,
                    "the sweep %s (%s) keeps no logs: set output.dir to keep them\n"
                    "  for the recent output of a running variant, use dlaunch logs %s/0",
                    sweep->name, sweep->id, sweep->name);
    struct registry runs = {0};
    int first = variant < 0 ? 0 : variant;
    for (int i = variant < 0 ? sweep->variants - 1 : variant; i >= first; i--) {
        AUTO_FREE char *folder = record_folder_of_variant(sweep->logs, i);
        AUTO_FREE char *summary = path_join(folder, "summary.json");
        if (!path_is_folder(folder))
            continue;
        int ranks = count_ranks_with_logs(folder);
        bool may_run = job_is_live(sweep) && access(summary, F_OK) < 0;
        *ARRAY_ADD(runs.entries, runs.count) =
            (struct job_entry){.id = xasprintf("%s/%d", sweep->id, i),
                               .name = xasprintf("%s/%d", sweep->name, i),
                               .host = xstrdup(sweep->host),
                               .sweep = xstrdup(sweep->id),
                               .logs = TAKE(folder),
                               .ranks = ranks,
                               .most_ranks = ranks,
                               .state = may_run ? JOB_SETTING_UP : JOB_ENDED};
    }
    if (runs.count == 0)
        return fail(error, EXIT_USAGE, "%s has not begun, so it has no output",
                    variant < 0 ? "the first variant" : "that variant");
    registry_clear(jobs);
    *jobs = runs;
    return 0;
}

int sweep_stop_variant(const struct job_entry *sweep, int variant, struct error *error)
{
    if (!answers_questions(sweep))
        return job_refuse(sweep, error);
    SCOPED(buffer) body = {0};
    wire_put_int(&body, variant);
    if (print_answer(sweep, ASK_VARIANT_STOP, &body, error) < 0)
        return -1;
    tell_user("stopped variant %d of %s (%s)", variant, sweep->name, sweep->id);
    return 0;
}
