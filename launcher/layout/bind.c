/* Binding: from the CPUs that a process uses up to the PUs that it may run on. */
#include "layout/host_plan.h"

static int check_exists(const struct view *view, const char *key, enum object_type type,
                        struct error *error)
{
    if (view->objects[type].count > 0)
        return 0;
    return fail(error, EXIT_USAGE,
                "placement.%s names %s, but %s has none\n"
                "  name an object that it has, such as package or core",
                key, object_name(type), view->machine->host.name);
}

static bool lies_within(const struct view *view, enum object_type inner, enum object_type outer)
{
    for (int i = 0; i < view->objects[outer].count; i++) {
        hwloc_const_bitmap_t pus = view->objects[outer].items[i].pus;
        AUTO_BITMAP cover = view_cover(view, pus, inner);
        if (!hwloc_bitmap_isequal(cover, pus))
            return false;
    }
    return true;
}

static int check_pe_list(const struct view *view, const struct placement *placement,
                         struct error *error)
{
    AUTO_BITMAP missing = bitmap_parse(placement->map_by.pe_list);
    AUTO_BITMAP present = hardware_objects_of(view->hardware, view->pus, view->cpu_type);
    if (!missing || hwloc_bitmap_isincluded(missing, present))
        return 0;
    hwloc_bitmap_andnot(missing, missing, present);
    AUTO_FREE char *list = bitmap_text(missing);
    return fail(
        error, EXIT_USAGE,
        "pe-list names %s %.80s, which the job does not have on %s\n"
        "  correct the list, or check what the allocation and reserved_cpus leave to the job",
        object_name(view->cpu_type), list, view->machine->host.name);
}

int bind_check(const struct view *view, const struct job *job, struct error *error)
{
    const struct placement *placement = &job->placement;
    const char *host = view->machine->host.name;
    if (check_pe_list(view, placement, error) < 0)
        return -1;
    if (view->cpu_count == 0)
        return fail(error, EXIT_USAGE, "%s has no CPU that the job may use", host);
    enum object_type mapped = placement->map_by.object;
    enum object_type bound =
        placement->bind_to.kind == BIND_OBJECT ? placement->bind_to.object : mapped;
    if (check_exists(view, "map_by", mapped, error) < 0 ||
        check_exists(view, "bind_to", bound, error) < 0 ||
        check_exists(view, "rank_by", placement->rank_by.object, error) < 0)
        return -1;
    if (bound == mapped || lies_within(view, bound, mapped))
        return 0;
    return fail(
        error, EXIT_USAGE,
        "a rank that is mapped to one %s cannot be bound to a whole %s, which on %s is larger\n"
        "  set placement.map_by to %s, or placement.bind_to to %s",
        object_name(mapped), object_name(bound), host, object_name(bound), object_name(mapped));
}

static hwloc_bitmap_t binding_of(const struct host_plan *plan, const struct placed_process *process,
                                 const struct placement *placement)
{
    const struct view *view = plan->view;
    const struct bind_policy *bind = &placement->bind_to;
    bool sized = process->group->cpus_per_rank != 0;
    if (bind->kind == BIND_OBJECT && (!sized || process->group->cpus_per_rank == 1)) {
        AUTO_BITMAP first = hwloc_bitmap_dup(process->cpus);
        hwloc_bitmap_singlify(first);
        return view_cover(view, first, bind->object);
    }
    if (!sized && process->binding == BINDING_FIRST_FREE)
        return hwloc_bitmap_dup(mapped_pus(plan, process, placement));
    AUTO_BITMAP own = view_cover(view, process->cpus, view->cpu_type);
    if (bind->kind == BIND_OBJECT && bind->object < OBJECT_CORE)
        return view_cover(view, own, bind->object);
    return TAKE(own);
}

void bind_host(struct host_plan *plan, const struct placement *placement)
{
    FOR_EACH (process, plan->processes, plan->count)
        process->binding = process->cpus ? BINDING_FIRST_FREE : BINDING_UNWANTED;
    share_host(plan, placement);
    FOR_EACH (process, plan->processes, plan->count)
        if (process->cpus)
            process->pus = binding_of(plan, process, placement);
}
