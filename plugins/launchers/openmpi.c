/* Open MPI 4 (ORTE) and 5 (PRRTE). */
#include <ctype.h>
#include <fnmatch.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "launchers/launcher.h"
#include "launchers/rank_map.h"
#include "util/address.h"
#include "util/env.h"

enum { RULE_LENGTH = 50 };

#define PRRTE_AGENT "PRTE_MCA_prte_launch_agent"

static bool has_prrte(int major)
{
    return major >= 5;
}

/* A version 4 program loads the same library name, yet runs under version 5 as jobs of one rank. */
static bool can_start(const struct launcher *launcher, const struct mpi_library *library)
{
    return library->kind == &openmpi_library &&
           (!library->major || has_prrte(library->major) == has_prrte(launcher->major));
}

/* Open MPI learns of binding only from its launcher. */
static bool passes_on_seats(const struct launch_request *request)
{
    return request->job->mpi && rank_map_is_bound(request->layout);
}

/* Makes a hostfile with a line for each rank. For version 4 the line also holds the rank's CPUs, by
 * the system's numbers. Version 4 gets no rankfile, because it would also apply the rankfile to
 * whatever the ranks spawn. */
static const char *add_sequence(const struct launch_request *request, struct rank_range ranks,
                                struct launch_command *command)
{
    const struct layout *layout = request->layout;
    bool orte = !has_prrte(request->launcher->major);
    bool bound = orte && passes_on_seats(request);
    /* Version 4 knows its own host by that host's name alone, not as "localhost" or an address. */
    int here = orte ? 0 : layout->node_count;
    while (here < layout->node_count && !is_this_host(layout->nodes[here].host))
        here++;
    SCOPED(buffer) lines = {0};
    for (int rank = ranks.first; rank < ranks.first + ranks.count; rank++) {
        const struct layout_rank *placed = &layout->ranks[rank];
        buffer_printf(&lines, "%s%s%s\n",
                      placed->node == here ? this_host_name() : layout->nodes[placed->node].host,
                      bound ? " " : "", bound ? placed->seat->cpus : "");
    }
    return launch_command_add_file(command, buffer_take(&lines));
}

/* Why version 5 cannot be given a rankfile, or NULL. */
static const char *obstacle_to_rankfile(const struct launch_request *request)
{
    const struct layout *layout = request->layout;
    if (request->library->calls & CALLS_SPAWN)
        return "it would find no free CPU for MPI_Comm_spawn";
    const struct allocation *allocation = request->allocation;
    for (int node = 0, granted = 0; node < layout->node_count; node++) {
        const struct machine *machine = &request->inventory->machines[layout->nodes[node].machine];
        if (machine->hardware->restricted && getenv(PRRTE_AGENT))
            return "it numbers a cgroup's CPUs in its own way when " PRRTE_AGENT " is set";
        const char *name = machine->host.name;
        if (isdigit((unsigned char)*name) && name[strspn(name, "0123456789.")])
            return "its rankfile takes no host name that starts with a digit";
        /* The job's own slots may be more, cut from the CPUs that were granted. */
        granted = host_set_find(&allocation->hosts, name, granted);
        int slots = granted < 0 ? 0 : allocation->hosts.items[granted].slots;
        if (slots && slots < layout->nodes[node].rank_count)
            return "a host has more ranks than the allocation has slots there";
    }
    return NULL;
}

/* In a cgroup, version 5 would number only the CPUs that it may use, and take all hosts to have the
 * same ones. So hwloc is told to show it whole hosts. ssh passes no variable on, hence the agent.
 */
static void show_whole_hosts(const struct layout *layout, struct launch_command *command)
{
    FOR_EACH (rank, layout->ranks, layout->rank_count) {
        if (rank->seat->restricted) {
            launch_command_set_private(command, "HWLOC_ALLOW", "all");
            launch_command_set_private(command, PRRTE_AGENT, "env HWLOC_ALLOW=all prted");
            return;
        }
    }
}

static void add_rankfile(const struct launch_request *request, struct launch_command *command)
{
    show_whole_hosts(request->layout, command);
    bool by_core = rank_map_has_whole_cores(request->layout);
    const char *path = launch_command_add_file(command, rank_map_rankfile(request->layout));
    struct strlist *argv = &command->argv;
    strlist_add(argv, "--map-by");
    strlist_addf(argv, "rankfile:file=%s%s", path, by_core ? "" : ":hwtcpus");
    STRLIST_ADD(argv, "--bind-to", by_core ? "core:overload-allowed" : "hwthread:overload-allowed");
}

