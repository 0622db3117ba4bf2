/* Chooses a job's hosts, and holds the job to what its allocation grants. */
#include "run/prepare/job_hosts.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "environment/variables.h"
#include "launchers/default_hosts.h"
#include "run/prepare/launcher_choice.h"
#include "run/prepare/mpi_library.h"
#include "util/address.h"
#include "util/env.h"
#include "util/hostlist.h"
#include "util/program.h"
#include "util/text.h"

#define ASK_FOR_LESS "  ask for less, request a larger allocation, or set placement.oversubscribe"

static char *describe_hosts(const struct host_set *hosts)
{
    SCOPED(strlist) names = host_set_names(hosts, hosts->count);
    return hostlist_compress(&names);
}

static const struct host *find_host(const struct host_set *hosts, const char *name)
{
    if (strcmp(name, "localhost") == 0)
        name = this_host_name();
    for (int i = 0; i < hosts->count; i++)
        if (host_names_match(name, hosts->items[i].name))
            return &hosts->items[i];
    return NULL;
}

/* The least that any rank of the job asks for, or 0 if some ask for no number. */
static int least_cpus_per_rank(const struct job *job)
{
    int least = INT_MAX;
    for (int i = 0; i < job->role_count; i++)
        least = MIN(least, job->roles[i].cpus_per_rank);
    return least > 0 ? least : 0;
}

/* How many ranks the GPUs granted on a host serve; 0 when that is unknown. */
static int ranks_for_gpus(const struct host *granted, const struct job *job,
                          const struct allocation *allocation)
{
    int gpus_per_rank = 0;
    for (int i = 0; i < job->role_count; i++)
        gpus_per_rank = MAX(gpus_per_rank, job->roles[i].gpus_per_rank);
    if (!allocation->granted_gpus || !gpus_per_rank)
        return 0;
    return allocation->granted_gpus[granted - allocation->hosts.items] / gpus_per_rank;
}

/* The most ranks of this job that a host of the allocation can take. It is CPUs that were granted,
 * so a job may cut them into more ranks than the request had tasks. A request for GPUs alone comes
 * with one CPU, which the ranks on those GPUs then share. */
static int capacity_of(const struct host *granted, const struct job *job,
                       const struct allocation *allocation)
{
    int cpus_per_rank = least_cpus_per_rank(job);
    if (granted->granted_cpus && cpus_per_rank)
        return granted->granted_cpus / cpus_per_rank;
    if (granted->granted_cpus)
        return MAX(granted->granted_cpus, ranks_for_gpus(granted, job, allocation));
    return granted->slots && !granted->is_whole ? granted->slots : RANK_LIMIT;
}

static int refuse_ranks_on_host(const struct job *job, const struct allocation *allocation,
                                const struct host *granted, int ranks, struct error *error)
{
    int cpus_per_rank = least_cpus_per_rank(job);
    fail(error, EXIT_USAGE, "the job asks for %d rank%s", ranks, plural(ranks));
    if (cpus_per_rank > 1)
        error_append(error, " of %d CPUs", cpus_per_rank);
    int count = granted->granted_cpus ? granted->granted_cpus : granted->slots;
    return error_append(error, " on %s, but the %s allocation has %d %s%s there\n" ASK_FOR_LESS,
                        granted->name, allocation->scheduler->title, count,
                        granted->granted_cpus ? "CPU" : "slot", plural(count));
}

/* Fills `granted` with the allocation's entry for each host that the job names. */
static int match_named_hosts(const struct job *job, const struct allocation *allocation,
                             const struct host **granted, struct error *error)
{
    for (int i = 0; i < job->hosts.count; i++) {
        const struct host *host = &job->hosts.items[i];
        const struct host *grant = find_host(&allocation->hosts, host->name);
        if (!grant) {
            AUTO_FREE char *list = describe_hosts(&allocation->hosts);
            return fail(error, EXIT_USAGE,
                        "host %s is not in the %s allocation, which has %s\n"
                        "  to run on the allocation's hosts, leave out hosts and hostfile",
                        host->name, allocation->scheduler->title, list);
        }
        if (host->slots > capacity_of(grant, job, allocation) && !job->placement.oversubscribe)
            return refuse_ranks_on_host(job, allocation, grant, host->slots, error);
        granted[i] = grant;
    }
    return 0;
}

static bool gpus_decide_count(const struct job *job)
{
    return !job->ranks && !job->ranks_per_node && job->roles[0].gpus_per_rank &&
           job->placement.map_by.kind != MAP_PPR && !job->placement.layout;
}

