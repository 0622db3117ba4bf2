/* Job files: what they mean, how layers combine, and what is refused. */
#include <signal.h>
#include <unistd.h>

#include "spec/draft.h"
#include "spec/load.h"
#include "spec/values.h"
#include "util/buffer.h"
#include "util/clock.h"
#include "util/env.h"
#include "util/text.h"

#include "text_asserts.h"

/* `input` is a job file, then any number of "|KEY=VALUE" for --set and "|-- ARGUMENT". */
static struct job *load(const char *input, struct error *error)
{
    SCOPED(job_request) request = {0};
    SCOPED(strlist) parts = {0};
    strlist_split(&parts, input, "|");
    job_request_set(&request, "--no-defaults", "defaults", node_of_text("false"));
    if (job_request_set_file(&request, "job.yaml", parts.items[0], strlen(parts.items[0]), error) <
        0)
        return NULL;
    for (int i = 1; i < parts.count; i++) {
        if (strncmp(parts.items[i], "-- ", 3) == 0)
            strlist_add(&request.args, parts.items[i] + 3);
        else if (job_request_assign(&request, parts.items[i], error) < 0)
            return NULL;
    }
    return job_load(&request, error);
}

static struct job *must_load(const char *input)
{
    struct error error;
    struct job *job = load(input, &error);
    if (!job)
        fail_msg("%s\nwas refused: %s", input, error.text);
    return job;
}

static char *resolve(const char *input)
{
    struct error error;
    AUTO(job) *job = must_load(input);
    return job_to_yaml(job, &error);
}

static void assert_refused(const char *input, const char *message)
{
    struct error error;
    AUTO(job) *job = load(input, &error);
    if (job)
        fail_msg("%.200s\nwas accepted", input);
    assert_contains(error.text, message);
    assert_int_equal(error.exit_code, EXIT_USAGE);
}

static const char full_job[] =
    "name: resnet\n"
    "command: [python, \"it's\", '', '~', \"two\\nlines\"]\n"
    "workdir: /runs/./a/\n"
    "nodes: 2\nranks: 7\nranks_per_node: 4\n"
    "hosts: [gpu01:4, gpu02:4]\n"
    "launcher: {path: mpich, args: [-v], shim: bin/shim, allow_mismatch: true}\n"
    "placement: {engine: dlaunch, map_by: 'ppr:2:numa', rank_by: fill, bind_to: core,\n"
    "  cpus_per_rank: auto, gpus_per_rank: 1, gpu_mask: rank, oversubscribe: yes,\n"
    "  bind_memory: true, omp_places: cores, omp_proc_bind: close, layout: best.json}\n"
    "env: {A: 1.10, B: no, C: 007, D: null, E: '', LOG: 'out.${RANK}$${'}\n"
    "forward_env: [NCCL_*]\nframeworks: [jax]\n"
    "network: {interface: ib0, master_port: 29500, port_range: 20000-20999, hold_ports: false}\n"
    "output: {tag: true, dir: logs, ranks: [0, 4-7]}\n"
    "timeout: 2h\nstart_timeout: none\nhost_timeout: 500ms\ngrace: 0\nrestarts: 2\n"
    "batch: {system: slurm, queue: gpu, account: lab, time: 4h, memory: 1.5G, output: out,\n"
    "  setup: [module load cuda], warn: {signal: sigusr2}, requeue: true, extra: [--exclusive]}\n";

/* The keys that cannot stand beside those above, or that only a longer run needs. */
static const char other_keys[] =
    "command: x\nmin_nodes: 1\nspares: 1\nmpi: false\nstdin: all\ninput: in\nattach: true\nreport: "
    "false\n"
    "setup: \"a\\n\\nb\"\nhost_setup: c\nhost_cleanup: [d, e]\nhost_setup_timeout: 1s\n"
    "snapshot: true\nresult: loss (\\S+)\n"
    "setup_shell: bash -l\nsetup_args: ['', a b]\n"
    "stall_timeout: 1m\nprogress_files: [log]\nrestart_on: [host, 3-4]\nrestart_renewal: 1h\n"
    "placement: {omp_threads: inherit, cpus: [0-1, '2,4'], gpus: 1 none, reserved_cpus: [6, 7]}\n"
    "limits: {stack: unlimited, open_files: 99, locked_memory: 1.5M, core: 0}\n"
    "container: {image: a.sif, runtime: apptainer, mounts: ['data:/data:ro'], args: --nv}\n"
    "health_check: {command: nvidia-smi, timeout: 5s}\n"
    "output: {merge: true, timestamps: true, file: out, buffering: block}\nwrap: {ranks: 0, with: "
    "gdb --args}\n";
