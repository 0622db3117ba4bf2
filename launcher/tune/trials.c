#include "tune/trials.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "run/output/logs.h"
#include "sweep/table.h"
#include "util/clock.h"
#include "util/env.h"
#include "util/file.h"
#include "util/process.h"
#include "util/text.h"

static const double LOOK_INTERVAL = 0.5; /* at what other jobs hold */
static const double LONGEST_GRACE = 3;   /* a candidate that is stopped has nothing to save */

enum { LONGEST_LINE = 1 << 16 };

/* A restart would hide a failure, and output.file holds the output of a real run. The program's
 * lines must start with their label, to be told from dlaunch's own. */
char *trials_describe_job(const struct job *job, struct error *error)
{
    struct job trial = *job; /* it only borrows */
    trial.restarts = trial.min_nodes = trial.at_once = 0;
    trial.grace = fmin(job->grace, LONGEST_GRACE);
    trial.output.merge = trial.output.timestamps = false;
    trial.output.file = NULL;
    return job_to_yaml(&trial, error);
}

static struct sweep *load_sweep(const struct trials *trials, struct error *error)
{
    const char *text = trials->site->job_text;
    SCOPED(job_request) request = {0};
    if (job_request_set_file(&request, "the job", text, strlen(text), error) < 0)
        return NULL;
    struct node *rows = node_create(NODE_LIST);
    FOR_EACH (candidate, trials->candidates->items, trials->candidates->count) {
        struct node *row = node_add(rows, NULL, node_create(NODE_MAPPING));
        for (int i = 0; i < candidate->keys.count; i++) {
            AUTO_FREE char *key = env_name(candidate->keys.items[i]);
            node_add(row, key, node_of_text(env_get(&candidate->keys, key)));
        }
    }
    job_request_set(&request, "tune", "sweep", rows);
    return sweep_load(&request, error);
}

static int save_sweep(const struct trials *trials, struct error *error)
{
    if (!trials->record->folder)
        return 0;
    AUTO_FREE char *text = sweep_to_text(trials->sweep, error);
    return text ? record_save_sweep(trials->record, text, error) : -1;
}

int trials_extend(struct trials *trials, struct error *error)
{
    struct sweep *sweep = load_sweep(trials, error);
    if (!sweep)
        return -1;
    if (trials->record)
        record_extend(trials->record, sweep);
    else
        trials->record = record_create(sweep);
    sweep_destroy(trials->sweep);
    trials->runner.sweep = trials->sweep = sweep;
    trials->listing->entry.variants = sweep->count;
    return save_sweep(trials, error);
}

/* ALRM always means "stop", whereas TERM may be the warning of a batch job. */
static void stop_running(struct trials *trials)
{
    trials->is_stopping = true;
    for (int i = 0; i < trials->sweep->count; i++)
        runner_signal(&trials->runner, i, SIGALRM);
}

static bool stop_for_user(void *owner, int candidate)
{
    struct trials *trials = owner;
    if (trials->record->variants[candidate].state != VARIANT_RUNNING)
        return false;
    trials->is_stopped_by_user = true;
    stop_running(trials);
    return true;
}

/* USR1 and USR2 are how a batch system says that the allocation is about to end. */
static void on_signal(void *owner)
{
    struct trials *trials = owner;
    for (int signal; (signal = signals_next(trials->signals.fd));) {
        if (signal == SIGCHLD || signal == SIGPIPE || signal == SIGXFSZ)
            continue;
        if (!trials->stop_signal)
            trials->stop_signal = signal == SIGALRM ? SIGTERM : signal;
        stop_running(trials);
    }
    runner_reap(&trials->runner);
}

/* The output of dozens of runs would bury the table, and a run that fails shows its last lines by
 * itself. A run's message that it was stopped is no news either. */
static void take_line(const struct trials *trials, const char *line)
{
    bool is_programs = *line == '[';
    if (is_programs ? trials->shows_output : !trials->is_stopping)
        fprintf(stderr, "%s\n", line);
}

/* Returns whether there may be more to read. */
static bool read_output(struct trials *trials)
{
    struct buffer *text = &trials->unfinished_line;
    bool has_read = read_into(trials->output.fd, text) > 0;
    size_t done = 0;
    for (char *end;
         done < text->length && (end = memchr(text->data + done, '\n', text->length - done));
         done = (size_t)(end + 1 - text->data)) {
        *end = '\0';
        take_line(trials, text->data + done);
    }
    buffer_consume(text, done);
    if (text->length > LONGEST_LINE)
        text->length = LONGEST_LINE;
    return has_read;
}

