#include "layout/render/sketch.h"

#include <stdlib.h>
#include <string.h>

#include "hardware/bitmap.h"
#include "util/hostlist.h"

enum { LABEL_WIDTH = 24, SHORTEST_PROGRESSION = 5 };

static char *cut_short(char *text, int width)
{
    if (strlen(text) <= (size_t)width)
        return text;
    char *comma = memrchr(text, ',', (size_t)width - 2);
    memcpy(comma ? comma + 1 : text + width - 2, "..", sizeof(".."));
    return text;
}

/* "0-3,8", or "0,4..60" for every fourth. */
static char *abbreviate(const int *numbers, int count, int width)
{
    struct buffer text = {0};
    for (int first = 0, end = 1; first < count && text.length <= (size_t)width; first = end++) {
        int step = end < count ? numbers[end] - numbers[first] : 0;
        while (end < count && numbers[end] - numbers[end - 1] == step)
            end++;
        buffer_printf(&text, "%s%d", first ? "," : "", numbers[first]);
        if (step == 1)
            buffer_printf(&text, "-%d", numbers[end - 1]);
        else if (end - first >= SHORTEST_PROGRESSION)
            buffer_printf(&text, ",%d..%d", numbers[first + 1], numbers[end - 1]);
        else
            end = first + 1;
    }
    return cut_short(buffer_take(&text), width);
}

char *sketchbook_name_ranks(const struct sketchbook *book, int node, int width)
{
    return abbreviate(book->ranks_by_node + book->node_start[node],
                      book->layout->nodes[node].rank_count, width);
}

char *sketchbook_name_hosts(const struct sketchbook *book, const int *nodes, int count, int width)
{
    SCOPED(strlist) names = {0};
    for (int i = 0; i < count; i++)
        strlist_add(&names, book->layout->nodes[nodes[i]].host);
    return cut_short(hostlist_compress(&names), width);
}

/* One host, and the cores and GPUs that each of its ranks has. */
struct occupancy {
    const struct machine *machine;
    const int *ranks;
    int count;
    hwloc_bitmap_t *cores;
    hwloc_bitmap_t *gpus;
};

static struct occupancy occupancy_of(const struct sketchbook *book,
                                     const struct inventory *inventory, int node)
{
    const struct layout *layout = book->layout;
    struct occupancy occupancy = {
        .machine = &inventory->machines[layout->nodes[node].machine],
        .ranks = book->ranks_by_node + book->node_start[node],
        .count = layout->nodes[node].rank_count,
    };
    occupancy.cores = xcalloc((size_t)occupancy.count, sizeof(hwloc_bitmap_t));
    occupancy.gpus = xcalloc((size_t)occupancy.count, sizeof(hwloc_bitmap_t));
    for (int i = 0; i < occupancy.count; i++) {
        const struct seat *seat = layout->ranks[occupancy.ranks[i]].seat;
        AUTO_BITMAP pus = bitmap_parse(seat->pus);
        occupancy.cores[i] =
            pus ? hardware_objects_of(occupancy.machine->hardware, pus, OBJECT_CORE) : NULL;
        occupancy.gpus[i] = bitmap_parse(seat->gpus);
    }
    return occupancy;
}

static void occupancy_clear(struct occupancy *occupancy)
{
    for (int i = 0; i < occupancy->count; i++) {
        hwloc_bitmap_free(occupancy->cores[i]);
        hwloc_bitmap_free(occupancy->gpus[i]);
    }
    free(occupancy->cores);
    free(occupancy->gpus);
}

enum { NOTHING = -1 };

/* The ranks whose holdings include `item`, or those that hold NOTHING. */
static struct owners owners_of(const struct occupancy *occupancy, const hwloc_bitmap_t *holdings,
                               int item)
{
    struct owners owners = {0};
    AUTO_FREE int *ranks = NULL;
    int count = 0;
    for (int i = 0; i < occupancy->count; i++) {
        if (item == NOTHING ? !holdings[i]
                            : holdings[i] && hwloc_bitmap_isset(holdings[i], (unsigned)item)) {
            owners.first = count ? owners.first : i;
            *ARRAY_ADD(ranks, count) = occupancy->ranks[i];
        }
    }
    owners.label = count ? abbreviate(ranks, count, LABEL_WIDTH) : NULL;
    return owners;
}

static void draw_cores(struct sketch *sketch, const struct occupancy *occupancy)
{
    const struct hardware *hardware = occupancy->machine->hardware;
    struct sketch_domain *domain = NULL;
    struct owners *core = NULL;
    FOR_EACH (pu, hardware->pus, hardware->pu_count) {
        int package = pu->object[OBJECT_PACKAGE];
        int number = pu->object[OBJECT_CORE];
        if (!domain || domain->package != package || domain->numa != pu->numa_os_index) {
            domain = ARRAY_ADD(sketch->domains, sketch->domain_count);
            *domain = (struct sketch_domain){.package = package,
                                             .numa = pu->numa_os_index,
                                             .first_pu = (int)(pu - hardware->pus),
                                             .first_core = number};
            core = NULL;
        }
        if (!core || number != pu[-1].object[OBJECT_CORE]) {
            core = ARRAY_ADD(domain->cores, domain->core_count);
            *core = owners_of(occupancy, occupancy->cores, number);
            core->withheld = !core->label;
        }
        core->withheld &=
            !hwloc_bitmap_isset(occupancy->machine->allowed_cpus, (unsigned)pu->os_index);
    }
}

