/* A report as a picture: each host's CPUs under the ranks that hold them, and then use over time.
 */
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "hardware/bitmap.h"
#include "inspect/format.h"
#include "inspect/groups.h"
#include "report/render.h"
#include "util/duration.h"
#include "util/svg.h"

/* In pixels. */
enum {
    WIDTH = 880,
    MARGIN = 24,
    PADDING = 12,
    LEFT = MARGIN + PADDING,
    RIGHT = WIDTH - LEFT,
    LINE_HEIGHT = 18,
    CHARACTER_WIDTH = 7,
    CPU_STEP = 18,
    CPU_HEIGHT = 24,
    SEAT_HEIGHT = LINE_HEIGHT + CPU_HEIGHT + PADDING,
    CHART_HEIGHT = 90,
    AXIS_WIDTH = 64,
};

enum { LABEL_WIDTH = 24, CHARACTERS_IN_LINE = 135 };

static const char style[] = ".name{font-size:14px;font-weight:700;fill:#0f172a}"
                            ".rank{font-weight:700;fill:#334155}"
                            ".finding{fill:#b91c1c}"
                            ".end{font-size:11px;text-anchor:end}"
                            ".panel{fill:#fff;stroke:#cbd5e1}"
                            ".free{fill:#dbe2ea}"
                            ".used{fill:#2563eb}"
                            ".waiting{fill:#f59e0b}"
                            ".memory{fill:#059669}";

/* Each of these draws downwards from `y`, and returns the bottom edge. */

static int draw_findings(struct buffer *out, const json_t *findings, int y)
{
    size_t index;
    const json_t *finding;
    json_array_foreach (findings, index, finding) {
        for (const char *rest = report_text(finding, "text"); *rest; y += LINE_HEIGHT) {
            const char *space =
                strlen(rest) > CHARACTERS_IN_LINE ? memrchr(rest, ' ', CHARACTERS_IN_LINE) : NULL;
            int length = space ? (int)(space - rest) + 1 : (int)strlen(rest);
            svg_text(out, "finding", MARGIN, y + LINE_HEIGHT, "%.*s", length, rest);
            rest += length;
        }
    }
    return y;
}

static void draw_bar(struct buffer *out, const char *class, struct box room, double share)
{
    int height = (int)lround(room.height * fmax(0, fmin(1, share)));
    svg_box(out, class, (struct box){room.x, room.y + room.height - height, room.width, height}, 2);
}

/* `*at` is where the next seat goes. Where the host's CPUs were not measured, each is drawn with
 * the mean of its ranks. */
static void draw_seat(struct buffer *out, const json_t *seat, const json_t *percents,
                      struct box *at)
{
    AUTO_BITMAP cpus = bitmap_parse(report_text(seat, "cpus"));
    if (!cpus)
        return;
    AUTO_FREE char *label = list_shortened(report_text(seat, "ranks"), LABEL_WIDTH);
    int count = hwloc_bitmap_weight(cpus);
    int width = MAX(count * CPU_STEP, (int)strlen(label) * CHARACTER_WIDTH);
    if (at->x > LEFT && at->x + width > RIGHT)
        *at = (struct box){LEFT, at->y + SEAT_HEIGHT, 0, 0};
    svg_text(out, "rank", at->x, at->y + LINE_HEIGHT - 4, "%s", label);
    int x = at->x;
    FOR_EACH_BIT (cpu, cpus) {
        if (x + CPU_STEP > RIGHT) {
            x = LEFT;
            at->y += CPU_HEIGHT + 4;
        }
        const json_t *percent = json_array_get(percents, (size_t)cpu);
        double share =
            percent ? json_number_value(percent) / 100 : report_number(seat, "cores_used") / count;
        struct box box = {x, at->y + LINE_HEIGHT, CPU_STEP - 3, CPU_HEIGHT};
        buffer_printf(out, "<g><title>CPU %d: %.0f%% busy</title>\n", cpu, 100 * share);
        svg_box(out, "free", box, 2);
        draw_bar(out, "used", box, share);
        buffer_add_text(out, "</g>\n");
        x += CPU_STEP;
    }
    at->x += width + PADDING;
}

static int draw_panel(struct buffer *out, const struct buffer *content, int y, int bottom)
{
    return svg_frame(out, "panel", (struct box){MARGIN, y, WIDTH - 2 * MARGIN, bottom - y},
                     content);
}

