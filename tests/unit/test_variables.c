/* What a rank is told about itself, and what a job's `env` may do. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail

#include <stdlib.h>
#include <string.h>

#include "environment/variables.h"
#include "util/env.h"

/* Ranks 0 to 5 are on nodes 0, 1, 1, 2, 0, 1. */
static struct world *uneven_world(const char *framework_names, const char *role_names)
{
    struct layout_rank ranks[] = {{.node = 0}, {.node = 1}, {.node = 1},
                                  {.node = 2}, {.node = 0}, {.node = 1}};
    struct layout_node nodes[] = {{.host = "n2"}, {.host = "n3"}, {.host = "login"}};
    SCOPED(strlist) names = {0};
    strlist_split(&names, role_names, " ");
    struct role roles[3] = {0};
    for (int i = 0; i < names.count; i++)
        roles[i] = (struct role){.name = names.items[i], .ranks = i + 1};
    struct job job = {.roles = roles, .role_count = names.count, .restarts = 3};
    strlist_split(&job.frameworks, framework_names, " ");
    struct layout layout = {.ranks = ranks, .rank_count = 6, .nodes = nodes, .node_count = 3};
    struct world *world = world_create(&job, &layout, "job1");
    strlist_clear(&job.frameworks);
    world->master_addr = xstrdup("10.0.0.2");
    world->master_port = 29500;
    for (int rank = 0; rank < 6; rank++)
        strlist_addf(&world->endpoints, "h:%d", rank);
    return world;
}

static struct strlist variables_of(const struct world *world, int rank, const struct seat *seat,
                                   const char *inherited)
{
    struct strlist env = {0};
    struct error error;
    strlist_split(&env, inherited, " ");
    assert_int_equal(variables_add_rank(&env, &(struct strlist){0}, world, rank, seat, &error), 0);
    return env;
}

/* `expected` holds NAME=VALUE for what must be set, and NAME for what must not. */
static void assert_variables(const struct strlist *env, const char *expected)
{
    SCOPED(strlist) entries = {0};
    strlist_split(&entries, expected, " ");
    for (int i = 0; i < entries.count; i++) {
        char *value = entries.items[i];
        const char *name = strsep(&value, "=");
        const char *found = env_get(env, name);
        if (value ? !found || strcmp(found, value) != 0 : found != NULL)
            print_error("%s is wrong\n", name);
        assert_string_equal(found ? found : "unset", value ? value : "unset");
    }
}

static void assert_rank(const struct world *world, int rank, const char *expected)
{
    SCOPED(strlist) env = variables_of(world, rank, NULL, "");
    assert_variables(&env, expected);
}

static void positions_follow_rank_order(void **state)
{
    (void)state;
    AUTO(world) *world = uneven_world("", "default");
    assert_rank(world, 2,
                "RANK=2 WORLD_SIZE=6 LOCAL_RANK=1 LOCAL_WORLD_SIZE=3 NODE_RANK=1 NNODES=3 "
                "CROSS_RANK=0 CROSS_SIZE=2 ROLE_NAME=default ROLE_RANK=2 ROLE_WORLD_SIZE=6 "
                "MASTER_ADDR=10.0.0.2 MASTER_PORT=29500 DLAUNCH_JOB_ID=job1 "
                "DLAUNCH_RESTART_COUNT=0 DLAUNCH_HOSTS=n[2-3],login DLAUNCH_LOCAL_PEERS=1-2,5 "
                "OMP_NUM_THREADS=1 PYTHONUNBUFFERED=1 OMP_PLACES");
    assert_rank(world, 3, "LOCAL_RANK=0 LOCAL_WORLD_SIZE=1 NODE_RANK=2 CROSS_RANK=2 CROSS_SIZE=3");
    assert_rank(world, 4, "LOCAL_RANK=1 NODE_RANK=0 CROSS_RANK=1 CROSS_SIZE=2");
    assert_rank(world, 5, "LOCAL_RANK=2 CROSS_RANK=0 CROSS_SIZE=1");
}