static void on_output(void *owner)
{
    read_output(owner);
}

static void on_ended(void *owner, int candidate, const struct variant_outcome *outcome)
{
    struct trials *trials = owner;
    struct variant_outcome judged = *outcome;
    double result = strtod(outcome->result, NULL);
    bool lacks_result = trials->judge != BY_WALL_TIME && (!*outcome->result || !isfinite(result));
    /* A program may answer a stop with exit code 0, and with the result of the part that it did. */
    if (trials->is_stopping || outcome->was_stopped) {
        judged = (struct variant_outcome){.exit_code = EXIT_SIGNAL_BASE + SIGTERM,
                                          .was_stopped = true,
                                          .cause = "it was stopped"};
    } else if (!outcome->exit_code && lacks_result) {
        judged.exit_code = EXIT_FAILURE;
        snprintf(judged.cause, sizeof(judged.cause), "it printed no result");
        trials->as_written_lacks_result |= candidate == AS_WRITTEN;
        tell_user("candidate %d: no line of its output has a number that matches `result`%s",
                  candidate, trials->shows_output ? "" : "\n  --verbose shows the output");
    }
    /* The run has seen the allocation end, or has been sent a signal that this process has not. */
    if (outcome->was_stopped && !trials->is_stopping && !trials->stop_signal)
        trials->stop_signal = SIGTERM;
    record_note_end(trials->record, candidate, &judged);
}

static int open_record(struct trials *trials, struct error *error)
{
    const struct job *job = trials->site->job;
    if (!job->output.dir)
        return 0;
    char *folder = logs_make_folder(job->output.dir, job->name, trials->setting->id, error);
    trials->setting->folder = folder;
    trials->listing->entry.logs = xstrdup_or_null(folder);
    if (!folder || record_open(trials->record, folder, error) < 0)
        return -1;
    return save_sweep(trials, error);
}

int trials_begin(struct trials *trials, struct error *error)
{
    trials->runner = (struct runner){.setting = trials->setting,
                                     .allocation = trials->allocation,
                                     .ended = on_ended,
                                     .owner = trials,
                                     .is_for_tuning = true,
                                     .checks_hosts = true};
    trials->ledger.scope = trials->setting->scope;
    int pipe_ends[2];
    if (trials_extend(trials, error) < 0 || open_record(trials, error) < 0)
        return -1;
    if (pipe2(pipe_ends, O_CLOEXEC) < 0)
        return fail(error, EXIT_INTERNAL, "cannot make a pipe: %s", strerror(errno));
    fcntl(pipe_ends[0], F_SETFL, O_NONBLOCK);
    trials->runner.output = pipe_ends[1];

    trials->loop = loop_create();
    loop_add(trials->loop, &trials->output, pipe_ends[0], on_output, trials);
    int signals = signals_watch((int[]){SIGCHLD, SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM,
                                        SIGPIPE, SIGXFSZ, hangup_unless_ignored(), 0});
    loop_add(trials->loop, &trials->signals, signals, on_signal, trials);
    trials->listing->entry.hosts = trials->candidates->items->hosts;
    trials->questions = questions_create((struct questions_subject){
        trials->record, trials->listing, trials->site->job, trials->loop, stop_for_user, trials});
    return 0;
}

/* A neighbour on idle cores would still take memory bandwidth, so whole hosts are claimed. */
static struct claims claim_hosts(const struct trials *trials)
{
    const struct inventory *hosts = trials->candidates->items[AS_WRITTEN].share->inventory;
    struct claims claims = {0};
    FOR_EACH (machine, hosts->machines, hosts->machine_count) {
        struct claim *claim =
            claims_add(&claims, trials->setting->id, trials->setting->name, machine->host.name);
        bool is_only_counted;
        claim->cpu_count = room_total_cpus(machine, &is_only_counted);
        if (!is_only_counted && !hardware_quota_on(machine->hardware, machine->allowed_cpus))
            hwloc_bitmap_copy(claim->cpus, machine->allowed_cpus);
        if (job_uses_gpus(trials->site->job))
            hwloc_bitmap_copy(claim->gpus, machine->allowed_gpus);
    }
    return claims;
}

/* Returns the names of the other jobs on the hosts, which the caller frees. If there are none, it
 * holds the hosts and returns NULL. */
