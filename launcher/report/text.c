/* A report as a table and sentences. */
#include <math.h>
#include <string.h>

#include "inspect/format.h"
#include "inspect/groups.h"
#include "report/findings.h"
#include "report/render.h"
#include "util/duration.h"

enum { LIST_WIDTH = 18 };

double report_number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

const char *report_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static char *show_count(double count)
{
    return fabs(count - round(count)) < 0.01 ? xasprintf("%.0f", count) : xasprintf("%.2f", count);
}

static char *show_cores(double cores)
{
    return xasprintf("%.1f", cores);
}

static char *show_share(double share)
{
    return xasprintf("%.0f%%", 100 * share);
}

static const struct column {
    const char *heading;
    char *(*show)(double value);
} columns[MEASURE_COUNT] = {
    [MEASURE_CORES_HELD] = {"CORES", show_count},     [MEASURE_CORES_USED] = {"USED", show_cores},
    [MEASURE_BUSY_THREADS] = {"THREADS", show_count}, [MEASURE_CPU_WAIT] = {"CPU WAIT", show_share},
    [MEASURE_PEER_WAIT] = {"MPI WAIT", show_share},   [MEASURE_IO_WAIT] = {"I/O WAIT", show_share},
    [MEASURE_MEMORY] = {"MEMORY", format_size},       [MEASURE_READ] = {"READ", format_size},
    [MEASURE_WRITTEN] = {"WRITTEN", format_size},
};

/* A unit that both ends have is written once, as in "33-35%". */
static char *show_range(const json_t *range, const struct column *column)
{
    if (!json_is_array(range))
        return xstrdup("-");
    AUTO_FREE char *least = column->show(json_number_value(json_array_get(range, 0)));
    AUTO_FREE char *most = column->show(json_number_value(json_array_get(range, 1)));
    if (strcmp(least, most) == 0)
        return TAKE(least);
    char *unit = least + strspn(least, "0123456789.");
    if (strcmp(unit, most + strspn(most, "0123456789.")) == 0)
        *unit = '\0';
    return xasprintf("%s-%s", least, most);
}

static char *show_list(const json_t *object, const char *key)
{
    return list_shortened(report_text(object, key), LIST_WIDTH);
}

static void print_table(FILE *out, const json_t *rows)
{
    SCOPED(strlist) cells = {0};
    STRLIST_ADD(&cells, "RANKS", "HOSTS");
    FOR_EACH (column, columns, MEASURE_COUNT)
        strlist_add(&cells, column->heading);
    int column_count = cells.count;
    size_t index;
    const json_t *row;
    json_array_foreach (rows, index, row) {
        strlist_add_owned(&cells, show_list(row, "ranks"));
        strlist_add_owned(&cells, show_list(row, "hosts"));
        for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
            strlist_add_owned(&cells, show_range(json_object_get(row, measure_names[measure]),
                                                 &columns[measure]));
    }
    SCOPED(buffer) table = {0};
    format_table(&table, &cells, column_count);
    fprintf(out, "\n%s\n", table.data);
}

char *report_heading(const json_t *report)
{
    double seconds = report_number(report, "seconds");
    long ranks = lround(report_number(report, "rank_count")),
         hosts = lround(report_number(report, "host_count"));
    AUTO_FREE char *time = duration_describe(seconds);
    const char *state = json_is_true(json_object_get(report, "running")) ? " so far"
                        : json_is_false(json_object_get(report, "succeeded"))
                            ? "; a rank failed or was stopped"
                            : "";
    return xasprintf("%s (%s): %ld rank%s on %ld host%s, for %s%s", report_text(report, "name"),
                     report_text(report, "job_id"), ranks, plural(ranks), hosts, plural(hosts),
                     time, state);
}

static void print_totals(FILE *out, const json_t *report)
{
    double held = report_number(report, "cores_held"), used = report_number(report, "cores_used");
    AUTO_FREE char *cores = show_count(held);
    if (held > 0)
        fprintf(out, "  CPU: %.1f of %s core%s in use (%.0f%%)\n", used, cores,
                plural(lround(held)), 100 * used / held);
    const json_t *memory = json_object_get(report, "memory");
    if (!json_is_object(memory))
        return;
    const char *source = report_text(memory, "limit_of");
    AUTO_FREE char *peak = format_size(report_number(memory, "peak_bytes"));
    AUTO_FREE char *limit = format_size(report_number(memory, "limit_bytes"));
    fprintf(out,
            "  memory: at most %s on %s, of %s %s (MEMORY below also counts libraries and mapped "
            "files)\n",
            peak, report_text(memory, "host"), limit,
            strcmp(source, "request") == 0  ? "requested"
            : strcmp(source, "cgroup") == 0 ? "allowed"
                                            : "installed");
}

void report_render_text(FILE *out, const json_t *report)
{
    AUTO_FREE char *heading = report_heading(report);
    fprintf(out, "%s\n", heading);
    print_totals(out, report);
    print_table(out, json_object_get(report, "rows"));

    const json_t *findings = json_object_get(report, "findings"), *item;
    size_t index;
    json_array_foreach (findings, index, item)
        fprintf(out, "dlaunch: %s\n  %s\n", report_text(item, "text"), report_text(item, "advice"));
    if (json_array_size(findings) == 0 && json_is_true(json_object_get(report, "judged")))
        fputs("No findings.\n", out);
    else if (json_array_size(findings) == 0)
        fprintf(out,
                "No findings: the job has run for less than %d s, which is too short to judge.\n",
                LEAST_WATCHED_SECONDS);
    json_array_foreach (json_object_get(report, "missing"), index, item) {
        AUTO_FREE char *hosts = show_list(item, "hosts");
        fprintf(out, "Not measured on %s: %s, since %s.\n", hosts, report_text(item, "measure"),
                report_text(item, "reason"));
    }
}
