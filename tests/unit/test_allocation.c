/* Allocations in each scheduler's documented form, and how a job is fitted into one. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "run/prepare/job_hosts.h"
#include "spec/host_reader.h"
#include "util/env.h"
#include "util/file.h"

/* Last, since it makes a macro of the name fail. */
#include <cmocka.h>

#define SLURM(nodes, tasks, cpus)                                                                  \
    "SLURM_JOB_ID=1|SLURM_JOB_NODELIST=" nodes "|SLURM_TASKS_PER_NODE=" tasks                      \
    "|SLURM_JOB_CPUS_PER_NODE=" cpus

struct example {
    const char *env; /* entries between bars; a value of FILE stands for the path of `file` */
    const char *file;
    const char *hosts; /* the job's own */
    int nodes, ranks, ranks_per_node, cpus_per_rank, gpus_per_rank;
    bool oversubscribe;
    const char *expected; /* "name:slots/CPUs ..." */
    const char *refusal;  /* or a part of the message */
};

static int build_env(const struct example *example, struct strlist *env)
{
    int fd = memfd_create("hosts", 0);
    if (example->file)
        write_fully(fd, example->file, strlen(example->file));
    SCOPED(strlist) entries = {0};
    strlist_split(&entries, example->env, "|");
    for (int i = 0; i < entries.count; i++) {
        char *value = strchr(entries.items[i], '=');
        *value++ = '\0';
        if (strcmp(value, "FILE") == 0)
            env_setf(env, entries.items[i], "/proc/self/fd/%d", fd);
        else
            env_set(env, entries.items[i], value);
    }
    return fd;
}

static struct job *build_job(const struct example *example)
{
    struct job *job = xcalloc(1, sizeof(*job));
    job->nodes = example->nodes;
    job->ranks = example->ranks;
    job->ranks_per_node = example->ranks_per_node;
    job->placement.oversubscribe = example->oversubscribe;
    job->launcher.name = xstrdup("auto");
    struct role *role = ARRAY_ADD(job->roles, job->role_count);
    role->cpus_per_rank = example->cpus_per_rank;
    role->gpus_per_rank = example->gpus_per_rank;
    struct error error;
    if (example->hosts)
        assert_int_equal(host_set_parse(&job->hosts, example->hosts, &error), 0);
    return job;
}

static void check(const struct example *example)
{
    SCOPED(strlist) env = {0};
    AUTO_CLOSE int file = build_env(example, &env);
    AUTO(job) *job = build_job(example);
    SCOPED(allocation) allocation = {0};
    struct error error;
    if (hosts_resolve(job, &env, &allocation, &error) < 0) {
        if (!example->refusal || !strstr(error.text, example->refusal))
            fail_msg("%s: %s", example->env, error.text);
        return;
    }
    SCOPED(buffer) found = {0};
    for (int i = 0; i < job->hosts.count; i++) {
        const struct host *host = &job->hosts.items[i];
        buffer_printf(&found, "%s%s:%d/%d", i ? " " : "", host->name, host->slots,
                      host->granted_cpus);
    }
    assert_string_equal(buffer_text(&found), example->refusal ? "a refusal" : example->expected);
}

#define CHECK(...) check(&(struct example){__VA_ARGS__})

static void without_an_allocation(void **state)
{
    (void)state;
    char name[256];
    assert_int_equal(gethostname(name, sizeof(name)), 0);
    AUTO_FREE char *this_host = xasprintf("%s:0/0", name);
    CHECK("", .expected = this_host);
    CHECK("JOB_ID=7|K_MPI_JOB_ROLE=worker", .expected = this_host);
    CHECK("", .hosts = "a:2,b,c", .nodes = 2, .expected = "a:2/0 b:0/0");
    CHECK("", .nodes = 2, .refusal = "2 nodes, but this machine is the only host");
    CHECK("", .hosts = "a,b", .nodes = 3, .refusal = "3 nodes, but names 2 hosts");
}

