/* What must hold for any job on any hardware, tried on seeded random ones. */
#include <stdlib.h>

#include "layout/render/render.h"

#include "layout_fixture.h"

enum { SEEDS = 2500 };

static unsigned short generator[3];
static char *current_job;

static int below(int bound)
{
    return (int)(nrand48(generator) % bound);
}

static bool one_in(int odds)
{
    return below(odds) == 0;
}

#define ANY_OF(...)                                                                                \
    ((const char *[]){                                                                             \
        __VA_ARGS__})[below((int)(sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *)))]

#define CHECK(condition) ((condition) ? (void)0 : report_broken(#condition))

static _Noreturn void report_broken(const char *condition)
{
    fail_msg("%s does not hold for: %s", condition, current_job);
    abort(); /* cmocka does not declare that it never returns */
}

/* Objects of unequal sizes, cores of one or two threads, and GPUs on some of the domains. */
static struct hardware *random_hardware(void)
{
    struct hardware *hardware = xcalloc(1, sizeof(*hardware));
    struct pu pu = {0};
    for (int cores = 1 + below(24); cores > 0; cores--) {
        for (int threads = 1 + below(2); threads > 0; threads--) {
            pu.object[OBJECT_HWTHREAD] = hardware->pu_count;
            pu.os_index = hardware->pu_count * 37 % 53;
            pu.numa_os_index = pu.object[OBJECT_NUMA] * 2;
            *ARRAY_ADD(hardware->pus, hardware->pu_count) = pu;
        }
        enum object_type ending = one_in(4) ? OBJECT_PACKAGE + below(3) : OBJECT_L2CACHE;
        for (enum object_type type = ending; type <= OBJECT_CORE; type++)
            pu.object[type]++;
    }
    hardware->gpu_vendor = one_in(2) ? GPU_AMD : GPU_INTEL;
    for (int gpus = below(9); gpus > 0; gpus--) {
        int domain = hardware->pus[below(hardware->pu_count)].object[OBJECT_NUMA];
        struct locality near = {-1, -1};
        for (int i = 0; i < hardware->pu_count; i++) {
            if (hardware->pus[i].object[OBJECT_NUMA] == domain)
                near = (struct locality){near.first < 0 ? i : near.first, i};
        }
        *ARRAY_ADD(hardware->gpus, hardware->gpu_count) = (struct gpu){near, -1};
    }
    return hardware;
}

static void describe_at_random(struct inventory *inventory)
{
    const struct hardware *hardware = NULL;
    for (int i = 0; i < inventory->machine_count; i++) {
        if (!hardware || one_in(3))
            hardware = inventory_add_kind(inventory, random_hardware());
        AUTO_BITMAP allowed = hwloc_bitmap_alloc_full();
        for (int withheld = one_in(3) ? below(hardware->pu_count) : 0; withheld > 0; withheld--)
            hwloc_bitmap_clr(allowed, (unsigned)below(53));
        AUTO_BITMAP gpus = hwloc_bitmap_alloc_full();
        hwloc_bitmap_clr(gpus, (unsigned)below(32));
        machine_describe(&inventory->machines[i], hardware, allowed, gpus);
    }
}

static void add_needs(struct buffer *yaml)
{
    buffer_add_text(yaml, ANY_OF("", "", "", "cpus_per_rank: 1, ", "cpus_per_rank: 3, ",
                                 "cpus_per_rank: auto, "));
    buffer_add_text(yaml, ANY_OF("", "", "", "", "gpus_per_rank: 1, ", "gpus_per_rank: 2, "));
}

static char *random_job(void)
{
    struct buffer yaml = {0};
    buffer_add_text(&yaml, "hosts: [");
    for (int host = below(4); host >= 0; host--) {
        buffer_printf(&yaml, "'n%d", host);
        buffer_add_text(&yaml, ANY_OF("', ", ":2', ", ":5', ", ":12', "));
    }
    buffer_add_text(&yaml, "], ");
    if (one_in(4)) {
        buffer_add_text(&yaml, "roles: {");
        for (int role = below(3); role >= 0; role--) {
            buffer_printf(&yaml, "r%d: {ranks: %d, placement: {", role, 1 + below(4));
            add_needs(&yaml);
            buffer_add_text(&yaml, "}}, ");
        }
        buffer_add_text(&yaml, "}, ");
    } else {
        buffer_add_text(
            &yaml, ANY_OF("", "ranks_per_node: 2, ", "ranks: 3, ", "ranks: 7, ", "ranks: 16, "));
    }
    buffer_add_text(&yaml, "placement: {");
    add_needs(&yaml);
    buffer_printf(&yaml, "map_by: '%s', ",
                  ANY_OF("auto", "auto", "auto", "slot", "node", "package", "numa:span", "l3cache",
                         "core", "hwthread", "numa:hwtcpus", "ppr:2:package", "ppr:3:node"));
    buffer_printf(&yaml, "rank_by: '%s', ",
                  ANY_OF("auto", "auto", "slot", "node", "fill", "span", "core", "package:span",
                         "numa:fill"));
    buffer_printf(&yaml, "bind_to: %s, ",
                  ANY_OF("auto", "auto", "auto", "none", "core", "hwthread", "l3cache"));
    buffer_printf(&yaml, "oversubscribe: %s}", one_in(6) ? "true" : "false");
    return buffer_take(&yaml);
}