/* Whether the job decides how many ranks it has, and that may be more than the request's tasks. */
static bool outgrows_slots(const struct job *job, const struct host *const *granted)
{
    long slots = 0;
    for (int i = 0; i < job->hosts.count - job->spares; i++) {
        if (MAX(job->ranks_per_node, stated_list_length(&job->placement)) > granted[i]->slots)
            return true;
        slots += granted[i]->slots;
    }
    if (job->placement.map_by.kind == MAP_PPR || job->placement.layout || job_confines_ranks(job))
        return true;
    return job->ranks ? job->ranks > slots : gpus_decide_count(job);
}

static int check_total(const struct job *job, const struct allocation *allocation,
                       struct error *error)
{
    long slots = 0;
    long cpus = 0;
    bool cpus_known = true;
    struct host_set in_use = {job->hosts.items, job->hosts.count - job->spares};
    FOR_EACH (host, in_use.items, in_use.count) {
        slots += host->slots ? host->slots : RANK_LIMIT;
        cpus += host->granted_cpus;
        cpus_known &= host->granted_cpus > 0;
    }
    long cpus_wanted = 0;
    FOR_EACH (role, job->roles, job->role_count) {
        int ranks = job->role_count == 1 ? job->ranks : role->ranks;
        cpus_wanted += (long)ranks * (role->cpus_per_rank > 0 ? role->cpus_per_rank : 1);
    }
    AUTO_FREE char *list = describe_hosts(&in_use);
    const char *title = allocation->scheduler->title;
    if (cpus_known && cpus_wanted > cpus && cpus_wanted > job->ranks)
        return fail(error, EXIT_USAGE,
                    "the job asks for %ld CPUs, but the %s allocation has %ld on %s\n" ASK_FOR_LESS,
                    cpus_wanted, title, cpus, list);
    if (job->ranks > slots)
        return fail(error, EXIT_USAGE,
                    "the job asks for %d ranks, but the %s allocation has room for %ld on "
                    "%s\n" ASK_FOR_LESS,
                    job->ranks, title, slots, list);
    return 0;
}

/* Gives the job's hosts the names, CPUs and, unless stated, the slots of those in `granted`. */
static int take_slots(struct job *job, const struct allocation *allocation,
                      const struct host *const *granted, struct error *error)
{
    bool outgrown = outgrows_slots(job, granted);
    bool fills_whole_hosts = outgrown || (allocation->names_only_hosts && !job->ranks);
    for (int i = 0; i < job->hosts.count; i++) {
        struct host *host = &job->hosts.items[i];
        const struct host *grant = granted[i];
        int capacity = capacity_of(grant, job, allocation);
        /* With a total, ranks_per_node is only the most that a host gets. */
        int needed = job->ranks_per_node && !job->ranks ? job->ranks_per_node : 1;
        if (gpus_decide_count(job) && !host->slots) {
            needed = MAX(needed, ranks_for_gpus(grant, job, allocation));
            capacity = job->placement.oversubscribe ? MAX(capacity, needed) : capacity;
        }
        if (capacity < needed && !job->placement.oversubscribe)
            return refuse_ranks_on_host(job, allocation, grant, needed, error);
        replace_text(&host->name, grant->name);
        host->granted_cpus = grant->granted_cpus;
        host->is_whole = grant->is_whole;
        if (host->slots || !grant->slots || (fills_whole_hosts && grant->is_whole))
            continue;
        host->slots = MAX(1, outgrown ? capacity : MIN(capacity, grant->slots));
        host->cpus_per_slot = outgrown ? 0 : allocation->cpus_per_rank;
    }
    return job->placement.oversubscribe ? 0 : check_total(job, allocation, error);
}

static void warn_of_shared_cpus(const struct job *job)
{
    for (int i = 0; i < job->hosts.count && !job->placement.oversubscribe; i++) {
        const struct host *host = &job->hosts.items[i];
        int ranks = job->ranks_per_node ? job->ranks_per_node : host->slots;
        if (host->granted_cpus && ranks > host->granted_cpus) {
            warn_user("the ranks on %s share %d CPU%s, since the job was granted no more there\n"
                      "  request a CPU or more for each GPU",
                      host->name, host->granted_cpus, plural(host->granted_cpus));
            return;
        }
    }
}

