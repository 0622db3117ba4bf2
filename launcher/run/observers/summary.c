/* summary.json: how a run went, for programs. */
#include "run/observers/records.h"

#include <string.h>
#include <sys/wait.h>

#include "util/clock.h"
#include "util/hostlist.h"
#include "util/program.h"
#include "util/text.h"

static json_t *describe_hosts(const char *list)
{
    SCOPED(strlist) names = {0};
    hostlist_expand(list, &names, &(struct error){0});
    json_t *hosts = json_array();
    for (int i = 0; i < names.count; i++)
        json_array_append_new(hosts, json_of_text(names.items[i]));
    return hosts;
}

static json_t *describe_tries(const struct events *events)
{
    json_t *tries = json_array();
    double began_at = 0;
    const char *hosts = NULL;
    for (const struct event *event = events->items; event < events->items + events->count;
         event++) {
        began_at = event->kind == EVENT_TRY_BEGAN ? event->time : began_at;
        if (event->kind == EVENT_TRY_BEGAN || event->kind == EVENT_TRY_PLACED)
            hosts = event->text;
        if (event->kind == EVENT_TRY_ENDED)
            json_array_append_new(
                tries,
                json_pack("{si so? so? so so so sf}", "exit_code", event->number, "cause",
                          json_of_text(event->text), "failed_rank",
                          event->rank >= 0 ? json_integer(event->rank) : NULL, "hosts",
                          describe_hosts(hosts ? hosts : ""), "started", json_of_time(began_at),
                          "ended", json_of_time(event->time), "seconds", event->time - began_at));
    }
    return tries;
}

/* A host that was given back is not among them. */
static json_t *describe_retired(const struct events *events)
{
    json_t *by_name = json_object();
    for (const struct event *event = events->items; event < events->items + events->count;
         event++) {
        if (event->kind == EVENT_HOST_RETIRED)
            json_object_set_new(by_name, event->host,
                                json_pack("{ss so sn si}", "host", event->host, "reason",
                                          json_of_text(event->text), "replaced_by", "try",
                                          event->try));
        else if (event->kind == EVENT_HOST_REPLACED)
            json_object_set_new(json_object_get(by_name, event->host), "replaced_by",
                                json_of_text(event->text));
        else if (event->kind == EVENT_HOST_RESTORED)
            json_object_del(by_name, event->host);
    }
    json_t *retired = json_array();
    for (void *at = json_object_iter(by_name); at; at = json_object_iter_next(by_name, at))
        json_array_append(retired, json_object_iter_value(at));
    json_decref(by_name);
    return retired;
}

static char *describe_command(const struct role *role)
{
    const char *script = role->script ? role->script : "";
    AUTO_FREE char *words = shell_join(&role->args);
    return xasprintf("%s%s%s", script, *script && *words ? " " : "", words);
}

static json_t *describe_run(const struct records *records, const struct progress *progress)
{
    const struct run *run = records->launch->run;
    const struct run_context *context = run->context;
    const struct outcome *outcome = &records->launch->outcome;
    const struct error *failure = records->failure;
    double start = progress->at[outcome->started ? EVENT_STARTED : EVENT_LAUNCH_BEGAN];
    AUTO_FREE char *cause = failure ? xstrndup(failure->text, strcspn(failure->text, "\n")) : NULL;
    AUTO_FREE char *command = describe_command(&run->job->roles[0]);
    return json_pack(
        "{ss si so ss so so? so so? so? ss ss so so sf si si so? so? so so}", "format",
        "dlaunch-summary", "version", 1, "name", json_of_text(run->job->name), "job_id",
        context->job_id, "command", json_of_text(command), "job_file",
        json_of_text(records->job_file), "workdir", json_of_text(run->job->roles[0].workdir),
        "scheduler_job_id", json_of_text(context->allocation->job_id), "scheduler_array_id",
        json_of_text(context->allocation->array_id), "launcher", context->launcher->flavour->name,
        "launcher_version", context->launcher->version, "started", json_of_time(start), "ended",
        json_of_time(clock_now()), "seconds", clock_now() - start, "restarts", run->try,
        "exit_code", failure ? failure->exit_code : 0, "cause", json_of_text(cause), "failed_rank",
        cause_blames_rank(&outcome->cause) ? json_integer(outcome->cause.rank) : NULL, "tries",
        describe_tries(&run->events), "retired_hosts", describe_retired(&run->events));
}

static json_t *describe_rank(const struct history *history, const struct progress *progress,
                             int index)
{
    const struct layout *layout = history->layout;
    const struct rank_progress *rank = &progress->ranks[index];
    bool seen = rank->exited;
    return json_pack(
        "{si so so? so? sb so? so?}", "rank", index, "host",
        json_of_text(layout->nodes[layout->ranks[index].node].host), "exit_code",
        seen ? json_integer(exit_code_of(rank->status)) : NULL, "signal",
        seen && WIFSIGNALED(rank->status) ? json_integer(WTERMSIG(rank->status)) : NULL, "stopped",
        rank->stopped, "seconds",
        seen ? json_real(rank->ended_at - progress->at[EVENT_STARTED]) : NULL, "peak_memory_bytes",
        seen ? json_integer((json_int_t)rank->peak_memory) : NULL);
}

/* A rank at a time, since one tree for a large job would dwarf the job's other needs. */
void records_write_summary(FILE *out, const void *records)
{
    const struct launch *launch = ((const struct records *)records)->launch;
    struct history history = launch_history(launch);
    SCOPED(progress) progress = {.job = history.job};
    for (int i = 0; i < history.count; i++)
        progress_add(&progress, &history.events[i]);
    records_write_json(out, "{", describe_run(records, &progress), JSON_EMBED);
    fputs(",\n \"ranks\": [", out);
    for (int rank = 0; rank < progress.rank_count; rank++)
        records_write_json(out, rank ? ",\n  " : "\n  ", describe_rank(&history, &progress, rank),
                           0);
    fputs("\n]}\n", out);
}
