#include "sweep/conductor.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sweep/table.h"
#include "util/clock.h"
#include "util/process.h"
#include "util/text.h"

/* The first host to join would otherwise get all the variants of a small sweep. */
static const double PATIENCE_WITH_HOSTS = 2;

/* An agent that is cut off may notice this much later than its sweep, and only then ends its ranks.
 */
static const double LOSS_LAG = 3.5;

static const double LOOK_INTERVAL = 0.5; /* at what other jobs hold */
static const double PROGRESS_INTERVAL = 0.25;
static const double PATIENCE_AFTER_STOP = 5; /* for the hosts to deliver their last output */

/* A variant that is on so many hosts as they are lost is taken to be the cause. */
enum { HOSTS_LOST_LIMIT = 3 };

struct active_variant {
    struct placed_variant *placed;
    bool is_with_agent; /* otherwise the sweep's own runner has it */
    bool is_told_to_stop;
    enum {
        ACTIVE_AWAITING_HOSTS, /* their agents must leave before the launcher can use them */
        ACTIVE_RUNNING,
        ACTIVE_IN_DOUBT, /* it has failed, and its hosts have yet to show that they are well */
        ACTIVE_LOST,     /* it may run again once `due` has come */
    } state;
    double due;
    struct variant_outcome outcome;
};

static struct active_variant *find_active(const struct conductor *conductor, int variant)
{
    FOR_EACH (active, conductor->active, conductor->active_count)
        if (active->placed->variant == variant)
            return active;
    return NULL;
}

#define FOR_EACH_HOST_OF(host, active, conductor)                                                  \
    for (int *index_ = (active)->placed->hosts;                                                    \
         index_ < (active)->placed->hosts + (active)->placed->claims.count; index_++)              \
        for (struct host_run *host = &(conductor)->hosts.hosts[*index_]; host; host = NULL)

static bool is_ending(const struct conductor *conductor)
{
    return conductor->stop_signal || conductor->warning;
}

/* Such a variant has had the agents of its hosts dismissed. */
static bool has_hosts_to_itself(const struct conductor *conductor,
                                const struct active_variant *active)
{
    return conductor->hosts.takes_whole_hosts && !active->is_with_agent;
}

static void release(struct conductor *conductor, struct active_variant *active)
{
    if (has_hosts_to_itself(conductor, active) && !is_ending(conductor))
        FOR_EACH_HOST_OF (host, active, conductor)
            if (host->state == HOST_RUN_OVER)
                host_run_start(host);
    queue_release(conductor->queue, active->placed);
    placed_variant_destroy(active->placed);
    *active = conductor->active[--conductor->active_count];
    conductor->has_news = true;
}

static void note_end(struct conductor *conductor, int variant,
                     const struct variant_outcome *outcome)
{
    record_note_end(conductor->record, variant, outcome);
    conductor->has_got_on |= outcome->warning ? outcome->has_saved : outcome->exit_code == 0;
    conductor->warning = conductor->warning ? conductor->warning : outcome->warning;
}

static void finish(struct conductor *conductor, struct active_variant *active)
{
    note_end(conductor, active->placed->variant, &active->outcome);
    release(conductor, active);
}

static void on_variant_ended(void *owner, int variant, const struct variant_outcome *outcome)
{
    struct conductor *conductor = owner;
    struct active_variant *active = find_active(conductor, variant);
    if (!active || active->state != ACTIVE_RUNNING)
        return;
    active->outcome = *outcome;
    if (outcome->exit_code == 0 || active->is_with_agent ||
        has_hosts_to_itself(conductor, active)) {
        finish(conductor, active);
        return;
    }
    active->state = ACTIVE_IN_DOUBT;
    FOR_EACH_HOST_OF (host, active, conductor)
        host_run_ask(host);
}

static bool is_kept_for_variant(const struct conductor *conductor, int host_index)
{
    FOR_EACH (active, conductor->active, conductor->active_count)
        for (int i = 0; has_hosts_to_itself(conductor, active) && i < active->placed->claims.count;
             i++)
            if (active->placed->hosts[i] == host_index)
                return true;
    return false;
}

static void wipe_progress(const struct conductor *conductor)
{
    if (conductor->setting->has_progress_line)
        fputs("\r\033[K", stderr);
}