/* Without a word from the job on where it is to run, it would take a wrong part of the hosts. */
static int check_ownership(const struct job *job, const struct allocation *allocation,
                           struct error *error)
{
    if (job->hosts.count)
        return 0;
    if (allocation->copy_advice)
        return fail(error, EXIT_USAGE,
                    "%s has started dlaunch more than once, and each copy would run the whole job\n"
                    "  %s, or name each copy's hosts",
                    allocation->scheduler->title, allocation->copy_advice);
    if (!allocation->other_components || job->nodes)
        return 0;
    AUTO_FREE char *list = describe_hosts(&allocation->hosts);
    return fail(error, EXIT_USAGE,
                "this heterogeneous %s job has %d components, but dlaunch can use only one, %s\n"
                "  request one component and give the job roles, or set nodes to run on that one",
                allocation->scheduler->title, allocation->other_components + 1, list);
}

/* How many `available` hosts the job takes, spares included. `holder` precedes the number. */
static int count_hosts(const struct job *job, int available, const char *holder, const char *remedy,
                       struct error *error)
{
    int nodes = MAX(job->nodes, 1);
    if (nodes + job->spares <= available)
        return job->nodes ? job->nodes + job->spares : available;
    fail(error, EXIT_USAGE, "the job asks for %d node%s", nodes, plural(nodes));
    if (job->spares)
        error_append(error, " and %d spare%s", job->spares, plural(job->spares));
    return error_append(error, ", but %s %d host%s\n  lower nodes%s, or %s", holder, available,
                        plural(available), job->spares ? " or spares" : "", remedy);
}

static int fit_into_allocation(struct job *job, const struct allocation *allocation,
                               struct error *error)
{
    const struct host_set *all = &allocation->hosts;
    if (check_ownership(job, allocation, error) < 0)
        return -1;
    bool nolocal = job->placement.map_by.nolocal;
    int here = -1;
    for (int i = 0; (nolocal || allocation->is_in_rank) && here < 0 && i < all->count; i++)
        here = is_this_host(all->items[i].name) ? i : -1;
    int local = nolocal ? here : -1; /* the host that is left out */
    /* A rank's job begins on the rank's host, or those of all ranks would crowd the first one. */
    int first = nolocal ? 0 : MAX(here, 0);
    AUTO_FREE char *holder =
        xasprintf("%sthe %s allocation has", local < 0 ? "" : "without this host ",
                  allocation->scheduler->title);
    int count =
        count_hosts(job, all->count - (local >= 0), holder, "request a larger allocation", error);
    if (count < 0)
        return -1;
    AUTO_FREE const struct host **granted =
        xcalloc((size_t)MAX(count, job->hosts.count), sizeof(void *));
    if (match_named_hosts(job, allocation, granted, error) < 0)
        return -1;
    if (job->hosts.count == 0) {
        for (int i = 0; i < count; i++) {
            granted[i] = &all->items[(first + i + (local >= 0 && i >= local)) % all->count];
            host_set_add(&job->hosts, granted[i]->name, 0);
        }
    }
    if (allocation->interface && !job->network.interface)
        job->network.interface = xstrdup(allocation->interface);
    if (take_slots(job, allocation, granted, error) < 0)
        return -1;
    warn_of_shared_cpus(job);
    return 0;
}

static int take_this_host(struct job *job, struct error *error)
{
    int wanted = MAX(job->nodes, 1) + job->spares;
    if (wanted > 1)
        return fail(error, EXIT_USAGE,
                    "the job asks for %d nodes%s, but this machine is the only host\n"
                    "  name hosts or a hostfile, or run it in a batch job with dlaunch submit",
                    wanted, job->spares ? " with its spares" : "");
    host_set_add(&job->hosts, this_host_name(), 0);
    return job->placement.map_by.nolocal ? host_set_leave_out_local(&job->hosts, error) : 0;
}

/* Leaves as many of the job's hosts as it needs. `holder` is who names them, with the verb. */
static int take_named_hosts(struct job *job, const char *holder, struct error *error)
{
    if (job->placement.map_by.nolocal && host_set_leave_out_local(&job->hosts, error) < 0)
        return -1;
    int count = count_hosts(job, job->hosts.count, holder, "name more hosts", error);
    if (count < 0)
        return -1;
    while (job->hosts.count > count)
        free(job->hosts.items[--job->hosts.count].name);
    return 0;
}

/* Choosing the launcher may take a run of Python, which an ordinary start is spared. So this looks
 * at the files of every launcher on PATH, and of one that the job names. */