static void slurm_requests(void **state)
{
    (void)state;
    CHECK(SLURM("n[08-09]", "1(x2)", "1(x2)"), .expected = "n08:1/1 n09:1/1");
    CHECK(SLURM("b,a", "8(x2)", "8(x2)"), .expected = "b:8/8 a:8/8");
    CHECK(SLURM("a,b", "1(x2)", "4(x2)") "|SLURM_CPUS_PER_TASK=4", .expected = "a:1/4 b:1/4");
    CHECK(SLURM("a,b", "7,4", "7,4") "|SLURM_NTASKS=11", .expected = "a:7/7 b:4/4");
    CHECK(SLURM("a,b,c", "2(x3)", "2(x3)") "|SLURM_NTASKS=5|SLURM_NTASKS_PER_NODE=2",
          .expected = "a:2/2 b:2/2 c:1/2");
    CHECK(SLURM("a,b", "8(x2)", "8(x2)") "|SLURM_NTASKS=3", .expected = "a:8/8 b:8/8");
    CHECK(SLURM("a,b", "2(x2)", "2(x3)"),
          .refusal = "=2(x3) does not give a count for each of its 2");
    CHECK(SLURM("a,b", "2(x2)", "2(x2"), .refusal = "cannot read the Slurm allocation");
    CHECK(SLURM("a[1-", "1", "1"), .refusal = "cannot read the Slurm allocation");
}

static void inside_a_slurm_step_on_fewer_hosts(void **state)
{
    (void)state;
    CHECK(SLURM("a,b", "1", "4(x2)") "|SLURM_NTASKS=1|SLURM_CPUS_PER_TASK=2",
          .expected = "a:2/4 b:2/4");
}

static void only_the_first_copy_takes_the_allocation(void **state)
{
    (void)state;
#define STEP SLURM("a,b", "1(x2)", "1(x2)") "|SLURM_STEP_NUM_TASKS=2"
    CHECK(STEP "|SLURM_PROCID=0", .expected = "a:1/1 b:1/1");
    CHECK(STEP "|SLURM_PROCID=1", .refusal = "without srun before it");
    CHECK(STEP "|SLURM_PROCID=1", .hosts = "b", .expected = "b:1/1");
    CHECK("SM_HOSTS=[\"a\",\"b\"]|SM_CURRENT_HOST=a", .expected = "a:0/0 b:0/0");
    CHECK("SM_HOSTS=[\"a\",\"b\"]|SM_CURRENT_HOST=b", .refusal = "only on the first of SM_HOSTS");
}

static void part_of_an_allocation(void **state)
{
    (void)state;
    const char *three = SLURM("a,b,c.lab", "4(x3)", "4(x3)");
    CHECK(three, .nodes = 2, .expected = "a:4/4 b:4/4");
    CHECK(three, .hosts = "C,a.lab:2", .expected = "c.lab:4/4 a:2/4");
    CHECK(three, .nodes = 1, .cpus_per_rank = 2, .expected = "a:2/4");
}

static void cpus_may_be_cut_into_more_ranks_than_tasks(void **state)
{
    (void)state;
    const char *wide = SLURM("a,b", "1(x2)", "8(x2)") "|SLURM_CPUS_PER_TASK=8";
    CHECK(wide, .ranks = 2, .expected = "a:1/8 b:1/8");
    CHECK(wide, .ranks = 4, .expected = "a:8/8 b:8/8");
    CHECK(wide, .ranks_per_node = 2, .cpus_per_rank = 4, .expected = "a:2/8 b:2/8");
    CHECK(wide, .gpus_per_rank = 1, .expected = "a:8/8 b:8/8");
}

static void more_than_the_allocation_is_refused(void **state)
{
    (void)state;
    const char *two = SLURM("n[1-2]", "4(x2)", "4(x2)");
    CHECK(two, .nodes = 3, .refusal = "3 nodes, but the Slurm allocation has 2");
    CHECK(two, .ranks = 9, .refusal = "9 ranks, but the Slurm allocation has room for 8 on n[1-2]");
    CHECK(two, .ranks = 3, .cpus_per_rank = 3, .refusal = "9 CPUs, but the Slurm allocation has 8");
    CHECK(two, .ranks_per_node = 5,
          .refusal = "5 ranks on n1, but the Slurm allocation has 4 CPUs");
    CHECK(two, .cpus_per_rank = 5, .refusal = "1 rank of 5 CPUs on n1");
    CHECK(two, .hosts = "n2:5", .refusal = "5 ranks on n2");
    CHECK(two, .hosts = "n3", .refusal = "n3 is not in the Slurm allocation, which has n[1-2]");
    CHECK(two, .ranks = 9, .oversubscribe = true, .expected = "n1:4/4 n2:4/4");
}

