/* Explicit placement, and a spare that takes a host's place. */
#include "layout_fixture.h"

#include <stdlib.h>

#include "spec/load.h"

#define CORES "package:2 core:4 pu:1"
/* Core N has the CPUs N and N + 4, which are its PUs 2N and 2N + 1. */
#define THREADS "package:2 core:2 pu:2(indexes=0,4,1,5,2,6,3,7)"
#define UNBOUND(keys) "placement: {bind_to: none, " keys "}"

static void assert_invalid(const char *yaml, const char *reason)
{
    struct error error = {0};
    AUTO_FREE char *text = xasprintf("{command: x, %s}", yaml);
    assert_null(job_from_yaml(text, &error));
    assert_contains(error.text, reason);
}

TEST(each_rank_goes_to_its_listed_host)
{
    assert_plan(CORES, "hosts: 'a,b', placement: {per_rank: [b, a, b, a]}",
                "b:0-3 a:0-3 b:4-7 a:4-7");
    assert_plan(CORES, "hosts: 'a,b', " UNBOUND("per_rank: '+n1:2,A'"), "b:- b:- a:-");
    assert_plan(NULL, "hosts: 'a,b', placement: {per_rank: [b, a, b]}", "b:? a:? b:?");
    assert_plan(CORES, "hosts: 'a,b', placement: {per_rank: [a, b, a], map_by: core}",
                "a:0 b:0 a:1");
    assert_plan(CORES, "hosts: 'a,b', ranks: 2, " UNBOUND("per_rank: [b, b, a]"), "b:- b:-");
    assert_plan(CORES,
                "hosts: 'a:1,b:1', ranks: 4, " UNBOUND("per_rank: [b, b, a], oversubscribe: yes"),
                "b:- b:- a:- b:-");
    assert_refused(CORES, "hosts: 'a:1,b:4', placement: {per_rank: [a, b, a]}",
                   "2 ranks are placed on a, but it has slots for 1");
    assert_refused(CORES, "hosts: 'a,b', placement: {per_rank: [a, c]}",
                   "host c, but the job runs on a,b");
    assert_refused(CORES, "hosts: 'a,b', placement: {per_rank: +n2}", "from +n0 to +n1");
    assert_invalid("ranks: 3, placement: {per_rank: [a, b]}",
                   "3 ranks, but this list places only 2");
    assert_invalid("min_nodes: 1, placement: {per_rank: [a, b]}", "each rank's host is stated");
}

TEST(a_row_gives_its_rank_cpus_and_gpus)
{
    assert_plan(THREADS,
                "hosts: 'a,b', placement: {per_rank: [{host: a, cpus: '0,1'}, {host: b, cores: "
                "'1:1'}, a, {host: b, cores: 0-1}]}",
                "a:0,2 b:6-7 a:- b:0-3");
    assert_plan(four_gpus,
                "hosts: 'a,b', placement: {per_rank: [{host: a, gpus: 2}, {host: b, gpus: 1}]}",
                "a:18-23/2 b:0-5/1");
    assert_invalid("placement: {per_rank: [{host: a, cpus: 0,2}]}", "quote a list that has commas");
    assert_invalid("placement: {per_rank: [{host: a, cpus: 0, cores: 0}]}",
                   "CPUs are stated twice");
    assert_invalid("placement: {per_rank: [{cpus: 0}]}", "this names no host");
    assert_invalid("placement: {per_rank: [[a]]}", "this names no host");
}

TEST(lists_go_by_local_rank)
{
    assert_plan(THREADS, "hosts: 'a,b', placement: {cpus: [4, '1,5', none]}",
                "a:1 a:2-3 a:- b:1 b:2-3 b:-");
    assert_plan(THREADS, "placement: {cores: ['1:*', 'S0:C1;1:0', 0]}", "a:4-7 a:2-5 a:0-1");
    assert_plan(THREADS, "placement: {cores: '1:1 0', map_by: ':hwtcpus'}", "a:5 a:0");
    assert_plan(CORES, "hosts: 'a:8,b:8', ranks: 3, placement: {cpus: 7 2, map_by: slot}",
                "a:7 a:2 b:7");
    assert_plan(CORES, "ranks: 3, placement: {cpus: 7 2, oversubscribe: yes}", "a:7 a:2 a:7");
    assert_refused(CORES, "ranks: 3, placement: {cpus: 7 2}",
                   "a gets 3 ranks, but the job lists the cpus of only 2");
    assert_refused(CORES, "ranks: 3, placement: {cpus: 7 2, map_by: slot}",
                   "for only 2 on each host");
    assert_refused(CORES, "placement: {cpus: [0, 7-8]}",
                   "local rank 1 is listed with CPU 7-8, but on a the job has only 0-7");
    assert_refused(CORES, "placement: {cores: '0:4'}", "core 0:4");
    assert_refused(CORES, "placement: {cores: '2:*'}", "core 2:*");
    assert_invalid("placement: {cpus: '1:0'}", "not a list of cpus");
    assert_invalid("placement: {cores: '0,1:2'}", "not a list of cores");
    assert_invalid("placement: {cpus: 0, bind_to: core}", "CPUs are stated twice");
    assert_invalid("placement: {cpus: 0, engine: launcher}", "with --native");
}