static struct sketch_device *add_device(struct sketch *sketch, struct locality locality)
{
    struct sketch_domain *domain = &sketch->domains[sketch->domain_count - 1];
    while (domain->first_pu > locality.first)
        domain--;
    return ARRAY_ADD(domain->devices, domain->device_count);
}

static void draw_devices(struct sketch *sketch, const struct occupancy *occupancy)
{
    const struct hardware *hardware = occupancy->machine->hardware;
    for (int gpu = 0; gpu < hardware->gpu_count; gpu++) {
        struct sketch_device *device = add_device(sketch, hardware->gpus[gpu].locality);
        device->name = xasprintf("GPU %d", gpu);
        device->is_gpu = true;
        device->owners = owners_of(occupancy, occupancy->gpus, gpu);
        device->owners.withheld =
            !hwloc_bitmap_isset(occupancy->machine->allowed_gpus, (unsigned)gpu);
    }
    for (int nic = 0; nic < hardware->nic_count; nic++)
        add_device(sketch, hardware->nics[nic].locality)->name = xstrdup(hardware->nics[nic].name);
}

/* Hosts that are laid out alike share their seats. */
static const struct seat *first_seat(const struct sketchbook *book, int node)
{
    return book->layout->ranks[book->ranks_by_node[book->node_start[node]]].seat;
}

static struct sketch *sketch_like(struct sketchbook *book, int node)
{
    for (int i = book->count - 1; i >= 0; i--)
        if (first_seat(book, book->sketches[i].nodes[0]) == first_seat(book, node))
            return &book->sketches[i];
    return NULL;
}

struct sketchbook sketchbook_of(const struct layout *layout, const struct inventory *inventory,
                                bool fold)
{
    struct sketchbook book = {
        .layout = layout,
        .ranks_by_node = layout_ranks_by_node(layout),
        .node_start = xcalloc((size_t)layout->node_count + 1, sizeof(int)),
    };
    for (int node = 0; node < layout->node_count; node++) {
        book.node_start[node + 1] = book.node_start[node] + layout->nodes[node].rank_count;
        struct sketch *sketch = fold ? sketch_like(&book, node) : NULL;
        if (!sketch)
            sketch = ARRAY_ADD(book.sketches, book.count);
        *ARRAY_ADD(sketch->nodes, sketch->node_count) = node;
    }
    FOR_EACH (sketch, book.sketches, book.count) {
        SCOPED(occupancy) occupancy = occupancy_of(&book, inventory, sketch->nodes[0]);
        draw_cores(sketch, &occupancy);
        draw_devices(sketch, &occupancy);
        sketch->unbound = owners_of(&occupancy, occupancy.cores, NOTHING).label;
    }
    return book;
}

static void domain_clear(struct sketch_domain *domain)
{
    FOR_EACH (core, domain->cores, domain->core_count)
        free(core->label);
    FOR_EACH (device, domain->devices, domain->device_count) {
        free(device->name);
        free(device->owners.label);
    }
    free(domain->cores);
    free(domain->devices);
}

void sketchbook_clear(struct sketchbook *book)
{
    FOR_EACH (sketch, book->sketches, book->count) {
        for (int domain = 0; domain < sketch->domain_count; domain++)
            domain_clear(&sketch->domains[domain]);
        free(sketch->domains);
        free(sketch->nodes);
        free(sketch->unbound);
    }
    free(book->sketches);
    free(book->node_start);
    free(book->ranks_by_node);
}

int sketch_run_length(const struct sketch_domain *domain, int first, int end)
{
    const char *label = domain->cores[first].label;
    int next = first + 1;
    while (label && next < end && domain->cores[next].label &&
           strcmp(domain->cores[next].label, label) == 0)
        next++;
    return next - first;
}

int sketch_row_length(const struct sketch_domain *domain, int most)
{
    int rows = (domain->core_count + most - 1) / most;
    return (domain->core_count + rows - 1) / rows;
}

int sketch_core_width(const struct sketch *sketch, int narrowest, int character_width, int margin)
{
    int width = narrowest;
    FOR_EACH (domain, sketch->domains, sketch->domain_count) {
        for (int core = 0, run; core < domain->core_count; core += run) {
            run = sketch_run_length(domain, core, domain->core_count);
            const char *label = domain->cores[core].label;
            int needed = label ? (int)strlen(label) * character_width + margin : 0;
            if (width * run < needed)
                width = (needed + run - 1) / run;
        }
    }
    return width;
}