static bool uses_rankfile(const struct launch_request *request)
{
    return has_prrte(request->launcher->major) && passes_on_seats(request) &&
           !obstacle_to_rankfile(request);
}

static void add_layout(const struct launch_request *request, struct launch_command *command)
{
    bool bound = passes_on_seats(request);
    if (uses_rankfile(request)) {
        add_rankfile(request, command);
    } else if (!has_prrte(request->launcher->major)) {
        STRLIST_ADD(&command->argv, "--map-by", "seq", "--oversubscribe", "--bind-to",
                    bound ? "hwthread" : "none", bound ? "--use-hwthread-cpus" : NULL);
    } else {
        STRLIST_ADD(&command->argv, "--map-by", "seq:oversubscribe", "--bind-to", "none");
        if (bound && request->library->calls & CALLS_SPLIT_TYPE)
            warn_user("Open MPI %s cannot be told the ranks' CPUs, since %s\n"
                      "  the ranks are bound, but MPI_Comm_split_type by package or NUMA domain "
                      "gives groups of one rank",
                      request->launcher->version, obstacle_to_rankfile(request));
    }
}

static const char *spell(enum object_type object, bool prrte)
{
    return object == OBJECT_PACKAGE && !prrte ? "socket" : object_name(object);
}

static void add_map_by(const struct launch_request *request, struct strlist *argv)
{
    const struct placement *placement = &request->job->placement;
    const struct map_policy *map = &placement->map_by;
    bool prrte = has_prrte(request->launcher->major);
    SCOPED(buffer) text = {0};
    if (map->kind == MAP_PPR)
        buffer_printf(&text, "ppr:%d:", map->per_object);
    if (map->kind == MAP_SLOT || (map->kind == MAP_AUTO && launch_request_cpus(request)))
        buffer_add_text(&text, "slot");
    else if (map->kind != MAP_AUTO)
        buffer_add_text(&text, spell(map->object, prrte));

    /* Version 4 takes one colon, and then commas. */
    SCOPED(strlist) modifiers = {0};
    if (map->span)
        strlist_add(&modifiers, "span");
    if (launch_request_cpus(request))
        strlist_addf(&modifiers, "pe=%d", launch_request_cpus(request));
    if (map->hwtcpus)
        strlist_add(prrte ? &modifiers : argv, prrte ? "hwtcpus" : "--use-hwthread-cpus");
    if (placement->oversubscribe)
        strlist_add(prrte ? &modifiers : argv, prrte ? "oversubscribe" : "--oversubscribe");
    AUTO_FREE char *joined = strlist_join(&modifiers, prrte ? ":" : ",");
    if (modifiers.count > 0)
        buffer_printf(&text, ":%s", joined);
    if (text.length > 0)
        STRLIST_ADD(argv, "--map-by", text.data);
}

static int add_rank_by(const struct launch_request *request, struct strlist *argv,
                       struct error *error)
{
    static const char *const words[] = {
        [RANK_SLOT] = "slot", [RANK_NODE] = "node", [RANK_FILL] = "fill", [RANK_SPAN] = "span"};
    const struct rank_policy *policy = &request->job->placement.rank_by;
    if (policy->kind == RANK_DEFAULT)
        return 0;
    bool prrte = has_prrte(request->launcher->major);
    if (prrte && policy->object != OBJECT_NODE)
        return launch_request_refuse(request, "rank_by", error);
    /* Version 4 fills and spans only a named object. */
    enum object_type object =
        policy->object != OBJECT_NODE ? policy->object : request->job->placement.map_by.object;
    strlist_add(argv, "--rank-by");
    if (policy->kind == RANK_OBJECT)
        strlist_add(argv, spell(object, prrte));
    else if (prrte || policy->kind == RANK_SLOT || policy->kind == RANK_NODE)
        strlist_add(argv, words[policy->kind]);
    else if (object == OBJECT_NODE)
        strlist_add(argv, policy->kind == RANK_FILL ? "slot" : "node");
    else
        strlist_addf(argv, "%s:%s", spell(object, prrte), words[policy->kind]);
    return 0;
}

static int add_policies(const struct launch_request *request, struct launch_command *command,
                        struct error *error)
{
    struct strlist *argv = &command->argv;
    add_map_by(request, argv);
    const struct bind_policy *bind = &request->job->placement.bind_to;
    if (bind->kind != BIND_DEFAULT) {
        bool unbound = bind->kind == BIND_NONE || bind->object == OBJECT_NODE;
        strlist_add(argv, "--bind-to");
        strlist_addf(argv, "%s%s",
                     unbound ? "none" : spell(bind->object, has_prrte(request->launcher->major)),
                     bind->overload_allowed ? ":overload-allowed" : "");
    }
    return add_rank_by(request, argv, error);
}

