#include "report/findings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/groups.h"
#include "util/error.h"

enum { LIST_WIDTH = 28 };

/* Busy threads that wait for a CPU this long are crowded. Three threads on two cores wait a third.
 */
static const double CROWDED_SHARE = 0.18;

/* A rank that uses no more than this share of its cores leaves them idle. */
static const double IDLE_SHARE = 0.55;

static const double IO_SHARE = 0.5;

static const float *figures_of(const struct measures *measures, int rank)
{
    return measures->usage->ranks[rank].reading.figures;
}

bool rank_is_judged(const struct measures *measures, int rank)
{
    return figures_of(measures, rank)[FIGURE_WATCHED_SECONDS] >= LEAST_WATCHED_SECONDS;
}

struct finding *findings_add(struct findings *findings, const char *kind,
                             const struct measures *measures, rank_test *test, const void *context)
{
    struct finding finding = {.kind = kind};
    for (int rank = 0; rank < measures->usage->rank_count; rank++)
        if (test(measures, rank, context))
            *ARRAY_ADD(finding.ranks, finding.rank_count) = rank;
    if (finding.rank_count == 0)
        return NULL;
    *ARRAY_ADD(findings->items, findings->count) = finding;
    return &findings->items[findings->count - 1];
}

char *finding_subject(const struct finding *finding, const struct measures *measures)
{
    return group_name((struct group){finding->ranks, finding->rank_count}, measures->hosts,
                      LIST_WIDTH);
}

const char *finding_verb(const struct finding *finding, const char *singular, const char *plural)
{
    return finding->rank_count == 1 ? singular : plural;
}

double finding_figure(const struct finding *finding, const struct measures *measures,
                      enum figure figure)
{
    double sum = 0;
    FOR_EACH (rank, finding->ranks, finding->rank_count)
        sum += figures_of(measures, *rank)[figure];
    return sum / finding->rank_count;
}

double finding_measure(const struct finding *finding, const struct measures *measures,
                       enum measure measure)
{
    double sum = 0;
    FOR_EACH (rank, finding->ranks, finding->rank_count)
        sum += measures->values[measure][*rank];
    return sum / finding->rank_count;
}

/* Ranks that wait for each other are all as slow as the slowest. */
static double share_of_job(const struct finding *finding, const struct measures *measures)
{
    bool are_coupled = !isnan(measures->values[MEASURE_PEER_WAIT][finding->ranks[0]]);
    return are_coupled ? 1 : (double)finding->rank_count / measures->usage->rank_count;
}

enum crowding {
    NOT_CROWDED,
    BY_OWN_THREADS,
    BY_OWN_BINDING,
    BY_OTHER_RANKS,
    BY_OTHER_PROCESSES,
    CROWDING_COUNT
};

bool rank_is_crowded(const struct measures *measures, int rank)
{
    return rank_is_judged(measures, rank) &&
           measures->values[MEASURE_CPU_WAIT][rank] >= CROWDED_SHARE;
}

static enum crowding crowding_of(const struct measures *measures, int index)
{
    const struct rank_usage *rank = &measures->usage->ranks[index];
    const float *figures = rank->reading.figures;
    if (!rank_is_crowded(measures, index))
        return NOT_CROWDED;
    if (figures[FIGURE_SELF_BOUND_WAIT] > figures[FIGURE_CPU_WAIT] / 2)
        return BY_OWN_BINDING;
    if (figures[FIGURE_OUTNUMBERED_WAIT] > figures[FIGURE_CPU_WAIT] / 2)
        return BY_OWN_THREADS;
    if (rank->sharers > rank->cpu_count)
        return BY_OTHER_RANKS;
    bool threads_add_up = figures[FIGURE_BUSY_SECONDS] * (float)rank->sharers >
                          1.1F * (float)rank->cpu_count * figures[FIGURE_WATCHED_SECONDS];
    return threads_add_up ? BY_OWN_THREADS : BY_OTHER_PROCESSES;
}

static bool is_crowded_by(const struct measures *measures, int rank, const void *cause)
{
    return crowding_of(measures, rank) == *(const enum crowding *)cause;
}

