/* The finding about ranks that hold up the others. Only ranks of one role are compared, since roles
 * may have nothing to do with each other. */
#include <math.h>
#include <stdlib.h>

#include "report/findings.h"
#include "util/duration.h"
#include "util/statistics.h"

/* A slow rank works at least this many times as long as the typical one. */
static const double SLOW_FACTOR = 1.1;

/* Of ranks that do not wait for each other, a late one runs this many times as long. */
static const double LATE_FACTOR = 1.5;

struct comparison {
    int first, end; /* the role's ranks */
    double usual;   /* the typical rank's share of waiting, or its seconds */
    double bound;   /* that a slow rank is past */
    double usual_cpu_wait;
};

static bool shows_waiting(const struct measures *measures, int rank)
{
    return rank_is_judged(measures, rank) && !isnan(measures->values[MEASURE_PEER_WAIT][rank]);
}

/* Where I/O or crowding accounts for a rank's being slow, that cause is the finding. */
static bool is_slow(const struct measures *measures, int rank, const void *context)
{
    const struct comparison *role = context;
    if (rank < role->first || rank >= role->end || !shows_waiting(measures, rank))
        return false;
    double wait = measures->values[MEASURE_PEER_WAIT][rank];
    if (rank_is_crowded(measures, rank))
        wait += fmax(0, measures->values[MEASURE_CPU_WAIT][rank] - role->usual_cpu_wait);
    return wait <= role->bound && !rank_waits_for_io(measures, rank, NULL);
}

/* The shares rest on samples. Of many equal ranks, one always seems to wait less by chance. */
static double reach_of_chance(double share, double samples, int rank_count)
{
    double deviation = sqrt(share * (1 - share) / fmax(1, samples));
    return deviation * (1.5 + sqrt(2 * log(rank_count)));
}

/* While a program loads or saves, no rank waits, and that time would hide how unevenly they work in
 * between. So this is the share of the run in which any waiting goes on. If that is little, the
 * waiting is a single delay, which must be large for the whole run to count. */
static double share_of_exchange(const struct measures *measures)
{
    const struct timeline *timeline = &measures->timeline;
    double length = timeline_slot_seconds(timeline), seconds = 0;
    FOR_EACH (slot, timeline->slots, timeline->count)
        seconds += slot->peer_wait > 0.02 * length * measures->usage->rank_count ? length : 0;
    double share = seconds / measures->seconds;
    return share >= 0.4 ? fmin(1, share) : 1;
}

/* The time in which a rank's threads, on average, neither computed nor waited for a CPU, for I/O or
 * for other ranks. A wait in MPI keeps one core busy, whereas a framework's collectives sleep. */
static double idle_seconds(const struct measures *measures, int rank)
{
    const struct reading *reading = &measures->usage->ranks[rank].reading;
    const float *figures = reading->figures;
    double spinning = reading->traits & TRAIT_USES_COLLECTIVES ? 0 : figures[FIGURE_PEER_WAIT];
    double threads =
        fmax(1, fminf(figures[FIGURE_BUSY_THREADS], measures->values[MEASURE_CORES_HELD][rank]));
    double computing = fmax(0, figures[FIGURE_CPU_SECONDS] - spinning) / threads;
    return fmax(0, figures[FIGURE_SECONDS] - computing - figures[FIGURE_CPU_WAIT] -
                       figures[FIGURE_IO_WAIT] - figures[FIGURE_PEER_WAIT]);
}

/* Idle time that the typical rank has too holds up nobody. */
static double share_of_extra_idling(const struct finding *finding, const struct measures *measures,
                                    const struct comparison *role)
{
    int count = role->end - role->first;
    AUTO_FREE double *idle = xcalloc((size_t)count, sizeof(*idle));
    for (int i = 0; i < count; i++)
        idle[i] = idle_seconds(measures, role->first + i);
    double own = 0;
    FOR_EACH (rank, finding->ranks, finding->rank_count)
        own += idle[*rank - role->first] / finding->rank_count;
    return (own - lower_median(idle, count)) / finding_figure(finding, measures, FIGURE_SECONDS);
}

static void advise(struct finding *finding, const struct measures *measures,
                   const struct comparison *role, double lost_share)
{
    double io = finding_measure(finding, measures, MEASURE_IO_WAIT);
    if (io > lost_share / 2) {
        finding->key = "host_setup";
        finding->advice =
            xasprintf("reading and writing take %.0f%% of the time there: copy the input to the "
                      "host's own disk in host_setup, or let all ranks share the I/O",
                      100 * io);
    } else if (share_of_extra_idling(finding, measures, role) > lost_share / 2) {
        bool has_gpu = rank_uses_gpu(&measures->usage->ranks[finding->ranks[0]]);
        finding->key = "command";
        finding->advice =
            xasprintf("the CPU is often idle there; while the job runs, dlaunch stacks "
                      "shows what the program waits for%s",
                      has_gpu ? "; if that is the GPU, divide the work more evenly" : "");
    } else if (measures->usage->host_count == 1) {
        finding->key = "command";
        finding->advice = xstrdup("divide the work more evenly");
    } else {
        finding->key = "hosts";
        finding->advice = xasprintf("divide the work more evenly; if other ranks are also slow on "
                                    "%s, remove that host from hosts",
                                    measures->hosts[finding->ranks[0]]);
    }
}

