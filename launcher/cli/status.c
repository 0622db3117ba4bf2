/* dlaunch status and dlaunch stacks: two views of a running job's ranks. */
#include <stdio.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/variants.h"
#include "inspect/client.h"
#include "inspect/format.h"
#include "inspect/jobs.h"
#include "util/clock.h"

static const double WATCH_INTERVAL = 2;

static const struct job_entry *choose(const struct invocation *invocation,
                                      const struct strlist *words, struct registry *jobs,
                                      enum view *view, struct error *error)
{
    bool json;
    if (format_choose(invocation_flag(invocation, "format"), &json, error) < 0)
        return NULL;
    *view = json ? VIEW_JSON : invocation_flag(invocation, "all") ? VIEW_EACH : VIEW_MERGED;
    return jobs_choose(jobs, words, error);
}

static int show(struct client *client, int question, enum view view, const char *before,
                struct error *error)
{
    buffer_clear(&client->text);
    channel_send_int(client->channel, question, (int)view);
    if (client_wait(client, true, error) < 0)
        return -1;
    printf("%s%s", before, buffer_text(&client->text));
    return fflush(stdout) == 0 ? 0 : fail(error, EXIT_INTERNAL, "cannot write the output");
}

static void print_description(const struct job_entry *job)
{
    AUTO_FREE char *text = job_describe(job);
    puts(text);
}

/* For a job with no ranks to show. An array has a line for each task that has begun. */
static void show_state(const struct registry *jobs, const struct job_entry *job, enum view view)
{
    const struct job_entry *submission = jobs_submission(jobs);
    if (view == VIEW_JSON) {
        SCOPED(buffer) out = {0};
        format_json(&out,
                    json_pack("{ss ss ss so? ss? s[]}", "id", job->id, "name", job->name, "state",
                              job_state_name(job), "exit_code",
                              job->state == JOB_ENDED ? json_integer(job->exit_code) : NULL,
                              "cause", job->cause, "ranks"),
                    0);
        puts(out.data);
    } else if (submission && submission->has_tasks && jobs->count > 1) {
        printf("%s (%s) is the array %s: %s\n", submission->name, submission->id,
               submission->scheduler_id, job_state_name(job));
        for (const struct job_entry *task = submission; task-- > jobs->entries;) {
            if (!task->hidden) {
                printf("  %s: ", task->scheduler_id ? task->scheduler_id : "-");
                print_description(task);
            }
        }
    } else {
        print_description(job);
    }
    fflush(stdout);
}

/* Returns 0 when the run has ended. */
static int watch_run(const struct job_entry *run, enum view view, const char *before,
                     struct error *error)
{
    SCOPED(client) client = {0};
    if (client_connect(&client, run, error) < 0)
        return 0;
    while (show(&client, ASK_STATUS, view, before, error) == 0)
        for (double next = clock_now() + WATCH_INTERVAL; client.channel && clock_now() < next;)
            loop_turn(client.loop, next);
    return client.channel ? -1 : 0;
}

/* Follows the job through the queue, its set-up and all its rounds. */
static int watch(struct registry *jobs, const struct job_entry *job, enum view view,
                 struct error *error)
{
    const char *before = view != VIEW_JSON && isatty(STDOUT_FILENO) ? "\033[H\033[2J" : "";
    double pause = WATCH_INTERVAL;
    for (; job && job->state < JOB_UNREACHABLE; job = jobs_refresh(jobs, error)) {
        if (answers_questions(job)) {
            if (watch_run(job, view, before, error) < 0)
                return -1;
            pause = WATCH_INTERVAL;
        } else {
            fputs(before, stdout);
            show_state(jobs, job, view);
            jobs_pause(&pause);
        }
    }
    if (!job || job->state == JOB_UNREACHABLE)
        return job ? job_refuse(job, error) : -1;
    show_state(jobs, job, view);
    return 0;
}

static int status(const struct invocation *invocation, struct error *error)
{
    SCOPED(registry) jobs = {0};
    SCOPED(client) client = {0};
    enum view view;
    SCOPED(variant_name) name = variant_name_of(&invocation->words);
    const struct job_entry *job = choose(invocation, &name.words, &jobs, &view, error);
    if (!job || variant_check(job, name.variant, error) < 0)
        return -1;
    if (invocation_flag(invocation, "watch") && name.variant < 0)
        return watch(&jobs, job, view, error);
    if (sweep_has_status(job))
        return sweep_show_status(job, name.variant, view, error);
    if (!answers_questions(job) && job->state != JOB_UNREACHABLE) {
        show_state(&jobs, job, view);
        return 0;
    }
    return client_connect(&client, job, error) < 0 ? -1
                                                   : show(&client, ASK_STATUS, view, "", error);
}

static int stacks(const struct invocation *invocation, struct error *error)
{
    SCOPED(registry) jobs = {0};
    SCOPED(client) client = {0};
    enum view view;
    const struct job_entry *job = choose(invocation, &invocation->words, &jobs, &view, error);
    if (job && !answers_questions(job))
        return job_refuse(job, error);
    if (!job || client_connect(&client, job, error) < 0)
        return -1;
    return show(&client, ASK_STACKS, view, "", error);
}

const struct command status_command = {
    .name = "status",
    .synopsis = "[JOB] [--all] [--watch] [--format json]",
    .summary = "Show what each rank of a running job is doing.",
    .details = "Ranks that are alike share a row. Ranks that differ from the rest come "
               "first.\n" JOB_OPERAND_HELP,
    .operands = TAKES_WORDS,
    .flags = (const struct flag[]){{"all", NULL, "Give each rank a row."},
                                   {"watch", NULL, "Refresh every 2 s, until the job ends."},
                                   {"format", "FORMAT", "text (the default) or json."},
                                   {0}},
    .run = status,
};

const struct command stacks_command = {
    .name = "stacks",
    .synopsis = "[JOB] [--format json]",
    .summary = "Show where in its program each rank is.",
    .details = "Ranks with the same stack are one group, and the smallest group comes first. The "
               "job keeps\n"
               "running. The hosts need py-spy for Python's frames, and eu-stack or gdb for the "
               "rest.\n" JOB_OPERAND_HELP,
    .operands = TAKES_WORDS,
    .flags = (const struct flag[]){{"format", "FORMAT", "text (the default) or json."}, {0}},
    .run = stacks,
};
