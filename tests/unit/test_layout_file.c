/* Layout files: reading them, replaying them, and recording what a launcher chose. */
#include "layout/file/file.h"

#include "layout_fixture.h"

#define HEAD "{'format': 'dlaunch-layout', 'version': 1, 'ranks': ["
#define RANK_0 "{'rank': 0, 'host': 'x', 'node_rank': 0, 'pus': '2-3'}"
#define TWO_HOSTS HEAD RANK_0 ",\n{'rank': 1, 'host': 'y', 'node_rank': 1, 'pus': null}]}"
#define FOUR_CORES "core:4 pu:1"

/* The text has ' for ". */
static struct layout *read_text(const char *text, struct error *error)
{
    AUTO_FREE char *json = xstrdup(text);
    for (char *c = json; (c = strchr(c, '\''));)
        *c = '"';
    FILE *in = fmemopen(json, strlen(json), "r");
    struct layout *layout = layout_read_stream(in, "f", error);
    fclose(in);
    return layout;
}

static void assert_replay(const char *text, const char *topology, const char *yaml,
                          const char *expected)
{
    SCOPED(scene) scene = scene_of(topology, yaml);
    AUTO(layout) *recorded = read_text(text, &scene.error);
    struct layout *layout =
        recorded ? layout_replay(recorded, scene.job, scene.inventory, &scene.error) : NULL;
    const char *outcome = scene_adopt(&scene, layout);
    if (layout)
        assert_string_equal(outcome, expected);
    assert_contains(outcome, expected);
    assert_int_equal(scene.error.exit_code, layout ? 0 : EXIT_USAGE);
}

static void assert_read(const char *text, const char *expected)
{
    assert_replay(text, FOUR_CORES, "hosts: 'x,y'", expected);
}

TEST(any_formatting_and_further_fields_are_accepted)
{
    assert_read("\xEF\xBB\xBF\r\n{'note': {'a': ['}', '\\'']}, 'ranks'\r\n:\t[\r\n"
                "{'pus': '3,1-2', 'node_rank': 0, 'new': [], 'host': 'y', 'rank': 0}\r\n],"
                "'version': 1, 'format': 'dlaunch-layout'}\r\n",
                "y:1-3");
}

TEST(a_rank_needs_only_a_host_and_pus)
{
    assert_read(HEAD
                "{'rank': 0, 'host': 'y', 'pus': '1,0'}, {'rank': 1, 'host': 'x', 'pus': '1,0'},"
                "{'rank': 2, 'host': 'y', 'pus': null}]}",
                "y:0-1 x:0-1 y:-");
    assert_read(HEAD
                "{'rank': 0, 'host': 'x', 'pus': null},\n{'rank': 1,\n'host': 'x', 'pus': 3}]}",
                "f:3: \"pus\" of rank 1");
}

TEST(a_damaged_file_is_refused_with_the_reason)
{
    assert_read(" ", "f:1: the file is empty");
    assert_read("ranks: 4", "not a layout file");
    assert_read("{'format': 'other'}", "not a layout file");
    assert_read("{'format': 'dlaunch-layout', 'version': 2}",
                "version 2, but this dlaunch reads version 1");
    assert_read("{'format': 'dlaunch-layout', 'version': 1}", "lacks \"ranks\"");
    assert_read(HEAD "]}", "one rank or more");
    assert_read(HEAD RANK_0 ",\n" RANK_0 "]}", "f:2: rank 1 should come here");
    assert_read(HEAD RANK_0 "]} x", "more text follows");
    assert_read(HEAD "{'rank': 0, 'node_rank': 0, 'pus': null}]}", "\"host\" of rank 0");
    assert_read(HEAD "{'rank': 0, 'host': 'x', 'node_rank': 1, 'pus': null}]}",
                "\"node_rank\" of rank 0");
    assert_read(HEAD "{'rank': 0, 'host': 'x', 'node_rank': 0}]}", "\"pus\" of rank 0");
    assert_read(HEAD "{'rank': 0, 'host': 'x', 'node_rank': 0, 'pus': '3-'}]}",
                "\"pus\" of rank 0");
    assert_read(HEAD "{'rank': 0, 'host': 'x', 'node_rank': 0, 'pus': '0-99999999999'}]}",
                "\"pus\" of rank 0");
    assert_read(HEAD "{'rank': 0, 'host': 'x', 'node_rank': 0, 'pus': null, 'gpus': [1, 1]}]}",
                "\"gpus\" of rank 0");
    assert_read(HEAD "{'rank': 0, 'host': 'x', 'node_rank': 0, 'pus': null, 'local_rank': 1}]}",
                "\"local_rank\" of rank 0");
    assert_read(HEAD RANK_0 ", {'rank': 1, 'host': 'x', 'node_rank': 1, 'pus': null}]}",
                "rank 1 must be 0, the number of x");
    assert_read(HEAD RANK_0 ", {'rank': 1, 'host': 'y', 'node_rank': 0, 'pus': null}]}",
                "rank 1 must be 1, the number of y");
}

#define ENTRY(rank, host, node, local)                                                             \
    "{'rank': " #rank ", 'host': '" host "', 'node_rank': " #node ", 'local_rank': " #local        \
    ", 'pus': '1'}"
#define AFTER_TWO(entry) HEAD ENTRY(0, "x", 0, 0) "," ENTRY(1, "x", 0, 1) ",\n" entry "]}"

