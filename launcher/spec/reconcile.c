/* Keys that cannot hold together. */
#include "spec/draft.h"

#include <signal.h>

#include "spec/host_reader.h"
#include "util/duration.h"

#define CPUS_PER_RANK "placement.cpus_per_rank"
#define MAP_BY "placement.map_by"
#define OVERSUBSCRIBE "placement.oversubscribe"

enum { DEFAULT_WARNING_TIME = 5 * 60 };

static int layer_of(const struct draft *draft, const char *key)
{
    return draft_origin(draft, key)->layer;
}

int draft_keep_later(struct draft *draft, const char *a, const char *b, const char *problem,
                     struct error *error)
{
    const struct origin *first = draft_origin(draft, a), *second = draft_origin(draft, b);
    if (!first->layer || !second->layer)
        return 0;
    if (first->layer == second->layer)
        return fail_at(error,
                       (first->location.line > second->location.line ? first : second)->location,
                       "%s\n  change or remove %s or %s", problem, a, b);
    draft_forget(draft, first->layer < second->layer ? a : b);
    return 0;
}

static int reconcile_hosts(struct draft *draft, struct error *error)
{
    struct job *job = &draft->job;
    if (draft_keep_later(draft, "hosts", "hostfile", "the hosts are stated twice", error) < 0)
        return -1;
    if (draft->hostfile && host_set_read(&job->hosts, draft->hostfile, error) < 0)
        return error_locate(error, draft_origin(draft, "hostfile")->location);
    if (job->hosts.count == 0 || job->nodes <= job->hosts.count)
        return 0;
    if (layer_of(draft, "nodes") >= layer_of(draft, draft->hostfile ? "hostfile" : "hosts"))
        return fail_at(error, draft_origin(draft, "nodes")->location,
                       "nodes is %d, but the job names %d host%s\n  lower nodes, or add hosts",
                       job->nodes, job->hosts.count, plural(job->hosts.count));
    draft_forget(draft, "nodes");
    return 0;
}

/* Each of `ranks` and `ranks_per_node` gives the job's size, so a later one replaces the other. */
static int reconcile_size(struct draft *draft, struct error *error)
{
    const struct job *job = &draft->job;
    int ranks = draft->program.ranks;
    long long capacity = (long long)job->nodes * job->ranks_per_node;
    AUTO_FREE char *too_many = xasprintf("%d ranks do not fit on %d node%s of %d", ranks,
                                         job->nodes, plural(job->nodes), job->ranks_per_node);
    if ((layer_of(draft, "ranks") != layer_of(draft, "ranks_per_node") ||
         (capacity > 0 && ranks > capacity)) &&
        draft_keep_later(draft, "ranks", "ranks_per_node", too_many, error) < 0)
        return -1;

    AUTO_FREE char *too_few =
        xasprintf("%d rank%s cannot fill %d nodes", ranks, plural(ranks), job->nodes);
    if (ranks < job->nodes && draft_keep_later(draft, "ranks", "nodes", too_few, error) < 0)
        return -1;

    long long nodes = job->nodes ? job->nodes : job->hosts.count;
    if (!draft->program.ranks && nodes * job->ranks_per_node > RANK_LIMIT)
        return fail_at(error, draft_origin(draft, "ranks_per_node")->location,
                       "%lld node%s of %d ranks pass the limit of %d ranks", nodes,
                       plural((long)nodes), job->ranks_per_node, RANK_LIMIT);
    return 0;
}

/* Whether a modifier of map_by takes the place of `key`: 1 or 0, or -1 if they contradict. */
static int modifier_wins(const struct draft *draft, const char *key, bool agrees,
                         struct error *error)
{
    if (layer_of(draft, MAP_BY) == layer_of(draft, key) && !agrees)
        return fail_at(error, draft_origin(draft, key)->location,
                       "%s contradicts a modifier of map_by\n  keep one of them", key);
    return layer_of(draft, MAP_BY) > layer_of(draft, key);
}

static int adopt_modifiers(struct draft *draft, struct error *error)
{
    struct map_modifiers modifiers = draft->map_by.modifiers;
    int *cpus = &draft->program.cpus_per_rank;
    bool *oversubscribe = &draft->job.placement.oversubscribe;
    int wins = 0;
    if (modifiers.cpus_per_rank > 0) {
        wins = modifier_wins(draft, CPUS_PER_RANK, *cpus == modifiers.cpus_per_rank, error);
        if (wins > 0)
            *cpus = modifiers.cpus_per_rank;
    }
    if (wins >= 0 && (modifiers.oversubscribe || modifiers.no_oversubscribe)) {
        wins =
            modifier_wins(draft, OVERSUBSCRIBE, *oversubscribe == modifiers.oversubscribe, error);
        if (wins > 0)
            *oversubscribe = modifiers.oversubscribe;
    }
    return wins < 0 ? -1 : 0;
}

