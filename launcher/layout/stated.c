/* What a job says outright, in place of a policy: each rank's host, CPUs and GPUs. */
#include <string.h>

#include "layout/deal.h"
#include "util/address.h"

/* Hosts tend to be named in the job's order, so the search starts where the last one ended. */
static int find_host(const struct deal *deal, const char *name, int start)
{
    int position = host_position(name);
    if (position >= 0)
        return position < deal->candidate_count ? position : -1;
    for (int exact = 1; exact >= 0; exact--) {
        for (int step = 0; step < deal->candidate_count; step++) {
            int i = (start + step) % deal->candidate_count;
            const struct machine *machine = deal->candidates[i].machine;
            const char *own = machine->stands_for ? machine->stands_for : machine->host.name;
            if (exact ? strcasecmp(name, own) == 0 : host_names_match(name, own))
                return i;
        }
    }
    return strcasecmp(name, "localhost") == 0 && strcasecmp(name, this_host_name()) != 0
               ? find_host(deal, this_host_name(), start)
               : -1;
}

int *stated_find_hosts(const struct deal *deal, const struct host_set *hosts, const char *owner,
                       struct error *error)
{
    AUTO_FREE int *found = xcalloc((size_t)hosts->count, sizeof(*found));
    for (int i = 0; i < hosts->count; i++) {
        found[i] = find_host(deal, hosts->items[i].name, i ? found[i - 1] : 0);
        if (found[i] >= 0)
            continue;
        AUTO_FREE char *own = deal_name_hosts(deal);
        fail(error, EXIT_USAGE,
             "%s the host %s, but the job runs on %s\n"
             "  name one of those, or its position from +n0 to +n%d",
             owner, hosts->items[i].name, own, deal->candidate_count - 1);
        return NULL;
    }
    return TAKE(found);
}

int stated_list_ranks(struct deal *deal, struct error *error)
{
    const struct rank_table *table = &deal->job->placement.per_rank;
    AUTO_FREE int *candidates =
        stated_find_hosts(deal, &table->hosts, "ranks are placed on", error);
    if (!candidates)
        return -1;
    for (int rank = 0, next = 0; rank < deal->rank_count; next = (next + 1) % table->row_count) {
        const struct rank_row *row = &table->rows[next];
        struct candidate *candidate = &deal->candidates[candidates[row->host]];
        for (int i = 0; i < row->ranks && rank < deal->rank_count; i++)
            *ARRAY_ADD(candidate->listed, candidate->listed_count) =
                (struct listed_rank){rank++, row};
    }
    return 0;
}

/* One list, as it applies to one process. */
struct request {
    const struct view *view;
    const char *host;
    const char *whom; /* "rank" or "local rank" */
    int number;
    enum resource resource;
    const char *list; /* NULL when none applies */
};

/* Looks in the rank's row, and then in the lists. CPUs may also be stated as cores. */
static int find_request(struct request *request, const struct candidate *candidate, int local_rank,
                        enum resource first, const struct placement *placement, struct error *error)
{
    enum resource last = first == RESOURCE_CPUS ? RESOURCE_CORES : first;
    const struct listed_rank *listed = candidate->listed ? &candidate->listed[local_rank] : NULL;
    const struct host_plan *plan = &candidate->host_class->plan;
    *request = (struct request){.view = plan->view,
                                .host = candidate->machine->host.name,
                                .whom = listed ? "rank" : "local rank",
                                .number = listed ? listed->rank : local_rank};
    for (enum resource resource = first; listed && resource <= last && !request->list; resource++) {
        request->resource = resource;
        request->list = listed->row->lists[resource];
    }
    for (enum resource resource = first; resource <= last && !request->list; resource++) {
        const struct strlist *lists = &placement->lists[resource];
        if (lists->count && local_rank >= lists->count && !stated_lists_repeat(placement))
            return fail(error, EXIT_USAGE,
                        "%s gets %d ranks, but the job lists the %s of only %d\n"
                        "  list more, or set placement.oversubscribe to repeat the list",
                        request->host, plan->count, resource_names[resource], lists->count);
        request->resource = resource;
        request->list = lists->count ? lists->items[local_rank % lists->count] : NULL;
    }
    return 0;
}

/* What there is to choose from, in the terms of the request. The caller frees it. */
static hwloc_bitmap_t choices_for(const struct request *request)
{
    const struct view *view = request->view;
    if (request->resource == RESOURCE_CPUS)
        return hardware_cpus_of(view->hardware, view->pus);
    if (request->resource == RESOURCE_CORES)
        return hardware_objects_of(view->hardware, view->pus, view->cpu_type);
    hwloc_bitmap_t positions = hwloc_bitmap_alloc();
    if (view->gpu_count)
        hwloc_bitmap_set_range(positions, 0, view->gpu_count - 1);
    return positions;
}