static void grid_engine(void **state)
{
    (void)state;
    const char *env = "JOB_ID=1|PE_HOSTFILE=FILE";
    CHECK(env, "a 2 all.q@a UNDEFINED\nb 4 all.q@b 0,0:0,1\na 1 big.q@a UNDEFINED\n",
          .expected = "a:3/3 b:4/4");
    CHECK(env, "a\n", .refusal = "no host and slots in the line \"a\"");
    CHECK(env, "", .refusal = "names no host");
}

static void pbs(void **state)
{
    (void)state;
    const char *pro = "PBS_JOBID=1.server|PBS_NODEFILE=FILE|NCPUS=8";
    CHECK(pro, "a.lab\na.lab\nb.lab\nb.lab\n", .expected = "a.lab:2/0 b.lab:2/0");
    CHECK(pro, "a\nb\n", .expected = "a:1/8 b:1/8");
    CHECK(pro, "a\na\nb\nb\n", .ranks_per_node = 3, .refusal = "PBS allocation has 2 slots");
    CHECK("PBS_JOBID=1.server|PBS_NODEFILE=FILE|PBS_NUM_PPN=2", "a\na\nb\n",
          .expected = "a:2/2 b:1/1");
    CHECK("PBS_JOBID=1.server|PBS_NODEFILE=/nowhere", .refusal = "on the job's first host");
}

static void lsf(void **state)
{
    (void)state;
    CHECK("LSB_JOBID=1|LSB_MCPU_HOSTS=a 4 b 2 a 1 ", .expected = "a:5/5 b:2/2");
    const char *affinity = "LSB_JOBID=1|LSB_MCPU_HOSTS=a 2|LSB_AFFINITY_HOSTFILE=FILE";
    CHECK(affinity, "a 0,1\na 2,3\n", .expected = "a:2/0");
    CHECK(affinity, "", .expected = "a:2/2");
    CHECK("LSB_JOBID=1|LSB_DJOB_HOSTFILE=FILE", "a\nb\nb\n", .expected = "a:1/1 b:2/2");
    CHECK("LSB_JOBID=1|LSB_MCPU_HOSTS=batch1 1 a 42|CSM_ALLOCATION_ID=9", .expected = "a:42/42");
    CHECK("LSB_JOBID=1|LSB_MCPU_HOSTS=a 4 b", .refusal = "no slots for \"b\"");
}

static void lsf_affinity_is_hidden_from_the_launcher(void **state)
{
    (void)state;
    SCOPED(strlist) env = {0};
    STRLIST_ADD(&env, "LSB_AFFINITY_HOSTFILE=x");
    allocation_mend_launcher_env(&(struct allocation){.scheduler = &lsf_scheduler}, &env);
    assert_null(env_get(&env, "LSB_AFFINITY_HOSTFILE"));
}

static void kubeflow(void **state)
{
    (void)state;
    CHECK("K_MPI_JOB_ROLE=launcher|OMPI_MCA_orte_default_hostfile=FILE",
          "pi-worker-0.pi.ns.svc slots=2\npi-worker-1.pi.ns.svc slots=2\n",
          .expected = "pi-worker-0.pi.ns.svc:2/0 pi-worker-1.pi.ns.svc:2/0");
    CHECK("K_MPI_JOB_ROLE=launcher|I_MPI_HYDRA_HOST_FILE=FILE", "w0:4\n", .expected = "w0:4/0");
    CHECK("K_MPI_JOB_ROLE=launcher|HYDRA_HOST_FILE=FILE", "w0:4\n", .ranks = 5,
          .refusal = "room for 4");
}

static void azure(void **state)
{
    (void)state;
    const char *both = "10.0.0.4:0/0 10.0.0.5:0/0";
    CHECK("AZ_BATCH_HOST_LIST=10.0.0.4,10.0.0.5", .ranks_per_node = 8, .expected = both);
    CHECK("AZ_BATCH_NODE_LIST=10.0.0.4;10.0.0.5", .ranks = 64, .expected = both);
}

