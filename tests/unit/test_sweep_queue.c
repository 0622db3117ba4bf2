/* Packing the variants of a sweep, on described hosts and with a pretended clock. */
#include <stdlib.h>
#include <sys/param.h>

#include "spec/result_pattern.h"
#include "sweep/pool.h"
#include "sweep/queue.h"

#include "layout_fixture.h"

enum { MOST_RUNNING = 256 };

struct simulation {
    struct scene scene;
    struct sweep *sweep;
    struct queue *queue;
    struct running {
        struct placed_variant *placed;
        int ends_at;
    } running[MOST_RUNNING];
    int running_count;
    int now;
    int *began_at;      /* for each variant */
    long busy, offered; /* CPUs times ticks, while variants were waiting */
    unsigned seed;
};

static void simulation_clear(struct simulation *simulation)
{
    for (int i = 0; i < simulation->running_count; i++)
        placed_variant_destroy(simulation->running[i].placed);
    queue_destroy(simulation->queue);
    sweep_destroy(simulation->sweep);
    scene_clear(&simulation->scene);
    free(simulation->began_at);
}

static void begin(struct simulation *simulation, const char *topology, const char *hosts,
                  const char *keys)
{
    AUTO_FREE char *text = xasprintf("{command: x, defaults: false, %s}", keys);
    SCOPED(job_request) request = {0};
    struct error error = {0};
    job_request_set_file(&request, "job.yaml", text, strlen(text), &error);
    simulation->sweep = sweep_load(&request, &error);
    assert_string_equal(error.text, "");
    simulation->scene = scene_of(topology, hosts);
    struct inventory *pool = simulation->scene.inventory;
    FOR_EACH (machine, pool->machines, pool->machine_count)
        pool_settle_machine(machine, simulation->sweep);
    simulation->queue = queue_create(simulation->sweep, pool, false);
    simulation->began_at = xcalloc((size_t)simulation->sweep->count, sizeof(int));
    queue_measure(simulation->queue, false);
}

static void add_all(struct simulation *simulation)
{
    for (int variant = 0; variant < simulation->sweep->count; variant++)
        queue_add(simulation->queue, variant);
}

/* The variant's own run plans again on its share. That must work, and must stay within the claims.
 */
static void assert_share_is_enough(const struct simulation *simulation,
                                   const struct placed_variant *placed)
{
    struct error error = {0};
    AUTO(job) *job = sweep_load_variant(simulation->sweep, placed->variant, &error);
    share_apply(placed->share, job);
    job->ranks = placed->share->rank_count;
    AUTO(layout) *layout = layout_for_job(job, placed->share->inventory, &error);
    assert_string_equal(layout ? "" : error.text, "");
    SCOPED(claims) taken = {0};
    claims_add_layout(&taken, layout, job, placed->share->inventory);
    assert_int_equal(taken.count, placed->claims.count);
    for (int node = 0; node < taken.count; node++) {
        const struct claim *claim = &placed->claims.items[layout->nodes[node].machine];
        assert_false(hwloc_bitmap_iszero(taken.items[node].cpus));
        assert_true(hwloc_bitmap_isincluded(taken.items[node].cpus, claim->cpus));
        assert_true(hwloc_bitmap_isincluded(taken.items[node].gpus, claim->gpus));
    }
    for (int rank = 0; rank < layout->rank_count; rank++) {
        int asked = role_of_rank(job->roles, job->role_count, rank)->cpus_per_rank;
        if (asked <= 0)
            continue;
        AUTO_BITMAP cpus = bitmap_parse(layout->ranks[rank].seat->cpus);
        assert_true(hwloc_bitmap_weight(cpus) >= asked);
    }
}

static void assert_apart(const struct placed_variant *a, const struct placed_variant *b)
{
    FOR_EACH (one, a->claims.items, a->claims.count)
        FOR_EACH (other, b->claims.items, b->claims.count)
            assert_false(claims_collide(one, other));
}