static int reconcile_placement(struct draft *draft, struct error *error)
{
    struct placement *placement = &draft->job.placement;
    if (placement->engine == ENGINE_LAUNCHER &&
        draft_keep_later(draft, "placement.engine", "placement.layout",
                         "a recorded layout cannot be replayed by the launcher's engine",
                         error) < 0)
        return -1;
    if (placement->bind_memory && placement->bind_to.kind == BIND_NONE &&
        draft_keep_later(draft, "placement.bind_to", "placement.bind_memory",
                         "the memory of unbound ranks cannot be bound", error) < 0)
        return -1;
    return adopt_modifiers(draft, error) < 0 ? -1 : draft_reconcile_explicit(draft, error);
}

/* Either half of batch.warn turns the warning on. */
static int reconcile_warning(struct draft *draft, struct error *error)
{
    struct batch_spec *batch = &draft->job.batch;
    if (!batch->warn_signal && batch->warn_before == 0)
        return 0;
    if (!batch->warn_signal)
        batch->warn_signal = SIGUSR1;
    if (batch->warn_before == 0)
        batch->warn_before = DEFAULT_WARNING_TIME;
    if (batch->time == 0 || batch->warn_before < batch->time)
        return 0;
    AUTO_FREE char *before = duration_describe(batch->warn_before);
    AUTO_FREE char *time = duration_describe(batch->time);
    return fail_at(error, draft_origin(draft, "batch.time")->location,
                   "a job of %s cannot be warned %s before its end\n"
                   "  lower batch.warn.before, or raise batch.time",
                   time, before);
}

/* Keys that do nothing without another. The defaults may state them, for the jobs that have it. */
static int check_companions(const struct draft *draft, struct error *error)
{
    static const struct {
        const char *key, *needs;
    } pairs[] = {
        {"wrap.ranks", "wrap.with"},
        {"progress_files", "stall_timeout"},
        {"container.runtime", "container.image"},
        {"container.mounts", "container.image"},
        {"container.args", "container.image"},
        {"health_check.timeout", "health_check.command"},
    };
    for (size_t i = 0; i < LENGTH_OF(pairs); i++)
        if (layer_of(draft, pairs[i].key) >= LAYER_JOB_FILE && !layer_of(draft, pairs[i].needs))
            return fail_at(error, draft_origin(draft, pairs[i].key)->location,
                           "%s does nothing without %s\n  add that, or remove this", pairs[i].key,
                           pairs[i].needs);
    return 0;
}

int draft_reconcile(struct draft *draft, struct error *error)
{
    /* Roles count their own ranks. */
    if (layer_of(draft, "roles") > layer_of(draft, "ranks"))
        draft_forget(draft, "ranks");
    if (reconcile_hosts(draft, error) < 0 || reconcile_size(draft, error) < 0 ||
        reconcile_placement(draft, error) < 0 || check_companions(draft, error) < 0)
        return -1;
    return reconcile_warning(draft, error);
}

int draft_check_min_nodes(struct draft *draft, struct error *error)
{
    const struct job *job = &draft->job;
    int nodes = job->nodes ? job->nodes : job->hosts.count;
    AUTO_FREE char *problem = NULL;
    if (job->placement.layout)
        problem = xstrdup("a replayed layout cannot shrink\n  remove one of them, or use spares");
    else if (job->placement.per_rank.ranks)
        problem = xstrdup("each rank's host is stated\n  remove one of them, or use spares");
    else if (job->ranks)
        problem = xasprintf("the job is fixed at %d rank%s\n  state ranks_per_node instead of "
                            "ranks, or use spares",
                            job->ranks, plural(job->ranks));
    else if (nodes && job->min_nodes > nodes)
        problem = xasprintf("the job has only %d node%s\n  lower min_nodes", nodes, plural(nodes));
    if (!job->min_nodes || !problem)
        return 0;
    if (layer_of(draft, "min_nodes") >= LAYER_JOB_FILE)
        return fail_at(error, draft_origin(draft, "min_nodes")->location, "min_nodes is %d, but %s",
                       job->min_nodes, problem);
    draft_forget(draft, "min_nodes");
    return 0;
}