static void sagemaker(void **state)
{
    (void)state;
    CHECK("SM_HOSTS=[\"algo-1\",\"algo-2\"]", .expected = "algo-1:0/0 algo-2:0/0");
    CHECK("SM_HOSTS=algo-1", .refusal = "not a JSON list");
    CHECK("SM_HOSTS=[1]", .refusal = "not a JSON list");
    CHECK("SM_HOSTS=[\"-oProxyCommand=x\"]", .refusal = "cannot read the SageMaker allocation");

    SCOPED(strlist) env = {0};
    STRLIST_ADD(&env, "SM_HOSTS=[\"algo-1\"]", "SM_NETWORK_INTERFACE_NAME=ethwe");
    AUTO(job) *job = build_job(&(struct example){0});
    SCOPED(allocation) allocation = {0};
    struct error error;
    assert_int_equal(hosts_resolve(job, &env, &allocation, &error), 0);
    assert_string_equal(job->network.interface, "ethwe");
}

static void check_ids(const char *entries, const char *file, const char *expected)
{
    SCOPED(strlist) env = {0};
    AUTO_CLOSE int fd = build_env(&(struct example){.env = entries, .file = file}, &env);
    SCOPED(allocation) allocation = {0};
    struct error error;
    assert_int_equal(allocation_read(&allocation, &env, &error), 0);
    AUTO_FREE char *ids = xasprintf("%s %s", allocation.job_id ? allocation.job_id : "-",
                                    allocation.array_id ? allocation.array_id : "-");
    assert_string_equal(ids, expected);
}

static void job_and_array_ids(void **state)
{
    (void)state;
    check_ids("", NULL, "- -");
    check_ids(SLURM("a", "1", "1"), NULL, "1 -");
    check_ids(SLURM("a", "1", "1") "|SLURM_ARRAY_JOB_ID=7|SLURM_ARRAY_TASK_ID=0", NULL, "1 7_0");
    check_ids("JOB_ID=5|PE_HOSTFILE=FILE|SGE_TASK_ID=undefined", "a 1", "5 -");
    check_ids("JOB_ID=5|PE_HOSTFILE=FILE|SGE_TASK_ID=2", "a 1", "5 5.2");
    check_ids("LSB_JOBID=5|LSB_MCPU_HOSTS=a 1|LSB_JOBINDEX=0", NULL, "5 -");
    check_ids("LSB_JOBID=5|LSB_MCPU_HOSTS=a 1|LSB_JOBINDEX=2", NULL, "5 5[2]");
    check_ids("AZ_BATCH_HOST_LIST=a|AZ_BATCH_JOB_ID=solve", NULL, "solve -");
    check_ids("SM_HOSTS=[\"a\"]|TRAINING_JOB_NAME=train", NULL, "train -");
}

static void slurm_variables_follow_the_rank_only_in_slurm(void **state)
{
    (void)state;
    SCOPED(strlist) env = {0};
    STRLIST_ADD(&env, "RANK=5", "LOCAL_RANK=1", "WORLD_SIZE=8");
    schedulers_mend_rank_env(&env);
    assert_null(env_get(&env, "SLURM_PROCID"));
    STRLIST_ADD(&env, "SLURM_JOB_ID=1", "SLURM_JOB_NODELIST=a", "SLURM_PROCID=0", "SLURM_NTASKS=2");
    schedulers_mend_rank_env(&env);
    assert_string_equal(env_get(&env, "SLURM_PROCID"), "5");
    assert_string_equal(env_get(&env, "SLURM_LOCALID"), "1");
    assert_string_equal(env_get(&env, "SLURM_NTASKS"), "8");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_an_allocation),
        cmocka_unit_test(slurm_requests),
        cmocka_unit_test(inside_a_slurm_step_on_fewer_hosts),
        cmocka_unit_test(only_the_first_copy_takes_the_allocation),
        cmocka_unit_test(part_of_an_allocation),
        cmocka_unit_test(cpus_may_be_cut_into_more_ranks_than_tasks),
        cmocka_unit_test(more_than_the_allocation_is_refused),
        cmocka_unit_test(grid_engine),
        cmocka_unit_test(pbs),
        cmocka_unit_test(lsf),
        cmocka_unit_test(lsf_affinity_is_hidden_from_the_launcher),
        cmocka_unit_test(kubeflow),
        cmocka_unit_test(azure),
        cmocka_unit_test(sagemaker),
        cmocka_unit_test(job_and_array_ids),
        cmocka_unit_test(slurm_variables_follow_the_rank_only_in_slurm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