static int refuse(const struct request *request, hwloc_const_bitmap_t choices, struct error *error)
{
    const char *unit = request->resource == RESOURCE_CORES  ? object_name(request->view->cpu_type)
                       : request->resource == RESOURCE_CPUS ? "CPU"
                                                            : "GPU";
    AUTO_FREE char *own = bitmap_text(choices);
    return fail(error, EXIT_USAGE,
                "%s %d is listed with %s %.80s, but on %s the job has %s%s\n"
                "  correct the list, or check what the allocation and %s leave to the job",
                request->whom, request->number, unit, request->list, request->host,
                *own ? "only " : "none", own,
                request->resource == RESOURCE_GPUS ? "*_VISIBLE_DEVICES" : "reserved_cpus");
}

/* The logical numbers of a package's cores follow each other. `first` is -1 if there is none. */
static struct span span_of_package(const struct view *view, int package)
{
    struct span span = {package, -1, -1};
    FOR_EACH (pu, view->hardware->pus, view->hardware->pu_count) {
        if (package != WHOLE_HOST && pu->object[OBJECT_PACKAGE] != package)
            continue;
        span.last = pu->object[view->cpu_type];
        if (span.first < 0)
            span.first = span.last;
    }
    return span;
}

/* Adds the numbers of one span, and returns whether all are among the choices. A span that ends in
 * a star takes only those numbers that are among them. */
static bool add_span(hwloc_bitmap_t numbers, struct span span, const struct request *request,
                     hwloc_const_bitmap_t choices)
{
    bool star = span.last == TO_THE_END;
    if (request->resource == RESOURCE_CORES) {
        struct span around = span_of_package(request->view, span.package);
        span.first += around.first;
        span.last = star ? around.last : span.last + around.first;
        if (around.first < 0 || span.last > around.last)
            return false;
    }
    AUTO_BITMAP named = hwloc_bitmap_alloc();
    hwloc_bitmap_set_range(named, (unsigned)span.first, span.last);
    if (star)
        hwloc_bitmap_and(named, named, choices);
    hwloc_bitmap_or(numbers, numbers, named);
    return !hwloc_bitmap_iszero(named) && hwloc_bitmap_isincluded(named, choices);
}

/* Sets `*taken` to the PUs or GPUs of the request, or to NULL if it names none. */
static int resolve(const struct request *request, hwloc_bitmap_t *taken, struct error *error)
{
    const struct view *view = request->view;
    SCOPED(span_list) spans = {0};
    hwloc_bitmap_free(TAKE(*taken));
    if (request->list && span_list_parse(&spans, request->list, request->resource, error) < 0)
        return -1;
    if (spans.count == 0)
        return 0;
    AUTO_BITMAP choices = choices_for(request);
    AUTO_BITMAP numbers = hwloc_bitmap_alloc();
    for (int i = 0; i < spans.count; i++)
        if (!add_span(numbers, spans.items[i], request, choices))
            return refuse(request, choices, error);
    if (request->resource == RESOURCE_CPUS) {
        *taken = hardware_pus_of(view->hardware, numbers);
    } else if (request->resource == RESOURCE_CORES) {
        *taken = view_pus_of(view, numbers, view->cpu_type);
    } else {
        *taken = hwloc_bitmap_alloc();
        unsigned position = 0;
        FOR_EACH_BIT (gpu, view->gpus)
            if (hwloc_bitmap_isset(numbers, position++))
                hwloc_bitmap_set(*taken, (unsigned)gpu);
    }
    return 0;
}

int stated_take(const struct candidate *candidate, enum resource resource,
                const struct placement *placement, struct error *error)
{
    const struct host_plan *plan = &candidate->host_class->plan;
    bool gpus = resource == RESOURCE_GPUS;
    if (gpus ? !placement_states_gpus(placement) : !placement_states_cpus(placement))
        return 0;
    for (int i = 0; i < plan->count; i++) {
        struct placed_process *process = &plan->processes[i];
        struct request request;
        if (!gpus)
            process->binding = BINDING_STATED;
        if (find_request(&request, candidate, i, resource, placement, error) < 0 ||
            resolve(&request, gpus ? &process->gpus : &process->pus, error) < 0)
            return -1;
    }
    return 0;
}
