/* Tells the story of one rank: how it was mapped, bound and numbered. */
#include <string.h>

#include "layout/host_plan.h"
#include "layout/render/render.h"

enum { LINE_WIDTH = 88, INDENT = 4 };

struct story {
    FILE *out;
    const struct layout *layout;
    const struct placement *placement;
    const struct role *role;
    const struct view *view;
    const struct seat *seat;
    const struct layout_node *node;
    int rank;
    struct buffer paragraph;
};

#define SAY(story, ...) buffer_printf(&(story)->paragraph, __VA_ARGS__)

/* Writes what has been said, wrapped, under a heading. */
static void end_paragraph(struct story *story, const char *heading, const char *policy)
{
    fprintf(story->out, "\n%s%s", heading, policy);
    SCOPED(strlist) words = strlist_of_pieces(buffer_text(&story->paragraph), " ");
    size_t column = LINE_WIDTH;
    for (int i = 0; i < words.count; i++) {
        if (column + 1 + strlen(words.items[i]) > LINE_WIDTH)
            column = (size_t)fprintf(story->out, "\n%*s", INDENT - 1, "") - 1;
        column += (size_t)fprintf(story->out, " %s", words.items[i]);
    }
    fputc('\n', story->out);
    buffer_clear(&story->paragraph);
}

static const char *ordinal_suffix(int number)
{
    static const char *const suffixes[] = {"th", "st", "nd", "rd"};
    return number % 10 > 3 || number % 100 / 10 == 1 ? "th" : suffixes[number % 10];
}

static const char *plural_of_list(const char *list)
{
    return strpbrk(list, ",-") ? "s" : "";
}

static char *objects_of_seat(const struct story *story, enum object_type type)
{
    AUTO_BITMAP pus = bitmap_parse(story->seat->pus);
    AUTO_BITMAP objects = hardware_objects_of(story->view->hardware, pus, type);
    return bitmap_text(objects);
}

static void tell_where(const struct story *story, const struct job *job)
{
    const struct layout_rank *rank = &story->layout->ranks[story->rank];
    fprintf(story->out, "rank %d", story->rank);
    if (job->role_count > 1)
        fprintf(story->out, " (%s)", story->role->name);
    fprintf(story->out, " is local rank %d on %s (node %d), ", rank->local_rank, story->node->host,
            rank->node);
    if (!story->seat->pus) {
        fputs("unbound\n", story->out);
        return;
    }
    enum object_type unit = story->seat->cores ? OBJECT_CORE : OBJECT_HWTHREAD;
    AUTO_FREE char *units = objects_of_seat(story, unit);
    AUTO_FREE char *packages = objects_of_seat(story, OBJECT_PACKAGE);
    fprintf(story->out, "bound to %s%s %s of package%s %s\n", object_name(unit),
            plural_of_list(units), units, plural_of_list(packages), packages);
}

static void tell_mapping_rule(struct story *story)
{
    const struct map_policy *map = &story->placement->map_by;
    const char *object = object_name(map->object);
    if (map->kind == MAP_AUTO)
        SAY(story, "Each process goes to the host with a free slot that has the fewest so far. ");
    else if (map->kind == MAP_SLOT)
        SAY(story, "Each host is filled before the next gets a process. ");
    else if (map->plane > 1)
        SAY(story, "The hosts are dealt %d processes each in turn. ", map->plane);
    else if (map->kind == MAP_NODE)
        SAY(story, "The hosts are dealt one process each in turn. ");
    else if (map->kind == MAP_PPR)
        SAY(story, "Each %s gets %d process%s before the next gets any. ", object, map->per_object,
            map->per_object == 1 ? "" : "es");
    else if (map->span)
        SAY(story,
            "Each %s of a host gets one process, then each of the next host, round after round. ",
            object);
    else
        SAY(story,
            "Each host is filled before the next gets a process, and on a host the processes go "
            "to each %s in turn. ",
            object);
}

static void tell_mapping(struct story *story)
{
    const struct map_policy *map = &story->placement->map_by;
    int order = story->seat->placed + 1;
    if (role_is_confined(story->role))
        SAY(story, "Its role's hosts and ranks_per_node limit where it may go. ");
    tell_mapping_rule(story);
    SAY(story, "This one was the %d%s of the %d placed on %s", order, ordinal_suffix(order),
        story->node->rank_count, story->node->host);
    if (map->object != OBJECT_NODE)
        SAY(story, ", which put it on %s %d", object_name(map->object), story->seat->object);
    SAY(story, ". Mapping decides where a process sits; it has no rank yet.");
    AUTO_FREE char *policy = map_policy_format(map);
    end_paragraph(story, "Mapped by ", policy);
}