static void stale_identity_goes_even_with_its_framework_off(void **state)
{
    (void)state;
    AUTO(world) *world = uneven_world("", "default");
    SCOPED(strlist)
    env = variables_of(world, 1, NULL,
                       "RANK=0 TF_CONFIG={} TORCHELASTIC_USE_AGENT_STORE=True GROUP_RANK=7 "
                       "DLAUNCH_GPUS=3 DLAUNCH_TASKMAP_FILE=x OMP_NUM_THREADS=5 PYTHONUNBUFFERED=");
    assert_variables(&env, "RANK=1 TF_CONFIG TORCHELASTIC_USE_AGENT_STORE GROUP_RANK DLAUNCH_GPUS "
                           "DLAUNCH_TASKMAP_FILE OMP_NUM_THREADS=5 PYTHONUNBUFFERED=");
}

static void a_seat_gives_threads_and_each_vendors_mask(void **state)
{
    (void)state;
    AUTO(world) *world = uneven_world("jax", "default");
    struct seat seat = {.core_share = 9, .gpus = "0,1", .visible_gpus = "2,3,0,1", .nic = "ib0"};
    const char *const expected[] = {
        [GPU_NVIDIA] = "CUDA_VISIBLE_DEVICES=2,3,0,1 CUDA_DEVICE_ORDER=PCI_BUS_ID",
        [GPU_AMD] = "ROCR_VISIBLE_DEVICES=2,3,0,1 CUDA_VISIBLE_DEVICES HIP_VISIBLE_DEVICES=0,1,2,3",
        [GPU_INTEL] = "ZE_AFFINITY_MASK=2,3,0,1 ZE_ENABLE_PCI_ID_DEVICE_ORDER=0",
    };
    for (seat.gpu_vendor = GPU_NVIDIA; seat.gpu_vendor <= GPU_INTEL; seat.gpu_vendor++) {
        SCOPED(strlist)
        env = variables_of(world, 2, &seat, "CUDA_VISIBLE_DEVICES=7 HIP_VISIBLE_DEVICES=7");
        assert_variables(&env, expected[seat.gpu_vendor]);
        assert_variables(&env, "OMP_NUM_THREADS=9 DLAUNCH_GPUS=0,1 DLAUNCH_NIC=ib0 "
                               "JAX_LOCAL_DEVICE_IDS=2,3");
    }
    seat.gpu_vendor = GPU_NVIDIA;
    world->inherits_threads = true;
    SCOPED(strlist) inherited = variables_of(world, 2, &seat, "");
    assert_variables(&inherited, "OMP_NUM_THREADS");
}

static void assert_mask(enum gpu_vendor vendor, const char *inherited, const char *job_entries,
                        const char *expected)
{
    AUTO(world) *world = uneven_world("", "default");
    struct seat seat = {.gpu_vendor = vendor, .gpus = "1", .visible_gpus = "1,2"};
    SCOPED(strlist) env = strlist_of_pieces(inherited, " ");
    SCOPED(strlist) job_env = strlist_of_pieces(job_entries, " ");
    assert_int_equal(variables_add_rank(&env, &job_env, world, 0, &seat, &(struct error){0}), 0);
    assert_variables(&env, expected);
}

static void hips_list_agrees_with_a_list_in_the_jobs_env(void **state)
{
    (void)state;
    assert_mask(GPU_AMD, "", "ROCR_VISIBLE_DEVICES=3", "HIP_VISIBLE_DEVICES=0");
    assert_mask(GPU_AMD, "", "CUDA_VISIBLE_DEVICES=1", "HIP_VISIBLE_DEVICES=1");
    assert_mask(GPU_AMD, "", "HIP_VISIBLE_DEVICES=1", "HIP_VISIBLE_DEVICES=1");
    assert_mask(GPU_NVIDIA, "", "", "HIP_VISIBLE_DEVICES");
}

static void intels_mask_grants_no_more_tiles_than_the_callers(void **state)
{
    (void)state;
    assert_mask(GPU_INTEL, "", "", "ZE_FLAT_DEVICE_HIERARCHY=FLAT ZE_AFFINITY_MASK=1,2");
    assert_mask(GPU_INTEL, "ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE", "",
                "ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE ZE_AFFINITY_MASK=1,2");
    assert_mask(GPU_INTEL, "ZE_AFFINITY_MASK=0.0,2,1.1,11.0", "",
                "ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE ZE_AFFINITY_MASK=1.1,2");
}