static const char listed_ranks[] =
    "command: x\nplacement: {per_rank: ['a:2', {host: b, cpus: 1}], cores: ['1:*', 0]}\n";

static void fills_in_defaults(void **state)
{
    (void)state;
    AUTO(job) *job = must_load("command: echo hi");
    assert_string_equal(job->name, "job");
    assert_int_equal(job->role_count, 1);
    assert_string_equal(job->roles[0].name, "default");
    assert_string_equal(job->roles[0].script, "echo hi");
    assert_string_equal(job->roles[0].workdir, "/");
    assert_string_equal(job->launcher.name, "auto");
    assert_string_equal(job->forward_env.items[0], "*");
    assert_int_equal(job->frameworks.count, 2);
    assert_false(job->frameworks_stated);
    assert_true(job->network.hold_ports);
    assert_null(job->output.ranks);
    assert_true(job->timeout == NEVER && job->grace == 10);
    assert_true(job->start_timeout == 300 && job->host_timeout == 30);
}

static void every_default_in_the_table_is_valid(void **state)
{
    (void)state;
    SCOPED(draft) draft = draft_start();
    for (const struct key *key = keys; key->name; key++) {
        struct error error;
        AUTO(node) *value = key->fallback ? node_of_text(key->fallback) : NULL;
        if (value && field_read(draft_field(&draft, &draft.program, key), value, &error) < 0)
            fail_msg("%s", error.text);
    }
}

static void reads_every_kind_of_value(void **state)
{
    (void)state;
    AUTO(job) *job = must_load(full_job);
    const struct role *role = &job->roles[0];
    AUTO_FREE char *env = strlist_join(&role->env, " ");
    assert_string_equal(env, "A=1.10 B=no C=007 D=null E= LOG=out.${RANK}$${");
    assert_null(role->script);
    assert_int_equal(role->args.count, 5);
    assert_string_equal(role->workdir, "/runs/a");
    assert_int_equal(role->cpus_per_rank, CPUS_AUTO);
    assert_int_equal(job->ranks, 7);
    assert_int_equal(job->hosts.items[1].slots, 4);
    assert_string_equal(job->launcher.shim, "/bin/shim");
    assert_int_equal(job->placement.map_by.per_object, 2);
    assert_int_equal(job->placement.gpu_mask, GPU_MASK_RANK);
    assert_int_equal(job->network.port_range.last, 20999);
    assert_string_equal(job->output.ranks, "0,4-7");
    assert_true(job->timeout == 7200 && job->host_timeout == 0.5 && job->grace == 0);
    assert_int_equal(job->batch.memory, 3ULL << 29);
    assert_int_equal(job->batch.warn_signal, SIGUSR2);
    assert_true(job->batch.warn_before == 300);
}

static void a_saved_job_loads_as_itself(void **state)
{
    (void)state;
    SCOPED(buffer) all = {0};
    for (const char *const *job =
             NAMES(full_job, other_keys, listed_ranks,
                   "launcher: {line: [srun, -n2, 'a b']}\nforward_env: all\nstdin: 0\n");
         *job; job++) {
        AUTO_FREE char *saved = resolve(*job);
        AUTO_FREE char *again = resolve(saved);
        assert_string_equal(again, saved);
        buffer_add_text(&all, saved);
    }
    for (const struct key *key = keys; key->name; key++) {
        const char *dot = strrchr(key->name, '.');
        AUTO_FREE char *entry = xasprintf("%s:", dot ? dot + 1 : key->name);
        if (!strstr("hostfile roles daemon placement.engine sweep at_once", key->name) &&
            strncmp(key->name, "batch.", 6) != 0)
            assert_contains(all.data, entry);
    }
}

static void roles_inherit_what_they_do_not_state(void **state)
{
    (void)state;
    AUTO(job) *job = must_load("roles:\n"
                               "  worker: {ranks: 4, env: {B: own}}\n"
                               "  ps: {ranks: 2, daemon: true, command: [serve],\n"
                               "       placement: {gpus_per_rank: 0}}\n"
                               "command: train\nenv: {A: 1, B: 2}\nplacement: {gpus_per_rank: 1}\n"
                               "|roles.worker.ranks=3|-- --fast");
    const struct role *worker = role_of_rank(job->roles, 2, 2),
                      *ps = role_of_rank(job->roles, 2, 3);
    assert_int_equal(job->ranks, 5);
    assert_string_equal(worker->script, "train");
    assert_string_equal(worker->args.items[0], "--fast");
    assert_string_equal(env_get(&worker->env, "A"), "1");
    assert_string_equal(env_get(&worker->env, "B"), "own");
    assert_int_equal(worker->gpus_per_rank, 1);
    assert_true(ps->daemon && !ps->script && ps->args.count == 1 && ps->gpus_per_rank == 0);
}