/* Returns the cause in words, and fills in the advice. */
static char *explain_crowding(struct finding *finding, const struct measures *measures,
                              enum crowding cause)
{
    const struct rank_usage *first = &measures->usage->ranks[finding->ranks[0]];
    int threads = (int)first->reading.figures[FIGURE_BUSY_THREADS];
    int cores = (int)ceilf(measures->values[MEASURE_CORES_HELD][finding->ranks[0]]);
    int bound_to = (int)first->reading.figures[FIGURE_SELF_BOUND_CPUS];
    switch (cause) {
    case BY_OWN_THREADS:
        finding->key = "placement.cpus_per_rank";
        if (threads <= cores) {
            finding->advice =
                xstrdup("raise placement.cpus_per_rank, or start fewer threads and processes");
            return xstrdup("at times, the job has more busy threads than CPUs");
        }
        finding->advice = xasprintf("raise placement.cpus_per_rank to %d, or have the program "
                                    "start %d thread%s (env.OMP_NUM_THREADS)",
                                    threads, cores, plural(cores));
        return xasprintf("%d busy threads share %d core%s", threads, cores, plural(cores));
    case BY_OWN_BINDING:
        finding->key = "placement.omp_proc_bind";
        finding->advice =
            xstrdup("set placement.omp_proc_bind to close, and look for what else binds threads: "
                    "KMP_AFFINITY, GOMP_CPU_AFFINITY, taskset or the program");
        return xasprintf("%d busy threads are bound to %d of the rank's %d CPUs", threads, bound_to,
                         first->cpu_count);
    case BY_OTHER_RANKS:
        finding->key = "ranks";
        finding->advice = xstrdup("lower ranks, or add hosts");
        return xasprintf("%d ranks share %d CPU%s", first->sharers, first->cpu_count,
                         plural(first->cpu_count));
    default:
        finding->key = "placement.reserved_cpus";
        finding->advice = xasprintf("look for that process with top; to avoid its CPUs, set "
                                    "placement.reserved_cpus (rank %d runs on CPUs %.40s)",
                                    finding->ranks[0], first->cpus);
        return xstrdup("another process runs on the same CPUs, or a CPU quota applies");
    }
}

static void find_crowding(struct findings *findings, const struct measures *measures,
                          enum crowding cause)
{
    struct finding *finding =
        findings_add(findings, "crowded_cpus", measures, is_crowded_by, &cause);
    if (!finding)
        return;
    double share = finding_measure(finding, measures, MEASURE_CPU_WAIT);
    AUTO_FREE char *subject = finding_subject(finding, measures);
    AUTO_FREE char *reason = explain_crowding(finding, measures, cause);
    finding->text = xasprintf("%s %s for a CPU %.0f%% of the time: %s", subject,
                              finding_verb(finding, "waits", "wait"), 100 * share, reason);
    bool is_meant = cause == BY_OTHER_RANKS && measures->usage->means_to_oversubscribe;
    finding->waste = is_meant ? 0 : share * share_of_job(finding, measures);
}

bool rank_waits_for_io(const struct measures *measures, int rank, const void *unused)
{
    (void)unused;
    return rank_is_judged(measures, rank) && measures->values[MEASURE_IO_WAIT][rank] >= IO_SHARE;
}

static void find_io_wait(struct findings *findings, const struct measures *measures)
{
    struct finding *finding = findings_add(findings, "io_wait", measures, rank_waits_for_io, NULL);
    if (!finding)
        return;
    double share = finding_measure(finding, measures, MEASURE_IO_WAIT);
    AUTO_FREE char *subject = finding_subject(finding, measures);
    finding->text = xasprintf("%s %s %.0f%% of the time reading and writing", subject,
                              finding_verb(finding, "spends", "spend"), 100 * share);
    finding->key = "host_setup";
    finding->advice = xstrdup("copy the input to the host's own disk in host_setup and work in "
                              "$DLAUNCH_SCRATCH, or read and write less often");
    finding->waste = share * share_of_job(finding, measures);
}

/* A rank that only sleeps needs other advice than more threads. Little use of the CPUs is normal
 * beside a GPU, and where a rank is held back, that cause is the finding. */