static void fill(struct simulation *simulation)
{
    SCOPED(queue_round) round = queue_round_begin(simulation->queue, &(struct claims){0}, true);
    for (struct placed_variant *placed; (placed = queue_round_place(&round));) {
        assert_share_is_enough(simulation, placed);
        for (int i = 0; i < simulation->running_count; i++)
            assert_apart(placed, simulation->running[i].placed);
        simulation->began_at[placed->variant] = simulation->now;
        int length = 40 + rand_r(&simulation->seed) % 21;
        simulation->running[simulation->running_count++] =
            (struct running){placed, simulation->now + length};
    }
}

/* Goes on to the next end of a variant. */
static void advance(struct simulation *simulation, int pool_cpus)
{
    int first = 0, held = 0;
    for (int i = 0; i < simulation->running_count; i++) {
        const struct running *running = &simulation->running[i];
        first = running->ends_at < simulation->running[first].ends_at ? i : first;
        FOR_EACH (claim, running->placed->claims.items, running->placed->claims.count)
            held += claim->cpu_count;
    }
    struct running ended = simulation->running[first];
    if (queue_count_waiting(simulation->queue) > 0) {
        simulation->busy += (long)held * (ended.ends_at - simulation->now);
        simulation->offered += (long)pool_cpus * (ended.ends_at - simulation->now);
    }
    simulation->now = ended.ends_at;
    simulation->running[first] = simulation->running[--simulation->running_count];
    queue_release(simulation->queue, ended.placed);
    placed_variant_destroy(ended.placed);
}

static void run_to_end(struct simulation *simulation, int pool_cpus)
{
    for (fill(simulation); simulation->running_count > 0; fill(simulation))
        advance(simulation, pool_cpus);
    assert_int_equal(queue_count_waiting(simulation->queue), 0);
}

#define TEN "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]"

TEST(every_policy_gets_a_share_of_its_own_that_it_can_run_on)
{
    static const char *const topologies[] = {"package:2 numa:2 core:3 pu:2", four_gpus};
    for (unsigned seed = 0; seed < 4; seed++) {
        SCOPED(simulation) simulation = {.seed = seed};
        AUTO_FREE char *keys = xasprintf(
            "sweep: {ranks: [1, 2, 3, 4], placement.cpus_per_rank: [1, 2, 3], "
            "placement.map_by: [auto, slot, node, package, numa], placement.bind_to: [auto, none], "
            "placement.gpus_per_rank: [0%s]}",
            seed % 2 ? ", 1" : "");
        begin(&simulation, topologies[seed % 2], "hosts: 'a,b,c'", keys);
        add_all(&simulation);
        run_to_end(&simulation, 0);
    }
}

TEST(variants_that_span_hosts_or_fill_objects_keep_apart_too)
{
    SCOPED(simulation) simulation = {0};
    begin(&simulation, "package:2 core:4 pu:2", "hosts: 'a,b,c'",
          "sweep: [{ranks: 11}, {ranks: 3}, {nodes: 2}, {nodes: 2, ranks: 3}, {ranks_per_node: 3}, "
          "{placement.map_by: 'ppr:1:package'}, {ranks: 1, placement.bind_to: package}, "
          "{ranks: 3, placement.map_by: hwthread}, {placement.cores: ['2', '3']}, {}, "
          "{roles: {a: {ranks: 1, placement.cpus_per_rank: 3}, b: {ranks: 2}}}]");
    const int ranks[] = {11, 3, 16, 3, 3, 2, 1, 3, 2, 1, 3};
    for (int shape = 0; shape < (int)LENGTH_OF(ranks); shape++)
        assert_int_equal(queue_size_of(simulation.queue, shape).ranks, ranks[shape]);
    add_all(&simulation);
    run_to_end(&simulation, 0);
}

TEST(mixed_sizes_keep_the_cores_busy)
{
    SCOPED(simulation) simulation = {0};
    begin(&simulation, "package:2 core:8 pu:1", "hosts: 'a,b'",
          "sweep: {ranks: [1, 2, 3, 4, 7, 12, 20], env.A: " TEN ", env.B: [0, 1, 2]}");
    add_all(&simulation);
    run_to_end(&simulation, 32);
    assert_in_range(100 * simulation.busy / simulation.offered, 95, 100);
}

