#include "tune/scaling.h"

#include <math.h>
#include <stdlib.h>

#include "inspect/format.h"
#include "util/env.h"
#include "util/svg.h"

/* Many centres ask for this parallel efficiency before they grant more hosts. */
static const double PAYING_EFFICIENCY = 0.7;

enum { RUNS_OF_POINT = 3 };

void scaling_clear(struct scaling *scaling)
{
    free(scaling->points);
}

int scaling_check_job(const struct job *job, struct error *error)
{
    if (job->roles->ranks > 0)
        return fail(error, EXIT_USAGE,
                    "--scaling changes the number of ranks, but each role states its own\n"
                    "  leave out --scaling, and vary the roles' ranks with a sweep");
    if (job_confines_ranks(job) || job->placement.layout)
        return fail(error, EXIT_USAGE,
                    "--scaling changes the number of hosts, but the job lists each rank's host\n"
                    "  state ranks_per_node in place of that list");
    return 0;
}

static void add_point(struct scaling *scaling, struct candidates *candidates, int winner, int hosts,
                      const struct tuning_site *site)
{
    const struct candidate *best = &candidates->items[winner];
    struct candidate resized = {.keys = strlist_copy(best->keys.items)};
    env_setf(&resized.keys, "nodes", "%d", hosts);
    if (site->job->ranks)
        env_setf(&resized.keys, "ranks", "%d", hosts * best->ranks_per_host);
    struct error why;
    if (candidate_place(&resized, site, &why) < 0) {
        warn_user("the winner cannot run on %d host%s: %s", hosts, plural(hosts), why.text);
        candidate_clear(&resized);
        return;
    }
    *ARRAY_ADD(scaling->points, scaling->count) = (struct scaling_point){
        .hosts = hosts, .ranks = resized.share->rank_count, .candidate = candidates->count};
    *ARRAY_ADD(candidates->items, candidates->count) = resized;
}

void scaling_plan(struct scaling *scaling, struct candidates *candidates, int winner,
                  const struct samples *samples, const struct tuning_site *site)
{
    struct candidate best = candidates->items[winner];
    for (int hosts = 1; hosts < best.hosts; hosts *= 2)
        add_point(scaling, candidates, winner, hosts, site);
    /* A winner whose ranks do not divide evenly would make its last hosts look useless. */
    int ranks = best.share->rank_count;
    if (site->job->ranks && ranks != best.hosts * best.ranks_per_host)
        add_point(scaling, candidates, winner, best.hosts, site);
    else
        *ARRAY_ADD(scaling->points, scaling->count) = (struct scaling_point){
            .hosts = best.hosts, .ranks = ranks, .candidate = winner, .samples = *samples};
}

/* Every point gets one run before any gets a second. The quick ones, on many hosts, go first. */
struct scaling_point *scaling_next(const struct scaling *scaling)
{
    struct scaling_point *next = NULL;
    FOR_EACH (point, scaling->points, scaling->count) {
        bool is_due = !samples_have_lost(&point->samples) && point->samples.count < RUNS_OF_POINT;
        if (is_due && (!next || point->samples.count <= next->samples.count))
            next = point;
    }
    return next;
}

static const struct scaling_point *find_base(const struct scaling *scaling)
{
    FOR_EACH (point, scaling->points, scaling->count)
        if (point->samples.end == RUN_FINISHED)
            return point;
    return NULL;
}

/* These two give NAN for a point that has no value. */
static double speed_up_of(const struct scaling *scaling, const struct scaling_point *point)
{
    if (point->samples.end != RUN_FINISHED)
        return NAN;
    return judge_ratio(scaling->judge, samples_median(&point->samples),
                       samples_median(&find_base(scaling)->samples));
}

static double efficiency_of(const struct scaling *scaling, const struct scaling_point *point)
{
    double speed_up = speed_up_of(scaling, point);
    return isnan(speed_up) ? NAN : speed_up * find_base(scaling)->hosts / point->hosts;
}

struct limit {
    const struct scaling_point *last_paying; /* NULL if fewer than two points have a value */
    const struct scaling_point *next;        /* NULL if the most hosts still pay */
};

/* A point must also be faster than all smaller ones, since an early gain beyond the ideal could
 * otherwise hide a later loss. */