static void local_size_is_chosen_anew_unless_it_is_the_users(void **state)
{
    (void)state;
    AUTO(world) *world = uneven_world("torch", "default");
    SCOPED(strlist) env = variables_of(world, 1, NULL, "");
    assert_variables(&env, "LOCAL_SIZE=3");
    assert_int_equal(
        variables_add_rank(&env, &(struct strlist){0}, world, 3, NULL, &(struct error){0}), 0);
    assert_variables(&env, "LOCAL_SIZE=1");
    SCOPED(strlist) users = variables_of(world, 1, NULL, "LOCAL_SIZE=256");
    assert_variables(&users, "LOCAL_SIZE=256");
}

static void each_framework_gets_its_own(void **state)
{
    (void)state;
    AUTO(world) *world = uneven_world("torch Jax accelerate-cpu", "default");
    world->restart_count = 2;
    assert_rank(world, 5,
                "GROUP_RANK=1 GROUP_WORLD_SIZE=3 TORCHELASTIC_RUN_ID=job1 "
                "TORCHELASTIC_RESTART_COUNT=2 TORCHELASTIC_MAX_RESTARTS=3 ACCELERATE_USE_CPU=true "
                "JAX_COORDINATOR_ADDRESS=10.0.0.2:29500 OMPI_COMM_WORLD_LOCAL_RANK=2 TF_CONFIG");
}

static void assert_tf_config(const char *roles, int rank, const char *expected)
{
    AUTO(world) *world = uneven_world("tensorflow", roles);
    SCOPED(strlist) env = variables_of(world, rank, NULL, "");
    AUTO_FREE char *config = xstrdup(env_get(&env, "TF_CONFIG") ? env_get(&env, "TF_CONFIG") : "");
    for (char *quote; (quote = strchr(config, '"'));)
        *quote = '\'';
    assert_string_equal(config, expected);
}

static void tf_config_follows_roles_that_have_its_names(void **state)
{
    (void)state;
    const char *workers = "{'cluster':{'worker':['h:0','h:1','h:2','h:3','h:4','h:5']},"
                          "'task':{'type':'worker','index':4}}";
    assert_tf_config("default", 4, workers);
    assert_tf_config("reader solver writer", 4, workers);
    assert_tf_config("chief ps worker", 4,
                     "{'cluster':{'chief':['h:0'],'ps':['h:1','h:2'],'worker':['h:3','h:4','h:5']},"
                     "'task':{'type':'worker','index':1}}");
    assert_tf_config("evaluator logger worker", 0,
                     "{'cluster':{'evaluator':['h:0'],'worker':['h:3','h:4','h:5']},"
                     "'task':{'type':'evaluator','index':0}}");
    assert_tf_config("evaluator logger worker", 1, "");
}

static void a_tf_config_too_long_is_left_out_unless_asked_for(void **state)
{
    (void)state;
    AUTO(world) *world = uneven_world("tensorflow torch", "default");
    free(world->endpoints.items[3]);
    world->endpoints.items[3] = xasprintf("%*s", ENV_ENTRY_LIMIT, "h:3");
    assert_rank(world, 0, "TF_CONFIG GROUP_RANK=0");

    SCOPED(strlist) env = {0};
    struct error error;
    world->frameworks_stated = true;
    assert_int_equal(variables_add_rank(&env, &(struct strlist){0}, world, 0, NULL, &error), -1);
    assert_non_null(strstr(error.text, "TF_CONFIG for 6 ranks does not fit"));
}

