#include "report/document.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "inspect/format.h"
#include "inspect/groups.h"
#include "report/findings.h"
#include "util/statistics.h"

enum { MOST_ROWS = 7, MOST_HOSTS_DRAWN = 6, MEDIAN_SAMPLE = 2000 };

/* A rank stands out when it is further from the median than `margin`, and `factor` times as large
 * or as small. */
static const struct {
    double margin, factor;
} unlike[MEASURE_COUNT] = {
    [MEASURE_CORES_HELD] = {0.1, 1},     [MEASURE_CORES_USED] = {0.3, 1.4},
    [MEASURE_BUSY_THREADS] = {1.5, 1.5}, [MEASURE_CPU_WAIT] = {0.15, 1.5},
    [MEASURE_PEER_WAIT] = {0.15, 1.5},   [MEASURE_IO_WAIT] = {0.15, 1.5},
    [MEASURE_MEMORY] = {64 << 20, 2},    [MEASURE_READ] = {256 << 20, 4},
    [MEASURE_WRITTEN] = {256 << 20, 4},
};

static json_t *json_of_number(double value)
{
    return isfinite(value) ? json_real(round(value * 1000) / 1000) : json_null();
}

static json_t *json_of_whole(double value)
{
    return isfinite(value) ? json_integer(llround(fmin(value, 1e18))) : json_null();
}

static json_t *json_of_measure(enum measure measure, double value)
{
    return measure >= MEASURE_MEMORY || measure == MEASURE_BUSY_THREADS ? json_of_whole(value)
                                                                        : json_of_number(value);
}

void document_add_rank(json_t *object, const struct measures *measures, int rank)
{
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
        if (!json_object_get(object, measure_names[measure]))
            json_object_set_new(object, measure_names[measure],
                                json_of_measure(measure, measures->values[measure][rank]));
}

/* Releases `fields`. */
static void add_fields(json_t *object, json_t *fields)
{
    json_object_update(object, fields);
    json_decref(fields);
}

static json_t *describe_group(struct group group, const struct measures *measures)
{
    AUTO_FREE char *ranks = group_ranks(group, SIZE_MAX);
    AUTO_FREE char *hosts = group_hosts(group, measures->hosts, SIZE_MAX);
    return json_pack("{ss so}", "ranks", ranks, "hosts", format_json_text(hosts));
}

static json_t *describe_findings(const struct findings *findings, const struct measures *measures)
{
    json_t *list = json_array();
    FOR_EACH (finding, findings->items, findings->count) {
        json_t *object = json_pack("{ss}", "kind", finding->kind);
        add_fields(object,
                   describe_group((struct group){finding->ranks, finding->rank_count}, measures));
        add_fields(object, json_pack("{so so ss so}", "text", format_json_text(finding->text),
                                     "advice", format_json_text(finding->advice), "key",
                                     finding->key, "waste_share", json_of_number(finding->waste)));
        json_array_append_new(list, object);
    }
    return list;
}

/* An even sample of a large job does. */
static double median_of(const float *values, int count)
{
    AUTO_FREE double *known = xcalloc((size_t)count, sizeof(*known));
    int known_count = 0;
    for (int i = 0; i < count; i += count / MEDIAN_SAMPLE | 1)
        if (!isnan(values[i]))
            known[known_count++] = values[i];
    return upper_median(known, known_count);
}

/* A number for each rank, the same for those that are alike. Its lowest bits are for the findings
 * that name the rank. The caller frees the array. */
static uint64_t *classify(const struct measures *measures, const struct findings *findings)
{
    const struct job_usage *usage = measures->usage;
    uint64_t *kinds = xcalloc((size_t)usage->rank_count, sizeof(*kinds));
    for (int rank = 0; rank < usage->rank_count; rank++)
        kinds[rank] = (uint64_t)usage->ranks[rank].role;
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        double usual = median_of(measures->values[measure], usage->rank_count);
        for (int rank = 0; rank < usage->rank_count; rank++) {
            double value = measures->values[measure][rank];
            enum oddity oddity =
                oddity_of(value, usual, unlike[measure].margin, unlike[measure].factor);
            kinds[rank] = 4 * kinds[rank] + (isnan(value) ? 3 : oddity);
        }
    }
    for (int rank = 0; rank < usage->rank_count; rank++)
        kinds[rank] <<= findings->count;
    for (int i = 0; i < findings->count; i++)
        FOR_EACH (rank, findings->items[i].ranks, findings->items[i].rank_count)
            kinds[*rank] |= UINT64_C(1) << i;
    return kinds;
}

static int by_kind(int a, int b, const void *context)
{
    const uint64_t *kinds = context;
    return (kinds[a] > kinds[b]) - (kinds[a] < kinds[b]);
}

/* If there are too many groups, the largest keeps its row. Then come the smallest that a finding
 * names, and then the smallest others. The rest share a row. */
