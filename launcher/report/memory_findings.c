/* The findings about memory: how much there is of it, and where it lies. */
#include <math.h>
#include <stdlib.h>

#include "inspect/format.h"
#include "report/findings.h"
#include "util/duration.h"

static const double MIB = 1 << 20, GIB = 1 << 30;

/* Shares of the limit, and of the request. */
static const double NEAR_SHARE = 0.8, FAR_SHARE = 0.25;

/* A request for this share of a host's memory comes with the whole host, and costs nothing more. */
static const double WHOLE_HOST_SHARE = 0.85;

static const double REMOTE_SHARE = 0.3;

static double peak_of(const struct host_usage *host)
{
    return timeline_peak_memory(&host->figures.timeline);
}

/* Advice errs on the safe side, so it counts the shared memory that may be another job's too. */
static double need_of(const struct host_usage *host)
{
    return peak_of(host) + (double)host->figures.loose_memory;
}

/* A round figure as batch.memory takes it, with room for the launcher and to spare. The caller
 * frees it. */
static char *request_for(double peak)
{
    double wanted = 1.35 * peak + 100 * MIB;
    return wanted < 2 * GIB ? xasprintf("%.0fM", 100 * ceil(wanted / MIB / 100))
                            : xasprintf("%.0fG", ceil(wanted / GIB));
}

static const struct host_usage *fullest_host(const struct finding *finding,
                                             const struct job_usage *usage)
{
    const struct host_usage *fullest = &usage->hosts[usage->ranks[finding->ranks[0]].host];
    FOR_EACH (rank, finding->ranks, finding->rank_count) {
        const struct host_usage *host = &usage->hosts[usage->ranks[*rank].host];
        fullest = need_of(host) > need_of(fullest) ? host : fullest;
    }
    return fullest;
}

/* The limit is the host's. A rank that holds far less than its part of the whole is not named. */
static bool fills_its_host(const struct measures *measures, int rank, const void *unused)
{
    (void)unused;
    const struct host_usage *host = &measures->usage->hosts[measures->usage->ranks[rank].host];
    return peak_of(host) > NEAR_SHARE * host_memory_limit(host).bytes &&
           measures->values[MEASURE_MEMORY][rank] > peak_of(host) / host->rank_count / 2;
}

static bool find_near_limit(struct findings *findings, const struct measures *measures)
{
    struct finding *finding = findings_add(findings, "memory", measures, fills_its_host, NULL);
    if (!finding)
        return false;
    const struct host_usage *host = fullest_host(finding, measures->usage);
    struct memory_limit limit = host_memory_limit(host);
    AUTO_FREE char *subject = finding_subject(finding, measures);
    AUTO_FREE char *peak = format_size(peak_of(host));
    AUTO_FREE char *most = format_size(limit.bytes);
    AUTO_FREE char *request = request_for(need_of(host));
    finding->text = xasprintf("%s %s the memory limit: %s of %s on one host", subject,
                              peak_of(host) > limit.bytes ? "went past" : "came near", peak, most);
    finding->key = limit.source == LIMIT_OF_HOST ? "ranks_per_node" : "batch.memory";
    finding->advice = limit.source == LIMIT_OF_HOST
                          ? xasprintf("the host has no more memory: lower ranks_per_node, or ask "
                                      "for larger hosts with batch.memory: %s",
                                      request)
                          : xasprintf("next time, ask for batch.memory: %s", request);
    return true;
}

static bool is_far_below_request(const struct measures *measures, int rank, const void *unused)
{
    (void)unused;
    const struct host_usage *host = &measures->usage->hosts[measures->usage->ranks[rank].host];
    double requested = (double)host->requested_memory,
           installed = (double)host->figures.installed_memory;
    bool is_whole_host = requested > WHOLE_HOST_SHARE * installed && requested <= installed;
    return installed > 0 && !is_whole_host && need_of(host) < FAR_SHARE * requested &&
           requested - need_of(host) > 256 * MIB;
}

