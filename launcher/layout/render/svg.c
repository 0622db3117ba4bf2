/* A layout as a picture: hosts hold packages, packages hold domains, and those hold cores and
 * devices in the colour of their rank. */
#include <string.h>
#include <sys/param.h>

#include "layout/render/render.h"
#include "layout/render/sketch.h"
#include "util/svg.h"

/* In pixels. */
enum {
    MARGIN = 24,
    TITLE_HEIGHT = 76,
    HEADING_HEIGHT = 26,
    CAPTION_HEIGHT = 18,
    PADDING = 12,
    ROW_HEIGHT = 44,
    ROW_WIDTH = 420,
    CORE_SIZE = 14,
    NARROWEST_CORE = 22,
    NARROWEST_DOMAIN = 198,
    DEVICE_HEIGHT = 28,
    CHARACTER_WIDTH = 7,
    NARROWEST_PICTURE = 520,
};

enum { HOSTS_DRAWN_APART = 2, LIST_WIDTH = 36 };

static const char style[] = ".name{font-size:14px;font-weight:700;fill:#0f172a}"
                            ".part{font-weight:700;fill:#334155}"
                            ".rank{font-weight:700;text-anchor:middle;fill:currentColor}"
                            ".chip{font-size:11px;font-weight:700;text-anchor:middle}"
                            ".onto{fill:#fff}"
                            ".host{fill:#fff;stroke:#cbd5e1}"
                            ".package{fill:#f8fafc;stroke:#e2e8f0}"
                            ".share{fill:currentColor;fill-opacity:.13}"
                            ".used{fill:currentColor}"
                            ".free{fill:#dbe2ea}"
                            ".withheld{fill:none;stroke:#b6c2d1;stroke-dasharray:2 2}"
                            ".nic{fill:#fff;stroke:#94a3b8}";

struct canvas {
    struct buffer body;
    int width;
};

/* Opens a group in the owners' colour, and returns the class of what they own. */
static const char *open_group(struct buffer *out, const struct owners *owners)
{
    static const char *const colours[] = {"#2563eb", "#ea580c", "#059669", "#9333ea",
                                          "#db2777", "#0891b2", "#b7791f", "#4d7c0f"};
    buffer_printf(out, "<g color=\"%s\">\n", colours[owners->first % (int)LENGTH_OF(colours)]);
    return owners->label ? "used" : owners->withheld ? "withheld" : "free";
}

/* The measures that all domains of a host share. */
struct grid {
    int core_width;
    int domain_width;
    int domain_columns; /* in a package */
    int package_columns;
};

static int row_length(const struct sketch_domain *domain, const struct grid *grid)
{
    return sketch_row_length(domain, ROW_WIDTH / grid->core_width);
}

static struct grid grid_of(const struct sketch *sketch)
{
    struct grid grid = {.core_width =
                            sketch_core_width(sketch, NARROWEST_CORE, CHARACTER_WIDTH, PADDING)};
    int longest_row = 1;
    bool divided = false;
    for (int i = 0; i < sketch->domain_count; i++) {
        longest_row = MAX(longest_row, row_length(&sketch->domains[i], &grid));
        divided |= i > 0 && sketch->domains[i].package == sketch->domains[i - 1].package;
    }
    grid.core_width = MAX(grid.core_width, NARROWEST_DOMAIN / longest_row);
    grid.domain_width = longest_row * grid.core_width;
    bool one_package =
        sketch->domains[0].package == sketch->domains[sketch->domain_count - 1].package;
    grid.package_columns = one_package ? 1 : 2;
    grid.domain_columns = divided && (one_package || 2 * grid.domain_width <= ROW_WIDTH) ? 2 : 1;
    return grid;
}

static void draw_run(struct buffer *out, const struct owners *owners, struct box box,
                     int core_width)
{
    const char *class = open_group(out, owners);
    if (owners->label) {
        svg_box(out, "share", (struct box){box.x + 1, box.y, box.width - 2, box.height - 4}, 5);
        svg_text(out, "rank", box.x + box.width / 2, box.y + 15, "%s", owners->label);
    }
    for (int x = box.x + (core_width - CORE_SIZE) / 2; x < box.x + box.width; x += core_width)
        svg_box(out, class, (struct box){x, box.y + 21, CORE_SIZE, CORE_SIZE}, 3);
    buffer_add_text(out, "</g>\n");
}

