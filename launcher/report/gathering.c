#include "report/gathering.h"

#include <stdlib.h>

#include "hardware/bitmap.h"
#include "report/document.h"
#include "run/launch/launch.h"

struct gathering {
    struct job_usage *usage;
    bool is_running;
    /* These two are made when they are first asked for. */
    struct measures measures;
    json_t *report;
};

static bool begin(void *self, struct run *run)
{
    (void)self;
    return run->job->report;
}

static void forget_results(struct gathering *gathering)
{
    measures_clear(&gathering->measures);
    gathering->measures = (struct measures){0};
    json_decref(TAKE(gathering->report));
}

/* What the scheduler has granted counts before what the job would ask for. */
static uint64_t requested_memory_of(const struct run *run, const char *name, int node)
{
    const struct allocation *allocation = run->context->allocation;
    if (!allocation->memory_per_cpu)
        return allocation->memory_per_host ? allocation->memory_per_host : run->job->batch.memory;
    int index = host_set_find(&allocation->hosts, name, node);
    return index < 0
               ? 0
               : allocation->memory_per_cpu * (uint64_t)allocation->hosts.items[index].granted_cpus;
}

static void add_rank(struct rank_usage *rank, int index, const struct launch *launch,
                     const char *hosts_cpus)
{
    const struct job *job = launch->run->job;
    const struct check_in *seen = &launch->links.ranks[index];
    const struct layout_rank *placed = &launch->final->ranks[index];
    const struct seat *seat = placed->seat;
    const struct role *role = role_of_rank(job->roles, job->role_count, index);
    bool is_line = launch->run->context->line;
    *rank = (struct rank_usage){.cpus = is_line      ? seen->cpus
                                        : seat->cpus ? seat->cpus
                                                     : hosts_cpus,
                                .numa = seat ? seat->numa : NULL,
                                .host = placed->node,
                                .cores = is_line ? 0 : seat->core_share,
                                .stated_threads = seen->threads,
                                .role = (int)(role - job->roles),
                                .is_daemon = role->daemon,
                                .has_gpu = seat && seat->gpus,
                                .roams = is_line && !seen->is_bound};
}

static struct job_usage *usage_of_launch(const struct launch *launch)
{
    const struct run *run = launch->run;
    const struct layout *layout = launch->final;
    struct job_usage *usage = job_usage_create(layout->rank_count, layout->node_count);
    usage->means_to_oversubscribe = run->job->placement.oversubscribe || run->context->line;
    usage->shares_request = run->job->is_variant;
    AUTO_FREE int *by_node = layout_ranks_by_node(layout);
    int *ranks = by_node;
    for (int node = 0; node < layout->node_count; ranks += layout->nodes[node++].rank_count) {
        const char *name = layout->nodes[node].host;
        usage->hosts[node] = (struct host_usage){
            xstrdup(name), .requested_memory = requested_memory_of(run, name, node)};
        AUTO_FREE char *cpus = bitmap_text(launch->links.ranks[ranks[0]].host->cpus);
        for (int i = 0; i < layout->nodes[node].rank_count; i++)
            add_rank(&usage->ranks[ranks[i]], ranks[i], launch, cpus);
        job_usage_seat_host(usage, ranks, layout->nodes[node].rank_count);
    }
    return usage;
}

static void on_event(void *self, struct run *run, const struct event *event)
{
    struct gathering *gathering = self;
    if (event->kind == EVENT_STARTED) {
        forget_results(gathering);
        job_usage_destroy(gathering->usage);
        gathering->usage = usage_of_launch(run->launch);
        gathering->is_running = true;
    } else if (event->kind == EVENT_LAUNCH_ENDED && gathering->is_running) {
        forget_results(gathering);
        gathering->usage->has_succeeded = progress_all_succeeded(&run->progress);
        gathering->is_running = false;
    }
}

/* A host whose programs never started has nothing to say, so its message is dropped. */
static bool on_message(void *self, struct host_link *host, int type, struct wire *body)
{
    struct gathering *gathering = self;
    if (type != MESSAGE_FIGURES || !gathering->is_running || host->rank_count == 0)
        return type == MESSAGE_FIGURES;
    forget_results(gathering);
    struct job_usage *usage = gathering->usage;
    struct host_figures *figures = &usage->hosts[usage->ranks[host->ranks[0]].host].figures;
    host_figures_clear(figures);
    host_figures_transfer(body, figures);
    while (body->length > 0 && !body->failed) {
        int rank = wire_get_int(body, 0, usage->rank_count - 1);
        reading_transfer(body, &usage->ranks[rank].reading);
    }
    return true;
}

static void end(void *self, struct run *run, struct error *result)
{
    (void)run, (void)result;
    forget_results(self);
    job_usage_destroy(((struct gathering *)self)->usage);
}

const struct observer gathering_observer = {sizeof(struct gathering), .begin = begin,
                                            .on_event = on_event, .on_message = on_message,
                                            .end = end};

const struct job_usage *gathering_usage(const struct run *run)
{
    const struct gathering *gathering = run_find_observer(run, &gathering_observer);
    return gathering ? gathering->usage : NULL;
}

const struct measures *gathering_measures(const struct run *run)
{
    struct gathering *gathering = run_find_observer(run, &gathering_observer);
    if (!gathering || !gathering->usage)
        return NULL;
    if (!gathering->measures.usage)
        gathering->measures = measures_of(gathering->usage);
    return &gathering->measures;
}

json_t *gathering_report(const struct run *run)
{
    const struct measures *measures = gathering_measures(run);
    if (!measures)
        return NULL;
    struct gathering *gathering = run_find_observer(run, &gathering_observer);
    if (!gathering->report)
        gathering->report =
            document_of(measures, run->job->name, run->context->job_id, gathering->is_running);
    return gathering->report;
}
