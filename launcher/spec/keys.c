#include "spec/keys.h"

#include <string.h>

#include "spec/draft_fields.h"
#include "spec/spelling.h"
#include "util/hostlist.h"

#define JOB(member) SCOPE_JOB, offsetof(struct draft, job.member)
#define DRAFT(member) SCOPE_JOB, offsetof(struct draft, member)
#define SHARED(member) SCOPE_SHARED, offsetof(struct role, member)
#define ROLE(member) SCOPE_ROLE, offsetof(struct role, member)
#define RANGE(first, last) .least = (first), .most = (last)
#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})
#define INHERITED_LIMIT "as in your shell; with a launch line, the launcher's"

const struct key keys[] = {
    {"name", &text_type, JOB(name), .otherwise = "the job file's name, else the program's",
     .help = "The job's name, in messages and in the queue."},
    {"command", &command_type, SCOPE_SHARED, 0,
     .help = "What each rank runs. Text goes to a shell; a list of words runs without one."},
    {"workdir", &path_type, SHARED(workdir), .otherwise = "the folder in which you start dlaunch",
     .help = "The folder in which ranks start."},
    {"nodes", &count_type, JOB(nodes), RANGE(1, HOST_LIMIT),
     .otherwise = "all the hosts; submit asks for as many as the ranks need",
     .help = "How many hosts to use."},
    {"min_nodes", &count_type, JOB(min_nodes), RANGE(1, HOST_LIMIT), .topic = "failures",
     .otherwise = "the job does not shrink",
     .help = "If no spare is left, restart on fewer hosts, down to this many."},
    {"spares", &count_type, JOB(spares), RANGE(0, HOST_LIMIT), .fallback = "0", .topic = "failures",
     .help = "How many hosts to keep free, to replace hosts that fail."},
    {"ranks", &count_type, SHARED(ranks), RANGE(1, RANK_LIMIT),
     .otherwise = "one for each slot or core, unless other keys give a count; 1 in a sweep",
     .help = "How many ranks to start."},
    {"ranks_per_node", &count_type, JOB(ranks_per_node), RANGE(1, RANK_LIMIT),
     .otherwise = "as map_by places them",
     .help = "How many ranks each host gets. Beside ranks, the most that a host gets."},
    {"hosts", &hosts_type, JOB(hosts),
     .otherwise =
         "the allocation's, else those of your launcher's default hostfile, else this machine",
     .help = "The hosts and their slots, as in gpu[01-04]:8."},
    {"hostfile", &path_type, DRAFT(hostfile), .help = "A file that lists the hosts."},
    {"env", &env_type, SHARED(env),
     .help = "Variables for the ranks. ${NAME} expands in each rank."},
    {"forward_env", &patterns_type, JOB(forward_env), .fallback = "all",
     .otherwise = "with a launch line, only what the launcher passes on",
     .help = "Which of your shell's variables the ranks get."},
    {"frameworks", &names_type, JOB(frameworks), .fallback = "torch, tensorflow",
     .help = "The frameworks whose variables are set."},
    {"mpi", &boolean_type, JOB(mpi), .fallback = "true",
     .help = "Set false if no program of the job uses MPI. The job may then start sooner."},
    {"setup", &script_type, JOB(setup), .topic = "setup",
     .help = "Lines that run once, before the job. What they export reaches every rank."},
    {"setup_shell", &words_type, JOB(setup_shell), .topic = "setup",
     .help = "Run setup as a batch script of this shell, as in /bin/bash -l."},
    {"setup_args", &words_type, JOB(setup_args), .topic = "setup",
     .help = "The arguments of the setup_shell script."},
    {"host_setup", &script_type, JOB(host_setup), .topic = "setup",
     .help = "Lines that run on each host, before any rank starts."},
    {"host_cleanup", &script_type, JOB(host_cleanup), .topic = "setup",
     .help = "Lines that run on each host, after its last rank ends."},
    {"host_setup_timeout", &time_limit_type, JOB(host_setup_timeout), .fallback = "10m",
     .topic = "setup", .help = "How long host_setup and host_cleanup may each take."},
    {"timeout", &time_limit_type, JOB(timeout), .fallback = "none", .topic = "failures",
     .help = "Stop the job after this long, restarts included."},
    {"start_timeout", &time_limit_type, JOB(start_timeout), .fallback = "5m", .topic = "failures",
     .help = "How long to wait until every rank is ready to start."},
    {"host_timeout", &time_limit_type, JOB(host_timeout), .fallback = "30s", .topic = "failures",
     .help = "How long a host may be unreachable before it counts as lost."},
    {"stall_timeout", &time_limit_type, JOB(stall_timeout), .fallback = "none", .topic = "failures",
     .help = "Stop the ranks if none has written output or made other progress for this long."},
    {"progress_files", &paths_type, JOB(progress_files), .topic = "failures",
     .help = "For stall_timeout, a change to one of these files counts as progress."},
    {"stdin", &stdin_type, JOB(stdin_rank), .fallback = "0", .topic = "input",
     .otherwise = "with a launch line, the launcher's choice",
     .help = "The rank that reads dlaunch's input, or all, or none."},
    {"input", &path_type, JOB(input), .topic = "input",
     .help = "A file to read in place of dlaunch's stdin."},
    {"attach", &boolean_type, JOB(attach), .fallback = "false", .topic = "input",
     .help = "Let dlaunch attach open a terminal on any rank."},
    {"grace", &duration_type, JOB(grace), .fallback = "10s", .topic = "failures",
     .otherwise = "30s when dlaunch takes torchrun's place",
     .help = "How long ranks get to save their work, between TERM and KILL."},
    {"restarts", &count_type, JOB(restarts), RANGE(0, 1000000), .fallback = "0",
     .topic = "failures", .help = "How many times to start the whole job again after a failure."},
    {"restart_on", &restart_on_type, JOB(restart_on), .fallback = "all", .topic = "failures",
     .help = "Restart only after these: exit, signal, host, launcher, stall, or codes such as 3 "
             "and 64-78."},
    {"restart_renewal", &time_limit_type, JOB(restart_renewal), .fallback = "none",
     .topic = "failures",
     .help = "After a try that ran this long, the job has all its restarts again."},
    {"roles", &roles_type, DRAFT(roles),
     .help = "The programs of a job that has several, in rank order."},
    {"daemon", &boolean_type, ROLE(daemon), .fallback = "false",
     .help = "Stop this role when the other roles have ended."},
    {"ranks_per_node", &count_type, ROLE(ranks_per_node), RANGE(1, RANK_LIMIT),
     .otherwise = "no limit", .help = "The most ranks of this role on one host."},
    {"hosts", &hosts_type, ROLE(hosts), .otherwise = "all of the job's",
     .help = "The hosts that this role may use: names, or positions such as +n0."},
    {"snapshot", &boolean_type, JOB(snapshot), .fallback = "false",
     .help = "Run from a copy of the code, made at the start or at the submission."},
    {"report", &boolean_type, JOB(report), .fallback = "true",
     .help = "Measure what the ranks use, for dlaunch report."},
    {"sweep", &sweep_type, DRAFT(has_sweep), .topic = "sweep",
     .help = "The keys that vary, and their values."},
    {"at_once", &count_type, JOB(at_once), RANGE(1, 1000000), .topic = "sweep",
     .otherwise = "as many as fit", .help = "The most variants that run at the same time."},
    {"result", &result_type, JOB(result), .topic = "sweep",
     .help = "Picks a number out of the output, for sweeps, tune and the summary."},
    {"defaults", &boolean_type, DRAFT(use_defaults), .fallback = "true",
     .help = "Read the site's and the user's defaults.yaml."},

    {"launcher.path", &program_type, JOB(launcher.name), .fallback = "auto",
     .stands_for_section = true,
     .help = "The launcher: auto, a kind such as openmpi or srun, or a path."},
    {"launcher.args", &words_type, JOB(launcher.args), .help = "More arguments for the launcher."},
    {"launcher.line", &words_type, JOB(launcher.line),
     .help = "A whole launch line of mpirun, srun or flux run, in place of command and placement."},
    {"launcher.shim", &path_type, JOB(launcher.shim), .otherwise = "in dlaunch's own folder",
     .help = "The path of dlaunch-shim on every host."},
    {"launcher.allow_mismatch", &boolean_type, JOB(launcher.allow_mismatch), .fallback = "false",
     .help = "Run a program even if the launcher does not suit its MPI library."},

    {"placement.engine", &choice_type, JOB(placement.engine), CHOICES("dlaunch", "launcher"),
     .fallback = "dlaunch", .help = "Whether dlaunch or the launcher places the ranks."},
    {"placement.map_by", &map_by_type, DRAFT(map_by), .fallback = "auto",
     .help = "Where ranks go, as in node, package:span or ppr:2:numa."},
    {"placement.rank_by", &rank_by_type, JOB(placement.rank_by), .fallback = "auto",
     .help = "How ranks are numbered, as in slot, node, fill or span."},
    {"placement.bind_to", &bind_to_type, JOB(placement.bind_to), .fallback = "auto",
     .help = "What each rank is bound to, as in core, numa or none."},
    {"placement.cpus_per_rank", &cpus_type, SHARED(cpus_per_rank), RANGE(1, CPUS_PER_RANK_LIMIT),
     .otherwise =
         "with map_by auto, an equal share of the host; one slot in a sweep; submit asks for 1",
     .help = "CPUs for each rank; auto divides the object of map_by equally."},
    {"placement.gpus_per_rank", &count_type, SHARED(gpus_per_rank), RANGE(0, 1024), .fallback = "0",
     .help = "GPUs for each rank."},
    {"placement.gpu_mask", &choice_type, JOB(placement.gpu_mask),
     CHOICES("node", "rank", "local_rank"), .fallback = "node",
     .help =
         "With rank, a rank sees only its own GPUs. Otherwise it sees all of its host's, and its "
         "own start at device LOCAL_RANK x gpus_per_rank (node) or LOCAL_RANK (local_rank)."},
    {"placement.oversubscribe", &boolean_type, JOB(placement.oversubscribe), .fallback = "false",
     .help = "Allow more ranks than there are slots or CPUs."},
    {"placement.bind_memory", &boolean_type, JOB(placement.bind_memory), .fallback = "false",
     .help = "Keep each rank's memory in the NUMA domains of its CPUs."},
    {"placement.omp_threads", &choice_type, JOB(placement.omp_threads), CHOICES("auto", "inherit"),
     .fallback = "auto",
     .help = "With auto, an unset OMP_NUM_THREADS becomes the rank's number of cores. With "
             "inherit, it stays unset."},
    {"placement.omp_places", &text_type, JOB(placement.omp_places),
     .help = "A value for OMP_PLACES, such as cores."},
    {"placement.omp_proc_bind", &text_type, JOB(placement.omp_proc_bind),
     .help = "A value for OMP_PROC_BIND, such as close."},
    {"placement.layout", &path_type, JOB(placement.layout),
     .help = "A recorded layout or an Open MPI rankfile, in place of the policies."},
    {"placement.per_rank", &rank_table_type, JOB(placement.per_rank),
     .help = "Each rank's host, and optionally its cpus or cores, and its gpus."},
    {"placement.cpus", &resource_lists_type, JOB(placement.lists[RESOURCE_CPUS]),
     .help = "The CPUs of each local rank, as the system numbers them."},
    {"placement.cores", &resource_lists_type, JOB(placement.lists[RESOURCE_CORES]),
     .help = "The cores of each local rank, as hwloc numbers them."},
    {"placement.gpus", &resource_lists_type, JOB(placement.lists[RESOURCE_GPUS]),
     .help = "The GPUs of each local rank."},
    {"placement.reserved_cpus", &cpu_list_type, JOB(placement.reserved_cpus),
     .help = "CPUs on every host that no rank may use, as the system numbers them."},

    {"limits.stack", &size_limit_type, JOB(limits[LIMIT_STACK]), .otherwise = INHERITED_LIMIT,
     .help = "Each rank's stack size (ulimit -s)."},
    {"limits.open_files", &count_limit_type, JOB(limits[LIMIT_OPEN_FILES]),
     .otherwise = INHERITED_LIMIT, .help = "How many files each rank may have open (ulimit -n)."},
    {"limits.locked_memory", &size_limit_type, JOB(limits[LIMIT_LOCKED_MEMORY]),
     .otherwise = INHERITED_LIMIT, .help = "How much memory each rank may lock (ulimit -l)."},
    {"limits.core", &size_limit_type, JOB(limits[LIMIT_CORE]), .otherwise = INHERITED_LIMIT,
     .help = "The largest core file (ulimit -c)."},

    {"container.image", &image_type, JOB(container.image), .stands_for_section = true,
     .help = "The image: a file, a root folder, or a name such as docker://ubuntu."},
    {"container.runtime", &program_type, JOB(container.runtime), .fallback = "auto",
     .help = "auto, apptainer, singularity, enroot, charliecloud, podman, or a path."},
    {"container.mounts", &mounts_type, JOB(container.mounts),
     .help = "More folders to mount, each as SOURCE[:TARGET[:ro]]."},
    {"container.args", &words_type, JOB(container.args),
     .help = "More arguments for the runtime, put before the image."},

    {"health_check.command", &shell_type, JOB(health_check.command), .stands_for_section = true,
     .help = "A command that must succeed on each host before each try."},
    {"health_check.timeout", &time_limit_type, JOB(health_check.timeout), .fallback = "1m",
     .help = "How long the health check may take."},

    {"network.interface", &text_type, JOB(network.interface),
     .otherwise = "the one by which a host reaches dlaunch",
     .help = "The network to use: an interface's name, or a subnet."},
    {"network.master_port", &count_type, JOB(network.master_port), RANGE(1, 65535),
     .otherwise = "a free port", .help = "A fixed MASTER_PORT."},
    {"network.port_range", &port_range_type, JOB(network.port_range), .otherwise = "any free port",
     .help = "The range from which dlaunch picks ports, as in 20000-20999."},
    {"network.hold_ports", &boolean_type, JOB(network.hold_ports), .fallback = "true",
     .help = "Keep a rank's ports reserved until it ends."},

    {"output.tag", &boolean_type, JOB(output.tag), .fallback = "false",
     .help = "Start each line of output with its rank."},
    {"output.dir", &path_type, JOB(output.dir), .otherwise = "no logs are kept",
     .help = "A folder for each rank's log and a summary of the run."},
    {"output.file", &path_type, JOB(output.file),
     .help = "A file to write in place of dlaunch's stdout."},
    {"output.buffering", &choice_type, JOB(output.buffering), CHOICES("line", "block"),
     .fallback = "line", .otherwise = "with a launch line and no stall_timeout, block",
     .help = "Whether programs write stdout line by line, or in blocks. A program that crashes "
             "loses its last block."},
    {"output.ranks", &rank_list_type, JOB(output.ranks), .fallback = "all",
     .help = "The ranks whose output is shown."},
    {"output.merge", &boolean_type, JOB(output.merge), .fallback = "false",
     .help = "When many ranks print the same line, show it once."},
    {"output.timestamps", &boolean_type, JOB(output.timestamps), .fallback = "false",
     .help = "Start each line of output with the time."},

    {"wrap.ranks", &rank_list_type, JOB(wrap.ranks), .fallback = "all",
     .help = "The ranks that run under wrap.with."},
    {"wrap.with", &words_type, JOB(wrap.with),
     .help = "A profiler or debugger to put before the command. ${RANK} expands."},

    {"batch.system", &text_type, JOB(batch.system), .otherwise = "the one on PATH",
     .help = "slurm, flux, gridengine, pbs or lsf."},
    {"batch.queue", &text_type, JOB(batch.queue), .otherwise = "the scheduler's",
     .help = "The queue or partition."},
    {"batch.account", &text_type, JOB(batch.account), .otherwise = "the scheduler's",
     .help = "The account to charge."},
    {"batch.time", &wall_time_type, JOB(batch.time),
     .otherwise = "timeout + grace + the longer of 5m and batch.warn.before; without timeout, the "
                  "scheduler's",
     .help = "The time to ask for, as in 4h."},
    {"batch.nodes", &count_type, JOB(batch.nodes), RANGE(1, HOST_LIMIT),
     .otherwise = "enough for at_once variants",
     .help = "How many hosts to ask for, for a whole sweep."},
    {"batch.memory", &memory_type, JOB(batch.memory), .otherwise = "the scheduler's",
     .help = "The memory to ask for on each host, as in 64G."},
    {"batch.output", &destination_type, JOB(batch.output),
     .otherwise = "NAME-ID.out in the current folder",
     .help = "The file or folder for the job's output."},
    {"batch.setup", &lines_type, JOB(batch.setup),
     .help = "Lines of bash that the batch script runs before the job."},
    {"batch.warn.signal", &signal_type, JOB(batch.warn_signal),
     .otherwise = "no warning; USR1 if batch.warn.before is set",
     .help = "The signal that warns the ranks of the time limit."},
    {"batch.warn.before", &wall_time_type, JOB(batch.warn_before),
     .otherwise = "no warning; 5m if batch.warn.signal is set",
     .help = "How long before the time limit the warning comes."},
    {"batch.requeue", &boolean_type, JOB(batch.requeue), .fallback = "false",
     .help = "Queue the job again after the warning."},
    {"batch.max_rounds", &count_type, JOB(batch.max_rounds), RANGE(1, 1000000),
     .otherwise = "no limit", .help = "The most times that a job with requeue may run."},
    {"batch.derive", &boolean_type, JOB(batch.derive), .fallback = "true",
     .help = "Set false to ask for hosts, CPUs, GPUs and memory yourself, in batch.extra."},
    {"batch.extra", &lines_type, JOB(batch.extra), .help = "More options for the batch system."},
    {0},
};