static bool may_have_default_hosts(const struct launcher_spec *spec, const struct strlist *env)
{
    SCOPED(strlist) programs = {0};
    launcher_list_candidates(&programs);
    AUTO_FREE char *named = program_find(spec->name, getenv("PATH"));
    AUTO_FREE char *origin = default_hosts_find_any(named, &spec->args, env);
    for (int i = 0; !origin && i < programs.count; i++)
        origin = default_hosts_find_any(programs.items[i], &spec->args, env);
    return origin != NULL;
}

/* A plan or an export needs no launcher to be installed, so its name may have to stand for it. A
 * run meets the same failure again, and reports it then. */
static struct launcher *find_reader(const struct job *job, const struct strlist *env)
{
    struct launcher_spec spec = job->launcher;
    const char *target = spec.export_target;
    AUTO_FREE char *flavour = target ? xstrndup(target, strcspn(target, "0123456789")) : NULL;
    int major = 0;
    if (target) {
        spec.name = flavour;
        text_to_int(target + strlen(flavour), 1, INT_MAX, &major);
    }
    struct error ignored;
    SCOPED(mpi_library) library = {0};
    mpi_library_of_job(&library, job, env, &ignored);
    AUTO(launcher) *found = launcher_choose(&spec, &library, &(struct allocation){0}, &ignored);
    if (found && (!major || found->major == major))
        return TAKE(found);
    return NEW(launcher, .flavour = flavour_named(spec.name), .major = major);
}

static void warn_of_unused_default(const struct launcher_spec *spec, const struct launcher *chosen,
                                   const struct strlist *env)
{
    bool is_our_choice =
        chosen->path && !spec->export_target && strcasecmp(spec->name, "auto") == 0;
    AUTO_FREE char *origin = is_our_choice ? default_hosts_find_any(NULL, &spec->args, env) : NULL;
    if (origin)
        warn_user(
            "the job runs on this machine alone, since its launcher, %s %s, does not read %s\n"
            "  name hosts or a hostfile, or choose a launcher with --launcher",
            chosen->flavour->title, chosen->version, origin);
}

int hosts_take_default(struct job *job, const struct strlist *callers_env, struct error *error)
{
    SCOPED(strlist) env = strlist_copy(callers_env->items);
    variables_add_guess(&env, &job->roles[0].env);
    /* The launcher has the caller's home folder, whatever the ranks are given. */
    if (env_get(callers_env, "HOME"))
        env_set(&env, "HOME", env_get(callers_env, "HOME"));
    if (!may_have_default_hosts(&job->launcher, &env))
        return 0;
    AUTO(launcher) *launcher = find_reader(job, callers_env);
    AUTO_FREE char *origin = NULL;
    if (default_hosts_read(launcher, &job->launcher.args, &env, &job->hosts, &origin, error) < 0)
        return -1;
    if (!origin)
        warn_of_unused_default(&job->launcher, launcher, &env);
    if (job->hosts.count == 0)
        return 0;
    AUTO_FREE char *holder = xasprintf("%s names", origin);
    return take_named_hosts(job, holder, error);
}

int hosts_resolve(struct job *job, const struct strlist *env, struct allocation *allocation,
                  struct error *error)
{
    if (job->hosts.count && take_named_hosts(job, "names", error) < 0)
        return -1;
    if (allocation_read(allocation, env, error) < 0)
        return -1;
    const struct scheduler *scheduler = allocation->scheduler;
    if (!scheduler && !job->hosts.count && hosts_take_default(job, env, error) < 0)
        return -1;
    if (scheduler && scheduler->complete)
        scheduler->complete(allocation, env, job_uses_gpus(job));
    if (!scheduler && !job->hosts.count && take_this_host(job, error) < 0)
        return -1;
    if (scheduler && fit_into_allocation(job, allocation, error) < 0)
        return allocation->is_step
                   ? error_append(error,
                                  "\n  dlaunch runs inside an srun step, and can use only that "
                                  "step's resources\n"
                                  "  to use the whole allocation, start dlaunch without srun")
                   : -1;
    if (allocation->step_id && !allocation->stays_here && !allocation->copy_advice)
        warn_user("the ranks may get CPUs and GPUs of another step: dlaunch runs in an srun step "
                  "with several tasks, and cannot see what the other tasks have\n"
                  "  give the step one task, as in srun -n 1 -c 8, or start dlaunch without srun");
    if (job->spares)
        job->nodes = job->hosts.count - job->spares;
    return 0;
}

void hosts_warn_of_unused_setup(const struct job *job, const struct allocation *allocation)
{
    if (job->batch.setup.count && !allocation->scheduler)
        warn_user("batch.setup was not run, since only dlaunch submit runs it\n"
                  "  to run those lines without submit too, move them to setup");
}
