#include "batch/request.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "layout/layout.h"
#include "spec/demands.h"
#include "util/buffer.h"
#include "util/text.h"

enum { MIB = 1 << 20, LONGEST_NAME = 100 };

/* Time in the allocation, beyond the job's own limit, for batch.setup and for stopping. */
static const double TIME_MARGIN = 300;

/* A layout names the very cores, so it needs hosts to itself. */
static int take_shape_of_layout(struct batch_request *request, struct error *error)
{
    const struct layout *layout = layout_recorded_for(request->job, error);
    if (!layout)
        return -1;
    request->ranks = layout->rank_count;
    request->nodes = layout->node_count;
    for (int i = 0; i < layout->node_count; i++)
        request->ranks_per_node = MAX(request->ranks_per_node, layout->nodes[i].rank_count);
    request->whole_hosts = true;
    return 0;
}

/* The fewest hosts that the roles' own ranks_per_node allow, or 0. */
static int nodes_for_roles(const struct job *job)
{
    int nodes = 0;
    FOR_EACH (role, job->roles, job->role_count)
        if (role->ranks_per_node)
            nodes = MAX(nodes, howmany(role->ranks, role->ranks_per_node));
    return nodes;
}

static int stated_ranks_per_node(const struct job *job)
{
    const struct map_policy *map = &job->placement.map_by;
    if (job->ranks_per_node)
        return job->ranks_per_node;
    if (map->kind == MAP_PPR)
        return map->object == OBJECT_NODE ? map->per_object : 0;
    int most_slots = 0;
    for (int i = 0; i < job->hosts.count; i++)
        most_slots = MAX(most_slots, job->hosts.items[i].slots);
    return most_slots;
}

/* Fills in whichever of nodes, ranks and ranks a node follow from the others. */
static int take_shape_of_job(struct batch_request *request, struct error *error)
{
    const struct job *job = request->job;
    long nodes = job->nodes ? job->nodes : MAX(job->hosts.count - job->spares, 0);
    long per_node = stated_ranks_per_node(job);
    long ranks = job->ranks;
    bool follows_hardware =
        job->placement.map_by.kind == MAP_PPR || (!ranks && request->gpus_per_rank);
    request->whole_hosts = follows_hardware && !per_node;
    if (!nodes && !per_node)
        nodes = nodes_for_roles(job);
    if (!per_node || job->placement.per_rank.ranks) {
        struct job on_nodes = *job;
        on_nodes.nodes = (int)nodes;
        per_node = demands_of(&on_nodes).ranks;
    }
    /* With a total, ranks_per_node is only the most that a host gets. */
    if (ranks && !job->placement.per_rank.ranks)
        per_node = MIN(per_node, ranks);
    if (ranks && per_node && !nodes)
        nodes = howmany(ranks, per_node);
    if (ranks && nodes && !per_node)
        per_node = howmany(ranks, nodes);
    if (!ranks) {
        nodes = MAX(nodes, 1);
        per_node = request->whole_hosts ? 0 : MAX(per_node, 1);
        ranks = nodes * per_node;
    }
    if (ranks > RANK_LIMIT)
        return fail(error, EXIT_USAGE, "the job has %ld ranks; the limit is %d", ranks, RANK_LIMIT);
    if (nodes && ranks > nodes * per_node && !job->placement.oversubscribe)
        return fail(error, EXIT_USAGE,
                    "%ld ranks do not fit on %ld node%s with room for %ld on each\n"
                    "  lower ranks, or raise nodes or ranks_per_node",
                    ranks, nodes, plural(nodes), per_node);
    request->nodes = (int)nodes;
    request->ranks_per_node = (int)per_node;
    request->ranks = (int)ranks;
    return 0;
}

static void add_listed_resources(struct batch_request *request)
{
    struct demands listed = demands_of(request->job);
    long ranks = MAX(request->ranks_per_node, 1);
    request->gpus_per_node =
        listed.gpus ? listed.gpus : (int)MIN(request->gpus_per_rank * ranks, INT_MAX);
    request->gpus_per_rank = (int)howmany(request->gpus_per_node, ranks);
    request->whole_hosts |= listed.names_cpus || request->job->placement.reserved_cpus;
}

static int add_spares(struct batch_request *request, struct error *error)
{
    const struct job *job = request->job;
    if (job->spares && !request->nodes)
        return fail(error, EXIT_USAGE,
                    "a job with spares must say how many ranks each host gets, so that a spare can "
                    "replace any host\n"
                    "  set nodes or ranks_per_node");
    /* The script runs on one of the hosts, which nolocal leaves without ranks. */
    bool idle_host = job->placement.map_by.nolocal && !job->hosts.count;
    if (idle_host && !request->nodes)
        return fail(
            error, EXIT_USAGE,
            "nolocal needs one extra host, so the job must say how many hosts its ranks use\n"
            "  set nodes or ranks_per_node");
    long nodes = (long)request->nodes + job->spares + idle_host;
    if (job->hosts.count && nodes > job->hosts.count)
        return fail(error, EXIT_USAGE,
                    "the job asks for %ld nodes%s, but names %d host%s\n  name more hosts", nodes,
                    job->spares ? " with its spares" : "", job->hosts.count,
                    plural(job->hosts.count));
    long slots = request->ranks + (long)(job->spares + idle_host) * request->ranks_per_node;
    if (slots > RANK_LIMIT)
        return fail(error, EXIT_USAGE, "with its spares the job has %ld slots; the limit is %d",
                    slots, RANK_LIMIT);
    request->nodes = (int)nodes;
    request->ranks = (int)slots;
    return 0;
}