static struct groups find_rows(const struct measures *measures, const struct findings *findings)
{
    AUTO_FREE uint64_t *kinds = classify(measures, findings);
    struct groups groups = groups_find(measures->usage->rank_count, by_kind, kinds);
    if (groups.count <= MOST_ROWS)
        return groups;
    uint64_t named = (UINT64_C(1) << findings->count) - 1;
    int rows_left = MOST_ROWS - 2;
    for (int pass = 0; pass < 2; pass++) {
        FOR_EACH (group, groups.items, groups.count - 1) {
            bool is_named = kinds[group->ranks[0]] & named;
            if (is_named != (pass == 0) || rows_left-- > 0)
                continue;
            /* The bits of the findings stay clear, so the second pass meets this group again. */
            FOR_EACH (rank, group->ranks, group->count)
                kinds[*rank] = ~named;
        }
    }
    groups_clear(&groups);
    return groups_find(measures->usage->rank_count, by_kind, kinds);
}

static json_t *describe_rows(const struct measures *measures, const struct findings *findings)
{
    SCOPED(groups) groups = find_rows(measures, findings);
    json_t *rows = json_array();
    FOR_EACH (group, groups.items, groups.count) {
        json_t *row = describe_group(*group, measures);
        for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
            float least = NAN, most = NAN;
            FOR_EACH (rank, group->ranks, group->count) {
                least = fminf(least, measures->values[measure][*rank]);
                most = fmaxf(most, measures->values[measure][*rank]);
            }
            json_object_set_new(row, measure_names[measure],
                                isnan(least) ? json_null()
                                             : json_pack("[oo]", json_of_measure(measure, least),
                                                         json_of_measure(measure, most)));
        }
        json_array_append_new(rows, row);
    }
    return rows;
}

static const struct gap {
    int traits;
    const char *measure, *reason;
} gaps[] = {
    {TRAIT_LACKS_SCHEDSTAT | TRAIT_LACKS_CHILDREN, "threads and waits",
     "this kernel's /proc has no schedstat or no children"},
    {TRAIT_LACKS_PERF, "waits in MPI",
     "the host refuses perf_event_open (kernel.perf_event_paranoid above 2, or a container's "
     "rules)"},
    {TRAIT_LACKS_PTRACE, "waits in collectives, and for network file systems",
     "the host hides /proc/PID/syscall (kernel.yama.ptrace_scope above 1)"},
    {TRAIT_LACKS_PAGE_PLACES, "NUMA placement",
     "the host refuses move_pages, or its NUMA balancing hides most of the pages"},
    {TRAIT_USES_GPU, "the use of GPUs, and waits in PyTorch's collectives",
     "dlaunch measures nothing on a GPU"},
};