TEST(cores_and_listed_gpus_find_each_other)
{
    assert_plan(four_gpus, "placement: {gpus: [3, 3, 0]}", "a:12-14/3 a:15-17/3 a:6-11/0");
    assert_plan(four_gpus, "placement: {cores: [20, 1], gpus_per_rank: 1}", "a:20/2 a:1/1");
    assert_refused(four_gpus, "placement: {gpus: 4}", "GPU 4, but on a the job has only 0-3");

    SCOPED(scene) scene = scene_of(four_gpus, UNBOUND("gpus: 1 0"));
    hwloc_bitmap_clr_range(scene.inventory->machines[0].allowed_gpus, 0, 1);
    assert_string_equal(scene_plan(&scene), "a:-/3 a:-/2");
    assert_string_equal(scene.layout->ranks[1].seat->visible_gpus, "3,2");
}

TEST(no_rank_runs_on_a_reserved_cpu)
{
    assert_plan(CORES, "ranks: 2, placement: {reserved_cpus: '0,4'}", "a:1-3 a:5-7");
    assert_plan(CORES, "hosts: 'a:8', placement: {reserved_cpus: 0-5}", "a:6 a:7");
    assert_plan(CORES, "ranks: 1, " UNBOUND("reserved_cpus: 0"), "a:1-7");
    assert_plan(CORES, "ranks: 3, placement: {reserved_cpus: 0-5}", "a:6-7 a:6-7 a:6-7");
    assert_plan(THREADS, "placement: {reserved_cpus: 4, cores: '0:*'}", "a:0,2-3");
    assert_refused(CORES, "placement: {reserved_cpus: 0, cpus: 0}", "has only 1-7");
    assert_refused(CORES, "placement: {reserved_cpus: 0-7}", "a has no CPU");
}

TEST(seq_plane_and_pe_list)
{
    assert_plan(CORES, "hosts: 'a,b,b:2,a', " UNBOUND("map_by: seq"), "a:- b:- b:- b:- a:-");
    assert_plan(CORES, "hosts: 'a,b', ranks: 7, placement: {map_by: plane=2, bind_to: core}",
                "a:0 a:1 b:0 b:1 a:2 a:3 b:2");
    assert_plan(CORES, "hosts: 'a:3,b:4', " UNBOUND("map_by: plane=2"),
                "a:- a:- b:- b:- a:- b:- b:-");
    assert_plan(CORES, "placement: {map_by: 'pe-list=5,1-2:ordered'}", "a:5 a:1 a:2");
    assert_plan(CORES, "placement: {map_by: 'pe-list=4-7,0-1:ordered:pe=2'}", "a:4-5 a:6-7 a:0-1");
    assert_plan(CORES, "hosts: 'a,b', ranks: 3, placement: {map_by: 'pe-list=1,5'}",
                "a:1,5 a:1,5 b:1,5");
    assert_plan(CORES, "placement: {map_by: 'package:pe-list=2-5'}", "a:2-3 a:2-3 a:4-5 a:4-5");
    assert_refused(CORES, "placement: {map_by: 'pe-list=7-9'}", "pe-list names core 8-9");
    assert_invalid("placement: {map_by: seq}", "names no hosts");
    assert_invalid("placement: {map_by: 'core:ordered'}", "only to pe-list");
}

TEST(roles_keep_to_their_hosts)
{
    assert_plan(NULL, "hosts: 'a,b', roles: {io: {ranks_per_node: 1}, work: {ranks_per_node: 2}}",
                "a:? b:? a:? a:? b:? b:?");
    assert_plan(NULL, "hosts: 'a,b,c', roles: {x: {hosts: '+n2:2'}, y: {hosts: 'a,b', ranks: 2}}",
                "c:? c:? a:? b:?");
    assert_plan(NULL, "hosts: 'a:4,b:2', roles: {x: {ranks: 4}, y: {hosts: b, ranks: 2}}",
                "a:? a:? a:? a:? b:? b:?");
    assert_plan(
        NULL, "hosts: 'a:1,b:9', placement: {oversubscribe: yes}, roles: {x: {hosts: a, ranks: 2}}",
        "a:? a:?");
    assert_refused(NULL, "hosts: 'a:1,b:9', roles: {x: {hosts: a, ranks: 2}}",
                   "role \"x\" fit: a is out of slots after 1 rank");
    assert_refused(NULL, "roles: {x: {ranks_per_node: 1, ranks: 2}}", "ranks_per_node allow 1");
    assert_refused(NULL, "hosts: a, roles: {x: {hosts: z, ranks: 1}}", "is limited to the host z");
    assert_invalid("roles: {x: {ranks_per_node: 1}}", "give the job nodes or the role hosts");
}