/* Each of these draws from a top left corner, and returns the bottom edge. */

static int draw_cores(struct buffer *out, const struct sketch_domain *domain,
                      const struct grid *grid, int x, int y)
{
    int length = row_length(domain, grid);
    for (int first = 0; first < domain->core_count; first += length, y += ROW_HEIGHT) {
        int end = MIN(first + length, domain->core_count);
        for (int core = first, run; core < end; core += run) {
            run = sketch_run_length(domain, core, end);
            struct box box = {x + (core - first) * grid->core_width, y, run * grid->core_width,
                              ROW_HEIGHT};
            draw_run(out, &domain->cores[core], box, grid->core_width);
        }
    }
    return y;
}

static int draw_devices(struct buffer *out, const struct sketch_domain *domain,
                        const struct grid *grid, int x, int y)
{
    struct box box = {x + 1, y + 2, 0, DEVICE_HEIGHT - 6};
    FOR_EACH (device, domain->devices, domain->device_count) {
        const char *ranks = device->owners.label;
        AUTO_FREE char *label = ranks
                                    ? xasprintf("%s: rank %s", device->name, ranks)
                                    : xasprintf("%s%s", device->is_gpu ? "" : "NIC ", device->name);
        box.width = (int)strlen(label) * (CHARACTER_WIDTH - 1) + 2 * PADDING;
        if (device > domain->devices && box.x + box.width > x + grid->domain_width)
            box = (struct box){x + 1, box.y + DEVICE_HEIGHT, box.width, box.height};
        const char *class = open_group(out, &device->owners);
        svg_box(out, device->is_gpu ? class : "nic", box, device->is_gpu ? 5 : box.height / 2);
        svg_text(out, ranks ? "chip onto" : "chip", box.x + box.width / 2, box.y + 15, "%s", label);
        buffer_add_text(out, "</g>\n");
        box.x += box.width + PADDING / 2;
    }
    return domain->device_count ? box.y + DEVICE_HEIGHT - 2 : y;
}

static int draw_domain(struct buffer *out, const struct sketch_domain *domain,
                       const struct grid *grid, int x, int y)
{
    SCOPED(buffer) caption = {0};
    if (domain->numa >= 0)
        buffer_printf(&caption, "NUMA %d, ", domain->numa);
    buffer_printf(&caption, "core%s %d", plural(domain->core_count), domain->first_core);
    if (domain->core_count > 1)
        buffer_printf(&caption, "-%d", domain->first_core + domain->core_count - 1);
    svg_text(out, "caption", x + 1, y + 11, "%s", caption.data);
    return draw_devices(out, domain, grid, x, draw_cores(out, domain, grid, x, y + CAPTION_HEIGHT));
}

static int package_width(const struct grid *grid)
{
    return grid->domain_columns * (grid->domain_width + PADDING) + PADDING;
}

static int draw_package(struct buffer *out, const struct sketch_domain *domains, int count,
                        const struct grid *grid, int x, int y)
{
    SCOPED(buffer) content = {0};
    svg_text(&content, "part", x + PADDING + 1, y + 19, "Package %d", domains->package);
    int bottom = y + HEADING_HEIGHT - PADDING / 2;
    for (int i = 0, top = 0; i < count; i++) {
        int column = i % grid->domain_columns;
        top = column ? top : bottom + PADDING / 2;
        int left = x + PADDING + column * (grid->domain_width + PADDING);
        int edge = draw_domain(&content, &domains[i], grid, left, top);
        bottom = MAX(bottom, edge);
    }
    return svg_frame(out, "package",
                     (struct box){x, y, package_width(grid), bottom + PADDING / 2 - y}, &content);
}

