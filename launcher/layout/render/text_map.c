/* A layout as a map of each host's cores, in text:
 *
 *   node0: ranks 0-2
 *     package 0  numa 0  cores 0-3  [0---][1---]
 *     package 1  numa 1  cores 4-7  [2---] .  .
 */
#include <string.h>
#include <sys/param.h>

#include "layout/render/render.h"
#include "layout/render/sketch.h"

enum { CORES_WIDTH = 72, LIST_WIDTH = 72, NARROWEST_CORE = 3, ALIKE_HOSTS_LISTED = 3 };

struct pen {
    FILE *out;
    bool in_colour;
    bool drew_shared, drew_free, drew_withheld;
    /* For the current host: */
    int core_width;
    int package_digits, numa_digits, core_digits;
};

static void start_colour(struct pen *pen, const struct owners *owners)
{
    static const int colours[] = {36, 33, 32, 35, 34, 31};
    if (pen->in_colour)
        fprintf(pen->out, "\033[%dm",
                owners->label ? colours[owners->first % (int)LENGTH_OF(colours)] : 2);
}

static void end_colour(struct pen *pen)
{
    if (pen->in_colour)
        fputs("\033[0m", pen->out);
}

/* `*gap` is the blanks owed before it, and then those after it: none end a line. */
static void draw_run(struct pen *pen, const struct owners *owners, int width, int *gap)
{
    fprintf(pen->out, "%*s", *gap, "");
    start_colour(pen, owners);
    if (owners->label) {
        int shown = fprintf(pen->out, "[%s", owners->label);
        bool shared = strpbrk(owners->label, ",-");
        pen->drew_shared |= shared;
        while (++shown < width)
            fputc(shared ? '=' : '-', pen->out);
        fputc(']', pen->out);
    } else {
        fputs(owners->withheld ? " x" : " .", pen->out);
        *(owners->withheld ? &pen->drew_withheld : &pen->drew_free) = true;
    }
    end_colour(pen);
    *gap = owners->label ? 0 : width - 2;
}

/* "  package 0  numa 1  ", or blanks as wide. */
static void draw_heading(struct pen *pen, const struct sketch_domain *domain, bool blank)
{
    AUTO_FREE char *numa = domain->numa < 0 ? xstrdup("-") : xasprintf("%d", domain->numa);
    AUTO_FREE char *heading = xasprintf("  package %-*d  numa %-*s  ", pen->package_digits,
                                        domain->package, pen->numa_digits, numa);
    fprintf(pen->out, "%*s", (int)strlen(heading), blank ? "" : heading);
}

static void draw_row(struct pen *pen, const struct sketch_domain *domain, int first, int end)
{
    draw_heading(pen, domain, first > 0);
    int width = fprintf(pen->out, "cores %d", domain->first_core + first);
    if (end > first + 1)
        width += fprintf(pen->out, "-%d", domain->first_core + end - 1);
    int gap = (int)strlen("cores -  ") + 2 * pen->core_digits - width;
    for (int core = first, run; core < end; core += run) {
        run = sketch_run_length(domain, core, end);
        draw_run(pen, &domain->cores[core], run * pen->core_width, &gap);
    }
    fputc('\n', pen->out);
}

static void draw_device(struct pen *pen, const struct sketch_device *device)
{
    if (!device->is_gpu) {
        fprintf(pen->out, "NIC %s", device->name);
        return;
    }
    fprintf(pen->out, "%s ", device->name);
    start_colour(pen, &device->owners);
    if (device->owners.label)
        fprintf(pen->out, "[%s]", device->owners.label);
    else
        fputs(device->owners.withheld ? "withheld" : "free", pen->out);
    end_colour(pen);
}

static void draw_domain(struct pen *pen, const struct sketch_domain *domain)
{
    int length = sketch_row_length(domain, CORES_WIDTH / pen->core_width);
    for (int first = 0; first < domain->core_count; first += length)
        draw_row(pen, domain, first, MIN(first + length, domain->core_count));
    for (int i = 0; i < domain->device_count; i++) {
        enum { DEVICES_PER_LINE = 5 };
        if (i % DEVICES_PER_LINE == 0)
            draw_heading(pen, domain, true);
        draw_device(pen, &domain->devices[i]);
        fputs((i + 1) % DEVICES_PER_LINE && i + 1 < domain->device_count ? "   " : "\n", pen->out);
    }
}

static int digits_of(int number)
{
    return snprintf(NULL, 0, "%d", MAX(number, 0));
}

static void measure(struct pen *pen, const struct sketch *sketch)
{
    pen->core_width = sketch_core_width(sketch, NARROWEST_CORE, 1, (int)strlen("[]"));
    pen->package_digits = pen->numa_digits = pen->core_digits = 0;
    FOR_EACH (domain, sketch->domains, sketch->domain_count) {
        pen->package_digits = MAX(pen->package_digits, digits_of(domain->package));
        pen->numa_digits = MAX(pen->numa_digits, digits_of(domain->numa));
        int last_core = domain->first_core + domain->core_count - 1;
        pen->core_digits = MAX(pen->core_digits, digits_of(last_core));
    }
}

static void name_node(FILE *out, const struct sketchbook *book, int node)
{
    const struct layout_node *host = &book->layout->nodes[node];
    AUTO_FREE char *ranks = sketchbook_name_ranks(book, node, LIST_WIDTH);
    fprintf(out, "%s: rank%s %s\n", host->host, plural(host->rank_count), ranks);
}

static void list_alike(FILE *out, const struct sketchbook *book, const struct sketch *sketch)
{
    int others = sketch->node_count - 1;
    if (others == 0)
        return;
    AUTO_FREE char *hosts = sketchbook_name_hosts(book, sketch->nodes + 1, others, LIST_WIDTH);
    fprintf(out, "  the same on %d more host%s, %s\n", others, plural(others), hosts);
    for (int i = 1; i <= others && i <= ALIKE_HOSTS_LISTED; i++) {
        fputs("    ", out);
        name_node(out, book, sketch->nodes[i]);
    }
    if (others > ALIKE_HOSTS_LISTED)
        fputs("    and so on\n", out);
}

void layout_render_map(FILE *out, const struct layout *layout, const struct inventory *inventory,
                       bool in_colour)
{
    SCOPED(sketchbook) book = sketchbook_of(layout, inventory, true);
    struct pen pen = {.out = out, .in_colour = in_colour};
    FOR_EACH (sketch, book.sketches, book.count) {
        measure(&pen, sketch);
        name_node(out, &book, sketch->nodes[0]);
        for (int domain = 0; domain < sketch->domain_count; domain++)
            draw_domain(&pen, &sketch->domains[domain]);
        if (sketch->unbound)
            fprintf(out, "  unbound: %s\n", sketch->unbound);
        list_alike(out, &book, sketch);
        fputc('\n', out);
    }
    fprintf(out, "[N] rank N%s%s%s\n", pen.drew_shared ? "   [M-N=] shared by those ranks" : "",
            pen.drew_free ? "   . no rank is bound here" : "",
            pen.drew_withheld ? "   x withheld from the job" : "");
}