static void check_numbering(const struct scene *scene)
{
    const struct layout *layout = scene->layout;
    const struct job *job = scene->job;
    CHECK(!job->ranks || layout->rank_count == job->ranks);
    AUTO_FREE int *seen = xcalloc((size_t)layout->node_count, sizeof(*seen));
    int nodes_seen = 0;
    for (const struct layout_rank *rank = layout->ranks; rank < layout->ranks + layout->rank_count;
         rank++) {
        CHECK(rank->node <= nodes_seen);
        nodes_seen += rank->node == nodes_seen;
        CHECK(rank->local_rank == seen[rank->node]++);
    }
    for (int node = 0; node < layout->node_count; node++) {
        int slots = scene->inventory->machines[layout->nodes[node].machine].host.slots;
        CHECK(seen[node] == layout->nodes[node].rank_count);
        CHECK(!slots || seen[node] <= slots || job->placement.oversubscribe);
        CHECK(!job->ranks_per_node || seen[node] == job->ranks_per_node);
    }
}

/* Ranks share PUs only when bound to an object that holds several CPUs, or outnumbering it. */
static bool promises_own_pus(const struct job *job)
{
    const struct placement *placement = &job->placement;
    enum object_type cpu = placement->map_by.hwtcpus ? OBJECT_HWTHREAD : OBJECT_CORE;
    bool by_object = placement->bind_to.kind == BIND_OBJECT;
    bool own = !placement->oversubscribe && (!by_object || placement->bind_to.object >= cpu);
    for (const struct role *role = job->roles; role < job->roles + job->role_count; role++) {
        if (placement->map_by.object != OBJECT_NODE)
            own &= role->cpus_per_rank > 0 || (role->cpus_per_rank == 0 && by_object);
    }
    return own;
}

static void check_claim(const char *list, hwloc_const_bitmap_t allowed, hwloc_bitmap_t claimed,
                        bool exclusive)
{
    if (!list)
        return;
    AUTO_BITMAP claim = bitmap_parse(list);
    CHECK(claim && hwloc_bitmap_isincluded(claim, allowed));
    CHECK(!exclusive || !hwloc_bitmap_intersects(claim, claimed));
    hwloc_bitmap_or(claimed, claimed, claim);
}

static void check_gpu_mask(const struct seat *seat, int local_rank, int gpus_per_rank)
{
    SCOPED(strlist) own = {0};
    SCOPED(strlist) visible = {0};
    strlist_split(&own, seat->gpus ? seat->gpus : "", ",");
    strlist_split(&visible, seat->visible_gpus ? seat->visible_gpus : "", ",");
    CHECK(own.count == gpus_per_rank);
    if (seat->visible_gpus && seat->gpu_vendor == GPU_INTEL) {
        /* Level Zero sorts the mask, so the program's devices are its own only in a sorted one. */
        AUTO_BITMAP shown = bitmap_parse(seat->visible_gpus);
        AUTO_FREE char *sorted = bitmap_text_of_each(shown);
        CHECK(strcmp(sorted, seat->visible_gpus) == 0);
        for (int i = 0; i < own.count; i++) {
            const char *device = visible.items[(local_rank * own.count + i) % visible.count];
            CHECK(strlist_find(&own, device) >= 0);
        }
        return;
    }
    for (int i = 0; i < own.count; i++)
        CHECK(strlist_find(&visible, own.items[i]) == (local_rank * own.count + i) % visible.count);
}

