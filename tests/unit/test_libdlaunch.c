/* libdlaunch, on the variables that a rank is given. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "environment/identity.h"
#include "lib/dlaunch.h"
#include "util/env.h"
#include "util/hostlist.h"

static struct dlaunch_job *open_with(const char *rank, const char *taskmap, const char *hosts)
{
    clearenv();
    setenv("RANK", rank, true);
    setenv("DLAUNCH_TASKMAP", taskmap, true);
    setenv("DLAUNCH_HOSTS", hosts, true);
    return dlaunch_open();
}

static void assert_ranks(const int *ranks, const int *count, const char *expected)
{
    SCOPED(buffer) text = {0};
    for (int i = 0; i < *count; i++)
        buffer_printf(&text, "%s%d", i ? " " : "", ranks[i]);
    assert_string_equal(buffer_text(&text), expected);
}

static void answers_every_question(void **state)
{
    (void)state;
    struct dlaunch_job *job = open_with("4", "[[0,3,1,2],[2,1,1,1]]", "gpu[09-10],login");
    int count;
    assert_int_equal(dlaunch_rank(job), 4);
    assert_int_equal(dlaunch_size(job), 7);
    assert_int_equal(dlaunch_node_count(job), 3);
    assert_int_equal(dlaunch_node_of(job, 6), 2);
    assert_string_equal(dlaunch_host_of(job, 3), "gpu09");
    assert_string_equal(dlaunch_host_of(job, 6), "login");
    assert_ranks(dlaunch_ranks_on(job, 2, &count), &count, "2 5 6");
    assert_ranks(dlaunch_local_peers(job, &count), &count, "1 4");
    assert_ranks(dlaunch_remote_peers(job, &count), &count, "0 2 3 5 6");
    assert_ranks(dlaunch_leaders(job, &count), &count, "0 1 2");
    dlaunch_close(job);
}

static void refuses_ranks_and_nodes_that_do_not_exist(void **state)
{
    (void)state;
    struct dlaunch_job *job = open_with("0", "[[0,1,2,1]]", "a");
    int count;
    assert_int_equal(dlaunch_node_of(job, 2), -1);
    assert_null(dlaunch_host_of(job, -1));
    assert_null(dlaunch_ranks_on(job, 1, &count));
    assert_int_equal(errno, EINVAL);
    assert_int_equal(count, 0);
    dlaunch_close(job);
}

static void tells_no_job_from_a_damaged_one(void **state)
{
    (void)state;
    clearenv();
    assert_null(dlaunch_open());
    assert_int_equal(errno, ENOENT);

    const char *const cases[][3] = {
        {"2", "[[0,2,1,1]]", "a,b"},
        {"x", "[[0,2,1,1]]", "a,b"},
        {"0", "[[0,2,1,1]]", "a"},
        {"0", "[[0,2,1,1]]", "a,b,c"},
        {"0", "[[0,2,1,1]]", "a[1-2"},
        {"0", "[[0,2,1,1]]", "a[2-1]"},
        {"0", "[[0,2,1,1]]", "a[1-99999999999]"},
        {"0", "[[1,1,2,1]]", "a,b"},
    };
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        assert_null(open_with(cases[i][0], cases[i][1], cases[i][2]));
        assert_int_equal(errno, EINVAL);
    }
}

static void reads_ranges_anywhere_in_a_name(void **state)
{
    (void)state;
    struct dlaunch_job *job = open_with("0", "[[0,7,1,1]]", "r[1-2]n[08,10]-ib,10.0.0.[9-10],::1");
    assert_string_equal(dlaunch_host_of(job, 0), "r1n08-ib");
    assert_string_equal(dlaunch_host_of(job, 3), "r2n10-ib");
    assert_string_equal(dlaunch_host_of(job, 5), "10.0.0.10");
    assert_string_equal(dlaunch_host_of(job, 6), "::1");
    dlaunch_close(job);
}

static void enter_rank(const struct world *world, int rank)
{
    SCOPED(strlist) env = {0};
    struct identity identity;
    struct error error;
    assert_int_equal(identity_export(&identity, world, rank, &env, &error), 0);
    clearenv();
    for (int i = 0; i < env.count; i++) {
        assert_in_range(strlen(env.items[i]), 1, ENV_ENTRY_LIMIT / 2);
        char *value = env.items[i];
        const char *name = strsep(&value, "=");
        setenv(name, value, true);
    }
}

static void holds_for_100000_irregular_ranks_on_irregular_hosts(void **state)
{
    (void)state;
    enum { SIZE = 100000, NODES = 12500 };
    unsigned seed = 2;
    SCOPED(strlist) names = {0};
    for (int node = 0; node < NODES; node++)
        strlist_addf(&names, "ip-%x-%03d.cluster", rand_r(&seed), node);
    AUTO_FREE int *nodes = xcalloc(SIZE, sizeof(int));
    for (int rank = 0; rank < SIZE; rank++)
        nodes[rank] = rank < NODES ? rank : rand_r(&seed) % NODES;
    AUTO_FREE char *taskmap = world_encode_taskmap(nodes, SIZE);
    AUTO_FREE char *hosts = hostlist_compress(&names);
    assert_true(strlen(taskmap) > ENV_ENTRY_LIMIT && strlen(hosts) > ENV_ENTRY_LIMIT);
    enter_rank(&(struct world){.job_id = "job",
                               .size = SIZE,
                               .taskmap = taskmap,
                               .hosts = hosts,
                               .master_addr = "a",
                               .roles = &(struct world_role){.name = "default", .ranks = SIZE},
                               .role_count = 1},
               SIZE - 1);

    struct dlaunch_job *job = dlaunch_open();
    assert_non_null(job);
    for (int rank = 0; rank < SIZE; rank++)
        assert_string_equal(dlaunch_host_of(job, rank), names.items[nodes[rank]]);
    dlaunch_close(job);
}

static void refuses_the_rank_of_an_inner_launcher(void **state)
{
    (void)state;
    dlaunch_close(open_with("1", "[[0,2,1,1]]", "a,b"));
    setenv("WORLD_SIZE", "16", true);
    assert_null(dlaunch_open());
    assert_int_equal(errno, EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(answers_every_question),
        cmocka_unit_test(refuses_ranks_and_nodes_that_do_not_exist),
        cmocka_unit_test(tells_no_job_from_a_damaged_one),
        cmocka_unit_test(reads_ranges_anywhere_in_a_name),
        cmocka_unit_test(holds_for_100000_irregular_ranks_on_irregular_hosts),
        cmocka_unit_test(refuses_the_rank_of_an_inner_launcher),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
