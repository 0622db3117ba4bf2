/* With output.dir: writes layout.json and summary.json when the run ends. The summary tells
 * programs how the run went. */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>

#include "inspect/format.h"
#include "layout/file/file.h"
#include "report/document.h"
#include "report/gathering.h"
#include "run/launch/launch.h"
#include "run/observers/file_writer.h"
#include "run/output/output.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/hostlist.h"
#include "util/program.h"
#include "util/text.h"

struct summary {
    const struct run *run;
    const struct error *result;
    json_t *report; /* or NULL */
};

/* Takes over `value`. */
static void write_json(FILE *out, const char *before, json_t *value, size_t flags)
{
    fputs(before, out);
    json_dumpf(value, out, JSON_PRESERVE_ORDER | JSON_REAL_PRECISION(9) | flags);
    json_decref(value);
}

static json_t *json_of_time(double moment)
{
    time_t then = time(NULL) - (time_t)(clock_now() - moment);
    char text[32];
    strftime(text, sizeof(text), "%FT%TZ", gmtime(&then));
    return json_string(text);
}

static json_t *describe_hosts(const char *list)
{
    SCOPED(strlist) names = {0};
    hostlist_expand(list, &names, &(struct error){0});
    json_t *hosts = json_array();
    for (int i = 0; i < names.count; i++)
        json_array_append_new(hosts, format_json_text(names.items[i]));
    return hosts;
}

static json_t *describe_tries(const struct events *events)
{
    json_t *tries = json_array();
    double began_at = 0;
    const char *hosts = NULL;
    FOR_EACH (event, events->items, events->count) {
        began_at = event->kind == EVENT_TRY_BEGAN ? event->time : began_at;
        if (event->kind == EVENT_TRY_BEGAN || event->kind == EVENT_TRY_PLACED)
            hosts = event->text;
        if (event->kind == EVENT_TRY_ENDED)
            json_array_append_new(
                tries,
                json_pack("{si so? so? so so so sf}", "exit_code", event->number, "cause",
                          format_json_text(event->text), "failed_rank",
                          event->rank >= 0 ? json_integer(event->rank) : NULL, "hosts",
                          describe_hosts(hosts ? hosts : ""), "started", json_of_time(began_at),
                          "ended", json_of_time(event->time), "seconds", event->time - began_at));
    }
    return tries;
}

static json_t *describe_retired(const struct host_states *hosts)
{
    json_t *retired = json_array();
    FOR_EACH_HOST (host, hosts) {
        if (host_is_available(host))
            continue;
        const char *successor = host->successor ? host->successor->host->name : NULL;
        json_array_append_new(retired,
                              json_pack("{so so so si}", "host", format_json_text(host->host->name),
                                        "reason", format_json_text(host->reason), "replaced_by",
                                        format_json_text(successor), "try", host->retired_in_try));
    }
    return retired;
}

static char *describe_command(const struct job *job)
{
    if (job_is_line(job))
        return shell_join(&job->launcher.line);
    const struct role *role = job->roles;
    const char *script = role->script ? role->script : "";
    AUTO_FREE char *words = shell_join(&role->args);
    return xasprintf("%s%s%s", script, *script && *words ? " " : "", words);
}

static json_t *describe_result(const struct run *run)
{
    const char *number = run->job_launch ? output_result(run->job_launch->output) : NULL;
    return number ? json_real(strtod(number, NULL)) : NULL;
}