_Static_assert(LENGTH_OF(keys) <= KEY_LIMIT, "a draft has an origin for every key");

const struct key *key_find(const char *name)
{
    const struct key *key = key_find_in(name, false);
    return key ? key : key_find_in(name, true);
}

const struct key *key_find_in(const char *name, bool in_role)
{
    for (const struct key *key = keys; key->name; key++)
        if (key_applies(key, in_role) && spelled_alike(name, key->name))
            return key;
    return NULL;
}

char *key_describe_default(const struct key *key, const char *quote)
{
    if (!key->fallback)
        return xstrdup(key->otherwise ? key->otherwise : "");
    return xasprintf("%s%s%s%s%s", quote, key->fallback, quote, key->otherwise ? "; " : "",
                     key->otherwise ? key->otherwise : "");
}

/* What follows the section's name in the key's, or NULL if the key is not in that section. */
static const char *name_within(const struct key *key, const char *section)
{
    size_t length = strlen(section);
    if (length == 0)
        return key->name;
    bool inside = strncasecmp(key->name, section, length) == 0 && key->name[length] == '.';
    return inside ? key->name + length + 1 : NULL;
}

const struct key *key_first_in_section(const char *section, bool in_role)
{
    for (const struct key *key = keys; *section && key->name; key++)
        if (name_within(key, section) && key_applies(key, in_role))
            return key;
    return NULL;
}