static void other_spellings_and_layers_give_the_plain_job(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"\xef\xbb\xbf---\r\nRanks-Per-Node: 2\r\n\r\n", "ranks_per_node: 2"},
        {"Placement: {map-by: SOCKET}", "placement: {map_by: package}"},
        {"launcher: mpich", "launcher: {path: mpich}"},
        {"launcher: {args: -a -b}", "launcher: {args: [-a, -b]}"},
        {"hosts: n[1-2]:2", "hosts: [n1, n1, n2, n2]"},
        {"placement: {map_by: 'slot:pe=2:oversubscribe'}",
         "placement: {map_by: slot, cpus_per_rank: 2, oversubscribe: true}"},
        {"roles: {a: &a {ranks: 2, daemon: true}, b: {daemon: no, <<: *a}}",
         "roles: {a: {ranks: 2, daemon: true}, b: {ranks: 2}}"},
        {"env: {A: 1, B: 1}|env.B=[2]|env.C=", "env: {A: 1, B: '[2]', C: ''}"},
        {"env: {P: '/a:${P}'}|env.P=/b:${P}:$${P}", "env: {P: '/b:/a:${P}:$${P}'}"},
        {"env: {A: x$, Z: '${A}'}|env.A=${A}{y}", "env: {A: 'x$${y}', Z: '${A}'}"},
        {"env: {A: 1, B: '${A}${C}', C: 3}|env.A=${B}${C}",
         "env: {A: '1${C}3', B: '${A}${C}', C: 3}"},
        {"frameworks: [a]|frameworks=[b, c]", "frameworks: b c"},
        {"nodes: 2\nranks_per_node: 4|ranks=4", "nodes: 2\nranks: 4"},
        {"nodes: 2\nranks_per_node: 4|ranks=1", "ranks: 1"},
        {"ranks: 8|ranks_per_node=2", "ranks_per_node: 2"},
        {"ranks: 8|roles.a.ranks=2", "roles: {a: {ranks: 2}}"},
        {"hostfile: absent\nnodes: 2|hosts=a", "hosts: a"},
        {"placement: {map_by: 'slot:pe=2'}|placement.map_by=node", "placement: {map_by: node}"},
        {"placement: {map_by: 'slot:pe=2'}|placement.cpus_per_rank=3",
         "placement: {map_by: 'slot:pe=3'}"},
        {"placement: {layout: a}|placement.engine=launcher", "placement: {engine: launcher}"},
        {"hosts: a,b,a\nplacement: {map_by: seq}",
         "hosts: a:2,b:1\nplacement: {per_rank: a b a, map_by: slot}"},
        {"placement: {bind_to: core, cpus_per_rank: 2}|placement.cpus=0 1",
         "placement: {cpus: [0, 1], cpus_per_rank: 2}"},
        {"placement: {per_rank: [{host: a, cpus: 1}]}|placement.bind_to=core",
         "placement: {per_rank: a, bind_to: core}"},
        {"roles: {a: {hosts: 'x,y', ranks_per_node: 2}}",
         "hosts: x,y\nroles: {a: {hosts: 'x,y', ranks_per_node: 2, ranks: 4}}"},
    };
    EACH_EXAMPLE(example, examples)
    {
        AUTO_FREE char *varied = xasprintf("%s|command=x", example->input);
        AUTO_FREE char *plain = xasprintf("%s|command=x", example->expected);
        AUTO_FREE char *from_varied = resolve(varied);
        AUTO_FREE char *from_plain = resolve(plain);
        assert_string_equal(from_varied, from_plain);
    }
}

static void shows_the_line_and_the_nearest_key(void **state)
{
    (void)state;
    assert_refused("command: x\nplacement:\n  mapby: socket\n",
                   "job.yaml:3:3: unknown key \"mapby\" in placement; did you mean \"map_by\"?\n"
                   "    3 |   mapby: socket\n"
                   "      |   ^");
    assert_refused("env: {A: \xc3\xa9, 1: b}", "    1 | env: {A: \xc3\xa9, 1: b}\n"
                                               "      |             ^\n");
}