static void on_host_ended(void *owner, int host, const struct error *why)
{
    struct conductor *conductor = owner;
    conductor->has_news = true;
    bool was_dismissed = !conductor->hosts.listener || is_kept_for_variant(conductor, host);
    if (was_dismissed || why->exit_code == 0)
        return;
    conductor->last_loss = *why;
    if (!conductor->stop_signal)
        warn_user("the sweep goes on without %s: %s",
                  conductor->hosts.pool->machines[host].host.name, why->text);
}

static void run_again(struct conductor *conductor, struct active_variant *active)
{
    int variant = active->placed->variant;
    int losses = ++conductor->record->variants[variant].hosts_lost;
    bool is_wanted = !active->is_told_to_stop && !is_ending(conductor);
    if (is_wanted && losses < HOSTS_LOST_LIMIT) {
        tell_user("variant %d has lost its host, and will run again", variant);
        release(conductor, active);
        record_reset(conductor->record, variant);
        queue_add_first(conductor->queue, variant);
        return;
    }
    active->outcome =
        (struct variant_outcome){.exit_code = EXIT_INTERNAL, .was_stopped = !is_wanted};
    snprintf(active->outcome.cause, sizeof(active->outcome.cause), "it has lost %d host%s", losses,
             plural(losses));
    finish(conductor, active);
}

/* Moves a variant on that waits for news of its hosts. That may remove it from the list. */
static void follow_hosts(struct conductor *conductor, struct active_variant *active)
{
    int over = 0, undecided = 0, count = active->placed->claims.count;
    FOR_EACH_HOST_OF (host, active, conductor) {
        over += host->state == HOST_RUN_OVER;
        undecided += host->state == HOST_RUN_ENDING || host->answers_awaited > 0;
    }
    bool follows_agents = active->state == ACTIVE_IN_DOUBT ||
                          (active->state == ACTIVE_RUNNING && active->is_with_agent);
    if (follows_agents && over > 0) {
        active->state = ACTIVE_LOST;
        active->due = clock_now() + LOSS_LAG;
    }
    if (active->state == ACTIVE_AWAITING_HOSTS && over == count) {
        active->state = ACTIVE_RUNNING;
        runner_start(&conductor->runner, active->placed->variant, active->placed->share);
    } else if (active->state == ACTIVE_IN_DOUBT && undecided == 0) {
        finish(conductor, active);
    } else if (active->state == ACTIVE_LOST &&
               (clock_now() >= active->due || is_ending(conductor))) {
        run_again(conductor, active);
    } else if (active->state == ACTIVE_LOST) {
        conductor->wake_at = fmin(conductor->wake_at, active->due);
    }
}

/* An agent reads and writes the variant's files itself, so it must see the same ones. */
static bool can_go_to_agent(struct conductor *conductor, const struct placed_variant *placed)
{
    const struct sweep *sweep = conductor->record->sweep;
    const struct job *job = sweep->shapes[sweep->shape_of[placed->variant]].job;
    const struct host_run *host = &conductor->hosts.hosts[placed->hosts[0]];
    if (placed->claims.count > 1 || job_confines_ranks(job) || job->placement.layout)
        return false;
    bool needs_files = conductor->record->folder || job->input || job->output.file ||
                       sweep_varies(sweep, NAMES("input", "output*"));
    bool can = host->has_sweep && (host->sees_files || !needs_files);
    if (!can && !conductor->has_told_of_files)
        warn_user("%s cannot see the sweep's files, so each variant there needs its own launcher "
                  "call, which is slower\n"
                  "  for quicker starts, set output.dir to a folder that all hosts share",
                  placed->claims.items->host);
    conductor->has_told_of_files |= !can;
    return can;
}

static void start(struct conductor *conductor, struct placed_variant *placed)
{
    record_note_start(conductor->record, placed->variant, placed->share);
    if (placed->is_first_cramped)
        warn_user("variant %d has more ranks than there are slots, so each of its %d ranks gets "
                  "fewer CPUs\n"
                  "  to give the ranks of all variants the same number of CPUs, set "
                  "placement.cpus_per_rank",
                  placed->variant, placed->share->rank_count);

    struct active_variant *active = ARRAY_ADD(conductor->active, conductor->active_count);
    *active = (struct active_variant){.placed = placed,
                                      .is_with_agent = can_go_to_agent(conductor, placed),
                                      .state = ACTIVE_RUNNING};
    if (active->is_with_agent) {
        host_run_start_variant(&conductor->hosts.hosts[placed->hosts[0]], placed->variant,
                               placed->share);
    } else if (has_hosts_to_itself(conductor, active)) {
        active->state = ACTIVE_AWAITING_HOSTS;
        FOR_EACH_HOST_OF (host, active, conductor)
            host_run_dismiss(host);
    } else {
        runner_start(&conductor->runner, placed->variant, placed->share);
    }
}