bool key_applies(const struct key *key, bool in_role)
{
    return key->scope != (in_role ? SCOPE_JOB : SCOPE_ROLE);
}

/* The keys and sections that may be written directly in `section`. */
static void list_section(const char *section, bool in_role, struct strlist *names)
{
    for (const struct key *key = keys; key->name; key++) {
        const char *rest = name_within(key, section);
        if (!rest || !key_applies(key, in_role))
            continue;
        AUTO_FREE char *name = xstrndup(rest, strcspn(rest, "."));
        strlist_add_once(names, name);
    }
}

/* Says where a key belongs that was written in another section. */
static bool advise_section(const char *typed, struct error *error)
{
    for (const struct key *key = keys; key->name; key++) {
        const char *dot = strrchr(key->name, '.');
        if (!spelled_alike(typed, dot ? dot + 1 : key->name) && !spelled_alike(typed, key->name))
            continue;
        if (dot)
            error_append(error, "\n  %s belongs under the job's \"%.*s:\"", dot + 1,
                         (int)(dot - key->name), key->name);
        else
            error_append(error, "\n  %s belongs %s", key->name,
                         key->scope == SCOPE_ROLE ? "in a role" : "at the top level");
        return true;
    }
    return false;
}

int key_refuse_unknown(const char *section, const char *typed, bool in_role, struct error *error)
{
    fail(error, EXIT_USAGE, "unknown key \"%.80s\"%s%s%s", typed, *section ? " in " : "", section,
         !in_role   ? ""
         : *section ? " of a role"
                    : " in a role");
    if (advise_section(typed, error))
        return -1;

    SCOPED(strlist) names = {0};
    struct guess guess = {.typed = typed};
    list_section(section, in_role, &names);
    for (int i = 0; i < names.count; i++)
        guess_consider(&guess, names.items[i]);
    AUTO_FREE char *advice = guess.nearest ? guess_phrase(&guess) : strlist_join(&names, ", ");
    return error_append(error, "%s%s", guess.nearest ? "" : "\n  the keys here are ", advice);
}
