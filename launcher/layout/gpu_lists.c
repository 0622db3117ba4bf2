/* Which GPUs each process of a host sees, and in what order. A program picks its device by its
 * local rank, so each list puts the process's own GPUs where the program will look. */
#include <limits.h>
#include <stdlib.h>

#include "layout/host_plan.h"

struct lister {
    const struct host_plan *plan;
    const struct placement *placement;
    struct layout *layout;
    int *order;           /* every allowed GPU, by the local rank that has it */
    hwloc_bitmap_t owned; /* those that any process has */
};

static void lister_clear(struct lister *lister)
{
    free(lister->order);
    hwloc_bitmap_free(lister->owned);
}

static void order_gpus(struct lister *lister)
{
    const struct host_plan *plan = lister->plan;
    lister->order = xcalloc((size_t)plan->view->gpu_count, sizeof(int));
    lister->owned = hwloc_bitmap_alloc();
    AUTO_BITMAP unlisted = hwloc_bitmap_dup(plan->view->gpus);
    int count = 0;
    FOR_EACH (process, plan->processes, plan->count) {
        if (!process->gpus)
            continue;
        hwloc_bitmap_or(lister->owned, lister->owned, process->gpus);
        AUTO_BITMAP fresh = bitmap_take(unlisted, process->gpus, INT_MAX);
        FOR_EACH_BIT (gpu, fresh)
            lister->order[count++] = gpu;
    }
    FOR_EACH_BIT (gpu, unlisted)
        lister->order[count++] = gpu;
}

/* The device number at which the program looks for the first of its GPUs. */
static long first_device(const struct lister *lister, int local_rank)
{
    if (lister->placement->gpu_mask == GPU_MASK_LOCAL_RANK)
        return local_rank;
    return (long)local_rank * hwloc_bitmap_weight(lister->plan->processes[local_rank].gpus);
}

static void warn_of_wrapping(const struct lister *lister, int local_rank, int count)
{
    const struct placed_process *process = &lister->plan->processes[local_rank];
    long end = first_device(lister, local_rank) + hwloc_bitmap_weight(process->gpus);
    if (end > count && !process->keeps_mask)
        layout_warn(lister->layout,
                    "%s has %d GPU%s, so local rank %d cannot use LOCAL_RANK to choose its GPU\n"
                    "  make the program take the device's index modulo %d, or set "
                    "placement.gpu_mask to rank",
                    lister->plan->view->machine->host.name, count, plural(count), local_rank,
                    count);
}

/* Lists all GPUs so that the process's own start at its first device, wrapping around the end. */
static char *list_reordered(const struct lister *lister, int local_rank)
{
    hwloc_const_bitmap_t own = lister->plan->processes[local_rank].gpus;
    int count = lister->plan->view->gpu_count;
    AUTO_FREE int *order = xmemdup(lister->order, (size_t)count * sizeof(*order));
    if (own) {
        long place = first_device(lister, local_rank);
        FOR_EACH_BIT (gpu, own) {
            int old_place = 0;
            while (order[old_place] != gpu)
                old_place++;
            order[old_place] = order[place % count];
            order[place++ % count] = gpu;
        }
        warn_of_wrapping(lister, local_rank, count);
    }
    struct buffer text = {0};
    for (int i = 0; i < count; i++)
        buffer_printf(&text, "%s%d", i ? "," : "", order[i]);
    return buffer_take(&text);
}

/* Whether `own` are the members of `shown` from position `first` on, wrapping around the end. */
static bool starts_at(hwloc_const_bitmap_t shown, hwloc_const_bitmap_t own, long first)
{
    int count = hwloc_bitmap_weight(shown);
    int position = 0;
    FOR_EACH_BIT (gpu, shown) {
        bool is_looked_at = (position++ - first % count + count) % count < hwloc_bitmap_weight(own);
        if (is_looked_at && !hwloc_bitmap_isset(own, (unsigned)gpu))
            return false;
    }
    return true;
}

/* Hides the GPUs that lie between `own`, and all but `first` of those before them. */
static void hide_gpus_in_the_way(hwloc_bitmap_t shown, hwloc_const_bitmap_t own, long first)
{
    for (int gpu = 0; gpu < hwloc_bitmap_last(own); gpu++) {
        if (!hwloc_bitmap_isset(shown, (unsigned)gpu) || hwloc_bitmap_isset(own, (unsigned)gpu))
            continue;
        if (gpu > hwloc_bitmap_first(own) || first-- <= 0)
            hwloc_bitmap_clr(shown, (unsigned)gpu);
    }
}

/* Where the order is fixed, a GPU's number can only be lowered, by hiding others. If that is not
 * enough, the process sees only its own GPUs, so that it cannot compute on another's. */
static char *list_ascending(const struct lister *lister, int local_rank)
{
    const struct placed_process *process = &lister->plan->processes[local_rank];
    AUTO_BITMAP shown = hwloc_bitmap_dup(lister->plan->view->gpus);
    hwloc_bitmap_clr_range(shown, 0, hwloc_bitmap_last(lister->owned));
    hwloc_bitmap_or(shown, shown, lister->owned);
    if (!process->gpus)
        return bitmap_text_of_each(shown);
    long first = first_device(lister, local_rank);
    if (!starts_at(shown, process->gpus, first))
        hide_gpus_in_the_way(shown, process->gpus, first);
    bool others_are_hidden = hwloc_bitmap_isequal(shown, process->gpus) &&
                             !hwloc_bitmap_isequal(lister->owned, process->gpus);
    if (starts_at(shown, process->gpus, first) && !others_are_hidden) {
        warn_of_wrapping(lister, local_rank, hwloc_bitmap_weight(shown));
        return bitmap_text_of_each(shown);
    }
    if (first > 0 && !process->keeps_mask)
        layout_warn(lister->layout,
                    "local rank %d on %s sees only its own GPUs, from device 0: Intel's driver "
                    "cannot renumber them to start at device %ld\n"
                    "  give GPUs to the ranks in ascending order, or have the program use device 0 "
                    "and set placement.gpu_mask to rank",
                    local_rank, lister->plan->view->machine->host.name, first);
    return bitmap_text_of_each(process->gpus);
}

void gpu_lists_write(const struct host_plan *plan, const struct placement *placement,
                     struct layout *layout)
{
    SCOPED(lister) lister = {.plan = plan, .placement = placement, .layout = layout};
    order_gpus(&lister);
    for (int i = 0; i < plan->count && !hwloc_bitmap_iszero(lister.owned); i++) {
        struct seat *seat = layout->seats[plan->first_seat + i];
        hwloc_const_bitmap_t own = plan->processes[i].gpus;
        seat->gpu_vendor = plan->view->hardware->gpu_vendor;
        seat->gpus = own ? bitmap_text_of_each(own) : NULL;
        if (placement->gpu_mask == GPU_MASK_RANK)
            seat->visible_gpus = xstrdup(own ? seat->gpus : "");
        else if (gpus_have_fixed_order(plan->view))
            seat->visible_gpus = list_ascending(&lister, i);
        else
            seat->visible_gpus = list_reordered(&lister, i);
    }
}
