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

const struct key keys[] = {
    {"name", &text_type, JOB(name), .otherwise = "the file's name",
     .help = "The job's name, in messages and in the queue."},
    {"command", &command_type, SCOPE_SHARED, 0,
     .help = "What each rank runs. Text is shell syntax; a list runs as it is."},
    {"workdir", &path_type, SHARED(workdir), .otherwise = "where dlaunch was started",
     .help = "The folder in which ranks start."},
    {"nodes", &count_type, JOB(nodes), RANGE(1, HOST_LIMIT), .otherwise = "all the hosts",
     .help = "How many hosts to use."},
    {"min_nodes", &count_type, JOB(min_nodes), RANGE(1, HOST_LIMIT), .topic = "failures",
     .help = "With no spare left, restart on fewer hosts, down to this many."},
    {"spares", &count_type, JOB(spares), RANGE(0, HOST_LIMIT), .fallback = "0", .topic = "failures",
     .help = "How many hosts to keep back, to take the place of those that fail."},
    {"ranks", &count_type, SHARED(ranks), RANGE(1, RANK_LIMIT), .help = "How many ranks to start."},
    {"ranks_per_node", &count_type, JOB(ranks_per_node), RANGE(1, RANK_LIMIT),
     .help = "How many ranks each host gets."},
    {"hosts", &hosts_type, JOB(hosts),
     .otherwise = "the allocation's, else those in a launcher's variable, else this machine",
     .help = "The hosts and their slots, as in gpu[01-04]:8."},
    {"hostfile", &path_type, DRAFT(hostfile), .help = "A file that lists the hosts."},
    {"env", &env_type, SHARED(env), .help = "Variables for the ranks; ${NAME} expands for each."},
    {"forward_env", &patterns_type, JOB(forward_env), .fallback = "all",
     .help = "Which of the caller's variables the ranks get."},
    {"frameworks", &names_type, JOB(frameworks), .fallback = "torch, tensorflow",
     .help = "The frameworks whose variables are set."},
    {"mpi", &boolean_type, JOB(mpi), .fallback = "true",
     .help = "False says that the job's programs use no MPI."},
    {"setup", &script_type, JOB(setup), .topic = "setup",
     .help = "Lines for bash, run once first; what they export reaches every rank."},
    {"setup_shell", &words_type, JOB(setup_shell), .topic = "setup",
     .help =
         "Run setup as a script of this shell, which gives the ranks its folder and arguments."},
    {"setup_args", &words_type, JOB(setup_args), .topic = "setup",
     .help = "That script's arguments. Those after -- are added here, and not to the command."},
    {"host_setup", &script_type, JOB(host_setup), .topic = "setup",
     .help = "Lines for bash, run on each host before any rank starts."},
    {"host_cleanup", &script_type, JOB(host_cleanup), .topic = "setup",
     .help = "Lines for bash, run on each host after its last rank ends."},
    {"host_setup_timeout", &time_limit_type, JOB(host_setup_timeout), .fallback = "10m",
     .topic = "setup", .help = "How long host_setup and host_cleanup may each take."},
    {"timeout", &time_limit_type, JOB(timeout), .fallback = "none", .topic = "failures",
     .help = "Stop the job after this long."},
    {"start_timeout", &time_limit_type, JOB(start_timeout), .fallback = "5m", .topic = "failures",
     .help = "How long to wait for every rank to check in."},
    {"host_timeout", &time_limit_type, JOB(host_timeout), .fallback = "30s", .topic = "failures",
     .help = "How long a host may be unreachable before it counts as lost."},
    {"stall_timeout", &time_limit_type, JOB(stall_timeout), .fallback = "none", .topic = "failures",
     .help = "End a try in which no rank has made progress for this long."},
    {"progress_files", &paths_type, JOB(progress_files), .topic = "failures",
     .help = "Files whose changes count as progress, as output does."},
    {"stdin", &stdin_type, JOB(stdin_rank), .fallback = "0", .topic = "input",
     .help = "The rank that reads dlaunch's input, or all, or none."},
    {"input", &path_type, JOB(input), .topic = "input",
     .help = "A file to read in place of dlaunch's stdin."},
    {"attach", &boolean_type, JOB(attach), .fallback = "false", .topic = "input",
     .help = "Let dlaunch attach open a terminal on any rank."},
    {"grace", &duration_type, JOB(grace), .fallback = "10s", .topic = "failures",
     .help = "How long ranks get between TERM and KILL."},
    {"restarts", &count_type, JOB(restarts), RANGE(0, 1000000), .fallback = "0",
     .topic = "failures", .help = "How often to run the whole job again after a failure."},
    {"restart_on", &restart_on_type, JOB(restart_on), .fallback = "all", .topic = "failures",
     .help = "The causes and exit codes after which the job restarts."},
    {"restart_renewal", &time_limit_type, JOB(restart_renewal), .fallback = "none",
     .topic = "failures", .help = "A try that ran this long renews the budget of restarts."},
    {"roles", &roles_type, DRAFT(roles), .help = "The job's programs by name, in rank order."},
    {"daemon", &boolean_type, ROLE(daemon), .fallback = "false",
     .help = "Stop this role once the other roles have ended."},
    {"ranks_per_node", &count_type, ROLE(ranks_per_node), RANGE(1, RANK_LIMIT),
     .help = "How many of this role's ranks each of its hosts gets."},
    {"hosts", &hosts_type, ROLE(hosts),
     .help = "The hosts that this role keeps to: names, or positions such as +n0."},
    {"snapshot", &boolean_type, JOB(snapshot), .fallback = "false",
     .help = "Run from a copy of the code, made at the start or at the submission."},
    {"report", &boolean_type, JOB(report), .fallback = "true",
     .help = "Measure what the ranks use, for dlaunch report."},
    {"sweep", &sweep_type, DRAFT(has_sweep), .topic = "sweep",
     .help = "The keys that vary, and their values."},
    {"at_once", &count_type, JOB(at_once), RANGE(1, 1000000), .topic = "sweep",
     .otherwise = "as many as fit", .help = "The most variants that run at the same time."},
    {"result", &result_type, JOB(result), .topic = "sweep",
     .help = "Picks a number out of the output, for the table and the summary."},
    {"defaults", &boolean_type, DRAFT(use_defaults), .fallback = "true",
     .help = "Read the site's and the user's defaults.yaml."},

    {"launcher.path", &program_type, JOB(launcher.name), .fallback = "auto",
     .stands_for_section = true, .help = "The launcher: auto, a flavour, or a program."},
    {"launcher.args", &words_type, JOB(launcher.args), .help = "More arguments for the launcher."},
    {"launcher.line", &words_type, JOB(launcher.line),
     .help = "A whole line of mpirun, srun or flux run, in place of command and placement."},
    {"launcher.shim", &path_type, JOB(launcher.shim), .otherwise = "beside dlaunch",
     .help = "Where dlaunch-shim is on every host."},
    {"launcher.allow_mismatch", &boolean_type, JOB(launcher.allow_mismatch), .fallback = "false",
     .help = "Run a command that is linked to another flavour's MPI library."},

    {"placement.engine", &choice_type, JOB(placement.engine), CHOICES("dlaunch", "launcher"),
     .fallback = "dlaunch", .help = "Who applies the policies."},
    {"placement.map_by", &map_by_type, DRAFT(map_by), .fallback = "auto",
     .help = "Where processes go, as in node, package:span or ppr:2:numa."},
    {"placement.rank_by", &rank_by_type, JOB(placement.rank_by), .fallback = "auto",
     .help = "How processes are numbered, as in slot, node, fill or span."},
    {"placement.bind_to", &bind_to_type, JOB(placement.bind_to), .fallback = "auto",
     .help = "What each process is bound to, as in core, numa or none."},
    {"placement.cpus_per_rank", &cpus_type, SHARED(cpus_per_rank), RANGE(1, CPUS_PER_RANK_LIMIT),
     .help = "CPUs for each rank; auto divides the mapped object equally."},
    {"placement.gpus_per_rank", &count_type, SHARED(gpus_per_rank), RANGE(0, 1024), .fallback = "0",
     .help = "GPUs for each rank."},
    {"placement.gpu_mask", &choice_type, JOB(placement.gpu_mask),
     CHOICES("node", "rank", "local_rank"), .fallback = "node",
     .help = "Whether a rank sees its host's GPUs, or with rank only its own. Its k GPUs start at "
             "device LOCAL_RANK x k with node, and at LOCAL_RANK with local_rank."},
    {"placement.oversubscribe", &boolean_type, JOB(placement.oversubscribe), .fallback = "false",
     .help = "Allow more ranks than there are slots or CPUs."},
    {"placement.bind_memory", &boolean_type, JOB(placement.bind_memory), .fallback = "false",
     .help = "Keep each rank's memory in the NUMA domains of its CPUs."},
    {"placement.omp_threads", &choice_type, JOB(placement.omp_threads), CHOICES("auto", "inherit"),
     .fallback = "auto",
     .help = "Whether an unset OMP_NUM_THREADS becomes the rank's share of cores."},
    {"placement.omp_places", &text_type, JOB(placement.omp_places),
     .help = "A value for OMP_PLACES, such as cores."},
    {"placement.omp_proc_bind", &text_type, JOB(placement.omp_proc_bind),
     .help = "A value for OMP_PROC_BIND, such as close."},
    {"placement.layout", &path_type, JOB(placement.layout),
     .help = "A recorded layout or an Open MPI rankfile, in place of the policies."},
    {"placement.per_rank", &rank_table_type, JOB(placement.per_rank),
     .help = "Each rank's host, and if wanted its cpus or cores, and its gpus."},
    {"placement.cpus", &resource_lists_type, JOB(placement.lists[RESOURCE_CPUS]),
     .help = "The CPUs of each local rank, as the system numbers them."},
    {"placement.cores", &resource_lists_type, JOB(placement.lists[RESOURCE_CORES]),
     .help = "The cores of each local rank, as hwloc numbers them."},
    {"placement.gpus", &resource_lists_type, JOB(placement.lists[RESOURCE_GPUS]),
     .help = "The GPUs of each local rank."},
    {"placement.reserved_cpus", &cpu_list_type, JOB(placement.reserved_cpus),
     .help = "CPUs on every host that no rank may use, as the system numbers them."},

    {"limits.stack", &size_limit_type, JOB(limits[LIMIT_STACK]),
     .help = "Each rank's stack size, as ulimit -s sets it."},
    {"limits.open_files", &count_limit_type, JOB(limits[LIMIT_OPEN_FILES]),
     .help = "How many files each rank may have open, as ulimit -n sets it."},
    {"limits.locked_memory", &size_limit_type, JOB(limits[LIMIT_LOCKED_MEMORY]),
     .help = "How much memory each rank may lock, as ulimit -l sets it."},
    {"limits.core", &size_limit_type, JOB(limits[LIMIT_CORE]),
     .help = "The largest core file, as ulimit -c sets it."},

    {"container.image", &image_type, JOB(container.image), .stands_for_section = true,
     .help = "The image in which ranks run: a path, or a name such as docker://ubuntu."},
    {"container.runtime", &program_type, JOB(container.runtime), .fallback = "auto",
     .help = "The container runtime: auto, or its name."},
    {"container.mounts", &mounts_type, JOB(container.mounts),
     .help = "More folders to see inside, each as SOURCE[:TARGET[:ro]]."},
    {"container.args", &words_type, JOB(container.args), .help = "More arguments for the runtime."},

    {"health_check.command", &shell_type, JOB(health_check.command), .stands_for_section = true,
     .help = "A shell command that a host must pass, before each try."},
    {"health_check.timeout", &time_limit_type, JOB(health_check.timeout), .fallback = "1m",
     .help = "How long that command may take."},

    {"network.interface", &text_type, JOB(network.interface),
     .help = "The network to use: an interface's name, or a subnet."},
    {"network.master_port", &count_type, JOB(network.master_port), RANGE(1, 65535),
     .otherwise = "a free port", .help = "MASTER_PORT, in place of a free port."},
    {"network.port_range", &port_range_type, JOB(network.port_range),
     .help = "The range of every port that dlaunch picks, as in 20000-20999."},
    {"network.hold_ports", &boolean_type, JOB(network.hold_ports), .fallback = "true",
     .help = "Keep a rank's ports reserved until it ends."},

    {"output.tag", &boolean_type, JOB(output.tag), .fallback = "false",
     .help = "Start each line of output with its rank."},
    {"output.dir", &path_type, JOB(output.dir),
     .help = "A folder for each rank's log and a summary of the run."},
    {"output.file", &path_type, JOB(output.file),
     .help = "A file to write in place of dlaunch's stdout."},
    {"output.buffering", &choice_type, JOB(output.buffering), CHOICES("line", "block"),
     .fallback = "line", .help = "Whether programs flush stdout after each line, or in blocks."},
    {"output.ranks", &rank_list_type, JOB(output.ranks), .fallback = "all",
     .help = "The ranks whose output is shown."},
    {"output.merge", &boolean_type, JOB(output.merge), .fallback = "false",
     .help = "Show a line that many ranks print once, with their ranks."},
    {"output.timestamps", &boolean_type, JOB(output.timestamps), .fallback = "false",
     .help = "Start each line of output with the time."},

    {"wrap.ranks", &rank_list_type, JOB(wrap.ranks), .fallback = "all",
     .help = "The ranks that run under wrap.with."},
    {"wrap.with", &words_type, JOB(wrap.with),
     .help = "A profiler or debugger to put before the command; ${RANK} expands."},

    {"batch.system", &text_type, JOB(batch.system), .help = "The batch system to submit to."},
    {"batch.queue", &text_type, JOB(batch.queue), .help = "The queue or partition."},
    {"batch.account", &text_type, JOB(batch.account), .help = "The account to charge."},
    {"batch.time", &wall_time_type, JOB(batch.time), .help = "The time to ask for, as in 4h."},
    {"batch.nodes", &count_type, JOB(batch.nodes), RANGE(1, HOST_LIMIT),
     .help = "How many hosts to ask for, for a whole sweep."},
    {"batch.memory", &memory_type, JOB(batch.memory),
     .help = "The memory to ask for on each host, as in 64G."},
    {"batch.output", &destination_type, JOB(batch.output),
     .help = "The file or folder for the job's output."},
    {"batch.setup", &lines_type, JOB(batch.setup), .help = "Shell lines to run before the job."},
    {"batch.warn.signal", &signal_type, JOB(batch.warn_signal),
     .help = "The signal that warns ranks of the time limit."},
    {"batch.warn.before", &wall_time_type, JOB(batch.warn_before),
     .help = "How long before the limit that signal comes."},
    {"batch.requeue", &boolean_type, JOB(batch.requeue), .fallback = "false",
     .help = "Queue the job again after the warning."},
    {"batch.max_rounds", &count_type, JOB(batch.max_rounds), RANGE(1, 1000000),
     .help = "The most times that a job with requeue may run."},
    {"batch.derive", &boolean_type, JOB(batch.derive), .fallback = "true",
     .help = "False leaves it to batch.extra to ask for hosts, CPUs and GPUs."},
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