static void tell_share(struct story *story, const char *mapped, const char *cpu)
{
    if (story->placement->map_by.object != OBJECT_NODE)
        SAY(story, "The processes that are mapped to one %s divide its %ss. ", mapped, cpu);
    else if (story->seat->gpus)
        SAY(story,
            "Processes whose GPUs are nearest to the same %ss divide them among themselves. ", cpu);
    else
        SAY(story,
            "The host's processes are spread evenly over its packages and NUMA domains, and "
            "divide the %d %s%s that the job has there. ",
            story->view->cpu_count, cpu, plural(story->view->cpu_count));
    if (story->role->cpus_per_rank > 0)
        SAY(story, "The job asks for %d for each rank. ", story->role->cpus_per_rank);
    else if (story->view->largest_share < story->view->cpu_count)
        SAY(story, "The allocation grants each rank at most %d. ", story->view->largest_share);
    else
        SAY(story, "All shares have the same size: the largest at which a share lies within one "
                   "domain, or consists of whole domains. ");
    if (story->placement->bind_to.kind == BIND_OBJECT && story->role->cpus_per_rank == 0)
        SAY(story, "It is bound to the %s where its share starts.",
            object_name(story->placement->bind_to.object));
}

static void tell_first_free(struct story *story, const char *mapped, const char *cpu)
{
    const struct bind_policy *bind = &story->placement->bind_to;
    int count = story->role->cpus_per_rank;
    if (count > 0)
        SAY(story, "It took the first %d free %s%s of %s%s.", count, cpu, plural(count),
            story->placement->map_by.object == OBJECT_NODE
                ? "the first package that had them, else of its "
                : "its ",
            mapped);
    else if (bind->kind == BIND_OBJECT && bind->object != story->placement->map_by.object)
        SAY(story, "Within its %s, it took the first %s that earlier processes had not filled.",
            mapped, object_name(bind->object));
    else
        SAY(story,
            "It is bound to the whole %s that it is mapped to, with any others mapped there.",
            mapped);
}

static void tell_binding(struct story *story)
{
    const struct view *view = story->view;
    const char *mapped = object_name(story->placement->map_by.object);
    const char *cpu = object_name(view->cpu_type);
    enum binding binding = story->seat->binding;
    if (binding == BINDING_STATED) {
        SAY(story, "The job lists the CPUs of its ranks%s.",
            story->seat->pus ? "" : ", and none for this one");
        end_paragraph(story, "Bound as listed", "");
        return;
    }
    if (binding == BINDING_SHARE)
        tell_share(story, mapped, cpu);
    else if (binding == BINDING_FIRST_FREE)
        tell_first_free(story, mapped, cpu);
    else if (binding == BINDING_OUTNUMBERED)
        SAY(story, "It is unbound, as the host's %d processes are too many for its %d %s%s.",
            story->node->rank_count, view->cpu_count, cpu, plural(view->cpu_count));
    else if (binding == BINDING_SHARED_CORE)
        SAY(story,
            "The host's %d processes outnumber its %d core%s, so they are spread evenly over the "
            "cores' hardware threads.",
            story->node->rank_count, view->cpu_count, plural(view->cpu_count));
    else if (binding == BINDING_UNDER_QUOTA)
        SAY(story,
            "It is unbound, as a CPU quota limits the job to the time of %d CPU%s, but gives it no "
            "cores of its own.",
            view->cpu_quota, plural(view->cpu_quota));
    else if (binding == BINDING_NOT_GRANTED)
        SAY(story,
            "It is unbound, as the allocation grants %d of the host's %d %ss without saying which.",
            view->granted_cpus, view->cpu_count, cpu);
    else
        SAY(story, "It may run on any CPU that the job has on the host.");
    AUTO_FREE char *policy = bind_policy_format(&story->placement->bind_to);
    end_paragraph(story, "Bound to ",
                  story->placement->bind_to.kind == BIND_DEFAULT ? "the default" : policy);
}

/* Whether it shares a run of such objects with its neighbours, so that all count on the first. */
static bool shares_several(const struct story *story, enum object_type type)
{
    if (!story->seat->pus)
        return story->placement->map_by.object < type;
    AUTO_FREE char *objects = objects_of_seat(story, type);
    return *plural_of_list(objects) && story->seat->binding == BINDING_FIRST_FREE &&
           story->role->cpus_per_rank == 0;
}

static void tell_slot_ranking(struct story *story)
{
    const struct map_policy *map = &story->placement->map_by;
    const char *object = object_name(map->object);
    SAY(story, "A slot is no piece of hardware: it is the order in which processes were placed on "
               "a host. ");
    if (map->kind == MAP_OBJECT && map->object < OBJECT_CORE &&
        story->view->objects[map->object].count > 1)
        SAY(story,
            "As the mapping went from %s to %s, so do consecutive ranks; ranking by fill%s "
            "would keep them together. ",
            object, object, shares_several(story, OBJECT_CORE) ? "" : " or by core");
    if (story->layout->node_count == 1)
        return;
    SAY(story, "All %d processes of %s are numbered before any of the next host",
        story->node->rank_count, story->node->host);
    if (map->span || map->kind == MAP_NODE)
        SAY(story,
            ", although the mapping dealt them across the hosts; ranking by %s would follow it "
            "there",
            map->span ? "span" : "node");
    SAY(story, ".");
}

