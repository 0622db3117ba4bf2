/* The placement rules where Open MPI is no guide: auto, roles, odd hardware, and refusals. */
#include "layout_fixture.h"

#define TWO_BY_18 "package:2 [numa] core:18 pu:1"
#define TWO_BY_4 "package:2 [numa] core:4 pu:1"
#define FOUR_DOMAINS "package:2 group:2 [numa] core:4 pu:1"
#define TWO_THREADS "core:4 pu:2"
#define LAPTOP "core:2 pu:1"

TEST(auto_gives_equal_shares_within_domains)
{
    assert_plan(TWO_BY_18, "ranks: 3", "a:0-8 a:9-17 a:18-26");
    assert_plan(TWO_BY_18, "ranks: 1", "a:0-35");
    assert_plan(FOUR_DOMAINS, "ranks: 2", "a:0-7 a:8-15");
    assert_plan(FOUR_DOMAINS, "ranks: 3", "a:0-3 a:4-7 a:8-11");
    assert_plan(FOUR_DOMAINS, "ranks: 6", "a:0-1 a:2-3 a:4-5 a:8-9 a:10-11 a:12-13");
    assert_plan("package:4 [numa] core:2 pu:2", "ranks: 2", "a:0-7 a:8-15");
}

TEST(auto_spreads_ranks_of_a_stated_size)
{
    assert_plan(TWO_BY_18, "ranks: 2, placement: {cpus_per_rank: 4}", "a:0-3 a:18-21");
    assert_plan(FOUR_DOMAINS, "ranks: 2, placement: {cpus_per_rank: 6}", "a:0-5 a:8-13");
    assert_plan(TWO_BY_18, "placement: {cpus_per_rank: 12}", "a:0-11 a:12-23 a:24-35");
    assert_plan(TWO_BY_18, "ranks: 3, placement: {bind_to: core}", "a:0 a:9 a:18");
    assert_plan(TWO_BY_4, "ranks: 2, placement: {cpus_per_rank: 2, bind_to: numa}", "a:0-3 a:4-7");
}

TEST(auto_deals_to_the_host_with_the_fewest)
{
    assert_plan(NULL, "hosts: 'a:1,b:4,c:4', ranks: 6", "a:? b:? b:? b:? c:? c:?");
    assert_plan(NULL, "hosts: 'a,b', ranks: 5", "a:? a:? a:? b:? b:?");
}

TEST(the_count_comes_from_ppr_or_the_slots)
{
    assert_plan(LAPTOP, "hosts: 'a:1,b'", "a:0-1 b:0 b:1");
    assert_plan(LAPTOP, "hosts: 'a:2,b:2,c:2', nodes: 2, ranks_per_node: 1", "a:0-1 b:0-1");
    assert_plan(TWO_BY_4, "placement: {map_by: 'ppr:1:package'}", "a:0-3 a:4-7");
    assert_plan(TWO_BY_18, "placement: {map_by: 'package:pe=10'}", "a:0-9 a:18-27");
}

TEST(auto_exceeds_unstated_slots_with_a_warning)
{
    SCOPED(scene) scene = scene_of(LAPTOP, "ranks: 4");
    assert_string_equal(scene_plan(&scene), "a:- a:- a:- a:-");
    assert_string_equal(scene.layout->warning,
                        "4 ranks outnumber the 2 cores of a, so they run unbound");

    SCOPED(scene) stated = scene_of(LAPTOP, "hosts: 'a:4'");
    assert_string_equal(scene_plan(&stated), "a:- a:- a:- a:-");
    assert_null(stated.layout->warning);
}

TEST(an_allocation_bounds_the_shares)
{
    SCOPED(scene) scene = scene_of(TWO_BY_4, "ranks: 2");
    struct host *host = &scene.inventory->machines[0].host;
    host->granted_cpus = 6;
    assert_string_equal(scene_plan(&scene), "a:- a:-");
    assert_int_equal(scene.layout->ranks[0].seat->core_share, 3);
    host->granted_cpus = 8;
    host->cpus_per_slot = 2;
    assert_string_equal(scene_plan(&scene), "a:0-1 a:4-5");
}