static int draw_host(struct buffer *out, const json_t *host, int y)
{
    SCOPED(buffer) content = {0};
    svg_text(&content, "name", LEFT, y + 24, "%s", report_text(host, "host"));
    struct box at = {LEFT, y + 32, 0, 0};
    const char *numa = "";
    size_t index;
    const json_t *seat;
    json_array_foreach (json_object_get(host, "seats"), index, seat) {
        if (strcmp(numa, report_text(seat, "numa")) != 0) {
            numa = report_text(seat, "numa");
            at = (struct box){LEFT, at.y + (index ? SEAT_HEIGHT : 0) + LINE_HEIGHT, 0, 0};
            svg_text(&content, "caption", LEFT, at.y - 4, *numa ? "NUMA %s" : "unbound%s", numa);
        }
        draw_seat(&content, seat, json_object_get(host, "cpu_busy_percent"), &at);
    }
    return draw_panel(out, &content, y, at.y + SEAT_HEIGHT);
}

static double highest_of(const json_t *values)
{
    double highest = 0;
    for (size_t i = 0; i < json_array_size(values); i++)
        highest = fmax(highest, json_number_value(json_array_get(values, i)));
    return highest;
}

struct chart {
    const char *title, *class;
    const json_t *values;
    double top;
    const char *top_label;
};

static int draw_chart(struct buffer *out, struct chart chart, int y)
{
    struct box room = {LEFT + AXIS_WIDTH, y + LINE_HEIGHT + PADDING, RIGHT - LEFT - AXIS_WIDTH,
                       CHART_HEIGHT};
    svg_text(out, "rank", room.x, room.y - 8, "%s", chart.title);
    svg_text(out, "end", room.x - 8, room.y + 10, "%s", chart.top_label);
    svg_text(out, "end", room.x - 8, room.y + room.height, "0");
    int count = (int)json_array_size(chart.values);
    for (int i = 0; i < count; i++) {
        int x = room.width * i / count;
        struct box column = {room.x + x, room.y, MAX(1, room.width * (i + 1) / count - x - 2),
                             room.height};
        svg_box(out, "page", column, 2);
        draw_bar(out, chart.class, column,
                 json_number_value(json_array_get(chart.values, (size_t)i)) / chart.top);
    }
    return room.y + room.height;
}

static int draw_timeline(struct buffer *out, const json_t *report, int y)
{
    const json_t *timeline = json_object_get(report, "timeline");
    const json_t *cores = json_object_get(timeline, "cores_used"),
                 *waiting = json_object_get(timeline, "ranks_waiting"),
                 *memory = json_object_get(timeline, "memory_bytes");
    double most_cores =
        fmax(1, round(fmax(report_number(report, "cores_held"), highest_of(cores))));
    double ranks = report_number(report, "rank_count");
    AUTO_FREE char *cores_label = xasprintf("%.0f", most_cores);
    AUTO_FREE char *ranks_label = xasprintf("%.0f", ranks);
    AUTO_FREE char *memory_label = format_size(highest_of(memory));
    AUTO_FREE char *time = duration_describe(report_number(report, "seconds"));

    SCOPED(buffer) content = {0};
    svg_text(&content, "name", LEFT, y + 24, "The whole job over time");
    int bottom = draw_chart(
        &content, (struct chart){"Cores in use", "used", cores, most_cores, cores_label}, y + 24);
    if (highest_of(waiting) > 0)
        bottom = draw_chart(&content,
                            (struct chart){"Ranks that wait in MPI or a collective", "waiting",
                                           waiting, ranks, ranks_label},
                            bottom);
    bottom = draw_chart(
        &content, (struct chart){"Memory", "memory", memory, highest_of(memory), memory_label},
        bottom);
    svg_text(&content, "caption", LEFT + AXIS_WIDTH, bottom + LINE_HEIGHT, "start");
    svg_text(&content, "end", RIGHT, bottom + LINE_HEIGHT, "%s", time);
    return draw_panel(out, &content, y, bottom + LINE_HEIGHT + PADDING);
}

void report_render_svg(FILE *out, const json_t *report)
{
    SCOPED(buffer) body = {0};
    const json_t *hosts = json_object_get(report, "layout"), *host;
    AUTO_FREE char *heading = report_heading(report);
    svg_text(&body, "title", MARGIN, MARGIN + 14, "%s", heading);
    svg_text(&body, "caption", MARGIN, MARGIN + 34,
             "A bar is a CPU, filled as far as it was busy. Above it are the ranks that hold it.%s",
             (double)json_array_size(hosts) < report_number(report, "host_count")
                 ? " Only some of the hosts are drawn."
                 : "");
    int bottom = draw_findings(&body, json_object_get(report, "findings"), MARGIN + 38);
    size_t index;
    json_array_foreach (hosts, index, host)
        bottom = draw_host(&body, host, bottom + PADDING);
    bottom = draw_timeline(&body, report, bottom + PADDING);
    svg_write(out, WIDTH, bottom + MARGIN, style, &body);
}