static void check_seats(const struct scene *scene, int node)
{
    const struct job *job = scene->job;
    const struct machine *machine = &scene->inventory->machines[scene->layout->nodes[node].machine];
    AUTO_BITMAP cpus = hwloc_bitmap_alloc();
    AUTO_BITMAP gpus = hwloc_bitmap_alloc();
    AUTO_BITMAP places = hwloc_bitmap_alloc();
    AUTO_BITMAP pus = hardware_pus_of(machine->hardware, machine->allowed_cpus);
    AUTO_BITMAP cores = hardware_objects_of(machine->hardware, pus, OBJECT_CORE);
    bool outnumber_cores = scene->layout->nodes[node].rank_count > hwloc_bitmap_weight(cores);
    for (int i = 0; i < scene->layout->rank_count; i++) {
        const struct layout_rank *rank = &scene->layout->ranks[i];
        if (rank->node != node)
            continue;
        bool shares_core = rank->seat->binding == BINDING_SHARED_CORE;
        /* With roles, some may have taken several cores each. */
        CHECK(!shares_core || outnumber_cores || job->role_count > 1);
        const struct bind_policy *bind = &job->placement.bind_to;
        bool has_thread = bind->kind == BIND_OBJECT && bind->object == OBJECT_HWTHREAD;
        check_claim(rank->seat->cpus, machine->allowed_cpus, cpus,
                    promises_own_pus(job) && (!shares_core || has_thread));
        check_claim(rank->seat->gpus, machine->allowed_gpus, gpus, !job->placement.oversubscribe);
        check_gpu_mask(rank->seat, rank->local_rank,
                       role_of_rank(job->roles, job->role_count, i)->gpus_per_rank);
        CHECK(rank->seat->core_share >= 1);
        hwloc_bitmap_set(places, (unsigned)rank->seat->placed);
    }
    CHECK(hwloc_bitmap_next_unset(places, -1) == scene->layout->nodes[node].rank_count);
}

static void check_renderings(const struct scene *scene)
{
    AUTO_FREE char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    layout_render_table(out, scene->layout, scene->job);
    layout_render_map(out, scene->layout, scene->inventory, false);
    layout_render_svg(out, scene->layout, scene->job, scene->inventory);
    layout_explain(out, scene->layout, scene->job, scene->inventory,
                   below(scene->layout->rank_count));
    fclose(out);
    CHECK(!strstr(text, "(null)") && !strstr(text, " \n"));
}

static void check_save_and_replay(struct scene *scene)
{
    AUTO_FREE char *planned = xstrdup(buffer_text(&scene->text));
    AUTO(layout) *loaded = layout_through_file(scene->layout);
    CHECK(!layout_render_differences(stderr, scene->layout, loaded, true));
    const char *replayed =
        scene_adopt(scene, layout_replay(loaded, scene->job, scene->inventory, &scene->error));
    CHECK(strcmp(replayed, planned) == 0);
}

/* Plans as a run does: it learns of a host only by launching there. */
static void check_convergence(const struct scene *known)
{
    SCOPED(scene) scene = scene_of(NULL, current_job);
    if (layout_needs_survey(scene.job, scene.inventory))
        return;
    for (int launches = 0; launches <= scene.inventory->machine_count; launches++) {
        AUTO(layout) *launched = TAKE(scene.layout);
        scene_plan(&scene);
        CHECK(scene.layout != NULL);
        if (launched && layout_same_hosts(launched, scene.layout)) {
            CHECK(!strchr(buffer_text(&scene.text), '?'));
            return;
        }
        for (int node = 0; node < scene.layout->node_count; node++) {
            int index = scene.layout->nodes[node].machine;
            const struct machine *machine = &known->inventory->machines[index];
            machine_describe(&scene.inventory->machines[index], machine->hardware,
                             machine->allowed_cpus, machine->allowed_gpus);
        }
    }
    CHECK(!strchr(scene_plan(&scene), '?'));
}

/* Returns whether the job fitted. */
static bool try_seed(int seed)
{
    memcpy(generator,
           (unsigned short[]){0x330e, (unsigned short)seed, (unsigned short)(seed * 7919)},
           sizeof(generator));
    AUTO_FREE char *yaml = random_job();
    current_job = yaml;
    SCOPED(scene) scene = scene_of(NULL, yaml);
    describe_at_random(scene.inventory);
    scene_plan(&scene);
    if (!scene.layout) {
        CHECK(scene.error.exit_code == EXIT_USAGE && strstr(scene.error.text, "\n  "));
        return false;
    }
    check_numbering(&scene);
    for (int node = 0; node < scene.layout->node_count; node++)
        check_seats(&scene, node);
    check_renderings(&scene);
    check_convergence(&scene);
    check_save_and_replay(&scene);
    return true;
}

TEST(random_jobs_keep_every_promise)
{
    int fitted = 0;
    for (int seed = 0; seed < SEEDS; seed++)
        fitted += try_seed(seed);
    assert_in_range(fitted, SEEDS / 3, SEEDS - SEEDS / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_jobs_keep_every_promise),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