static void add_exports(const struct launch_request *request, struct launch_command *command)
{
    /* Version 4 refuses -x if this list is set, so the names then join the list. */
    const char *list_name = "OMPI_MCA_mca_base_env_list";
    const char *list = env_get(&command->env, list_name);
    AUTO_FREE char *names = strlist_join(request->exports, ";");
    if (!list || has_prrte(request->launcher->major))
        for (int i = 0; i < request->exports->count; i++)
            STRLIST_ADD(&command->argv, "-x", request->exports->items[i]);
    else if (!strstr(list, names))
        env_setf(&command->env, list_name, "%s;%s", list, names);
}

/* mpirun looks for devices and prepares fabrics only in order to tell MPI programs of them. */
static void spare_work_for_mpi(struct launch_command *command)
{
    launch_command_set_private(command, "HWLOC_PLUGINS_PATH", "");
    launch_command_set_private(command, "HWLOC_COMPONENTS", "-pci,-linuxio");
    launch_command_set_private(command, "PMIX_MCA_gds", "hash");
    launch_command_set_private(command, "PMIX_MCA_pnet", "^opa,tcp,test");
}

/* mpirun and its daemons would answer a scheduler's TERM by killing the ranks at once, while they
 * save. So the daemons are started through the shim, which blocks that signal for them. */
static void block_term(const struct launch_request *request, struct launch_command *command)
{
    const struct scheduler *scheduler = request->allocation->scheduler;
    if (!scheduler || !scheduler->signalling_daemon)
        return;
    command->blocks_term = true;
    bool prrte = has_prrte(request->launcher->major);
    /* The agent is split at blanks, and knows no quotes. */
    AUTO_FREE char *agent =
        xasprintf("%s " BLOCK_SIGNALS_OPTION " %s", request->shim, prrte ? "prted" : "orted");
    if (!strchr(request->shim, ' '))
        launch_command_set_private(command, prrte ? PRRTE_AGENT : "OMPI_MCA_orte_launch_agent",
                                   agent);
}

/* The dot at which Open MPI cuts a name, or NULL. It leaves addresses whole. */
static const char *domain_of(const char *name)
{
    bool is_address = strchr(name, ':') || !name[strspn(name, "0123456789.")];
    return is_address ? NULL : strchr(name, '.');
}

static bool short_name_leads_there(const char *name)
{
    AUTO_FREE char *short_name = xstrndup(name, strcspn(name, "."));
    SCOPED(strlist) reached = address_resolve(short_name);
    if (reached.count == 0)
        return false;
    SCOPED(strlist) meant = address_resolve(name);
    return meant.count == 0 || strlist_find(&meant, reached.items[0]) >= 0;
}

/* Open MPI cuts each name at its first dot. That is left so where it works, since ssh may know the
 * hosts by those short names alone. One host is looked up for each run of hosts in one domain. */
static bool needs_full_names(const struct host_set *hosts)
{
    const char *checked = "";
    for (int i = 0; i < hosts->count; i++) {
        const char *name = hosts->items[i].name;
        const char *domain = domain_of(name);
        if (!domain || strcmp(domain, checked) == 0 || host_names_match(name, this_host_name()))
            continue;
        if (!short_name_leads_there(name))
            return true;
        checked = domain;
    }
    return false;
}

/* Version 4 compresses the list of names, its own host's too. Its usual method refuses an
 * underscore, and overflows its stack on a long name. */
static bool is_hard_to_compress(const char *name)
{
    enum { LONGEST_NAME = 49 };
    return strchr(name, '_') || strlen(name) > LONGEST_NAME;
}

static bool needs_plain_list(const struct host_set *hosts)
{
    for (int i = 0; i < hosts->count; i++)
        if (is_hard_to_compress(hosts->items[i].name))
            return true;
    return is_hard_to_compress(this_host_name());
}

/* What Open MPI must be told in order to start its daemons on the job's hosts. The parameters are
 * set as variables, since mpirun refuses a --mca that launcher.args repeats. */