static struct claims read_others(const struct conductor *conductor)
{
    SCOPED(claims) reported = {0};
    FOR_EACH (host, conductor->hosts.hosts, conductor->hosts.pool->machine_count)
        claims_add_all(&reported, &host->others);
    return ledger_read_others(&conductor->ledger, conductor->setting->id, &reported);
}

static void tell_of_neighbours(struct conductor *conductor, const struct claims *others,
                               bool shares_cpus)
{
    bool is_passing = false;
    FOR_EACH (claim, others->items, others->count)
        is_passing |= claim->is_provisional;
    if (conductor->has_told_of_neighbours || (is_passing && !shares_cpus))
        return;
    conductor->has_told_of_neighbours = true;
    AUTO_FREE char *holders = claims_describe_holders(others);
    if (shares_cpus)
        warn_user("too few CPUs are free, so variants run unbound and share them with %s", holders);
    else
        tell_user("waiting for CPUs or GPUs, held by %s", holders);
}

static bool may_start_more(const struct conductor *conductor, int chosen)
{
    int most = conductor->record->sweep->shapes->job->at_once;
    return !is_ending(conductor) && (!most || conductor->active_count + chosen < most);
}

/* The variants are chosen under the ledger's lock, and started after it. */
static void fill_room(struct conductor *conductor)
{
    const struct allocation *allocation = conductor->hosts.allocation;
    AUTO_FREE struct placed_variant **chosen = NULL;
    int count = 0;
    AUTO_CLOSE int lock = ledger_lock();
    SCOPED(claims) others = read_others(conductor);
    SCOPED(queue_round)
    round = queue_round_begin(conductor->queue, &others, allocation_waits_for_cpus(allocation));
    for (struct placed_variant *placed;
         may_start_more(conductor, count) && (placed = queue_round_place(&round));)
        *ARRAY_ADD(chosen, count) = placed;
    SCOPED(claims) own = {0};
    queue_list_claims(conductor->queue, conductor->setting->id, conductor->setting->name, &own);
    ledger_hold(&conductor->ledger, &own);
    close_on_return(&lock);

    bool is_idle = count == 0 && conductor->active_count == 0;
    bool is_stuck = round.has_neighbours && is_idle && queue_count_waiting(conductor->queue) > 0;
    if ((is_stuck && !is_ending(conductor)) || (round.shares_cpus && count > 0))
        tell_of_neighbours(conductor, &others, count > 0);
    for (int i = 0; i < count; i++)
        start(conductor, chosen[i]);
}

/* Nothing tells a sweep that another job has come or gone, so it looks while variants wait. */
static void look_at_neighbours(struct conductor *conductor)
{
    if (queue_count_waiting(conductor->queue) == 0 || is_ending(conductor))
        return;
    if (clock_now() >= conductor->next_look_at) {
        conductor->next_look_at = clock_now() + LOOK_INTERVAL;
        conductor->has_news = true;
        FOR_EACH (host, conductor->hosts.hosts, conductor->hosts.pool->machine_count)
            if (host->is_elsewhere && host->answers_awaited == 0)
                host_run_ask(host);
    }
    conductor->wake_at = fmin(conductor->wake_at, conductor->next_look_at);
}

/* Whether a host that is missing from the pool now may still join it. */
static bool pool_may_grow(const struct conductor *conductor)
{
    FOR_EACH (active, conductor->active, conductor->active_count)
        if (has_hosts_to_itself(conductor, active))
            return true;
    return host_runs_count(&conductor->hosts, HOST_RUN_STARTING) > 0;
}