static void refuses_with_the_cause(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"\n", "job.yaml has no command"},
        {"python train.py", "lines of the form"},
        {"map_by: node", "belongs under the job's \"placement:\""},
        {"daemon: true", "belongs in a role"},
        {"ranks: 1\nranks: 2", "job.yaml:2:1: the key \"ranks\" is already on line 1"},
        {"start-timeout: 1\nstart_timeout: 2", "already on line 1"},
        {"ranks:", "ranks has no value"},
        {"workdir: ~", "workdir has no value"},
        {"placement:", "placement must have keys"},
        {"ranks: 2.5", "job.yaml:1:8: ranks must be a whole number from 1 to 16777216"},
        {"ranks: [1]", "not a list"},
        {"name: x|ranks=0", "--set: ranks must be"},
        {"output: {tag: maybe}", "true or false"},
        {"output: {ranks: 3-1}", "ranks as in"},
        {"placement: {engine: mpi}", "dlaunch or launcher"},
        {"timeout: 0", "more than zero, or none"},
        {"batch: {time: 60}", "with its unit"},
        {"batch: {memory: 64}", "with its unit"},
        {"batch: {time: 5m, warn: {before: 5m}}", "cannot be warned"},
        {"network: {port_range: 9-1}", "the lower first"},
        {"command: []", "names no program"},
        {"command: [a, {b: c}]", "must be text"},
        {"command: ! grep x", "takes this for a tag"},
        {"command: \"a\\0b\"", "NUL"},
        {"command: caf\xe9\n", "not UTF-8"},
        {"command: a\n---\ncommand: b", "second YAML document"},
        {"command: 'a\nranks: 2\n", "job.yaml:1:10: this is not valid YAML"},
        {"env:\n\tA: 1", "indented with a tab"},
        {"ranks:\xc2\xa0"
         "2",
         "line 1 has a no-break space"},
        {"```yaml\ncommand: a\n```", "Markdown code fence"},
        {"env:\n  A:\n", "env.A has no value"},
        {"env: {A: '${B'}", "not of the form ${NAME}"},
        {"env: {A-B: 1}", "not a variable's name"},
        {"hosts: a\nhostfile: b", "stated twice"},
        {"hosts: a\nnodes: 2", "nodes is 2, but the job names 1 host"},
        {"nodes: 2\nranks_per_node: 2\nranks: 5",
         "5 ranks do not fit on 2 nodes with ranks_per_node 2"},
        {"nodes: 3\nranks: 2", "2 ranks cannot use all 3 nodes"},
        {"nodes: 65536\nranks_per_node: 65536", "limit of 16777216 ranks"},
        {"placement: {map_by: 'slot:pe=2', cpus_per_rank: 3}", "contradicts"},
        {"placement: {engine: launcher, layout: a}", "cannot be used with --native"},
        {"placement: {bind_to: none, bind_memory: true}", "unbound"},
        {"ranks: 4\nmin_nodes: 1", "min_nodes is 1, but the job is fixed at 4 ranks"},
        {"min_nodes: 1\nroles: {a: {ranks: 2}}", "the job is fixed at 2 ranks"},
        {"min_nodes: 1\nroles: {a: {ranks: 2}, b: {ranks: 1}}", "a job with roles cannot"},
        {"min_nodes: 1|placement.layout=a", "cannot run on fewer hosts"},
        {"min_nodes: 3\nnodes: 2", "the job has only 2 nodes"},
        {"roles: {}", "names no role"},
        {"roles: {a: {ranks: 1}}", "the role \"a\" has no command"},
        {"roles: {a: {command: x}}", "does not state its ranks"},
        {"roles: {a b: {ranks: 1}}", "a role's name"},
        {"roles: {a: {nodes: 1}}", "nodes belongs at the top level"},
        {"roles: {a: {ranks: 1, daemon: true}}", "every role is a daemon"},
        {"roles: {a: {ranks: 1}}|ranks=2", "ranks is 2, but the roles have 1"},
        {"roles: {a: {ranks: 1, command: x}}|-- y", "every role has its own"},
    };
    EACH_EXAMPLE(example, examples)
    assert_refused(example->input, example->expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fills_in_defaults),
        cmocka_unit_test(every_default_in_the_table_is_valid),
        cmocka_unit_test(reads_every_kind_of_value),
        cmocka_unit_test(a_saved_job_loads_as_itself),
        cmocka_unit_test(roles_inherit_what_they_do_not_state),
        cmocka_unit_test(other_spellings_and_layers_give_the_plain_job),
        cmocka_unit_test(shows_the_line_and_the_nearest_key),
        cmocka_unit_test(refuses_with_the_cause),
    };
    return chdir("/") < 0 ? 1 : cmocka_run_group_tests(tests, NULL, NULL);
}
