#include "run/core/recovery.h"

#include <string.h>

#include "util/clock.h"

static const double QUICK_FAILURE = 10;
static const double FIRST_DELAY = 0.2, LONGEST_DELAY = 60;
static const double RECHECK_DELAY = 1;

/* A check or a launch is repeated only this often for the network, or a run might never end. */
enum { OUTAGES_EXCUSED = 3 };

/* How much later than dlaunch a relay may find that the two have lost each other. */
static const double LOSS_LAG = 1.5, ABANDONMENT_LAG = 3.5;

void recovery_init(struct recovery *recovery, const struct job *job)
{
    *recovery = (struct recovery){.job = job, .cut_off_since = NEVER};
    host_states_init(&recovery->hosts, job);
}

void recovery_clear(struct recovery *recovery)
{
    host_states_clear(&recovery->hosts);
}

/* After a try, the job may have broken all of its hosts, and would break the spares too. */
bool recovery_trusts_spares(const struct recovery *recovery)
{
    return !recovery->has_started || host_states_count(&recovery->hosts, HOST_IN_USE) == 1;
}

static int count_unreachable(const struct recovery *recovery)
{
    int count = 0;
    FOR_EACH_HOST (host, &recovery->hosts)
        count += host_is_available(host) && host->fault && host->is_unreachable;
    return count;
}

/* If every host fails the check, the check itself is taken to be broken. */
static bool is_check_broken(const struct recovery *recovery)
{
    bool trusts_spares = recovery_trusts_spares(recovery);
    bool some_host_ran_it = false;
    FOR_EACH_HOST (host, &recovery->hosts) {
        if (host->status != HOST_IN_USE && !(host->status == HOST_SPARE && trusts_spares))
            continue;
        if (!host->fault)
            return false;
        some_host_ran_it |= !host->is_unreachable;
    }
    return some_host_ran_it || trusts_spares;
}

static void doubt_own_network(struct recovery *recovery, double time)
{
    recovery->cut_off_since = fmin(recovery->cut_off_since, time);
}

/* A host that cannot be reached is not at fault while dlaunch's own host may be cut off. The
 * network has start_timeout to come back, and after that the check is believed. */
static enum check_state judge_check(struct recovery *recovery, double time)
{
    int unreachable = count_unreachable(recovery);
    if (!recovery->remote_answered && unreachable > 1 && recovery->expects_answers)
        doubt_own_network(recovery, time);
    bool was_in_doubt = unreachable > 0 && recovery->cut_off_since < NEVER;
    if (was_in_doubt && !recovery->remote_answered &&
        time < recovery->cut_off_since + recovery->job->start_timeout)
        return CHECK_TO_REPEAT;
    recovery->network_returns += recovery->cut_off_since < NEVER && recovery->remote_answered;
    recovery->cut_off_since = NEVER;
    /* The network may have come back in the middle of the check. */
    if (was_in_doubt && recovery->remote_answered && recovery->network_returns <= OUTAGES_EXCUSED)
        return CHECK_TO_REPEAT;
    return is_check_broken(recovery) ? CHECK_NO_HOST_WELL : CHECK_BELIEVED;
}

static void add_judgement(struct recovery *recovery, double time)
{
    int lost = count_unreachable(recovery);
    if (lost > 1 && lost == recovery->remote_relays)
        doubt_own_network(recovery, time);
    recovery->stage = TRY_JUDGED;
    recovery->check = CHECK_NOT_DONE;
    recovery->hosts_changed = false;
    recovery->network_returns = 0;
    recovery->launches++;
}

static void add_end_of_try(struct recovery *recovery, const struct event *ended)
{
    bool renews = ended->amount >= recovery->job->restart_renewal;
    recovery->restarts = renews ? 1 : recovery->restarts + 1;
    int quick = ended->amount < QUICK_FAILURE ? recovery->quick_failures + 1 : 0;
    recovery->quick_failures = quick;
    recovery->delay = quick > 1 ? fmin(ldexp(FIRST_DELAY, quick - 2), LONGEST_DELAY) : 0;
    /* The list of events keeps each host's name once, so the pointers can be compared. */
    recovery->streak = recovery->last_end.host == ended->host ? recovery->streak + 1 : 1;
    recovery->last_end = *ended;
    recovery->last_end.text = NULL;
    recovery->stage = TRY_OVER;
}

/* A relay that has lost dlaunch ends everything on its host, but it may notice the loss late. */
static double time_to_notice(const struct job *job, enum event_kind loss)
{
    return loss == EVENT_HOST_ABANDONED ? job->host_timeout + ABANDONMENT_LAG : LOSS_LAG;
}

static void add_departure(struct recovery *recovery, const struct event *left)
{
    const struct job *job = recovery->job;
    enum event_kind loss = (enum event_kind)left->number;
    /* A host whose processes die says so over the network, which shows that the network works. */
    recovery->expects_answers &= loss != EVENT_RELAY_LOST;
    recovery->remote_answered &= loss != EVENT_HOST_LOST;
    double cleanup = job->host_cleanup.count > 0 ? job->grace : 0;
    if (recovery->is_placed && loss != EVENT_NONE)
        recovery->quiet_by =
            fmax(recovery->quiet_by, left->time + time_to_notice(job, loss) + cleanup);
}