TEST(ranks_that_outnumber_the_cores_are_spread_over_their_threads)
{
    const char *machine = "package:2 [numa] core:2 pu:2";
    assert_plan(machine, "hosts: 'a:8'", "a:0-1 a:0-1 a:2-3 a:2-3 a:4-5 a:4-5 a:6-7 a:6-7");
    assert_plan(machine, "hosts: 'a:6'", "a:0-1 a:0-1 a:2-3 a:4-5 a:4-5 a:6-7");
    assert_plan(machine, "hosts: 'a:6', placement: {bind_to: hwthread}", "a:0 a:1 a:2 a:4 a:5 a:6");
    assert_plan("core:2 pu:4", "hosts: 'a:4', placement: {bind_to: hwthread}", "a:0 a:1 a:4 a:5");
    assert_plan("core:1 pu:2", "hosts: 'a:3'", "a:- a:- a:-");

    SCOPED(scene) scene = scene_of("core:2 pu:2", "ranks: 3");
    assert_string_equal(scene_plan(&scene), "a:0-1 a:0-1 a:2-3");
    assert_string_equal(scene.layout->warning,
                        "3 ranks outnumber the 2 cores of a, so they share cores");
    assert_int_equal(scene.layout->ranks[0].seat->core_share, 1);
    scene.inventory->machines[0].host.granted_cpus = 4;
    assert_string_equal(scene_plan(&scene), "a:0-1 a:0-1 a:2-3");
    scene.inventory->machines[0].host.granted_cpus = 3;
    assert_string_equal(scene_plan(&scene), "a:- a:- a:-");
}

/* The layout, each rank's threads, and the warning. */
static void assert_under_quota(int quota, const char *yaml, const char *expected)
{
    SCOPED(scene) scene = scene_of("package:2 [numa] core:4 pu:2", yaml);
    scene.inventory->kinds[0]->cpu_quota = quota;
    SCOPED(buffer) seen = {0};
    buffer_printf(&seen, "%s x", scene_plan(&scene));
    assert_non_null(scene.layout);
    FOR_EACH (rank, scene.layout->ranks, scene.layout->rank_count)
        buffer_printf(&seen, " %d", rank->seat->core_share);
    if (scene.layout->warning)
        buffer_printf(&seen, "; %.*s", (int)strcspn(scene.layout->warning, "\n"),
                      scene.layout->warning);
    assert_string_equal(seen.data, expected);
}

TEST(counts_and_threads_follow_a_cpu_quota)
{
    assert_under_quota(2, "name: x", "a:- a:- x 1 1");
    assert_under_quota(4, "ranks: 2", "a:- a:- x 2 2");
    assert_under_quota(5, "placement: {cpus_per_rank: 2}", "a:- a:- x 2 2");
    assert_under_quota(4, "roles: {a: {ranks: 1, placement: {cpus_per_rank: 3}}, b: {ranks: 1}}",
                       "a:- a:- x 3 1");
    assert_under_quota(12, "ranks: 2", "a:- a:- x 4 4");
    assert_under_quota(16, "ranks: 2", "a:0-7 a:8-15 x 4 4");
    assert_under_quota(2, "hosts: 'a,b', ranks: 4, placement: {map_by: slot}",
                       "a:- a:- b:- b:- x 1 1 1 1");
}

TEST(a_cpu_quota_neither_refuses_nor_unbinds_what_the_job_states)
{
    assert_under_quota(2, "placement: {map_by: package}", "a:0-7 a:8-15 x 1 1");
    assert_under_quota(2, "placement: {bind_to: core}", "a:0-1 a:8-9 x 1 1");
    assert_under_quota(2, "ranks: 3, placement: {map_by: core}",
                       "a:0-1 a:2-3 a:4-5 x 1 1 1; the ranks on a need 3 CPUs, but a CPU quota "
                       "limits them to 2");
    assert_under_quota(2, "ranks: 1, placement: {cpus_per_rank: 4}",
                       "a:- x 2; the ranks on a need 4 CPUs, but a CPU quota limits them to 2");
}