TEST(an_entry_that_ends_like_an_earlier_one_is_checked_as_well)
{
    assert_read(AFTER_TWO(ENTRY(2, "x", 0, 2)), "x:1 x:1 x:1");
    assert_read(AFTER_TWO(ENTRY(2, "y", 1, 0)), "x:1 x:1 y:1");
    assert_read(AFTER_TWO(ENTRY(3, "x", 0, 2)), "f:2: rank 2 should come here");
    assert_read(AFTER_TWO(ENTRY(02, "x", 0, 2)), "f:2: not valid JSON");
    assert_read(AFTER_TWO(ENTRY(2, "y", 0, 2)), "\"node_rank\" of rank 2 must be 1");
    assert_read(AFTER_TWO(ENTRY(2, "", 0, 2)), "\"host\" of rank 2");
    assert_read(AFTER_TWO(ENTRY(2, "x", 1, 2)), "\"node_rank\" of rank 2 must be 0");
    assert_read(AFTER_TWO(ENTRY(2, "x", 0, 1)), "\"local_rank\" of rank 2 must be 2");
}

TEST(what_a_probe_adds_is_checked)
{
    assert_read(HEAD "{'rank': 0, 'host': 'x', 'pus': null, 'threads': 0}]}",
                "\"threads\" of rank 0");
    assert_read(HEAD "{'rank': 0, 'host': 'x', 'pus': null, 'visible_gpus': '0'}]}",
                "\"visible_gpus\" of rank 0");
    assert_read(HEAD "{'rank': 0, 'host': 'x', 'pus': null, 'gpu_vendor': 'x'}]}",
                "\"gpu_vendor\" of rank 0");
}

TEST(a_file_cut_short_anywhere_is_refused)
{
    for (size_t length = 1; length < strlen(TWO_HOSTS); length++) {
        AUTO_FREE char *start = xstrndup(TWO_HOSTS, length);
        assert_read(start, "the file ends too early");
    }
}

TEST(a_replay_keeps_the_recorded_hosts_if_it_has_them_all)
{
    assert_replay(TWO_HOSTS, FOUR_CORES, "hosts: 'z,y,x'", "x:2-3 y:-");
    assert_replay(TWO_HOSTS, FOUR_CORES, "hosts: 'y,z'", "y:2-3 z:-");
}

TEST(a_replay_refuses_what_cannot_hold_it)
{
    const char *gpu = HEAD "{'rank': 0, 'host': 'x', 'node_rank': 0, 'pus': null, 'gpus': [3]}]}";
    const char *pair = HEAD RANK_0 ", {'rank': 1, 'host': 'x', 'node_rank': 0, 'pus': null}]}";
    assert_replay(TWO_HOSTS, FOUR_CORES, "hosts: 'x,y', ranks: 3",
                  "holds 2 ranks, but the job has 3");
    assert_replay(TWO_HOSTS, FOUR_CORES, "hosts: x", "uses 2 hosts, but the job has 1");
    assert_replay(TWO_HOSTS, "core:3 pu:1", "hosts: 'x,y'",
                  "threads 2-3, but on x the job has only 0-2");
    assert_replay(pair, FOUR_CORES, "hosts: 'x:1'", "puts 2 ranks on x, but it has 1 slot");
    assert_replay(gpu, FOUR_CORES, "hosts: x", "GPU 3, but on x the job has none");
    assert_replay(gpu, four_gpus, "placement: {gpus_per_rank: 2}", "1 GPU, but the job asks for 2");
    assert_replay(gpu, four_gpus, "hosts: x", "x:-/3");
}

TEST(an_observed_layout_gets_the_nearest_gpus)
{
    SCOPED(scene) scene = scene_of(four_gpus, "hosts: 'a,b', placement: {gpus_per_rank: 1}");
    const struct observation ranks[] = {{1, "12-13"}, {0, "0-23"}, {1, "0"},
                                        {1, "1"},     {1, "2"},    {1, "3"}};
    assert_string_equal(scene_adopt(&scene, layout_observe(ranks, 3, true, scene.job,
                                                           scene.inventory, &scene.error)),
                        "b:12-13/3 a:-/0 b:0/1");
    assert_int_equal(scene.layout->ranks[0].node, 0);
    assert_string_equal(scene_adopt(&scene, layout_observe(ranks, 3, false, scene.job,
                                                           scene.inventory, &scene.error)),
                        "b:-/0 a:-/0 b:-/1");
    assert_null(layout_observe(ranks, 6, true, scene.job, scene.inventory, &scene.error));
    assert_contains(scene.error.text, "the ranks on b need 5 GPUs, but it has 4");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_formatting_and_further_fields_are_accepted),
        cmocka_unit_test(a_rank_needs_only_a_host_and_pus),
        cmocka_unit_test(a_damaged_file_is_refused_with_the_reason),
        cmocka_unit_test(an_entry_that_ends_like_an_earlier_one_is_checked_as_well),
        cmocka_unit_test(what_a_probe_adds_is_checked),
        cmocka_unit_test(a_file_cut_short_anywhere_is_refused),
        cmocka_unit_test(a_replay_keeps_the_recorded_hosts_if_it_has_them_all),
        cmocka_unit_test(a_replay_refuses_what_cannot_hold_it),
        cmocka_unit_test(an_observed_layout_gets_the_nearest_gpus),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