TEST(a_saved_job_places_alike)
{
    static const char *const jobs[] = {
        "hosts: 'a,b,a', placement: {map_by: seq, reserved_cpus: [0, 2-3]}",
        "hosts: 'a,b', placement: {per_rank: [{host: 'b:2', cores: '1:*', gpus: 1}, +n0], cpus: 3}",
        "placement: {map_by: 'pe-list=5,1:ordered:hwtcpus', gpus: [1, none]}",
        ("hosts: 'a,b', placement: {map_by: plane=2}, roles: {x: {hosts: '+n1:2'}, y: "
         "{ranks_per_node: 3}}"),
    };
    for (size_t i = 0; i < LENGTH_OF(jobs); i++) {
        SCOPED(scene) scene = scene_of(four_gpus, jobs[i]);
        AUTO_FREE char *before = xstrdup(scene_plan(&scene));
        assert_non_null(scene.layout);
        AUTO_FREE char *text = job_to_yaml(scene.job, &scene.error);
        job_destroy(scene.job);
        scene.job = job_from_yaml(text, &scene.error);
        assert_string_equal(scene.error.text, "");
        assert_string_equal(scene_plan(&scene), before);
    }
}

/* The third host takes the place of the first. */
static const char *replace(struct scene *scene)
{
    struct layout *layout =
        layout_replace_host(scene->layout, 0, 2, scene->job, scene->inventory, &scene->error);
    return layout ? scene_adopt(scene, layout) : scene->error.text;
}

TEST(a_spare_takes_over_ranks_cores_and_gpus)
{
    SCOPED(scene)
    scene =
        scene_of(four_gpus,
                 "hosts: 'a,b,c', nodes: 2, ranks: 3, placement: {map_by: node, gpus_per_rank: 1}");
    assert_string_equal(scene_plan(&scene), "a:6-11/0 b:6-11/0 a:18-23/2");
    scene_allow(&scene, 2, "0-20");
    assert_contains(
        replace(&scene),
        "spare c cannot take the place of a: rank 2 needs core 18-23, but the job has only 0-20");
    scene_describe(&scene, 2, "core:24 pu:1");
    assert_contains(replace(&scene), "rank 0 needs GPU 0, but the job has none");
    scene_describe(&scene, 2, four_gpus);
    scene.inventory->machines[2].host.slots = 1;
    assert_contains(replace(&scene), "has 1 slot, too few for the 2 ranks of a");
    scene.inventory->machines[2].host.slots = 0;
    assert_string_equal(replace(&scene), "c:6-11/0 b:6-11/0 c:18-23/2");
    assert_int_equal(scene.layout->ranks[2].node, 0);
    assert_int_equal(scene.layout->ranks[2].local_rank, 1);
    assert_int_equal(scene.layout->nodes[0].machine, 2);
}

TEST(a_spare_is_checked_once_it_is_known)
{
    SCOPED(scene) scene = scene_of(NULL, "hosts: 'a,b,c', nodes: 2, ranks_per_node: 2");
    scene_describe(&scene, 0, "core:2 pu:1");
    scene_describe(&scene, 1, "core:2 pu:1");
    scene_plan(&scene);
    assert_string_equal(replace(&scene), "c:0 c:1 b:0 b:1");
    scene_describe(&scene, 2, THREADS);
    assert_string_equal(replace(&scene), "c:0-1 c:2-3 b:0 b:1");
    assert_string_equal(scene.layout->ranks[1].seat->cpus, "1,5");
    assert_int_equal(scene.layout->ranks[1].seat->core_share, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_rank_goes_to_its_listed_host),
        cmocka_unit_test(a_row_gives_its_rank_cpus_and_gpus),
        cmocka_unit_test(lists_go_by_local_rank),
        cmocka_unit_test(cores_and_listed_gpus_find_each_other),
        cmocka_unit_test(no_rank_runs_on_a_reserved_cpu),
        cmocka_unit_test(seq_plane_and_pe_list),
        cmocka_unit_test(roles_keep_to_their_hosts),
        cmocka_unit_test(a_saved_job_places_alike),
        cmocka_unit_test(a_spare_takes_over_ranks_cores_and_gpus),
        cmocka_unit_test(a_spare_is_checked_once_it_is_known),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