TEST(nothing_is_bound_outside_the_allowed_cpus)
{
    SCOPED(scene) scene = scene_of(TWO_BY_4, "ranks: 2, placement: {map_by: package}");
    scene_allow(&scene, 0, "1,3,6");
    assert_string_equal(scene_plan(&scene), "a:1,3 a:6");

    SCOPED(scene) threads = scene_of("core:2 pu:2(indexes=0,2,1,3)", "ranks: 2");
    scene_allow(&threads, 0, "0-2");
    assert_string_equal(scene_plan(&threads), "a:0-1 a:2");
    assert_string_equal(threads.layout->ranks[0].seat->cpus, "0,2");
    assert_string_equal(threads.layout->ranks[0].seat->cores, "0");
    assert_null(threads.layout->ranks[1].seat->cores);
}

TEST(hosts_may_differ)
{
    SCOPED(scene)
    scene = scene_of(TWO_BY_4, "hosts: 'a,b', ranks: 6, placement: {map_by: 'package:span'}");
    scene_describe(&scene, 1, LAPTOP);
    assert_string_equal(scene_plan(&scene), "a:0-3 a:4-7 b:0-1 a:0-3 a:4-7 b:0-1");
}

TEST(domains_on_the_same_cores_count_once)
{
    assert_plan("package:2 [numa] [numa] core:2 pu:1", "placement: {map_by: 'ppr:1:numa'}",
                "a:0-1 a:2-3");
}

TEST(explicit_policies_can_take_shares)
{
    assert_plan(TWO_BY_4, "hosts: 'a:2,b:2', placement: {map_by: node}", "a:0-3 b:0-3 a:4-7 b:4-7");
    assert_plan(TWO_BY_4, "ranks: 3, placement: {map_by: package, cpus_per_rank: auto}",
                "a:0-1 a:2-3 a:4-7");
}

TEST(only_hwtcpus_decides_what_pe_counts)
{
    SCOPED(scene)
    cores = scene_of(TWO_THREADS, "placement: {map_by: 'slot:pe=2', bind_to: hwthread}");
    assert_string_equal(scene_plan(&cores), "a:0-3 a:4-7");
    assert_contains(cores.layout->warning, "add :hwtcpus to placement.map_by");

    SCOPED(scene)
    threads = scene_of(TWO_THREADS, "placement: {map_by: 'slot:pe=4:hwtcpus', bind_to: core}");
    assert_string_equal(scene_plan(&threads), "a:0-3 a:4-7");
    assert_contains(threads.layout->warning, "remove :hwtcpus from placement.map_by");

    SCOPED(scene) same = scene_of(LAPTOP, "placement: {map_by: 'slot:pe=2', bind_to: hwthread}");
    assert_string_equal(scene_plan(&same), "a:0-1");
    assert_null(same.layout->warning);
}

TEST(pe_of_one_binds_as_no_pe_does)
{
    assert_plan(TWO_THREADS, "ranks: 3, placement: {map_by: 'slot:pe=1:hwtcpus', bind_to: core}",
                "a:0-1 a:0-1 a:2-3");
    assert_plan(TWO_THREADS, "ranks: 2, placement: {map_by: 'slot:pe=1', bind_to: hwthread}",
                "a:0 a:2");
}

TEST(span_changes_nothing_for_slot_and_node)
{
    assert_plan(NULL, "hosts: 'a:2,b:2', ranks: 3, placement: {map_by: 'slot:span'}",
                "a:? a:? b:?");
    assert_plan(NULL, "hosts: 'a:2,b:2', ranks: 3, placement: {map_by: 'node:span'}",
                "a:? b:? a:?");
}

TEST(ranks_that_share_an_object_divide_its_threads)
{
    SCOPED(scene) scene = scene_of(TWO_BY_18, "ranks: 5, placement: {map_by: package}");
    scene_plan(&scene);
    assert_int_equal(scene.layout->ranks[0].seat->core_share, 6);
    assert_int_equal(scene.layout->ranks[4].seat->core_share, 9);
}