static json_t *describe_gaps(const struct measures *measures)
{
    const struct job_usage *usage = measures->usage;
    json_t *list = json_array();
    FOR_EACH (gap, gaps, LENGTH_OF(gaps)) {
        AUTO_FREE int *ranks = NULL;
        int count = 0;
        for (int i = 0; i < usage->rank_count; i++)
            if ((usage->ranks[i].reading.traits | (usage->ranks[i].has_gpu ? TRAIT_USES_GPU : 0)) &
                gap->traits)
                *ARRAY_ADD(ranks, count) = i;
        if (count == 0)
            continue;
        json_t *object = json_pack("{ss ss}", "measure", gap->measure, "reason", gap->reason);
        add_fields(object, describe_group((struct group){ranks, count}, measures));
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *describe_memory(const struct job_usage *usage)
{
    static const char *const sources[] = {
        [LIMIT_OF_HOST] = "host", [LIMIT_OF_CGROUP] = "cgroup", [LIMIT_OF_REQUEST] = "request"};
    const struct host_usage *fullest = NULL;
    double highest = 0;
    FOR_EACH (host, usage->hosts, usage->host_count) {
        double share =
            timeline_peak_memory(&host->figures.timeline) / host_memory_limit(host).bytes;
        if (share > highest) {
            highest = share;
            fullest = host;
        }
    }
    if (!fullest)
        return json_null();
    struct memory_limit limit = host_memory_limit(fullest);
    return json_pack("{so so so ss}", "host", format_json_text(fullest->name), "peak_bytes",
                     json_of_whole(timeline_peak_memory(&fullest->figures.timeline)), "limit_bytes",
                     json_of_whole(limit.bytes), "limit_of", sources[limit.source]);
}

/* The last slot is left out if it has hardly begun, since its rates would be wild. */
static json_t *describe_timeline(const struct measures *measures)
{
    struct timeline sum = measures->timeline;
    double length = timeline_slot_seconds(&sum);
    json_t *cores = json_array(), *waiting = json_array(), *memory = json_array();
    for (int i = 0; i < sum.count && (i == 0 || measures->seconds > (i + 0.5) * length); i++) {
        double seconds = fmin(length, measures->seconds - i * length);
        json_array_append_new(cores, json_of_number(fmax(0, sum.slots[i].cpu_seconds / seconds)));
        json_array_append_new(waiting, json_of_number(fmax(0, sum.slots[i].peer_wait / seconds)));
        json_array_append_new(memory, json_of_whole(sum.slots[i].memory));
    }
    return json_pack("{sf so so so}", "step_seconds", length, "cores_used", cores, "ranks_waiting",
                     waiting, "memory_bytes", memory);
}

struct seating {
    const struct rank_usage *all;
    const int *ranks; /* those of one host */
};

static int by_seat(int a, int b, const void *context)
{
    const struct seating *seating = context;
    return strverscmp(seating->all[seating->ranks[a]].cpus, seating->all[seating->ranks[b]].cpus);
}

static int by_first_cpu(const void *a, const void *b, void *seating)
{
    return by_seat(((const struct group *)a)->ranks[0], ((const struct group *)b)->ranks[0],
                   seating);
}

static json_t *describe_seats(const struct measures *measures, int host)
{
    const struct job_usage *usage = measures->usage;
    AUTO_FREE int *ranks = NULL;
    int count = 0;
    for (int rank = 0; rank < usage->rank_count; rank++)
        if (usage->ranks[rank].host == host)
            *ARRAY_ADD(ranks, count) = rank;
    json_t *seats = json_array();
    if (count == 0)
        return seats;
    struct seating seating = {usage->ranks, ranks};
    SCOPED(groups) groups = groups_find(count, by_seat, &seating);
    qsort_r(groups.items, (size_t)groups.count, sizeof(*groups.items), by_first_cpu, &seating);
    for (int i = 0; i < count; i++)
        groups.ranks[i] = ranks[groups.ranks[i]];
    FOR_EACH (group, groups.items, groups.count) {
        double used = 0;
        FOR_EACH (rank, group->ranks, group->count)
            used += measures->values[MEASURE_CORES_USED][*rank];
        const struct rank_usage *first = &usage->ranks[group->ranks[0]];
        AUTO_FREE char *list = group_ranks(*group, SIZE_MAX);
        json_array_append_new(seats, json_pack("{ss so so so}", "ranks", list, "cpus",
                                               format_json_text(first->cpus), "numa",
                                               format_json_text(first->numa), "cores_used",
                                               json_of_number(used)));
    }
    return seats;
}

/* Only a few hosts are described: the first that each finding names, and then the job's first. */
static json_t *describe_layout(const struct measures *measures, const struct findings *findings)
{
    const struct job_usage *usage = measures->usage;
    AUTO_FREE bool *is_chosen = xcalloc((size_t)usage->host_count, sizeof(*is_chosen));
    for (int i = 0, chosen = 0;
         i < findings->count + usage->host_count && chosen < MOST_HOSTS_DRAWN; i++) {
        int host = i < findings->count ? usage->ranks[findings->items[i].ranks[0]].host
                                       : i - findings->count;
        chosen += !is_chosen[host];
        is_chosen[host] = true;
    }
    json_t *hosts = json_array();
    for (int i = 0; i < usage->host_count; i++) {
        if (!is_chosen[i])
            continue;
        const struct host_usage *host = &usage->hosts[i];
        json_t *percents = json_array();
        FOR_EACH (percent, host->figures.busy_percents, host->figures.cpu_count)
            json_array_append_new(percents, json_integer(*percent));
        json_array_append_new(hosts,
                              json_pack("{so so so}", "host", format_json_text(host->name), "seats",
                                        describe_seats(measures, i), "cpu_busy_percent", percents));
    }
    return hosts;
}

json_t *document_of(const struct measures *measures, const char *name, const char *id,
                    bool is_running)
{
    const struct job_usage *usage = measures->usage;
    SCOPED(findings) findings = findings_of(measures);
    double held = 0, cpu_seconds = 0, watched = 0;
    for (int rank = 0; rank < usage->rank_count; rank++) {
        const float *figures = usage->ranks[rank].reading.figures;
        held += figures[FIGURE_SECONDS] > 0 ? measures->values[MEASURE_CORES_HELD][rank] : 0;
        cpu_seconds += figures[FIGURE_CPU_SECONDS];
        watched = fmax(watched, figures[FIGURE_WATCHED_SECONDS]);
    }
    return json_pack(
        "{ss si so ss sb sb so sb si si so so so so so so so so}", "format", REPORT_FORMAT,
        "version", 1, "name", format_json_text(name), "job_id", id, "running", is_running,
        "succeeded", usage->has_succeeded, "seconds", json_of_number(measures->seconds), "judged",
        watched >= LEAST_WATCHED_SECONDS, "rank_count", usage->rank_count, "host_count",
        usage->host_count, "cores_held", json_of_number(held), "cores_used",
        json_of_number(cpu_seconds / measures->seconds), "memory", describe_memory(usage),
        "findings", describe_findings(&findings, measures), "missing", describe_gaps(measures),
        "rows", describe_rows(measures, &findings), "timeline", describe_timeline(measures),
        "layout", describe_layout(measures, &findings));
}