static struct limit find_limit(const struct scaling *scaling)
{
    struct limit limit = {0};
    int known = 0;
    FOR_EACH (point, scaling->points, scaling->count) {
        if (isnan(speed_up_of(scaling, point)))
            continue;
        known++;
        bool is_faster = !limit.last_paying ||
                         speed_up_of(scaling, point) > speed_up_of(scaling, limit.last_paying);
        if (is_faster && efficiency_of(scaling, point) >= PAYING_EFFICIENCY)
            limit = (struct limit){point, NULL};
        else if (!limit.next)
            limit.next = point;
    }
    return known < 2 ? (struct limit){0} : limit;
}

static char *describe_limit(const struct scaling *scaling)
{
    struct limit limit = find_limit(scaling);
    if (!limit.last_paying)
        return xstrdup("The scaling is unknown, since fewer than two numbers of hosts gave a value "
                       "above zero.");
    int hosts = limit.last_paying->hosts;
    if (!limit.next)
        return xasprintf("The job still scales well on %d hosts, the most that were tried: the "
                         "efficiency is %.0f%%.",
                         hosts, 100 * efficiency_of(scaling, limit.last_paying));
    return xasprintf("More hosts than %d are not worth using: on %d hosts, the speed-up is %.2f "
                     "and the efficiency is %.0f%%.",
                     hosts, limit.next->hosts, speed_up_of(scaling, limit.next),
                     100 * efficiency_of(scaling, limit.next));
}

void scaling_write_text(struct buffer *out, const struct scaling *scaling)
{
    SCOPED(strlist) cells = {0};
    STRLIST_ADD(&cells, "HOSTS", "RANKS", "RUNS",
                scaling->judge == BY_WALL_TIME ? "TIME" : "RESULT", "SPREAD", "SPEED-UP",
                "EFFICIENCY");
    int width = cells.count;
    FOR_EACH (point, scaling->points, scaling->count) {
        strlist_addf(&cells, "%d", point->hosts);
        strlist_addf(&cells, "%d", point->ranks);
        strlist_addf(&cells, "%d", samples_count_runs(&point->samples));
        if (point->samples.end == RUN_FAILED)
            strlist_add(&cells, "failed");
        else
            strlist_add_owned(&cells, samples_describe_value(&point->samples, scaling->judge));
        strlist_add_owned(&cells, samples_describe_spread(&point->samples));
        if (isnan(speed_up_of(scaling, point))) {
            STRLIST_ADD(&cells, "-", "-");
            continue;
        }
        strlist_addf(&cells, "%.2f", speed_up_of(scaling, point));
        strlist_addf(&cells, "%.0f%%", 100 * efficiency_of(scaling, point));
    }
    format_table(out, &cells, width);
    FOR_EACH (point, scaling->points, scaling->count)
        if (point->cause)
            buffer_printf(out, "The run on %d host%s failed: %s\n", point->hosts,
                          plural(point->hosts), point->cause);
    AUTO_FREE char *limit = describe_limit(scaling);
    buffer_printf(out, "\n%s\n", limit);
}

/* Jansson makes no value of a number that is not finite, and such a field becomes null. */
json_t *scaling_to_json(const struct scaling *scaling)
{
    json_t *points = json_array();
    FOR_EACH (point, scaling->points, scaling->count) {
        const struct samples *samples = &point->samples;
        json_array_append_new(points,
                              json_pack("{si si si so? so? so? so? so}", "hosts", point->hosts,
                                        "ranks", point->ranks, "runs", samples_count_runs(samples),
                                        "value", json_real(samples_median(samples)), "spread",
                                        json_real(samples_spread(samples)), "speed_up",
                                        json_real(speed_up_of(scaling, point)), "efficiency",
                                        json_real(efficiency_of(scaling, point)), "cause",
                                        format_json_text(point->cause)));
    }
    const struct scaling_point *last = find_limit(scaling).last_paying;
    return json_pack("{so so?}", "points", points, "pays_up_to",
                     last ? json_integer(last->hosts) : NULL);
}

enum { WIDTH = 680, HEIGHT = 420, LEFT = 70, RIGHT = 630, TOP = 100, BOTTOM = 350 };

