/* dlaunch signal and dlaunch stop: signal a job's dlaunch, wherever it runs. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "cli/command.h"
#include "cli/variants.h"
#include "inspect/client.h"
#include "inspect/jobs.h"
#include "inspect/submission.h"
#include "util/process.h"
#include "util/text.h"

static int read_signal(const char *word, struct error *error)
{
    int number = 0;
    text_to_int(word, 1, NSIG, &number);
    for (int signal = 1; signal < NSIG; signal++)
        if (may_be_asked_for(signal) &&
            (signal == number || strcasecmp(word, signal_name(signal)) == 0 ||
             strcasecmp(word, signal_name(signal) + strlen("SIG")) == 0))
            return signal;
    return fail(error, EXIT_USAGE,
                "\"%.40s\" is not a signal that dlaunch can send\n"
                "  give USR1, USR2, INT, TERM, HUP, QUIT or KILL",
                word);
}

/* Returns whether the run's dlaunch has confirmed it. One that dies of the signal cannot. */
static bool send_signal(struct client *client, const struct job_entry *run, int signal)
{
    struct error error;
    if (client_connect(client, run, &error) < 0)
        return false;
    channel_send_int(client->channel, ASK_SIGNAL, signal);
    return client_wait(client, true, &error) == 0;
}

/* A run closes its first way in when it leaves its set-up, so it may have to be asked again. */
static int deliver(struct client *client, const struct job_entry *run, int signal,
                   struct error *error)
{
    bool confirmed = send_signal(client, run, signal);
    SCOPED(job_entry) later = {0};
    if (!confirmed && run->setting_up && registry_load(&later, run->id) &&
        answers_questions(&later)) {
        client_clear(client);
        *client = (struct client){0};
        confirmed = send_signal(client, &later, signal);
    }
    if (!confirmed && !(client->loop && ends_run(signal)))
        return fail(error, EXIT_USAGE, "%s (%s) has just ended", run->name, run->id);
    tell_user("sent %s to %s (%s)", signal_name(signal), run->name, run->id);
    return 0;
}

static bool can_take(const struct job_entry *run, int signal)
{
    return ends_run(signal) ? has_live_dlaunch(run) : answers_questions(run);
}

static int signal_job(const struct invocation *invocation, struct error *error)
{
    const struct strlist *words = &invocation->words;
    if (words->count < 1 || words->count > 2)
        return fail(error, EXIT_USAGE, "signal takes one signal\n  dlaunch signal [JOB] USR1");
    int signal = read_signal(words->items[words->count - 1], error);
    if (signal < 0)
        return -1;
    SCOPED(registry) jobs = {0};
    struct strlist before_signal = {.items = words->items, .count = words->count - 1};
    const struct job_entry *job = jobs_choose_beyond_doubt(&jobs, &before_signal, error);
    if (!job)
        return -1;
    int tried = 0, result = 0;
    FOR_EACH (run, jobs.entries, jobs.count) {
        SCOPED(client) client = {0};
        if (can_take(run, signal)) {
            tried++;
            result |= deliver(&client, run, signal, error);
        } else if (!run->batch_system && run->state == JOB_UNREACHABLE) {
            result = job_refuse(run, error);
        }
    }
    return tried ? result : job_refuse(job, error);
}

/* Sends TERM to every run of the job, and waits for them all. Returns whether there was any. */
static bool stop_runs(const struct registry *jobs)
{
    process_raise_file_limit();
    AUTO_FREE struct client *clients = xcalloc((size_t)jobs->count, sizeof(*clients));
    struct error ignored; /* a run that has just ended needs no stopping */
    bool any = false;
    for (int i = 0; i < jobs->count; i++) {
        if (has_live_dlaunch(&jobs->entries[i])) {
            any = true;
            deliver(&clients[i], &jobs->entries[i], SIGTERM, &ignored);
        }
    }
    for (int i = 0; i < jobs->count; i++) {
        client_wait(&clients[i], false, &ignored);
        client_clear(&clients[i]);
    }
    return any;
}

struct stopping {
    struct registry jobs;
    bool stopped_a_run;
    char *cancelled_id; /* the last that the scheduler was told to cancel, or NULL */
    int failed_cancels;
};

static void stopping_clear(struct stopping *stopping)
{
    registry_clear(&stopping->jobs);
    free(stopping->cancelled_id);
}

/* A script ends by itself once its run is stopped, and a cancel could cut short its exit trap. */
static bool needs_cancel(const struct stopping *stopping, const struct job_entry *submission)
{
    if (stopping->cancelled_id && strcmp(stopping->cancelled_id, submission->scheduler_id) == 0)
        return false;
    return !stopping->stopped_a_run || submission->state == JOB_PENDING;
}