/* Variants that the pool could hold before it lost hosts are left waiting, for --resume. */
static void fail_misfits(struct conductor *conductor)
{
    const struct sweep *sweep = conductor->record->sweep;
    struct error why;
    for (int variant, told = -1; (variant = queue_take_misfit(conductor->queue, &why)) >= 0;) {
        if (conductor->last_loss.exit_code)
            continue;
        if (sweep->shape_of[variant] != told)
            tell_user("variant %d cannot run: %s", variant, why.text);
        told = sweep->shape_of[variant];
        struct variant_outcome outcome = {.exit_code = why.exit_code};
        AUTO_FREE char *cause = error_first_line(&why);
        snprintf(outcome.cause, sizeof(outcome.cause), "%s", cause);
        note_end(conductor, variant, &outcome);
    }
}

static bool is_pool_ready(struct conductor *conductor)
{
    if (conductor->first_host_at == NEVER && host_runs_count(&conductor->hosts, HOST_RUN_READY) > 0)
        conductor->first_host_at = clock_now();
    double due = conductor->first_host_at + PATIENCE_WITH_HOSTS;
    if (clock_now() >= due || host_runs_count(&conductor->hosts, HOST_RUN_STARTING) == 0) {
        conductor->first_host_at = -PATIENCE_WITH_HOSTS;
        return true;
    }
    conductor->wake_at = fmin(conductor->wake_at, due);
    return false;
}

static void advance(struct conductor *conductor)
{
    for (int i = conductor->active_count - 1; i >= 0; i--)
        follow_hosts(conductor, &conductor->active[i]);
    if (!is_pool_ready(conductor))
        return;
    look_at_neighbours(conductor);
    if (conductor->hosts.pool_has_changed || conductor->awaits_hosts != pool_may_grow(conductor)) {
        conductor->awaits_hosts = pool_may_grow(conductor);
        conductor->hosts.pool_has_changed = false;
        conductor->has_news = true;
        queue_measure(conductor->queue, conductor->awaits_hosts);
    }
    if (!conductor->has_news)
        return;
    conductor->has_news = false;
    bool is_pool_settled =
        !conductor->awaits_hosts && host_runs_count(&conductor->hosts, HOST_RUN_ENDING) == 0;
    if (is_pool_settled && !is_ending(conductor))
        fail_misfits(conductor);
    fill_room(conductor);
}

static void signal_variant(struct conductor *conductor, struct active_variant *active, int signal)
{
    const struct placed_variant *placed = active->placed;
    if (active->is_with_agent)
        host_run_signal(&conductor->hosts.hosts[placed->hosts[0]], placed->variant, signal);
    else
        runner_signal(&conductor->runner, placed->variant, signal);
}

/* A variant may take TERM for the warning of a batch job. ALRM always means that it is to stop. */
static void stop_variant(struct conductor *conductor, struct active_variant *active, int signal)
{
    active->is_told_to_stop = true;
    if (active->state == ACTIVE_AWAITING_HOSTS)
        active->state = ACTIVE_LOST;
    signal_variant(conductor, active,
                   signal == SIGINT && conductor->setting->warn_signal != SIGINT ? SIGINT
                                                                                 : SIGALRM);
}

bool conductor_stop_variant(struct conductor *conductor, int variant)
{
    struct active_variant *active = find_active(conductor, variant);
    if (active) {
        stop_variant(conductor, active, SIGTERM);
        return true;
    }
    if (!queue_remove(conductor->queue, variant))
        return false;
    note_end(conductor, variant,
             &(struct variant_outcome){.exit_code = EXIT_SIGNAL_BASE + SIGTERM,
                                       .was_stopped = true,
                                       .cause = "it was stopped before it began"});
    return true;
}

/* TERM or INT is the warning only the first time, and only from the batch script. */
static bool is_warning(const struct conductor *conductor, int signal, struct signal_sender sender)
{
    if (signal == SIGUSR1 || signal == SIGUSR2)
        return signal == conductor->setting->warn_signal ||
               signal == conductor->record->sweep->shapes->job->batch.warn_signal;
    return signal == conductor->setting->warn_signal && sender.pid == getppid() &&
           !is_ending(conductor);
}

static void take_signal(struct conductor *conductor, int signal, struct signal_sender sender)
{
    bool warns = is_warning(conductor, signal, sender);
    bool stops = !warns && signal != SIGUSR1 && signal != SIGUSR2 && signal != SIGQUIT;
    if (warns)
        conductor->warning = signal;
    if (stops && !conductor->stop_signal)
        conductor->stop_signal = signal == SIGALRM ? SIGTERM : signal;
    FOR_EACH (active, conductor->active, conductor->active_count) {
        if (stops)
            stop_variant(conductor, active, signal);
        else
            signal_variant(conductor, active, signal);
    }
}