TEST(roles_are_numbered_in_the_order_written)
{
    assert_plan(NULL, "hosts: 'a,b', roles: {chief: {ranks: 1}, worker: {ranks: 3}}",
                "a:? a:? b:? b:?");
    assert_plan(TWO_BY_4, "roles: {x: {ranks: 2}, y: {ranks: 1, placement: {cpus_per_rank: 4}}}",
                "a:4-5 a:6-7 a:0-3");
    assert_plan(TWO_BY_4,
                "placement: {map_by: package, bind_to: core},"
                "roles: {x: {ranks: 1, placement: {cpus_per_rank: 3}}, y: {ranks: 3}}",
                "a:0-2 a:3 a:4 a:5");
}

TEST(roles_with_other_needs_are_spread_only_if_blocks_do_not_fit)
{
    const char *yaml =
        "hosts: 'a,b', roles: {x: {ranks: 2, placement: {cpus_per_rank: 3}}, y: {ranks: 2}}";
    assert_plan(TWO_BY_4, yaml, "a:0-2 a:4-6 b:0-3 b:4-7");
    assert_plan("core:4 pu:1", yaml, "a:0-2 b:0-2 a:3 b:3");
}

TEST(oversubscribing_fills_the_slots_first)
{
    assert_plan(NULL, "hosts: 'a:1,b:3', ranks: 6, placement: {map_by: 'slot:oversubscribe'}",
                "a:? a:? b:? b:? b:? b:?");
    assert_plan(LAPTOP, "ranks: 3, placement: {map_by: 'core:oversubscribe', rank_by: slot}",
                "a:0 a:1 a:0");
    assert_plan(LAPTOP, "hosts: 'a,b', ranks: 5, placement: {map_by: 'ppr:4:node:oversubscribe'}",
                "a:- a:- a:- a:- b:0-1");
    assert_plan(
        LAPTOP,
        "hosts: 'a:3,b:3', ranks: 3, placement: {map_by: slot, bind_to: 'core:overload-allowed'}",
        "a:0 a:1 a:0");
}

TEST(what_does_not_fit_is_refused_with_the_numbers)
{
    assert_refused("core:18 pu:1", "hosts: 'node[0-1]', ranks: 12, placement: {cpus_per_rank: 4}",
                   "12 ranks of 4 cores need 48 cores, but node[0-1] have 36\n"
                   "  lower ranks or placement.cpus_per_rank, or set placement.oversubscribe");
    assert_refused(NULL, "hosts: 'a:2,b:2', ranks: 5", "5 ranks need 5 slots, but a,b have 4");
    assert_refused(NULL, "hosts: 'a:2', ranks_per_node: 3",
                   "ranks_per_node puts 3 ranks on a, but it has 2 slots");
    assert_refused(LAPTOP, "ranks: 3, placement: {map_by: slot}",
                   "3 ranks need 3 cores, but a has 2");
    assert_refused(LAPTOP, "placement: {cpus_per_rank: 3}",
                   "1 rank of 3 cores needs 3 cores, but a has 2");
    assert_refused(TWO_BY_18, "ranks: 3, placement: {map_by: 'package:pe=10'}",
                   "only 2 of 3 ranks fit on a: no package");
    assert_refused(TWO_BY_4, "ranks: 2, placement: {map_by: 'core:pe=2'}",
                   "a rank of 2 cores does not fit in one core, which on a has at most 1\n"
                   "  map by a larger object or by slot, as in slot:pe=2");
    assert_refused(TWO_BY_4, "ranks: 3, placement: {map_by: 'ppr:1:package'}",
                   "ppr:1:package places only 2");
    assert_refused(TWO_BY_4, "placement: {map_by: core, bind_to: package}",
                   "cannot be bound to a whole package");
    assert_refused(TWO_BY_4, "placement: {map_by: l3cache}",
                   "placement.map_by names l3cache, but a has none");
    assert_refused(NULL, "hosts: 'n[1-3]:8000000'",
                   "comes to 24000000 ranks, but the limit is 16777216");
}

static bool needs_survey(const char *yaml)
{
    SCOPED(scene) scene = scene_of(NULL, yaml);
    return layout_needs_survey(scene.job, scene.inventory);
}