/* One refusal is no failure: a scheduler refuses to cancel a job that has just left its queue. */
static int cancel(struct stopping *stopping, const struct job_entry *submission,
                  struct error *error)
{
    if (submission_cancel(submission, false, error) < 0)
        return stopping->failed_cancels++ ? -1 : 0;
    replace_text(&stopping->cancelled_id, submission->scheduler_id);
    if (!stopping->stopped_a_run)
        tell_user("cancelled %s (%s), job %s in the queue", submission->name, submission->id,
                  submission->scheduler_id);
    return 0;
}

/* An array's waiting tasks would start as the running ones end. Where the system cannot cancel
 * those alone, the tasks that ran at first get their grace, and the whole array is cancelled after
 * that. */
static int hold_back_tasks(struct stopping *stopping, const struct job_entry *array,
                           struct error *error)
{
    if (submission_can_spare_running_tasks(array))
        return submission_cancel(array, true, error);
    return stopping->stopped_a_run && !stopping->cancelled_id ? cancel(stopping, array, error) : 0;
}

/* Runs get their whole grace, which a cancel would not give. So a job is cancelled only when no
 * dlaunch can take a signal: the job waits, runs batch.setup, or was queued again meanwhile. */
static int stop_until_ended(struct stopping *stopping, const struct job_entry *job,
                            struct error *error)
{
    struct registry *jobs = &stopping->jobs;
    for (double pause = 0; job && job_is_live(job); job = jobs_refresh(jobs, error)) {
        const struct job_entry *submission = jobs_submission(jobs);
        bool is_queued = submission && job_is_live(submission);
        if (is_queued && submission->has_tasks && submission->state == JOB_RUNNING &&
            hold_back_tasks(stopping, submission, error) < 0)
            return -1;
        if (stop_runs(jobs)) {
            stopping->stopped_a_run = true;
            continue;
        }
        if (!is_queued || submission->state == JOB_UNREACHABLE)
            return stopping->stopped_a_run ? 0 : job_refuse(job, error);
        if (needs_cancel(stopping, submission) && cancel(stopping, submission, error) < 0)
            return -1;
        jobs_pause(&pause);
    }
    return 0;
}

/* Only the user can know that a silent host or cluster is gone for good. */
static int forget(struct registry *jobs, const struct job_entry *job, struct error *error)
{
    int forgotten = 0;
    FOR_EACH (entry, jobs->entries, jobs->count) {
        if (entry->state != JOB_UNREACHABLE || entry->stands_for_task)
            continue;
        entry->ended = registry_now();
        entry->exit_code = -1;
        replace_text(&entry->cause, "gave no answer, and was marked as ended by stop --forget");
        if (!registry_write(entry))
            return fail(error, EXIT_INTERNAL, "the list of jobs cannot be written");
        tell_user("%s (%s) now counts as ended; no signal was sent to it", entry->name, entry->id);
        forgotten++;
    }
    if (forgotten)
        return 0;
    AUTO_FREE char *text = job_describe(job);
    return fail(error, EXIT_USAGE,
                "%s\n  --forget is only for a job that \"dlaunch ps\" lists with no answer", text);
}

static int stop(const struct invocation *invocation, struct error *error)
{
    SCOPED(stopping) stopping = {0};
    SCOPED(variant_name) name = variant_name_of(&invocation->words);
    const struct job_entry *job = jobs_choose_beyond_doubt(&stopping.jobs, &name.words, error);
    if (!job || variant_check(job, name.variant, error) < 0)
        return -1;
    if (name.variant >= 0)
        return sweep_stop_variant(job, name.variant, error);
    if (invocation_flag(invocation, "forget"))
        return forget(&stopping.jobs, job, error);
    return job_is_live(job) ? stop_until_ended(&stopping, job, error) : job_refuse(job, error);
}

const struct command signal_command = {
    .name = "signal",
    .synopsis = "[JOB] SIGNAL",
    .summary = "Send a signal to a running job.",
    .details =
        "The signal acts as if you had sent it to the job's dlaunch. USR1 and USR2 are passed to\n"
        "the ranks. INT, TERM and HUP end the job. QUIT makes dlaunch print where the ranks "
        "are.\n" SOLE_JOB_OPERAND_HELP,
    .operands = TAKES_WORDS,
    .run = signal_job,
};

const struct command stop_command = {
    .name = "stop",
    .synopsis = "[JOB] [--forget]",
    .summary = "End a job, and wait until it has ended.",
    .details =
        "The ranks get TERM, and then have the job's `grace` to exit. A job that waits in a batch\n"
        "system's queue is cancelled there. A stopped job is not queued "
        "again.\n" SOLE_JOB_OPERAND_HELP,
    .operands = TAKES_WORDS,
    .flags =
        (const struct flag[]){
            {"forget", NULL, "Stop nothing, but list a job that gives no answer as ended."}, {0}},
    .run = stop,
};