/* As after the loss of its host: it comes back to a pool that is full of small variants. */
TEST(a_large_variant_does_not_wait_for_all_the_small_ones)
{
    SCOPED(simulation) simulation = {0};
    begin(&simulation, "package:1 core:8 pu:1", "hosts: 'a,b'",
          "sweep: {ranks: [8, 1], env.A: " TEN ", env.B: " TEN ", env.C: [0, 1, 2]}");
    int half = simulation.sweep->count / 2;
    for (int variant = half; variant < simulation.sweep->count; variant++)
        queue_add(simulation.queue, variant);
    fill(&simulation);
    queue_add_first(simulation.queue, 0);
    run_to_end(&simulation, 16);
    assert_in_range(simulation.began_at[0], 1, simulation.now / 4);
}

TEST(a_variant_is_not_crowded_onto_the_first_host_while_others_may_come)
{
    SCOPED(simulation) simulation = {0};
    begin(&simulation, "package:1 core:2 pu:1", "hosts: a", "sweep: {ranks: [4]}");
    assert_int_equal(queue_size_of(simulation.queue, 0).ranks, 4);
    queue_measure(simulation.queue, true);
    assert_int_equal(queue_size_of(simulation.queue, 0).ranks, 0);
}

static void assert_finds(const char *text, const char *line, const char *expected)
{
    regex_t pattern;
    struct error error = {0};
    result_pattern_compile(&pattern, text, &error);
    assert_string_equal(error.text, "");
    AUTO_FREE char *number = result_pattern_find(&pattern, line);
    assert_string_equal(number ? number : "none", expected);
    regfree(&pattern);
}

TEST(a_result_is_the_last_number_that_the_pattern_finds)
{
    assert_finds("loss=(\\S+)", "loss=1 loss=2.5e-3 loss=oops", "2.5e-3");
    assert_finds("loss:\\s*([\\d.eE+\\-]+)", "loss:  -1.5E+2,", "-1.5E+2");
    assert_finds("\\d+\\.\\d+", "took 12.25 s", "12.25");
    assert_finds("^([[:digit:]]+)", "12 34", "12");
    assert_finds("loss=(\\S+)", "loss=nan", "nan");
    assert_finds("loss=(\\d*)", "loss=", "none");
}

static void assert_binding_under_quota(const char *placement, bool is_bound)
{
    AUTO_FREE char *yaml = xasprintf("ranks: 2, placement: {%s}", placement);
    SCOPED(scene) scene = scene_of("package:2 [numa] core:4 pu:2", yaml);
    scene.inventory->kinds[0]->cpu_quota = 4;
    scene_plan(&scene);
    assert_non_null(scene.layout);
    assert_int_equal(scene.layout->ranks->seat->pus != NULL, is_bound);
    assert_int_equal(layout_binds_under_quota(scene.job), is_bound);
}

TEST(a_share_foresees_whether_the_planner_binds_under_a_cpu_quota)
{
    assert_binding_under_quota("", false);
    assert_binding_under_quota("cpus_per_rank: 2", false);
    assert_binding_under_quota("map_by: slot", false);
    assert_binding_under_quota("map_by: package, bind_to: none", false);
    assert_binding_under_quota("map_by: slot, cpus_per_rank: 2", true);
    assert_binding_under_quota("map_by: package", true);
    assert_binding_under_quota("bind_to: core", true);
    assert_binding_under_quota("bind_memory: true", true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_policy_gets_a_share_of_its_own_that_it_can_run_on),
        cmocka_unit_test(variants_that_span_hosts_or_fill_objects_keep_apart_too),
        cmocka_unit_test(mixed_sizes_keep_the_cores_busy),
        cmocka_unit_test(a_large_variant_does_not_wait_for_all_the_small_ones),
        cmocka_unit_test(a_variant_is_not_crowded_onto_the_first_host_while_others_may_come),
        cmocka_unit_test(a_share_foresees_whether_the_planner_binds_under_a_cpu_quota),
        cmocka_unit_test(a_result_is_the_last_number_that_the_pattern_finds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