static void env_expands_once_and_in_order(void **state)
{
    (void)state;
    AUTO(world) *world = uneven_world("", "default");
    SCOPED(strlist) env = {0};
    SCOPED(strlist) job_env = {0};
    struct error error;
    STRLIST_ADD(&env, "PATH=/bin", "ODD=${RANK}");
    STRLIST_ADD(&job_env, "LOG=out.${RANK}", "PATH=${PATH}:/x", "A=${ODD}", "B=$${RANK}$$$x$",
                "C=${LOG}.${OMP_NUM_THREADS}", "OMP_NUM_THREADS=7");
    assert_int_equal(variables_add_rank(&env, &job_env, world, 3, NULL, &error), 0);
    assert_variables(&env, "LOG=out.3 PATH=/bin:/x A=${RANK} B=${RANK}$$x$ C=out.3.1 "
                           "OMP_NUM_THREADS=7");

    STRLIST_ADD(&job_env, "D=${NOWHERE}");
    assert_int_equal(variables_add_rank(&env, &job_env, world, 3, NULL, &error), -1);
    assert_int_equal(error.exit_code, EXIT_USAGE);
    assert_non_null(strstr(error.text, "env.D uses ${NOWHERE}, which is not set"));
}

static void assert_check(char *framework, char *entry, const char *complaint)
{
    struct role role = {.env = {.items = &entry, .count = 1}};
    struct job job = {
        .roles = &role, .role_count = 1, .frameworks = {.items = &framework, .count = 1}};
    struct error error = {0};
    assert_int_equal(variables_check_job(&job, &error), complaint ? -1 : 0);
    assert_true(!complaint || (error.exit_code == EXIT_USAGE && strstr(error.text, complaint)));
}

static void mistakes_are_refused_before_any_launch(void **state)
{
    (void)state;
    assert_check("torch", "RANK=1", "env may not set RANK");
    assert_check("torch", "MASTER_PORT=1", "network.master_port");
    assert_check("tensorflow", "TF_CONFIG={}", "without tensorflow");
    assert_check("torch", "TF_CONFIG={}", NULL);
    assert_check("pytorch", "A=1", "choose from torch, tensorflow, jax, accelerate-cpu");
}

static void a_world_survives_the_wire_but_not_truncation(void **state)
{
    (void)state;
    AUTO(world) *world = uneven_world("torch tensorflow", "chief ps worker");
    world->omp_places = xstrdup("cores");
    SCOPED(buffer) bytes = {0};
    world_pack(world, &bytes);
    AUTO(world) *copy = world_unpack(&(struct wire){.data = bytes.data, .length = bytes.length});
    SCOPED(strlist) expected = variables_of(world, 4, NULL, "");
    SCOPED(strlist) found = variables_of(copy, 4, NULL, "");
    assert_int_equal(found.count, expected.count);
    for (int i = 0; i < found.count; i++)
        assert_string_equal(found.items[i], expected.items[i]);
    assert_variables(&found, "OMP_PLACES=cores ROLE_NAME=worker ROLE_RANK=1 ROLE_WORLD_SIZE=3");
    for (size_t length = 0; length < bytes.length; length++)
        assert_null(world_unpack(&(struct wire){.data = bytes.data, .length = length}));
}

static void jax_devices_are_the_users_where_dlaunch_gives_none(void **state)
{
    (void)state;
    AUTO(world) *world = uneven_world("jax", "default");
    SCOPED(strlist) env = variables_of(world, 2, NULL, "JAX_LOCAL_DEVICE_IDS=0");
    assert_variables(&env, "JAX_LOCAL_DEVICE_IDS=0");
    assert_check("jax", "JAX_LOCAL_DEVICE_IDS=0,1", NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(positions_follow_rank_order),
        cmocka_unit_test(stale_identity_goes_even_with_its_framework_off),
        cmocka_unit_test(a_seat_gives_threads_and_each_vendors_mask),
        cmocka_unit_test(hips_list_agrees_with_a_list_in_the_jobs_env),
        cmocka_unit_test(intels_mask_grants_no_more_tiles_than_the_callers),
        cmocka_unit_test(local_size_is_chosen_anew_unless_it_is_the_users),
        cmocka_unit_test(each_framework_gets_its_own),
        cmocka_unit_test(tf_config_follows_roles_that_have_its_names),
        cmocka_unit_test(a_tf_config_too_long_is_left_out_unless_asked_for),
        cmocka_unit_test(env_expands_once_and_in_order),
        cmocka_unit_test(mistakes_are_refused_before_any_launch),
        cmocka_unit_test(a_world_survives_the_wire_but_not_truncation),
        cmocka_unit_test(jax_devices_are_the_users_where_dlaunch_gives_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
