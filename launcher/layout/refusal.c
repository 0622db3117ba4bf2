/* Why a job does not fit, with the numbers and a remedy. */
#include <string.h>
#include <sys/param.h>

#include "layout/deal.h"
#include "util/hostlist.h"

enum { LONGEST_HOST_LIST = 120 };

char *deal_name_hosts(const struct deal *deal)
{
    SCOPED(strlist) names = {0};
    for (int i = 0; i < deal->candidate_count; i++)
        strlist_add(&names, deal->candidates[i].machine->host.name);
    AUTO_FREE char *list = hostlist_compress(&names);
    if (names.count == 1 || strlen(list) <= LONGEST_HOST_LIST)
        return TAKE(list);
    return xasprintf("%s and %d more", deal->candidates[0].machine->host.name, names.count - 1);
}

struct totals {
    enum shortage shortage; /* the most telling of all the hosts' */
    long slots, cpus, gpus;
    long cpus_needed, gpus_needed;
    int roomiest; /* the most CPUs in one mapped object */
    bool all_known;
};

static struct totals add_up(const struct deal *deal, const struct role_group *refused)
{
    struct totals totals = {.all_known = true};
    FOR_EACH (candidate, deal->candidates, deal->candidate_count) {
        const struct view *view = candidate->host_class->plan.view;
        enum shortage shortage = candidate->shortage;
        if (shortage == SHORT_OF_SLOTS && !candidate->machine->host.slots &&
            candidate->limit < candidate->target)
            shortage = SHORT_OF_CPUS;
        totals.shortage = MAX(totals.shortage, shortage);
        totals.slots += candidate->limit;
        totals.all_known &= view != NULL;
        totals.cpus += view ? view->cpu_count : 0;
        totals.gpus += view ? view->gpu_count : 0;
    }
    enum object_type mapped = deal->job->placement.map_by.object;
    for (int i = 0; i < deal->class_count; i++) {
        const struct view *view = deal->classes[i]->plan.view;
        for (int j = 0; view && j < view->objects[mapped].count; j++) {
            int cpus = bitmap_count_common(view->cpus, view->objects[mapped].items[j].pus);
            totals.roomiest = MAX(totals.roomiest, cpus);
        }
    }
    for (const struct role_group *group = deal->role_groups; group <= refused; group++) {
        totals.cpus_needed += (long)group->ranks * group_cpus(group);
        totals.gpus_needed += (long)group->ranks * group->gpus_per_rank;
    }
    return totals;
}

/* The ranks that ask too much, and the hosts that have too little. */
struct refusal {
    const struct deal *deal;
    const struct role_group *group;
    int ranks; /* up to the end of that group */
    int placed;
    const char *hosts;
    struct error *error;
};

/* "12 ranks of 4 cores need 48 cores, but node[0-1] have 36" */
static void state_sums(const struct refusal *refusal, const char *unit, int each, long needed,
                       long available)
{
    struct error *error = refusal->error;
    fail(error, EXIT_USAGE, "%d rank%s", refusal->ranks, plural(refusal->ranks));
    if (each > 1 && refusal->group == refusal->deal->role_groups)
        error_append(error, " of %d %ss", each, unit);
    error_append(error, " need%s %ld %s%s, but %s %s %ld", refusal->ranks == 1 ? "s" : "", needed,
                 unit, plural(needed), refusal->hosts,
                 refusal->deal->candidate_count == 1 ? "has" : "have", available);
}

/* For when the sums suffice, but a rank must have all of its own in one place. */
static void state_fragments(const struct refusal *refusal, const char *unit, int each,
                            const char *place)
{
    fail(refusal->error, EXIT_USAGE,
         "only %d of %d rank%s fit on %s: no %s with a free slot has %d %s%s left", refusal->placed,
         refusal->ranks, plural(refusal->ranks), refusal->hosts, place, each, unit, plural(each));
}

static int refuse_gpus(const struct refusal *refusal, const struct totals *totals)
{
    int each = refusal->group->gpus_per_rank;
    if (totals->all_known && totals->gpus_needed > totals->gpus)
        state_sums(refusal, "GPU", each, totals->gpus_needed, totals->gpus);
    else
        state_fragments(refusal, "GPU", each, "host");
    if (totals->gpus == 0)
        return error_append(refusal->error, "\n  remove placement.gpus_per_rank, or check that the "
                                            "allocation and *_VISIBLE_DEVICES allow the GPUs");
    return error_append(refusal->error, "\n  lower ranks or placement.gpus_per_rank, or check what "
                                        "the allocation and *_VISIBLE_DEVICES allow");
}

static int refuse_cpus(const struct refusal *refusal, const struct totals *totals)
{
    const struct map_policy *map = &refusal->deal->job->placement.map_by;
    const char *unit = map->hwtcpus ? "hardware thread" : "core";
    int each = group_cpus(refusal->group);
    bool too_few = totals->all_known && totals->cpus_needed > totals->cpus;
    bool by_object = map->object != OBJECT_NODE;
    if (by_object && totals->all_known && each > totals->roomiest)
        return fail(refusal->error, EXIT_USAGE,
                    "a rank of %d %ss does not fit in one %s, which on %s has at most %d\n"
                    "  map by a larger object or by slot, as in slot:pe=%d",
                    each, unit, object_name(map->object), refusal->hosts, totals->roomiest, each);
    if (too_few)
        state_sums(refusal, unit, each, totals->cpus_needed, totals->cpus);
    else
        state_fragments(refusal, unit, each, by_object ? object_name(map->object) : "host");
    return error_append(refusal->error, "\n  lower ranks%s, %sor set placement.oversubscribe",
                        each > 1 ? " or placement.cpus_per_rank" : "",
                        by_object && !too_few ? "map by a larger object, " : "");
}