/* The events of a launch show which hosts answer, and how long a lost host may go on running. */
static void add_launch_event(struct recovery *recovery, const struct event *event)
{
    switch (event->kind) {
    case EVENT_LAUNCH_BEGAN:
        recovery->remote_relays = 0;
        recovery->is_placed = false;
        break;
    case EVENT_RELAY_JOINED:
        recovery->remote_relays += event->number;
        recovery->remote_answered |= event->number;
        recovery->expects_answers |= event->number;
        break;
    case EVENT_TRY_PLACED:
        recovery->is_placed = true;
        break;
    case EVENT_STARTED:
        recovery->has_started = true;
        recovery->cut_off_since = NEVER;
        break;
    case EVENT_RELAY_LEFT:
        add_departure(recovery, event);
        break;
    case EVENT_HOST_LOST:
    case EVENT_HOST_ABANDONED:
        recovery->ranks_end_by =
            fmax(recovery->ranks_end_by, event->time + time_to_notice(recovery->job, event->kind));
        break;
    case EVENT_OWN_LINK_DOWN:
        recovery->remote_answered = false;
        doubt_own_network(recovery, event->time);
        break;
    default:
        break;
    }
}

void recovery_add(struct recovery *recovery, const struct event *event)
{
    host_states_add(&recovery->hosts, event);
    switch (event->kind) {
    case EVENT_TRY_BEGAN:
        recovery->try = event->try;
        recovery->stage = TRY_NEW;
        recovery->launches = 0;
        break;
    case EVENT_JUDGED:
        add_judgement(recovery, event->time);
        break;
    case EVENT_TRY_ENDED:
        add_end_of_try(recovery, event);
        break;
    case EVENT_RESTARTING:
        recovery->stage = TRY_RESTARTING;
        recovery->suspicion = (struct event){0};
        break;
    case EVENT_CHECK_BEGAN:
        recovery->remote_answered = false;
        break;
    case EVENT_CHECK_ENDED:
        recovery->check = judge_check(recovery, event->time);
        break;
    case EVENT_HOST_SUSPECTED:
        recovery->suspicion = *event;
        break;
    case EVENT_HOST_REPLACED:
    case EVENT_HOST_DROPPED:
        recovery->hosts_changed = true;
        recovery->quick_failures = 0;
        break;
    case EVENT_HOST_RESTORED:
        recovery->is_programs_fault[event->number & 0xff] = true;
        break;
    case EVENT_STDIN_USED:
        recovery->stdin_is_used = true;
        break;
    case EVENT_INTERRUPTED:
    case EVENT_WARNED:
    case EVENT_ALLOCATION_ENDED:
        recovery->must_end = true;
        break;
    default:
        add_launch_event(recovery, event);
        break;
    }
}

static struct decision decide(enum decision_kind kind)
{
    return (struct decision){.kind = kind};
}

/* Retires the faulty hosts, fills their places, and has all hosts checked if `wants_check`. */
static struct decision put_hosts_in_order(const struct recovery *recovery, bool wants_check)
{
    const struct host_states *hosts = &recovery->hosts;
    if (job_is_line(recovery->job))
        return decide(DECIDE_NOTHING); /* the hosts are the launcher's business */
    if (recovery->check == CHECK_TO_REPEAT)
        return (struct decision){DECIDE_CHECK_HOSTS,
                                 .delay = recovery->remote_answered ? 0 : RECHECK_DELAY};
    if (recovery->cut_off_since < NEVER)
        return decide(DECIDE_CHECK_HOSTS);
    if (recovery->check == CHECK_NO_HOST_WELL)
        return decide(DECIDE_STOP_NO_HOST_WELL);
    FOR_EACH_HOST (host, hosts)
        if (host->fault && host_is_available(host))
            return (struct decision){DECIDE_RETIRE, .host = host};
    if (host_states_count(hosts, HOST_LEAVING) > host_states_slack(hosts))
        return decide(DECIDE_STOP_TOO_FEW_HOSTS);
    FOR_EACH_HOST (host, hosts)
        if (host->status == HOST_LEAVING)
            return (struct decision){DECIDE_REPLACE, .host = host,
                                     .spare = host_states_choose_spare(hosts, host)};
    bool checks = wants_check && recovery->check == CHECK_NOT_DONE;
    return decide(checks ? DECIDE_CHECK_HOSTS : DECIDE_NOTHING);
}

static struct decision before_launch(const struct recovery *recovery)
{
    if (recovery->try > 0 || !recovery->job->health_check.command)
        return decide(DECIDE_LAUNCH);
    struct decision next = put_hosts_in_order(recovery, true);
    return next.kind != DECIDE_NOTHING ? next : decide(DECIDE_LAUNCH);
}