TEST(a_survey_is_needed_only_where_hardware_decides_the_map)
{
    assert_false(needs_survey("hosts: 'a:4,b:4'"));
    assert_false(needs_survey("hosts: 'a,b', ranks: 8, placement: {gpus_per_rank: 1}"));
    assert_false(needs_survey("hosts: 'a,b', ranks_per_node: 2, placement: {map_by: package}"));
    assert_false(needs_survey("hosts: 'a:4,b:4', placement: {map_by: 'ppr:2:node'}"));
    assert_true(needs_survey("hosts: 'a,b'"));
    assert_true(needs_survey("hosts: 'a:4,b:4', placement: {gpus_per_rank: 1}"));
    assert_true(needs_survey("hosts: 'a,b', ranks: 4, placement: {map_by: slot}"));
    assert_true(needs_survey("hosts: 'a:4,b:4', placement: {map_by: 'ppr:2:numa'}"));
    assert_true(needs_survey("hosts: 'a:4,b:4', placement: {map_by: 'numa:span'}"));
    assert_true(needs_survey("hosts: 'a:4,b:4', placement: {map_by: numa, rank_by: span}"));
}

TEST(overstated_slots_cost_one_more_launch_not_one_a_host)
{
    SCOPED(scene)
    scene = scene_of(NULL, "hosts: 'a:9,b:9,c:9,d:9', ranks: 6, placement: {map_by: core}");
    assert_string_equal(scene_plan(&scene), "a:? a:? a:? a:? a:? a:?");
    scene_describe(&scene, 0, LAPTOP);
    assert_string_equal(scene_plan(&scene), "a:0 a:1 b:? b:? c:? c:?");
}

TEST(unknown_hosts_are_no_ground_for_a_refusal)
{
    SCOPED(scene) scene = scene_of(NULL, "hosts: 'a:9,b:9', ranks: 5, placement: {map_by: core}");
    scene_describe(&scene, 0, LAPTOP);
    assert_string_equal(scene_plan(&scene), "a:0 a:1 b:? b:? b:?");
}

TEST(alike_hosts_share_their_seats)
{
    SCOPED(scene) scene = scene_of(TWO_BY_4, "hosts: 'n[1-1000]', ranks: 7999");
    scene_plan(&scene);
    assert_int_equal(scene.layout->seat_count, 8 + 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(auto_gives_equal_shares_within_domains),
        cmocka_unit_test(auto_spreads_ranks_of_a_stated_size),
        cmocka_unit_test(auto_deals_to_the_host_with_the_fewest),
        cmocka_unit_test(the_count_comes_from_ppr_or_the_slots),
        cmocka_unit_test(auto_exceeds_unstated_slots_with_a_warning),
        cmocka_unit_test(an_allocation_bounds_the_shares),
        cmocka_unit_test(ranks_that_outnumber_the_cores_are_spread_over_their_threads),
        cmocka_unit_test(counts_and_threads_follow_a_cpu_quota),
        cmocka_unit_test(a_cpu_quota_neither_refuses_nor_unbinds_what_the_job_states),
        cmocka_unit_test(nothing_is_bound_outside_the_allowed_cpus),
        cmocka_unit_test(hosts_may_differ),
        cmocka_unit_test(domains_on_the_same_cores_count_once),
        cmocka_unit_test(explicit_policies_can_take_shares),
        cmocka_unit_test(only_hwtcpus_decides_what_pe_counts),
        cmocka_unit_test(pe_of_one_binds_as_no_pe_does),
        cmocka_unit_test(span_changes_nothing_for_slot_and_node),
        cmocka_unit_test(ranks_that_share_an_object_divide_its_threads),
        cmocka_unit_test(roles_are_numbered_in_the_order_written),
        cmocka_unit_test(roles_with_other_needs_are_spread_only_if_blocks_do_not_fit),
        cmocka_unit_test(oversubscribing_fills_the_slots_first),
        cmocka_unit_test(what_does_not_fit_is_refused_with_the_numbers),
        cmocka_unit_test(a_survey_is_needed_only_where_hardware_decides_the_map),
        cmocka_unit_test(overstated_slots_cost_one_more_launch_not_one_a_host),
        cmocka_unit_test(unknown_hosts_are_no_ground_for_a_refusal),
        cmocka_unit_test(alike_hosts_share_their_seats),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