static int refuse_pattern(const struct refusal *refusal)
{
    const struct map_policy *map = &refusal->deal->job->placement.map_by;
    return fail(refusal->error, EXIT_USAGE,
                "the job has %d ranks, but ppr:%d:%s places only %d on %s\n"
                "  lower ranks, raise the count in placement.map_by, or add hosts",
                refusal->deal->rank_count, map->per_object, object_name(map->object),
                refusal->placed, refusal->hosts);
}

static int refuse_slots(const struct refusal *refusal, const struct totals *totals)
{
    int per_node = refusal->deal->job->ranks_per_node;
    int ranks = refusal->deal->rank_count;
    if (per_node && (long)per_node * refusal->deal->candidate_count < ranks)
        return fail(refusal->error, EXIT_USAGE,
                    "%d ranks with ranks_per_node %d need %d hosts, but the job has %d (%s)\n"
                    "  lower ranks, raise ranks_per_node, or add hosts",
                    ranks, per_node, (ranks + per_node - 1) / per_node,
                    refusal->deal->candidate_count, refusal->hosts);
    for (int i = 0; !refusal->deal->job->ranks && i < refusal->deal->candidate_count; i++) {
        const struct candidate *candidate = &refusal->deal->candidates[i];
        if (candidate->limit < candidate->target)
            return fail(refusal->error, EXIT_USAGE,
                        "%s puts %d ranks on %s, but it has %d slot%s\n"
                        "  lower that, give the host more slots, or set placement.oversubscribe",
                        per_node ? "ranks_per_node" : "placement.map_by", candidate->target,
                        candidate->machine->host.name, candidate->limit, plural(candidate->limit));
    }
    struct refusal whole_job = *refusal;
    whole_job.ranks = ranks;
    state_sums(&whole_job, "slot", 1, ranks, totals->slots);
    return error_append(refusal->error,
                        "\n  lower ranks, add hosts or slots, or set placement.oversubscribe");
}

static int check_local_limit(const struct deal *deal, struct error *error)
{
    for (int i = 0; i < deal->candidate_count; i++)
        if (deal->candidates[i].host_class->plan.count == LOCAL_RANK_LIMIT)
            return fail(error, EXIT_USAGE,
                        "%s would get more than the limit of %d ranks on one host\n"
                        "  lower the job's %d ranks, or add hosts",
                        deal->candidates[i].machine->host.name, LOCAL_RANK_LIMIT, deal->rank_count);
    return 0;
}

int refuse_group(const struct deal *deal, const struct role_group *group, int placed,
                 struct error *error)
{
    if (check_local_limit(deal, error) < 0)
        return -1;
    AUTO_FREE char *hosts = deal_name_hosts(deal);
    struct totals totals = add_up(deal, group);
    struct refusal refusal = {
        .deal = deal,
        .group = group,
        .ranks = group->first_rank + group->ranks,
        .placed = group->first_rank + placed,
        .hosts = hosts,
        .error = error,
    };
    int listed = stated_list_length(&deal->job->placement);
    if (listed && refusal.placed == (long)listed * deal->candidate_count &&
        !deal->job->placement.oversubscribe)
        return fail(error, EXIT_USAGE,
                    "the job has %d ranks on %s, but lists CPUs or GPUs for only %d on each host\n"
                    "  list more, add hosts, or set placement.oversubscribe to repeat the list",
                    deal->rank_count, hosts, listed);
    switch (totals.shortage) {
    case SHORT_OF_GPUS:
        return refuse_gpus(&refusal, &totals);
    case SHORT_OF_CPUS:
        return refuse_cpus(&refusal, &totals);
    case SHORT_OF_PATTERN:
        return refuse_pattern(&refusal);
    default:
        return refuse_slots(&refusal, &totals);
    }
}

/* Sums over all hosts would mislead, so this names one that took less than it was meant to. */
int refuse_confined(const struct deal *deal, const struct role_group *group, int placed,
                    struct error *error)
{
    static const char *const lacks[] = {[SHORT_OF_SLOTS] = "slots",
                                        [SHORT_OF_PATTERN] = "places in the ppr pattern",
                                        [SHORT_OF_CPUS] = "CPUs",
                                        [SHORT_OF_GPUS] = "GPUs"};
    if (check_local_limit(deal, error) < 0)
        return -1;
    const struct candidate *full = deal->candidates, *end = full + deal->candidate_count;
    while (full < end && full->host_class->plan.count >= full->target)
        full++;
    if (full == end)
        return fail(error, EXIT_USAGE,
                    "only %d of the job's %d ranks fit, as ranks_per_node allows %d on a host\n"
                    "  raise the job's ranks_per_node, or give the roles other hosts",
                    group->first_rank + placed, deal->rank_count, deal->job->ranks_per_node);
    const char *host = full->machine->host.name;
    int held = full->host_class->plan.count;
    enum shortage shortage =
        full->shortage || full->machine->host.slots ? full->shortage : SHORT_OF_CPUS;
    if (full->listed)
        fail(error, EXIT_USAGE, "%d rank%s placed on %s, but it has %s for %d", full->listed_count,
             full->listed_count == 1 ? " is" : "s are", host, lacks[shortage], held);
    else
        fail(error, EXIT_USAGE,
             "only %d of the %d ranks of the role \"%s\" fit: %s is out of %s after %d rank%s",
             placed, group->ranks,
             role_of_rank(deal->job->roles, deal->job->role_count, group->first_rank)->name, host,
             lacks[shortage], held, plural(held));
    return error_append(error, "\n  put fewer ranks there, or set placement.oversubscribe");
}