/* Hosts that keep the programs from starting are replaced. That costs no restart. */
static struct decision after_launch(const struct recovery *recovery, const struct outcome *outcome)
{
    int code = outcome->error.exit_code;
    if (outcome->started || code == EXIT_USAGE || code == EXIT_TIMEOUT || recovery->must_end)
        return decide(DECIDE_END_TRY);
    /* With no host to lose, a check could only repeat what the launcher has said. */
    bool check_is_useless = recovery->try == 0 && host_states_slack(&recovery->hosts) == 0 &&
                            !outcome->hides_bad_host && recovery->cut_off_since == NEVER;
    if (check_is_useless && !recovery->hosts_changed && recovery->check == CHECK_NOT_DONE)
        return decide(DECIDE_END_TRY);
    struct decision next = put_hosts_in_order(recovery, !recovery->hosts_changed);
    /* What fails on every host is no host's fault, and the launch's own message says what it is. */
    if (next.kind != DECIDE_NOTHING && next.kind != DECIDE_STOP_NO_HOST_WELL)
        return next;
    bool may_go_better = recovery->hosts_changed ||
                         (recovery->network_returns > 0 && recovery->launches <= OUTAGES_EXCUSED);
    return decide(may_go_better ? DECIDE_LAUNCH : DECIDE_END_TRY);
}

/* The suspect whose spare has just failed in the same way, or NULL. */
static const struct host_state *find_cleared_host(const struct recovery *recovery,
                                                  const struct outcome *outcome)
{
    const struct event *end = &recovery->last_end;
    const struct host_state *suspect = host_states_find(&recovery->hosts, recovery->suspicion.host);
    if (!suspect || !suspect->successor || !cause_blames_rank(&outcome->cause))
        return NULL;
    bool is_same_place = !end->host || strcmp(end->host, suspect->successor->host->name) == 0;
    return is_same_place && end->number == recovery->suspicion.number ? suspect : NULL;
}

static bool is_restart_wanted(const struct recovery *recovery, const struct outcome *outcome)
{
    const struct job *job = recovery->job;
    unsigned class = outcome->cause.restart_on;
    /* A job that has never started is wrong, and would not start the next time either. */
    if (class == NO_RESTART || !recovery->has_started || recovery->must_end)
        return false;
    return (job->restart_on.causes & class) ||
           job->restart_on.codes[outcome->error.exit_code & 0xff];
}

static struct decision after_try(const struct recovery *recovery, const struct outcome *outcome)
{
    const struct job *job = recovery->job;
    if (outcome->error.exit_code == 0)
        return decide(DECIDE_STOP);
    const struct host_state *cleared = find_cleared_host(recovery, outcome);
    if (cleared)
        return (struct decision){DECIDE_RESTORE, .host = cleared};
    if (is_restart_wanted(recovery, outcome) && recovery->restarts <= job->restarts)
        return decide(recovery->stdin_is_used ? DECIDE_STOP_STDIN_USED : DECIDE_RESTART);
    bool could_go_on = outcome->cause.kind == CAUSE_HOST_LOST && job->restarts == 0 &&
                       host_states_slack(&recovery->hosts) > 0;
    return decide(could_go_on ? DECIDE_STOP_NEEDS_RESTARTS : DECIDE_STOP);
}

/* Only a spare can show whether the host was at fault. With fewer hosts, the failing rank might
 * simply not exist. */
static const struct host_state *find_suspect(const struct recovery *recovery)
{
    const struct event *end = &recovery->last_end;
    const struct host_state *host = host_states_find(&recovery->hosts, end->host);
    if (!host || host->status != HOST_IN_USE || recovery->streak < TRIES_TO_SUSPECT ||
        recovery->is_programs_fault[end->number & 0xff])
        return NULL;
    return host_states_count(&recovery->hosts, HOST_SPARE) > 0 ? host : NULL;
}

static struct decision before_restart(const struct recovery *recovery,
                                      const struct outcome *outcome)
{
    const struct host_state *suspect = find_suspect(recovery);
    if (suspect)
        return (struct decision){DECIDE_SUSPECT, .host = suspect};
    bool wants_check = outcome->doubts_hosts || recovery->job->health_check.command;
    /* If the programs did not start, after_launch() has already seen to the hosts. */
    struct decision next =
        outcome->started ? put_hosts_in_order(recovery, wants_check) : decide(DECIDE_NOTHING);
    if (next.kind != DECIDE_NOTHING)
        return next;
    bool lost_host = outcome->cause.kind == CAUSE_HOST_LOST;
    return (struct decision){DECIDE_BEGIN_TRY, .delay = lost_host ? 0 : recovery->delay};
}

struct decision recovery_next(const struct recovery *recovery, const struct outcome *outcome)
{
    switch (recovery->stage) {
    case TRY_NEW:
        return before_launch(recovery);
    case TRY_JUDGED:
        return after_launch(recovery, outcome);
    case TRY_OVER:
        return after_try(recovery, outcome);
    case TRY_RESTARTING:
        return before_restart(recovery, outcome);
    }
    return decide(DECIDE_STOP);
}