static void on_signal(void *owner)
{
    struct conductor *conductor = owner;
    struct signal_sender sender;
    for (int signal; (signal = signals_next_from(conductor->signals.fd, &sender));)
        if (signal != SIGCHLD && signal != SIGPIPE && signal != SIGXFSZ)
            take_signal(conductor, signal, sender);
    runner_reap(&conductor->runner);
    host_runs_reap(&conductor->hosts);
}

/* The cursor goes back to the line's start, so that whatever is printed next takes its place. */
static void show_progress(struct conductor *conductor)
{
    if (!conductor->setting->has_progress_line)
        return;
    if (clock_now() >= conductor->next_progress_at) {
        conductor->next_progress_at = clock_now() + PROGRESS_INTERVAL;
        AUTO_FREE char *counts = table_describe_counts(conductor->record);
        fprintf(stderr, "\033[K%.79s\r", counts);
    }
    conductor->wake_at = fmin(conductor->wake_at, conductor->next_progress_at);
}

static bool has_work(const struct conductor *conductor)
{
    return conductor->active_count > 0 ||
           (queue_count_waiting(conductor->queue) > 0 && !is_ending(conductor));
}

/* The hosts' runs still deliver the variants' last output. A slow reader is waited for, but not for
 * long once the sweep has been told to end. */
static void see_hosts_off(struct conductor *conductor)
{
    struct host_runs *hosts = &conductor->hosts;
    ledger_clear(&conductor->ledger);
    host_runs_dismiss_all(hosts);
    for (double deadline = NEVER;
         host_runs_count(hosts, HOST_RUN_ENDING) > 0 && clock_now() < deadline;) {
        if (conductor->stop_signal)
            deadline = fmin(deadline, clock_now() + PATIENCE_AFTER_STOP);
        loop_turn(hosts->loop, deadline);
    }
}

int conductor_run(struct conductor *conductor, struct error *error)
{
    struct host_runs *hosts = &conductor->hosts;
    const struct sweep *sweep = conductor->record->sweep;
    hosts->owner = conductor;
    hosts->variant_ended = on_variant_ended;
    hosts->host_ended = on_host_ended;
    conductor->runner = (struct runner){.sweep = sweep,
                                        .setting = conductor->setting,
                                        .allocation = hosts->allocation,
                                        .ended = on_variant_ended,
                                        .owner = conductor};
    conductor->ledger.scope = conductor->setting->scope;
    conductor->first_host_at = NEVER;
    int signals = signals_watch((int[]){SIGCHLD, SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGQUIT,
                                        SIGALRM, SIGPIPE, SIGXFSZ, hangup_unless_ignored(), 0});
    loop_add(hosts->loop, &conductor->signals, signals, on_signal, conductor);
    process_raise_file_limit();
    if (host_runs_start(hosts, error) < 0)
        return -1;
    conductor->queue = queue_create(sweep, hosts->pool, hosts->takes_whole_hosts);
    hosts->pool_has_changed = true;
    for (int variant = 0; variant < sweep->count; variant++) {
        const struct variant *entry = &conductor->record->variants[variant];
        if (entry->state == VARIANT_WAITING)
            queue_add(conductor->queue, variant);
        else
            queue_settle_ranks(conductor->queue, variant, entry->ranks);
    }

    for (;;) {
        conductor->wake_at = NEVER;
        advance(conductor);
        if (!has_work(conductor))
            break;
        show_progress(conductor);
        loop_turn(hosts->loop,
                  conductor->has_news && conductor->first_host_at < 0 ? 0 : conductor->wake_at);
    }
    wipe_progress(conductor);
    see_hosts_off(conductor);
    return 0;
}

void conductor_clear(struct conductor *conductor)
{
    runner_clear(&conductor->runner);
    FOR_EACH (active, conductor->active, conductor->active_count)
        placed_variant_destroy(active->placed);
    free(conductor->active);
    queue_destroy(conductor->queue);
    host_runs_clear(&conductor->hosts);
    ledger_clear(&conductor->ledger);
    if (conductor->signals.ready)
        loop_close(conductor->hosts.loop, &conductor->signals);
}