static void draw_host_heading(struct buffer *out, const struct sketchbook *book,
                              const struct sketch *sketch, int x, int y)
{
    const struct layout_node *node = &book->layout->nodes[sketch->nodes[0]];
    AUTO_FREE char *ranks = sketchbook_name_ranks(book, sketch->nodes[0], LIST_WIDTH);
    SCOPED(buffer) note = {0};
    buffer_printf(&note, "rank%s %s", plural(node->rank_count), ranks);
    if (sketch->unbound)
        buffer_printf(&note, "; unbound: %s", sketch->unbound);
    if (sketch->node_count > 1) {
        AUTO_FREE char *hosts =
            sketchbook_name_hosts(book, sketch->nodes + 1, sketch->node_count - 1, LIST_WIDTH);
        buffer_printf(&note, "; the same on %s", hosts);
    }
    buffer_printf(out, "<text x=\"%d\" y=\"%d\"><tspan class=\"name\">", x, y);
    svg_escape(out, node->host);
    buffer_add_text(out, "</tspan><tspan dx=\"10\">");
    svg_escape(out, note.data);
    buffer_add_text(out, "</tspan></text>\n");
}

static int draw_host(struct canvas *canvas, const struct sketchbook *book,
                     const struct sketch *sketch, int y)
{
    struct grid grid = grid_of(sketch);
    SCOPED(buffer) content = {0};
    draw_host_heading(&content, book, sketch, MARGIN + PADDING + 1, y + 24);
    int bottom = y + HEADING_HEIGHT - 2;
    int top = 0;
    for (int first = 0, end = 0, drawn = 0; first < sketch->domain_count; first = end, drawn++) {
        while (end < sketch->domain_count &&
               sketch->domains[end].package == sketch->domains[first].package)
            end++;
        int column = drawn % grid.package_columns;
        top = column ? top : bottom + PADDING;
        int left = MARGIN + PADDING + column * (package_width(&grid) + PADDING);
        int edge = draw_package(&content, sketch->domains + first, end - first, &grid, left, top);
        bottom = MAX(bottom, edge);
    }
    int width = MAX(grid.package_columns * (package_width(&grid) + PADDING) + PADDING,
                    NARROWEST_PICTURE - 2 * MARGIN);
    canvas->width = MAX(canvas->width, width + 2 * MARGIN);
    return svg_frame(&canvas->body, "host", (struct box){MARGIN, y, width, bottom + PADDING - y},
                     &content);
}

static void draw_title(struct buffer *out, const struct layout *layout, const struct job *job)
{
    const struct placement *placement = &job->placement;
    AUTO_FREE char *map = map_policy_format(&placement->map_by);
    AUTO_FREE char *rank = rank_policy_format(&placement->rank_by);
    AUTO_FREE char *bind = bind_policy_format(&placement->bind_to);
    SCOPED(buffer) policies = {0};
    buffer_printf(&policies, "mapped by %s", map);
    if (placement->rank_by.kind != RANK_DEFAULT)
        buffer_printf(&policies, ", ranked by %s", rank);
    if (placement->bind_to.kind != BIND_DEFAULT)
        buffer_printf(&policies, ", bound to %s", bind);
    svg_text(out, "title", MARGIN, MARGIN + 14, "%s", job->name);
    svg_text(out, "caption", MARGIN, MARGIN + 34, "%d rank%s on %d host%s, %s. A square is a core.",
             layout->rank_count, plural(layout->rank_count), layout->node_count,
             plural(layout->node_count),
             placement->layout                                               ? "as recorded"
             : placement->per_rank.ranks || placement_states_cpus(placement) ? "as listed"
                                                                             : policies.data);
}

void layout_render_svg(FILE *out, const struct layout *layout, const struct job *job,
                       const struct inventory *inventory)
{
    SCOPED(sketchbook)
    book = sketchbook_of(layout, inventory, layout->node_count > HOSTS_DRAWN_APART);
    struct canvas canvas = {0};
    draw_title(&canvas.body, layout, job);
    int bottom = TITLE_HEIGHT - PADDING;
    for (int i = 0; i < book.count; i++)
        bottom = draw_host(&canvas, &book, &book.sketches[i], bottom + PADDING);
    svg_write(out, canvas.width, bottom + MARGIN, style, &canvas.body);
    buffer_clear(&canvas.body);
}
