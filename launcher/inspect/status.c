#include "inspect/status.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/format.h"
#include "inspect/groups.h"
#include "util/duration.h"
#include "util/statistics.h"

enum { LIST_WIDTH = 28, BUSY_PERCENT = 10 };

static char *show_cpu(double percent)
{
    return xasprintf("%.0f%%", percent);
}

static char *show_silence(double seconds)
{
    return duration_describe(round(seconds));
}

/* A rank stands out when it is `factor` times above or below the median, and by `margin`. */
enum { CPU, MEMORY, SILENCE, MEASURE_COUNT };
static const struct measure {
    double factor, margin;
    char *(*show)(double value);
} measures[MEASURE_COUNT] = {
    [CPU] = {3, 30, show_cpu},
    [MEMORY] = {2, 64 << 20, format_size},
    [SILENCE] = {4, 5, show_silence},
};

static double value_of(const struct sample *sample, int measure)
{
    return (double[]){sample->cpu, (double)sample->memory, sample->silence}[measure];
}

/* Whether a program is on a CPU at one instant is chance. */
static enum rank_state steady_state(const struct sample *sample)
{
    if (sample->state != STATE_RUNNING && sample->state != STATE_SLEEPING)
        return sample->state;
    return sample->cpu >= BUSY_PERCENT ? STATE_RUNNING
           : sample->cpu               ? STATE_SLEEPING
                                       : sample->state;
}

static double median(const struct snapshot *snapshot, int measure)
{
    AUTO_FREE double *values = xcalloc((size_t)snapshot->rank_count, sizeof(*values));
    int count = 0;
    for (int rank = 0; rank < snapshot->rank_count; rank++)
        if (sample_is_live(&snapshot->ranks[rank]))
            values[count++] = value_of(&snapshot->ranks[rank], measure);
    return upper_median(values, count);
}

/* A number for each rank, the same for those that are alike. The caller frees them. */
static int *classify(const struct snapshot *snapshot)
{
    int *kinds = xcalloc((size_t)snapshot->rank_count, sizeof(*kinds));
    for (int rank = 0; rank < snapshot->rank_count; rank++)
        kinds[rank] = (int)steady_state(&snapshot->ranks[rank]);
    for (int measure = 0; measure < MEASURE_COUNT; measure++) {
        double usual = median(snapshot, measure);
        for (int rank = 0; rank < snapshot->rank_count; rank++) {
            double value = value_of(&snapshot->ranks[rank], measure);
            kinds[rank] = 3 * kinds[rank] + (int)oddity_of(value, usual, measures[measure].margin,
                                                           measures[measure].factor);
        }
    }
    return kinds;
}

static int by_kind(int a, int b, const void *kinds)
{
    return kinds ? ((const int *)kinds)[a] - ((const int *)kinds)[b] : a - b;
}

static char *show_range(struct group group, const struct snapshot *snapshot, int measure)
{
    double least = HUGE_VAL;
    double most = 0;
    for (int i = 0; i < group.count; i++) {
        least = fmin(least, value_of(&snapshot->ranks[group.ranks[i]], measure));
        most = fmax(most, value_of(&snapshot->ranks[group.ranks[i]], measure));
    }
    AUTO_FREE char *from = measures[measure].show(least);
    AUTO_FREE char *to = measures[measure].show(most);
    return strcmp(from, to) == 0 ? TAKE(from) : xasprintf("%s to %s", from, to);
}

void status_write_table(struct buffer *out, const struct snapshot *snapshot, bool merged)
{
    AUTO_FREE int *kinds = merged ? classify(snapshot) : NULL;
    SCOPED(groups) groups = groups_find(snapshot->rank_count, by_kind, kinds);
    SCOPED(strlist) cells = {0};
    STRLIST_ADD(&cells, "RANKS", "HOSTS", "PID", "STATE", "CPU", "MEMORY", "SILENT");
    int column_count = cells.count;
    FOR_EACH (group, groups.items, groups.count) {
        const struct sample *first = &snapshot->ranks[group->ranks[0]];
        bool live = sample_is_live(first);
        strlist_add_owned(&cells, group_ranks(*group, LIST_WIDTH));
        strlist_add_owned(&cells, group_hosts(*group, snapshot->hosts, LIST_WIDTH));
        strlist_add_owned(&cells,
                          live && group->count == 1 ? xasprintf("%d", first->pid) : xstrdup("-"));
        strlist_add(&cells, rank_state_name(steady_state(first)));
        for (int measure = 0; measure < MEASURE_COUNT; measure++)
            strlist_add_owned(&cells, live ? show_range(*group, snapshot, measure) : xstrdup("-"));
    }
    format_table(out, &cells, column_count);
}

/* Printed, since a tree for each of a large job's ranks would hold up the run. */
void status_write_json(struct buffer *out, const struct snapshot *snapshot)
{
    SCOPED(buffer) host = {0};
    for (int rank = 0; rank < snapshot->rank_count; rank++) {
        const struct sample *sample = &snapshot->ranks[rank];
        if (rank == 0 || snapshot->hosts[rank] != snapshot->hosts[rank - 1]) {
            buffer_clear(&host);
            format_json(&host, format_json_text(snapshot->hosts[rank]), 0);
        }
        buffer_printf(out, "%s\n  {\"rank\": %d, \"host\": %s, \"state\": \"%s\", ",
                      rank ? "," : "[", rank, host.data, rank_state_name(steady_state(sample)));
        if (sample_is_live(sample))
            buffer_printf(out,
                          "\"pid\": %d, \"cpu_percent\": %d, \"memory_bytes\": %" PRIu64
                          ", \"silent_seconds\": %.1f}",
                          sample->pid, sample->cpu, sample->memory, sample->silence);
        else
            buffer_add_text(out, "\"pid\": null, \"cpu_percent\": null, \"memory_bytes\": null, "
                                 "\"silent_seconds\": null}");
    }
    buffer_add_text(out, snapshot->rank_count ? "\n]" : "[]");
}