/* One request serves all hosts, so it is too large only if it is so on each of them. */
static void find_far_below_request(struct findings *findings, const struct measures *measures)
{
    const struct job_usage *usage = measures->usage;
    if (usage->shares_request || !usage->has_succeeded || measures->seconds < LEAST_WATCHED_SECONDS)
        return;
    for (int rank = 0; rank < usage->rank_count; rank++)
        if (!is_far_below_request(measures, rank, NULL))
            return;
    struct finding *finding =
        findings_add(findings, "memory", measures, is_far_below_request, NULL);
    const struct host_usage *host = fullest_host(finding, usage);
    AUTO_FREE char *peak = format_size(MIB * ceil(need_of(host) / MIB));
    AUTO_FREE char *requested = format_size((double)host->requested_memory);
    AUTO_FREE char *request = request_for(need_of(host));
    finding->text = xasprintf("the job asked for %s of memory on each host, and needed at most %s",
                              requested, peak);
    finding->key = "batch.memory";
    finding->advice = xasprintf("next time, ask for batch.memory: %s", request);
}

static bool is_growing(const struct measures *measures, int rank, const void *unused)
{
    (void)unused;
    return measures->usage->ranks[rank].reading.figures[FIGURE_MEMORY_GROWTH] > 0;
}

static void find_growth(struct findings *findings, const struct measures *measures)
{
    struct finding *finding = findings_add(findings, "memory", measures, is_growing, NULL);
    if (!finding)
        return;
    const struct job_usage *usage = measures->usage;
    AUTO_FREE double *rates = xcalloc((size_t)usage->host_count, sizeof(*rates));
    int fastest = usage->ranks[finding->ranks[0]].host;
    FOR_EACH (rank, usage->ranks, usage->rank_count) {
        rates[rank->host] += rank->reading.figures[FIGURE_MEMORY_GROWTH];
        fastest = rates[rank->host] > rates[fastest] ? rank->host : fastest;
    }
    const struct host_usage *host = &usage->hosts[fastest];
    double room = fmax(0, host_memory_limit(host).bytes - peak_of(host));
    double rate = finding_figure(finding, measures, FIGURE_MEMORY_GROWTH);
    bool is_gradual = rate * 60 < 10 * MIB;
    AUTO_FREE char *subject = finding_subject(finding, measures);
    AUTO_FREE char *growth = format_size(rate * (is_gradual ? 3600 : 60));
    AUTO_FREE char *time_left = duration_describe(round(fmin(1e9, room / rates[fastest])));
    AUTO_FREE char *request = request_for(need_of(host) + rates[fastest] * measures->seconds);
    finding->text = xasprintf(
        "the memory of %s grows steadily, by %s %s; %s would reach its limit in another %s",
        subject, growth, is_gradual ? "an hour" : "a minute", host->name, time_left);
    finding->key = "batch.memory";
    finding->advice =
        xasprintf("look for a leak; a run twice as long needs batch.memory: %s", request);
}

static bool has_remote_pages(const struct measures *measures, int rank, const void *unused)
{
    (void)unused;
    const float *figures = measures->usage->ranks[rank].reading.figures;
    return figures[FIGURE_REMOTE_MEMORY] >= REMOTE_SHARE &&
           figures[FIGURE_PEAK_MEMORY] - figures[FIGURE_MAPPED_FILES] >= 16 * MIB;
}

/* How much remote pages cost depends on the program, so they never count as plain waste. */
static void find_remote_pages(struct findings *findings, const struct measures *measures)
{
    struct finding *finding =
        findings_add(findings, "remote_memory", measures, has_remote_pages, NULL);
    if (!finding)
        return;
    AUTO_FREE char *subject = finding_subject(finding, measures);
    finding->text =
        xasprintf("%s %s %.0f%% of %s memory in a different NUMA domain from %s cores", subject,
                  finding_verb(finding, "has", "have"),
                  100 * finding_figure(finding, measures, FIGURE_REMOTE_MEMORY),
                  finding_verb(finding, "its", "their"), finding_verb(finding, "its", "their"));
    finding->key = "placement.bind_memory";
    finding->advice = xstrdup("set placement.bind_memory to true; if the near domain is full, "
                              "spread the ranks with placement.map_by: numa");
}

void findings_add_of_memory(struct findings *findings, const struct measures *measures)
{
    int count_before = findings->count;
    find_growth(findings, measures);
    if (!find_near_limit(findings, measures) && findings->count == count_before)
        find_far_below_request(findings, measures);
    find_remote_pages(findings, measures);
}