static void prepare_for_hosts(const struct launch_request *request, struct launch_command *command)
{
    struct strlist *env = &command->env;
    bool prrte = has_prrte(request->launcher->major);
    if (needs_full_names(request->hosts))
        env_set_default(
            env, prrte ? "PRTE_MCA_prte_keep_fqdn_hostnames" : "OMPI_MCA_orte_keep_fqdn_hostnames",
            "1");
    if (!prrte && needs_plain_list(request->hosts))
        env_set_default(env, "OMPI_MCA_regx", "naive");
    /* Or it throws away what srun says, which alone tells why a daemon did not start. Version 5
     * heeds only the option. */
    if (request->allocation->scheduler == &slurm_scheduler)
        strlist_add(&command->argv, "--leave-session-attached");
}

static void prepare_for_failures(const struct launch_request *request,
                                 struct launch_command *command)
{
    block_term(request, command);
    if (has_prrte(request->launcher->major))
        return;
    /* Version 4 would sleep twice as it cleans up, although the ranks have had their grace. */
    launch_command_set_private(command, "OMPI_MCA_odls_base_sigkill_timeout", "0");
    /* Only this trace always tells which rank has aborted; see read_aborter(). */
    if (request->job->mpi && !request->launcher_has_output)
        launch_command_set_private(command, "OMPI_MCA_state_base_verbose", "1");
}

static int build(const struct launch_request *request, struct launch_command *command,
                 struct error *error)
{
    struct strlist *argv = &command->argv;
    bool prrte = has_prrte(request->launcher->major);
    strlist_add(argv, "--allow-run-as-root");
    prepare_for_hosts(request, command);
    prepare_for_failures(request, command);
    if (request->address)
        STRLIST_ADD(argv, prrte ? "--prtemca" : "--mca", "oob_tcp_if_include",
                    request->job->network.interface);
    if (!request->layout)
        return add_policies(request, command, error);
    if (!request->job->mpi && !launch_request_other_host(request))
        spare_work_for_mpi(command);
    add_layout(request, command);
    return 0;
}

static void add_program(const struct launch_request *request, struct rank_range ranks,
                        struct launch_command *command)
{
    bool sequential = request->layout && !uses_rankfile(request);
    /* Version 4 takes a hostfile for each program. Version 5 takes one, and only in its default
     * hostfile does it read on from one program to the next. */
    bool prrte = has_prrte(request->launcher->major);
    bool is_shared = prrte && sequential && ranks.count < request->rank_count;
    struct rank_range listed = {ranks.first, prrte ? request->rank_count : ranks.count};
    if (!prrte || ranks.first == 0)
        STRLIST_ADD(&command->argv, is_shared ? "--default-hostfile" : "--hostfile",
                    sequential ? add_sequence(request, listed, command)
                               : launch_command_add_file(
                                     command, rank_map_hostfile(request->hosts, " slots=")));
    STRLIST_ADD(&command->argv, "--wdir", "/", "-n");
    strlist_addf(&command->argv, "%d", ranks.count);
    add_exports(request, command);
    if (ranks.first > 0)
        launch_command_repeat_option(command, request, "-x", 1);
}

/* Version 5 ignores TERM while it starts its daemons. If it is killed, it leaves this folder. */
static char *temporary_folder(const struct strlist *env, pid_t pid)
{
    const char *base = NULL;
    for (const char *const *name = NAMES("TMPDIR", "TEMP", "TMP"); *name && !base; name++)
        base = env_get(env, *name);
    return xasprintf("%s/ompi.%d", base ? base : "/tmp", pid);
}

/* Version 5 cannot tag a spawned process's lines, so mpirun's own lines are recognised instead.
 * They go to stderr, between two rules of dashes or after "[HOST:PID]". A few have neither mark, so
 * a line on stderr counts as a child's only once children are expected. */
static bool read_line(struct launcher_line *line)
{
    bool is_rule = strspn(line->text, "-") >= RULE_LENGTH;
    if (!line->on_stderr) {
        /* It has one notice for stdout, where a child's table may have rules too. */
        bool is_own =
            *line->in_notice || (is_rule && text_starts_with(line->following, "A daemon failed"));
        *line->in_notice ^= is_own && is_rule;
        return !is_own;
    }
    *line->in_notice ^= is_rule;
    return line->children_expected && !is_rule && !*line->in_notice &&
           fnmatch("\\[*:[0-9]*\\] *", line->text, 0) != 0;
}

static int read_missing_finalize(const char *output)
{
    return strstr(output, "exiting improperly")
               ? number_after(output, "has exited due to process rank")
               : -1;
}

/* The library's own notice will not do under version 4: mpirun may garble it, and it gives the rank
 * within the communicator that was aborted. */
static int read_aborter(const char *notices)
{
    const char *state = strstr(notices, "] STATE CALLED ABORT");
    const char *comma = state ? memrchr(notices, ',', (size_t)(state - notices)) : NULL;
    return comma ? number_after(comma, ",") : -1;
}