/* `progress` is that of the job's last launch, and is empty if there was none. */
static json_t *describe_run(const struct summary *summary, const struct progress *progress)
{
    const struct run *run = summary->run;
    const struct run_context *context = run->context;
    const struct cause *blamed = run->job_launch ? &run->job_launch->outcome.cause : NULL;
    double start = progress->at[progress->seen[EVENT_STARTED] ? EVENT_STARTED : EVENT_LAUNCH_BEGAN];
    start = run->job_launch ? start : run->options.began_at;
    AUTO_FREE char *cause = summary->result->exit_code ? error_first_line(summary->result) : NULL;
    AUTO_FREE char *command = describe_command(run->job);
    AUTO_FREE char *workdir = xstrdup(run->job->roles[0].workdir);
    snapshot_restore_paths(run->options.snapshot, &command);
    snapshot_restore_paths(run->options.snapshot, &workdir);
    const struct revision *revision = &run->options.revision;
    return json_pack(
        "{ss si so ss so so? so so? so? ss ss so so sf si si so? so? so so ss? so? so?}", "format",
        "dlaunch-summary", "version", 1, "name", format_json_text(run->job->name), "job_id",
        context->job_id, "command", format_json_text(command), "job_file",
        format_json_text(run->options.job_file), "workdir", format_json_text(workdir),
        "scheduler_job_id", format_json_text(context->allocation->job_id), "scheduler_array_id",
        format_json_text(context->allocation->array_id), "launcher",
        context->launcher->flavour->name, "launcher_version", context->launcher->version, "started",
        json_of_time(start), "ended", json_of_time(clock_now()), "seconds", clock_now() - start,
        "restarts", run->try, "exit_code", summary->result->exit_code, "cause",
        format_json_text(cause), "failed_rank",
        blamed && cause_blames_rank(blamed) ? json_integer(blamed->rank) : NULL, "tries",
        describe_tries(&run->events), "retired_hosts", describe_retired(&run->recovery.hosts),
        "git_commit", *revision->commit ? revision->commit : NULL, "git_clean",
        *revision->commit ? json_boolean(revision->is_clean) : NULL, "result",
        describe_result(run));
}

static json_t *describe_rank(const struct history *history, const struct progress *progress,
                             int index)
{
    const struct layout *layout = history->layout;
    const struct rank_progress *rank = &progress->ranks[index];
    bool seen = rank->exited;
    return json_pack(
        "{si so? so? so? sb so? so?}", "rank", index, "host",
        format_json_text(layout ? layout->nodes[layout->ranks[index].node].host : NULL),
        "exit_code", seen ? json_integer(exit_code_of(rank->status)) : NULL, "signal",
        seen && WIFSIGNALED(rank->status) ? json_integer(WTERMSIG(rank->status)) : NULL, "stopped",
        rank->stopped, "seconds",
        seen ? json_real(rank->ended_at - progress->at[EVENT_STARTED]) : NULL, "peak_memory_bytes",
        seen ? json_integer((json_int_t)rank->peak_memory) : NULL);
}

/* The ranks are written one at a time, since one tree for a large job would take much memory. */
static void write_summary(FILE *out, const void *subject)
{
    const struct summary *summary = subject;
    const struct run *run = summary->run;
    struct history history =
        run->job_launch ? launch_history(run->job_launch) : (struct history){0};
    SCOPED(progress) progress = {.job = run->job};
    for (int i = 0; i < history.count; i++)
        progress_add(&progress, &history.events[i]);
    write_json(out, "{", describe_run(summary, &progress), JSON_EMBED);
    /* The figures are those of an earlier try if the last one has started no program. */
    const struct measures *measures = progress.seen[EVENT_STARTED] ? gathering_measures(run) : NULL;
    write_json(out,
               ",\n \"report\": ", summary->report ? json_incref(summary->report) : json_null(),
               JSON_ENCODE_ANY);
    fputs(",\n \"ranks\": [", out);
    for (int rank = 0; rank < progress.rank_count; rank++) {
        json_t *object = describe_rank(&history, &progress, rank);
        if (measures)
            document_add_rank(object, measures, rank);
        write_json(out, rank ? ",\n  " : "\n  ", object, 0);
    }
    fputs("\n]}\n", out);
}

static void write_layout(FILE *out, const void *layout)
{
    layout_write(out, layout);
}

/* The summary may quote a secret of the job, so it is for its owner alone. */
static void write_files(const struct run *run, const void *summary, int socket,
                        struct error *failure)
{
    (void)socket;
    AUTO_FREE char *layout_path = path_join(logs_folder(run->logs), "layout.json");
    AUTO_FREE char *summary_path = path_join(logs_folder(run->logs), "summary.json");
    if (run->job_launch && run->job_launch->final)
        file_replace(layout_path, write_layout, run->job_launch->final, failure);
    file_replace_privately(summary_path, write_summary, summary, failure);
}

static void end(void *self, struct run *run, struct error *result)
{
    (void)self;
    if (!run->logs)
        return;
    /* The report is built before the writer is forked, since later observers need it too. */
    struct summary summary = {run, result, gathering_report(run)};
    struct file_writer writer;
    file_writer_start(&writer, run, write_files, &summary);
    file_writer_finish(&writer, "the summary is", result);
    if (!writer.failure.exit_code && result->exit_code && result->text[0] &&
        run->recovery.has_started)
        error_append(result, "\n  the logs are in %s", logs_folder(run->logs));
}

const struct observer summary_observer = {.end = end};