static void tell_object_ranking(struct story *story, struct rank_policy policy)
{
    enum object_type type =
        policy.object == OBJECT_NODE ? story->placement->map_by.object : policy.object;
    const char *object = object_name(type);
    if (policy.kind == RANK_FILL)
        SAY(story, "Host by host, all processes of one %s are numbered before those of the next.",
            object);
    else if (policy.kind == RANK_SPAN)
        SAY(story, "One process from each %s of every host is numbered in turn, round after round.",
            object);
    else
        SAY(story, "Host by host, one process from each %s is numbered in turn.", object);
    if (policy.object != OBJECT_NODE && shares_several(story, type))
        SAY(story,
            " But this one is not bound to a single %s: like all that share its place, it "
            "counts on the first %s there. Bind to %s to have ranks follow the %ss.",
            object, object, object, object);
    else if (policy.kind == RANK_OBJECT && type >= OBJECT_CORE && story->seat->pus)
        SAY(story,
            " Where each %s has one process, ranks so follow the %ss, whatever order the mapping "
            "placed them in.",
            object, object);
}

static void tell_ranking(struct story *story)
{
    struct rank_policy policy = rank_policy_in_force(story->placement);
    SAY(story, "Ranking moves nothing: it numbers the processes where they sit. ");
    if (policy.kind == RANK_SLOT)
        tell_slot_ranking(story);
    else if (story->placement->map_by.plane > 1 && story->placement->rank_by.kind == RANK_DEFAULT)
        SAY(story, "Each block of %d is numbered as it was dealt.", story->placement->map_by.plane);
    else if (policy.kind == RANK_NODE)
        SAY(story,
            "One process from each host is numbered in turn, each host's in the order placed.");
    else
        tell_object_ranking(story, policy);
    AUTO_FREE char *name = rank_policy_format(&policy);
    AUTO_FREE char *title = xasprintf(
        "%s%s", name, story->placement->rank_by.kind == RANK_DEFAULT ? ", the default here" : "");
    end_paragraph(story, "Ranked by ", title);
}

static void tell_gpu(struct story *story, int gpu, hwloc_const_bitmap_t pus)
{
    static const char *const phrases[] = {
        [DISTANCE_LOCAL] = "is attached to its cores",
        [DISTANCE_SAME_NUMA] = "is in its NUMA domain",
        [DISTANCE_SAME_PACKAGE] = "is in its package, but in another NUMA domain",
        [DISTANCE_REMOTE] = "is in another package",
    };
    const struct hardware *hardware = story->view->hardware;
    struct locality cores = {hwloc_bitmap_first(pus), hwloc_bitmap_last(pus)};
    SAY(story, "GPU %d %s. ", gpu,
        phrases[hardware_distance(hardware, cores, hardware->gpus[gpu].locality)]);
}

static void tell_devices(struct story *story)
{
    const struct seat *seat = story->seat;
    if (!seat->gpus && !seat->nic)
        return;
    if (seat->gpus && seat->pus) {
        AUTO_BITMAP gpus = bitmap_parse(seat->gpus);
        AUTO_BITMAP pus = bitmap_parse(seat->pus);
        FOR_EACH_BIT (gpu, gpus)
            tell_gpu(story, gpu, pus);
    }
    if (seat->gpus)
        SAY(story, "It sees GPU%s %s, and %s %s its own. ", plural_of_list(seat->visible_gpus),
            seat->visible_gpus, seat->gpus, *plural_of_list(seat->gpus) ? "are" : "is");
    if (seat->nic)
        SAY(story, "The nearest NIC is %s.", seat->nic);
    end_paragraph(story, "Devices", "");
}

void layout_explain(FILE *out, const struct layout *layout, const struct job *job,
                    const struct inventory *inventory, int rank)
{
    SCOPED(view_cache) views = view_cache_for(&job->placement);
    const struct layout_node *node = &layout->nodes[layout->ranks[rank].node];
    struct story story = {
        .out = out,
        .layout = layout,
        .placement = &job->placement,
        .role = role_of_rank(job->roles, job->role_count, rank),
        .view = view_of(&views, &inventory->machines[node->machine]),
        .seat = layout->ranks[rank].seat,
        .node = node,
        .rank = rank,
    };
    tell_where(&story, job);
    if (job->placement.layout) {
        SAY(&story, "The layout file puts it there, and no policy applies.");
        end_paragraph(&story, "Replayed from ", job->placement.layout);
    } else if (job->placement.per_rank.ranks) {
        SAY(&story, "The job lists the host of each rank.");
        end_paragraph(&story, "Placed as listed", "");
        tell_binding(&story);
    } else {
        tell_mapping(&story);
        tell_binding(&story);
        tell_ranking(&story);
    }
    tell_devices(&story);
}