static char *hold_hosts(struct trials *trials)
{
    SCOPED(claims) own = claim_hosts(trials);
    SCOPED(claims) neighbours = {0};
    AUTO_CLOSE int lock = ledger_lock();
    SCOPED(claims)
    others = ledger_read_others(&trials->ledger, trials->setting->id, &(struct claims){0});
    FOR_EACH (other, others.items, others.count)
        FOR_EACH (claim, own.items, own.count) {
            bool is_unbound = hwloc_bitmap_iszero(other->cpus) || hwloc_bitmap_iszero(claim->cpus);
            if (is_unbound ? claim_is_on(other, claim->host) : claims_collide(claim, other))
                claims_add_copy(&neighbours, other);
        }
    if (neighbours.count > 0)
        return claims_describe_holders(&neighbours);
    ledger_hold(&trials->ledger, &own);
    return NULL;
}

static bool wait_for_hosts(struct trials *trials, double deadline)
{
    loop_turn(trials->loop, 0);
    for (bool has_told = false; !trials->stop_signal && clock_now() < deadline; has_told = true) {
        AUTO_FREE char *holders = hold_hosts(trials);
        if (!holders)
            return true;
        /* The neighbour may itself be waiting for these hosts. */
        ledger_clear(&trials->ledger);
        if (!has_told)
            tell_user("waiting for %s to leave the hosts, so that nothing disturbs the runs",
                      holders);
        loop_turn(trials->loop, fmin(deadline, clock_now() + LOOK_INTERVAL));
    }
    return false;
}

static struct measurement run_once(struct trials *trials, int candidate, double time_limit,
                                   double deadline)
{
    const struct share *share = trials->candidates->items[candidate].share;
    const struct variant *entry = &trials->record->variants[candidate];
    trials->is_stopping = trials->is_stopped_by_user = false;

    record_reset(trials->record, candidate);
    record_note_start(trials->record, candidate, share);
    double hopeless_at = clock_now() + time_limit, stop_at = fmin(hopeless_at, deadline);
    runner_start(&trials->runner, candidate, share);
    while (entry->state == VARIANT_RUNNING) {
        if (!trials->is_stopping && clock_now() >= stop_at)
            stop_running(trials);
        loop_turn(trials->loop, trials->is_stopping ? NEVER : stop_at);
    }
    while (read_output(trials))
        continue;

    if (entry->state == VARIANT_SUCCEEDED) {
        trials->runner.checks_hosts = false;
        double value = trials->judge == BY_WALL_TIME ? entry->seconds : strtod(entry->result, NULL);
        return (struct measurement){RUN_FINISHED, value, entry->seconds};
    }
    /* A signal to the whole allocation can kill the ranks before it is read here. */
    loop_turn(trials->loop, 0);
    if (trials->stop_signal)
        return (struct measurement){.end = RUN_CUT_SHORT};
    if (entry->state == VARIANT_FAILED || trials->is_stopped_by_user)
        return (struct measurement){.end = RUN_FAILED, .seconds = entry->seconds};
    return (struct measurement){.end = hopeless_at <= deadline ? RUN_TOO_SLOW : RUN_CUT_SHORT,
                                .seconds = time_limit};
}

struct measurement trials_run(struct trials *trials, int candidate, double time_limit,
                              double deadline)
{
    while (wait_for_hosts(trials, deadline)) {
        struct measurement measurement = run_once(trials, candidate, time_limit, deadline);
        /* Outside an allocation, a job that finds no free CPUs shares them and does not wait. */
        AUTO_FREE char *holders = hold_hosts(trials);
        if (!holders || measurement.end == RUN_CUT_SHORT)
            return measurement;
        tell_user("candidate %d will run again, since %s ran beside it", candidate, holders);
    }
    return (struct measurement){.end = RUN_CUT_SHORT};
}

int trials_end(struct trials *trials, struct error *error)
{
    ledger_clear(&trials->ledger);
    questions_destroy(TAKE(trials->questions));
    if (!trials->record->folder)
        return 0;
    return record_flush(trials->record, error) < 0 ? -1 : table_save(trials->record, error);
}

void trials_clear(struct trials *trials)
{
    runner_clear(&trials->runner);
    ledger_clear(&trials->ledger);
    questions_destroy(trials->questions);
    if (trials->loop) {
        close(trials->runner.output);
        loop_close(trials->loop, &trials->output);
        loop_close(trials->loop, &trials->signals);
        loop_destroy(trials->loop);
    }
    sweep_record_destroy(trials->record);
    sweep_destroy(trials->sweep);
    buffer_clear(&trials->unfinished_line);
}
