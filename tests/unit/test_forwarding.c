/* How the caller's variables reach a rank. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail

#include <stdlib.h>
#include <unistd.h>

#include "environment/forwarding.h"

/* The lists are words with spaces between them. */
struct scene {
    const char *forward_env;
    const struct scheduler *scheduler;
    bool on_callers_host;
    const char *callers;
    const char *launchers;
};

static void assert_rank_sees(struct scene scene, const char *expected)
{
    SCOPED(strlist) callers = {0};
    SCOPED(strlist) patterns = {0};
    strlist_split(&callers, scene.callers, " ");
    strlist_split(&patterns, scene.forward_env ? scene.forward_env : "*", " ");
    forwarding_drop_identity(&callers);
    SCOPED(forwarding) sent = {0};
    forwarding_select(&sent, &(struct job){.forward_env = patterns},
                      &(struct allocation){.scheduler = scene.scheduler}, &callers);
    if (!scene.on_callers_host)
        sent.origin[0] = '!';

    SCOPED(buffer) bytes = {0};
    SCOPED(forwarding) received = {0};
    forwarding_transfer(WIRE_TO(&bytes), &sent);
    forwarding_transfer(&WIRE_FROM(&bytes), &received);
    SCOPED(strlist) env = {0};
    strlist_split(&env, scene.launchers ? scene.launchers : "", " ");
    forwarding_apply(&received, &env);
    AUTO_FREE char *seen = strlist_join(&env, " ");
    assert_string_equal(seen, expected);
}

static void the_callers_values_replace_the_hosts(void **state)
{
    (void)state;
    assert_rank_sees((struct scene){.callers = "A=1 B= SHLVL=3", .launchers = "A=0 C=0"},
                     "A=1 C=0 B=");
}

static void the_callers_search_paths_come_first(void **state)
{
    (void)state;
    assert_rank_sees((struct scene){.callers = "PATH=/venv:/bin LD_LIBRARY_PATH=/mine",
                                    .launchers = "PATH=/mpi:/bin:/mpi LD_LIBRARY_PATH=/mpi/lib"},
                     "PATH=/venv:/bin:/mpi LD_LIBRARY_PATH=/mine:/mpi/lib");
}

static void the_launcher_wins_but_settings_for_it_travel(void **state)
{
    (void)state;
    assert_rank_sees((struct scene){.callers = "OMPI_MCA_a=caller OMPI_MCA_b=1 I_MPI_DEBUG=5",
                                    .launchers = "OMPI_MCA_a=launcher"},
                     "OMPI_MCA_a=launcher OMPI_MCA_b=1 I_MPI_DEBUG=5");
}

static void the_identity_of_an_outer_job_is_dropped(void **state)
{
    (void)state;
    assert_rank_sees((struct scene){.callers = "RANK=3 TF_CONFIG={} OMPI_COMM_WORLD_RANK=3 "
                                               "PMIX_RANK=3 PMI_FD=5 SLURM_PROCID=3 MASTER_PORT=1 "
                                               "DLAUNCH_JOB_ID=old TORCHELASTIC_RUN_ID=old KEPT=1"},
                     "KEPT=1");
}

static void what_belongs_to_a_host_stays_there(void **state)
{
    (void)state;
    struct scene scene = {.callers = "HOSTNAME=login DISPLAY=:0 TMPDIR=/login",
                          .launchers = "HOSTNAME=login TMPDIR=/node"};
    assert_rank_sees(scene, "TMPDIR=/node");
    scene.forward_env = "* DISPLAY";
    assert_rank_sees(scene, "TMPDIR=/node DISPLAY=:0");
    scene.on_callers_host = true;
    assert_rank_sees(scene, "HOSTNAME=login TMPDIR=/login DISPLAY=:0");
}

static void a_runtime_folder_stays_on_a_host_that_has_it(void **state)
{
    (void)state;
    char folder[] = "/tmp/test_forwarding.XXXXXX";
    assert_non_null(mkdtemp(folder));
    AUTO_FREE char *entry = xasprintf("XDG_RUNTIME_DIR=%s", folder);
    struct scene scene = {.callers = entry, .launchers = entry};
    assert_rank_sees(scene, entry);
    assert_int_equal(rmdir(folder), 0);
    assert_rank_sees(scene, "");
}

static void device_lists_travel_only_outside_an_allocation(void **state)
{
    (void)state;
    struct scene scene = {.forward_env = "",
                          .callers = "CUDA_VISIBLE_DEVICES=1",
                          .launchers = "CUDA_VISIBLE_DEVICES=2"};
    assert_rank_sees(scene, "CUDA_VISIBLE_DEVICES=1");
    scene.scheduler = &slurm_scheduler;
    assert_rank_sees(scene, "CUDA_VISIBLE_DEVICES=2");
}

static void what_is_not_wanted_is_taken_back_from_the_launcher(void **state)
{
    (void)state;
    assert_rank_sees((struct scene){.forward_env = "NCCL_*",
                                    .scheduler = &slurm_scheduler,
                                    .callers = "TOKEN=x NCCL_DEBUG=INFO HOME=/h SLURM_JOB_ID=7",
                                    .launchers = "TOKEN=x HOME=/h SLURM_JOB_ID=7"},
                     "HOME=/h SLURM_JOB_ID=7 NCCL_DEBUG=INFO");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_callers_values_replace_the_hosts),
        cmocka_unit_test(the_callers_search_paths_come_first),
        cmocka_unit_test(the_launcher_wins_but_settings_for_it_travel),
        cmocka_unit_test(the_identity_of_an_outer_job_is_dropped),
        cmocka_unit_test(what_belongs_to_a_host_stays_there),
        cmocka_unit_test(a_runtime_folder_stays_on_a_host_that_has_it),
        cmocka_unit_test(device_lists_travel_only_outside_an_allocation),
        cmocka_unit_test(what_is_not_wanted_is_taken_back_from_the_launcher),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