static long seconds_to_request(const struct job *job)
{
    double time = job->batch.time;
    if (!time)
        time = job->timeout + job->grace + MAX(TIME_MARGIN, job->batch.warn_before);
    return time < INT_MAX ? lround(ceil(time)) : 0;
}

int batch_request_derive(struct batch_request *request, const struct job *job, struct error *error)
{
    *request = (struct batch_request){
        .job = job,
        .cpus_per_rank = 1,
        .memory_mib = (long)howmany(job->batch.memory, MIB),
        .seconds = seconds_to_request(job),
    };
    /* Any role's ranks may land on any host, so each gets room for the largest. */
    for (int i = 0; i < job->role_count; i++) {
        request->cpus_per_rank = MAX(request->cpus_per_rank, job->roles[i].cpus_per_rank);
        request->gpus_per_rank = MAX(request->gpus_per_rank, job->roles[i].gpus_per_rank);
    }
    if (job->batch.memory && !job->batch.derive)
        return fail(error, EXIT_USAGE,
                    "batch.memory cannot be asked for with batch.derive: false\n"
                    "  ask for the memory in batch.extra");
    int status = job->placement.layout ? take_shape_of_layout(request, error)
                                       : take_shape_of_job(request, error);
    if (status < 0)
        return -1;
    add_listed_resources(request);
    return add_spares(request, error);
}

static bool is_plain(char c)
{
    return isalnum((unsigned char)c) || strchr("_-+.", c);
}

bool batch_text_is_plain(const char *text)
{
    while (*text && (is_plain(*text) || *text == '/'))
        text++;
    return *text == '\0';
}

char *batch_plain_name(const struct job *job)
{
    bool starts_well = isalpha((unsigned char)job->name[0]);
    char *name = xasprintf("%s%.*s", starts_well ? "" : "job-", LONGEST_NAME, job->name);
    for (char *c = name; *c; c++)
        if (!is_plain(*c))
            *c = '_';
    return name;
}

static int refuse_text(const char *key, char c, struct error *error)
{
    AUTO_FREE char *what = iscntrl((unsigned char)c)
                               ? xstrdup("a line break or other control character")
                               : xasprintf("the character %c", c);
    return fail(error, EXIT_USAGE, "%s holds %s, which the batch system's directives cannot carry",
                key, what);
}

/* Appends `text`, the value of the job's `key`, so that the system reads it back unchanged. */
static int add_text(struct buffer *line, const struct batch_system *system, const char *key,
                    const char *text, struct error *error)
{
    const char *quote = !*text || strpbrk(text, " \"'\\#$`;&|<>()[]*?") ? "\"" : "";
    buffer_add_text(line, quote);
    for (const char *c = text; *c; c++) {
        if (iscntrl((unsigned char)*c) || (!system->has_escapes && strchr("\"'\\#$`", *c)))
            return refuse_text(key, *c, error);
        if (*c == '"' || *c == '\\')
            buffer_add_text(line, "\\");
        buffer_add(line, c, 1);
    }
    buffer_add_text(line, quote);
    return 0;
}

/* `spelling` is the system's, and `key` is the job file's. A NULL `text` adds nothing. */
static int add_option(struct strlist *directives, const struct batch_system *system,
                      const char *spelling, const char *key, const char *text, struct error *error)
{
    if (!text)
        return 0;
    struct buffer line = {0};
    buffer_add_text(&line, spelling);
    int result = add_text(&line, system, key, text, error);
    strlist_add_owned(directives, buffer_take(&line));
    return result;
}

/* An option is in the system's own syntax, but for the VALUE of "--name=VALUE", which is text. */
static int add_extra_option(struct buffer *line, const struct batch_system *system,
                            const char *option, struct error *error)
{
    size_t length = strcspn(option, "= ");
    if (text_starts_with(option, "--") && option[length] == '=')
        length++;
    else
        length = strlen(option);
    for (size_t i = 0; i < length; i++)
        if (iscntrl((unsigned char)option[i]))
            return refuse_text("batch.extra", option[i], error);
    buffer_add(line, option, length);
    return option[length] ? add_text(line, system, "batch.extra", option + length, error) : 0;
}

/* A directive for each option. The items between two options are arguments of the first. */
static int add_extra(struct strlist *directives, const struct batch_system *system,
                     const struct strlist *extra, struct error *error)
{
    for (int i = 0; i < extra->count;) {
        if (extra->items[i][0] != '-')
            return fail(error, EXIT_USAGE, "batch.extra must start with an option, not \"%s\"",
                        extra->items[i]);
        SCOPED(buffer) line = {0};
        if (add_extra_option(&line, system, extra->items[i], error) < 0)
            return -1;
        for (i++; i < extra->count && extra->items[i][0] != '-'; i++) {
            buffer_add_text(&line, " ");
            if (add_text(&line, system, "batch.extra", extra->items[i], error) < 0)
                return -1;
        }
        strlist_add(directives, buffer_text(&line));
    }
    return 0;
}

int batch_directives_list(const struct batch_request *request, const struct batch_system *system,
                          const char *output, struct strlist *directives, struct error *error)
{
    const struct job *job = request->job;
    const struct batch_spec *batch = &job->batch;
    AUTO_FREE char *name = system->has_escapes ? xstrdup(job->name) : batch_plain_name(job);
    if (add_option(directives, system, system->name_option, "name", name, error) < 0 ||
        add_option(directives, system, system->queue_option, "batch.queue", batch->queue, error) <
            0 ||
        add_option(directives, system, system->account_option, "batch.account", batch->account,
                   error) < 0 ||
        (batch->derive && system->request_resources(request, directives, error) < 0) ||
        system->request(request, directives, error) < 0)
        return -1;
    strlist_addf(directives, "%s%s", system->output_option, output);
    return add_extra(directives, system, &batch->extra, error);
}