static bool leaves_cores_idle(const struct measures *measures, int index, const void *unused)
{
    const struct rank_usage *rank = &measures->usage->ranks[index];
    if (rank->roams || rank->is_daemon || rank_uses_gpu(rank))
        return false;
    if (!rank_is_judged(measures, index) || rank_is_crowded(measures, index) ||
        rank_waits_for_io(measures, index, unused))
        return false;
    double held = measures->values[MEASURE_CORES_HELD][index],
           used = measures->values[MEASURE_CORES_USED][index];
    return held >= 2 && used >= 0.5 && used <= IDLE_SHARE * held;
}

static void find_idle_cores(struct findings *findings, const struct measures *measures)
{
    struct finding *finding =
        findings_add(findings, "idle_cpus", measures, leaves_cores_idle, NULL);
    if (!finding)
        return;
    double held = finding_measure(finding, measures, MEASURE_CORES_HELD),
           used = finding_measure(finding, measures, MEASURE_CORES_USED);
    long threads = lround(fmax(1, finding_figure(finding, measures, FIGURE_BUSY_THREADS)));
    AUTO_FREE char *subject = finding_subject(finding, measures);
    finding->text =
        xasprintf("%s %s %.1f of %s %.0f cores, with %ld busy thread%s", subject,
                  finding_verb(finding, "uses", "each use"), used,
                  finding_verb(finding, "its", "their"), held, threads, plural(threads));
    finding->key = "placement.cpus_per_rank";
    finding->advice = xasprintf("set placement.cpus_per_rank to %.0f and run more ranks, or have "
                                "the program use more threads",
                                ceil(used - 0.1));
    finding->waste = (1 - used / held) * finding->rank_count / measures->usage->rank_count;
}

static int by_waste(const void *a, const void *b)
{
    const struct finding *first = a, *second = b;
    int order = (first->waste < second->waste) - (first->waste > second->waste);
    return order ? order : strcmp(first->text, second->text);
}

struct findings findings_of(const struct measures *measures)
{
    struct findings findings = {0};
    findings_add_of_slow_ranks(&findings, measures);
    for (enum crowding cause = BY_OWN_THREADS; cause < CROWDING_COUNT; cause++)
        find_crowding(&findings, measures, cause);
    find_idle_cores(&findings, measures);
    find_io_wait(&findings, measures);
    findings_add_of_memory(&findings, measures);
    if (findings.count > 1)
        qsort(findings.items, (size_t)findings.count, sizeof(*findings.items), by_waste);
    return findings;
}

void findings_clear(struct findings *findings)
{
    FOR_EACH (finding, findings->items, findings->count) {
        free(finding->ranks);
        free(finding->text);
        free(finding->advice);
    }
    free(findings->items);
}

/* Where more ranks than CPUs are meant to run, only a rank's own threads count against it. */
static bool will_be_crowded(const struct job_usage *usage, const struct rank_usage *rank)
{
    double sharers =
        usage->means_to_oversubscribe && rank->sharers > rank->cpu_count ? 1 : rank->sharers;
    return rank->stated_threads > 1 && rank->stated_threads * sharers > rank->cpu_count;
}

char *findings_foresee_crowding(const struct job_usage *usage)
{
    AUTO_FREE int *ranks = NULL;
    int count = 0;
    for (int rank = 0; rank < usage->rank_count; rank++)
        if (will_be_crowded(usage, &usage->ranks[rank]))
            *ARRAY_ADD(ranks, count) = rank;
    if (count == 0)
        return NULL;
    const struct rank_usage *first = &usage->ranks[ranks[0]];
    AUTO_FREE char *list = group_ranks((struct group){ranks, count}, LIST_WIDTH);
    int cpus = first->sharers > first->cpu_count ? 1 : first->cpu_count / first->sharers;
    return xasprintf("OMP_NUM_THREADS is %d, but rank%s %s %s only %d CPU%s%s; lower "
                     "OMP_NUM_THREADS, or raise placement.cpus_per_rank",
                     first->stated_threads, plural(count), list, count == 1 ? "has" : "have", cpus,
                     plural(cpus), count == 1 ? "" : " each");
}