/* All ranks run equally long, so the one that waits least is the one that the others wait for. */
static bool find_by_waiting(struct findings *findings, const struct measures *measures,
                            struct comparison role)
{
    AUTO_FREE double *waits = xcalloc((size_t)(role.end - role.first), sizeof(*waits));
    AUTO_FREE double *cpu_waits = xcalloc((size_t)(role.end - role.first), sizeof(*cpu_waits));
    int count = 0;
    double samples = 0;
    for (int rank = role.first; rank < role.end; rank++) {
        if (!shows_waiting(measures, rank))
            continue;
        cpu_waits[count] = measures->values[MEASURE_CPU_WAIT][rank];
        waits[count++] = measures->values[MEASURE_PEER_WAIT][rank];
        samples += measures->usage->ranks[rank].reading.figures[FIGURE_PEER_SAMPLES];
    }
    if (count < 2)
        return false;
    role.usual = upper_median(waits, count);
    role.usual_cpu_wait = lower_median(cpu_waits, count);
    double exchange = share_of_exchange(measures);
    double usual_work = fmax(exchange - role.usual, exchange / 2);
    double least_gap =
        fmax((SLOW_FACTOR - 1) * usual_work, reach_of_chance(role.usual, samples / count, count));
    role.bound = role.usual - fmax(least_gap, (role.usual - waits[0]) / 2);
    struct finding *finding = findings_add(findings, "slow_rank", measures, is_slow, &role);
    if (!finding)
        return false;

    double own = finding_measure(finding, measures, MEASURE_PEER_WAIT);
    bool has_collectives =
        measures->usage->ranks[finding->ranks[0]].reading.traits & TRAIT_USES_COLLECTIVES;
    AUTO_FREE char *subject = finding_subject(finding, measures);
    finding->text = xasprintf(
        "%s %s up the job: the other ranks wait in %s %.0f%% of the time, while %s only %.0f%%",
        subject, finding_verb(finding, "holds", "hold"), has_collectives ? "collectives" : "MPI",
        100 * role.usual, finding_verb(finding, "it waits", "they wait"), 100 * own);
    advise(finding, measures, &role, role.usual - own);
    finding->waste = (role.usual - own) * count / measures->usage->rank_count;
    return true;
}

static bool is_late(const struct measures *measures, int rank, const void *context)
{
    const struct comparison *role = context;
    return rank >= role->first && rank < role->end &&
           measures->usage->ranks[rank].reading.figures[FIGURE_SECONDS] > role->bound &&
           measures->values[MEASURE_CORES_USED][rank] >= 0.5 && !rank_is_crowded(measures, rank);
}

/* Ranks that do not wait for each other simply exit, and leave their cores idle. */
static bool find_by_exits(struct findings *findings, const struct measures *measures,
                          struct comparison role)
{
    int count = role.end - role.first;
    AUTO_FREE double *seconds = xcalloc((size_t)count, sizeof(*seconds));
    for (int i = 0; i < count; i++)
        seconds[i] = measures->usage->ranks[role.first + i].reading.figures[FIGURE_SECONDS];
    role.usual = lower_median(seconds, count);
    role.bound = fmax(LATE_FACTOR * role.usual, role.usual + LEAST_WATCHED_SECONDS);
    struct finding *finding = seconds[count - 1] > role.bound
                                  ? findings_add(findings, "slow_rank", measures, is_late, &role)
                                  : NULL;
    if (!finding)
        return false;

    double own = finding_figure(finding, measures, FIGURE_SECONDS);
    AUTO_FREE char *subject = finding_subject(finding, measures);
    AUTO_FREE char *own_time = duration_describe(own);
    AUTO_FREE char *usual_time = duration_describe(role.usual);
    finding->text =
        xasprintf("%s %s up the job: the other ranks were done after %s, but %s took %s", subject,
                  finding_verb(finding, "holds", "hold"), usual_time,
                  finding_verb(finding, "it", "they"), own_time);
    advise(finding, measures, &role, 1 - role.usual / own);
    finding->waste = (own - role.usual) / measures->seconds * (count - finding->rank_count) /
                     measures->usage->rank_count;
    return true;
}

/* The first role with a slow rank has the finding, so that the report stays short. */
void findings_add_of_slow_ranks(struct findings *findings, const struct measures *measures)
{
    const struct job_usage *usage = measures->usage;
    for (struct comparison role = {0}; role.first < usage->rank_count; role.first = role.end) {
        while (role.end < usage->rank_count &&
               usage->ranks[role.end].role == usage->ranks[role.first].role)
            role.end++;
        if (usage->ranks[role.first].is_daemon)
            continue;
        if (find_by_waiting(findings, measures, role) ||
            (usage->has_succeeded && find_by_exits(findings, measures, role)))
            return;
    }
}