/* In version 4, one thread of mpirun wakes the main one to free a local rank's message, and only
 * then copies the message. If the main thread takes the CPU at once, which it did in half of all
 * runs on two cores, the message is garbled. A batch thread waits for its turn instead. */
static void adjust_process(const struct launcher *launcher, pid_t pid)
{
    if (!has_prrte(launcher->major) && sched_getscheduler(pid) == SCHED_OTHER)
        sched_setscheduler(pid, SCHED_BATCH, &(struct sched_param){0});
}

const struct flavour openmpi_flavour = {
    .name = "openmpi",
    .title = "Open MPI",
    .programs = NAMES("mpirun", "mpirun.openmpi"),
    .banners = NAMES("*(Open MPI)*", "*(OpenRTE)*"),
    .version_labels = NAMES("(Open MPI)", "(OpenRTE)"),
    .library = &openmpi_library,
    .can_start = can_start,
    .build = build,
    .add_program = add_program,
    .temporary_folder = temporary_folder,
    .wants_seats = true,
    .adapt_line = prepare_for_failures,
    .carried_prefix = "OMPI_",
    .output_settings = NAMES("-*-output*", "-output*", "--output*", "-*merge-stderr-to-stdout",
                             "-*xml*", "-*xterm*", "*_tag_output*", "*_timestamp_output*",
                             "*_output_filename*", "*_xml_output*", "*iof_base_redirect*"),
    .input_settings = NAMES("-stdin*", "--stdin*"),
    .keep_going_options = NAMES("-*enable-recovery", "*abort_on_non_zero_status=[0fF]*",
                                "*error-nonzero-status=[0fF]*"),
    .obstacles =
        (const struct line_obstacle[]){
            {NAMES("-path", "--path", "--path=*", "-s", "-*preload-binary"), ACTS_ON_PROGRAM},
            {NAMES("-*do-not-launch"), STARTS_NO_RANKS},
            {0}},
    .start_failures = NAMES(SSH_FAILURES, SRUN_FAILURES, "The system limit on number of pipes"),
    .read_line = read_line,
    .spawn_failures = NAMES("All nodes which are allocated for this job are already filled",
                            "A request was made to bind", "There are not enough slots available"),
    .lost_daemon_text = "has lost communication with a remote daemon",
    .read_missing_finalize = read_missing_finalize,
    .end_notices =
        NAMES("*] STATE CALLED ABORT *", "*has lost communication with a remote daemon*",
              "*has exited due to process rank*", "*has exited due to a process exiting*",
              "*noticed that process rank*", "*noticed that the job aborted*",
              "*detected that one or more processes exited*", "*terminated normally, but*",
              "*A daemon failed to report back*", SRUN_END_NOTICES),
    .noise = NAMES("\\[*] ACTIVATE *", "\\[warn] Epoll *", "*plm:*: Warning: setpgid(*",
                   "*: Forwarding signal 18 to job*", SRUN_NOISE),
    .read_aborter = read_aborter,
    .adjust_process = adjust_process,
    .rank_variables = NAMES("OMPI_COMM_WORLD_RANK"),
    .size_variable = "OMPI_COMM_WORLD_SIZE",
    .identity_variables = NAMES(
        "OMPI_COMM_WORLD_*", "OMPI_UNIVERSE_SIZE", "OMPI_APP_CTX_NUM_PROCS", "OMPI_ARGV",
        "OMPI_COMMAND", "OMPI_FILE_LOCATION", "OMPI_FIRST_RANKS", "OMPI_NUM_APP_CTX",
        "OMPI_WORLD_*", "OMPI_MCA_ess*", "OMPI_MCA_pmix", "OMPI_MCA_initial_wdir",
        "OMPI_MCA_num_procs", "OMPI_MCA_orte_*_uri", "OMPI_MCA_orte_ess_*",
        "OMPI_MCA_orte_*session_dir", "OMPI_MCA_orte_app_num", "OMPI_MCA_orte_launch",
        "OMPI_MCA_orte_num_nodes", "OMPI_MCA_orte_bound_at_launch",
        "OMPI_MCA_orte_precondition_transports", "PMIX_RANK", "PMIX_NAMESPACE", "PMIX_ID",
        "PMIX_SERVER_*", "PMIX_DSTORE_*", "PMIX_HOSTNAME", "PMIX_SECURITY_MODE", "PRTE_LAUNCHED"),
    .own_variables = NAMES("OMPI_*", "OPAL_*", "PMIX_*", "PRTE_*"),
};