static const char style[] =
    ".panel{fill:#fff}.grid{stroke:#e2e8f0}.middle{text-anchor:middle}.end{text-anchor:end}"
    ".ideal{fill:none;stroke:#94a3b8;stroke-dasharray:5 4}"
    ".measured{fill:none;stroke:#2563eb;stroke-width:2.5}"
    ".pays{fill:#2563eb}.wastes{fill:#dc2626}.value{fill:#0f172a;font-weight:700}";

/* Both axes count doublings, so the ideal is a straight line. */
struct axes {
    int fewest_hosts;
    double host_doublings;
    int lowest, highest; /* the speed-up's doublings */
};

static int x_of(struct axes axes, int hosts)
{
    double doublings = log2((double)hosts / axes.fewest_hosts);
    return LEFT + (int)lround((RIGHT - LEFT) * doublings / axes.host_doublings);
}

static int y_of(struct axes axes, double speed_up)
{
    double part = (log2(speed_up) - axes.lowest) / (axes.highest - axes.lowest);
    return BOTTOM - (int)lround((BOTTOM - TOP) * part);
}

static struct axes draw_axes(struct buffer *out, const struct scaling *scaling)
{
    int fewest = find_base(scaling)->hosts, most = scaling->points[scaling->count - 1].hosts;
    struct axes axes = {.fewest_hosts = fewest, .host_doublings = log2((double)most / fewest)};
    axes.highest = (int)ceil(axes.host_doublings);
    FOR_EACH (point, scaling->points, scaling->count) {
        double doublings = log2(speed_up_of(scaling, point));
        if (!isfinite(doublings))
            continue;
        axes.lowest = (int)fmin(axes.lowest, floor(doublings));
        axes.highest = (int)fmax(axes.highest, ceil(doublings));
    }
    svg_box(out, "panel", (struct box){20, TOP - 28, WIDTH - 40, BOTTOM - TOP + 82}, 10);
    for (int doubling = axes.lowest; doubling <= axes.highest; doubling++) {
        int y = y_of(axes, exp2(doubling));
        buffer_printf(out, "<path class=\"grid\" d=\"M%d %dH%d\"/>\n", LEFT, y, RIGHT);
        svg_text(out, "end", LEFT - 16, y + 4, "%gx", exp2(doubling));
    }
    buffer_printf(out, "<path class=\"ideal\" d=\"M%d %dL%d %d\"/>\n", LEFT, y_of(axes, 1), RIGHT,
                  y_of(axes, (double)most / fewest));
    svg_text(out, "caption middle", WIDTH / 2, BOTTOM + 44,
             "Speed-up by hosts, with the efficiency at each point. The dashed line is the ideal.");
    return axes;
}

char *scaling_draw(const struct scaling *scaling, const char *job_name)
{
    struct limit limit = find_limit(scaling);
    if (!limit.last_paying)
        return NULL;
    SCOPED(buffer) body = {0};
    SCOPED(buffer) line = {0};
    SCOPED(buffer) marks = {0};
    AUTO_FREE char *verdict = describe_limit(scaling);
    svg_text(&body, "title", 24, 34, "How %.48s scales", job_name);
    svg_text(&body, "verdict", 24, 56, "%s", verdict);
    struct axes axes = draw_axes(&body, scaling);
    FOR_EACH (point, scaling->points, scaling->count) {
        if (!isfinite(log2(speed_up_of(scaling, point))))
            continue;
        int x = x_of(axes, point->hosts), y = y_of(axes, speed_up_of(scaling, point));
        buffer_printf(&line, "%c%d %d", line.length ? 'L' : 'M', x, y);
        svg_box(&marks, point > limit.last_paying ? "wastes" : "pays",
                (struct box){x - 5, y - 5, 10, 10}, 5);
        svg_text(&marks, "value middle", x, y - 11, "%.0f%%", 100 * efficiency_of(scaling, point));
        svg_text(&marks, "middle", x, BOTTOM + 22, "%d", point->hosts);
    }
    buffer_printf(&body, "<path class=\"measured\" d=\"%s\"/>\n%s", buffer_text(&line),
                  buffer_text(&marks));

    char *picture = NULL;
    size_t length;
    FILE *out = open_memstream(&picture, &length);
    if (!out)
        return NULL;
    svg_write(out, WIDTH, HEIGHT, style, &body);
    fclose(out);
    return picture;
}
