#include "run/observers/inspector.h"

#include <stdlib.h>
#include <string.h>

#include "inspect/listing.h"
#include "inspect/service.h"
#include "inspect/stacks.h"
#include "protocol/listener.h"
#include "run/launch/launch.h"
#include "run/observers/requeue.h"
#include "run/observers/stall.h"
#include "schedulers/scheduler.h"
#include "util/clock.h"
#include "util/siphash.h"

/* Short, since the job is over its time. */
static const double LAST_STACKS_SECONDS = 6;

struct inspector {
    struct run *run;
    struct listing *listing;
    struct secret secret;
    struct listener *listener; /* or NULL */
    struct recent_output *recent;
    struct sampling *sampling;
    struct service *service;
    struct stall_watch *stall_watch;
    bool reporting;
};

static void admit(void *owner, int fd, enum purpose purpose)
{
    (void)purpose;
    struct inspector *inspector = owner;
    if (fd >= 0)
        service_admit(inspector->service, fd);
}

static void open_to_network(struct inspector *inspector)
{
    const struct run *run = inspector->run;
    struct job_entry *entry = &inspector->listing->entry;
    int port = listener_open_to_network(inspector->listener, run->context->address,
                                        run->job->network.port_range, &(struct error){0});
    SCOPED(interfaces) interfaces = {0};
    if (port > 0)
        interfaces_list(&interfaces, run->context->address);
    strlist_extend(&entry->addresses, interfaces.addresses.items);
    entry->port = port > 0 ? port : 0;
}

struct inspector *inspector_create(struct run *run, struct listing *listing)
{
    struct inspector *inspector = xcalloc(1, sizeof(*inspector));
    *inspector = (struct inspector){
        .run = run, .listing = listing, .secret = {{random_u64(), random_u64()}}};
    listing->entry.logs = run->logs ? xstrdup(logs_folder(run->logs)) : NULL;
    inspector->recent = recent_output_create();
    inspector->sampling = sampling_create(run);
    inspector->service =
        service_create(run, inspector->sampling, inspector->recent, &listing->told_to_end);
    inspector->stall_watch = stall_watch_create(run, inspector->sampling, inspector->recent);
    inspector->listener =
        listener_create(run->loop, &inspector->secret, 0, admit, inspector, &(struct error){0});
    /* The set-up's port goes back to the range before the launch picks its own. */
    if (run->job->network.port_range.first)
        inspector_list_job(inspector);
    return inspector;
}

static void publish(struct inspector *inspector)
{
    if (!inspector->listing->entry.setting_up)
        listing_publish(inspector->listing);
}

static void note_size(struct inspector *inspector, int ranks, int hosts)
{
    struct job_entry *entry = &inspector->listing->entry;
    if (ranks == entry->ranks && hosts == entry->hosts)
        return;
    entry->ranks = ranks;
    entry->hosts = hosts;
    publish(inspector);
}

void inspector_list_job(struct inspector *inspector)
{
    if (!inspector || !inspector->listing->entry.setting_up)
        return;
    const struct run *run = inspector->run;
    struct job_entry *entry = &inspector->listing->entry;
    entry->secret = inspector->secret;
    entry->port = 0;
    strlist_clear(&entry->addresses);
    /* Otherwise it opens when the programs start. Of a range, they have the first pick. */
    bool may_start_slowly = run->context->allocation->scheduler || run->job->hosts.count > 1;
    if (inspector->listener && may_start_slowly && !run->job->network.port_range.first &&
        inspector->listing->listed)
        open_to_network(inspector);
    listing_end_setup(inspector->listing);
}

static void note_start(struct inspector *inspector)
{
    struct job_entry *entry = &inspector->listing->entry;
    if (entry->ranks <= entry->most_ranks)
        return;
    entry->most_ranks = entry->ranks;
    /* Nobody could get in without the entry, so then no port is opened. */
    if (inspector->listener && entry->port == 0 && inspector->listing->listed)
        open_to_network(inspector);
    publish(inspector);
}

void inspector_notice(struct inspector *inspector, const struct event *event)
{
    if (!inspector)
        return;
    const struct run *run = inspector->run;
    sampling_notice(inspector->sampling, event);
    stall_watch_notice(inspector->stall_watch, event);
    if (event->kind == EVENT_LAUNCH_BEGAN && inspector->listing->entry.ranks == 0) {
        inspector->listing->entry.ranks = event->number;
        inspector->listing->entry.hosts = run->job->hosts.count;
    }
    if (event->kind == EVENT_TRY_PLACED)
        note_size(inspector, event->number, run->launch->final->node_count);
    if (event->kind == EVENT_STARTED)
        note_start(inspector);
}

void inspector_close(struct inspector *inspector, const struct error *failure)
{
    struct run *run = inspector->run;
    struct listing *listing = inspector->listing;
    listing->entry.warned = events_last(&run->events, EVENT_WARNED) != NULL;
    listing->interrupted = events_last(&run->events, EVENT_INTERRUPTED) != NULL;
    AUTO_FREE char *obstacle =
        listing->requeue_file ? requeue_find_obstacle(run, listing->max_rounds) : NULL;
    /* The batch script fails such a job, so the list must not say that it has succeeded. */
    struct error unfinished;
    if (!failure && obstacle && listing->entry.warned) {
        fail(&unfinished, EXIT_INTERNAL, "out of time: %s", obstacle);
        failure = &unfinished;
    }
    listing_end(listing, failure);
    listener_destroy(inspector->listener);
    service_destroy(inspector->service);
    stall_watch_destroy(inspector->stall_watch);
    sampling_destroy(inspector->sampling);
    recent_output_destroy(inspector->recent);
    /* Only now, when nobody can ask for a stop any more. */
    if (listing->requeue_file)
        requeue_advise(listing->requeue_file,
                       listing->told_to_end ? "it was told to stop" : obstacle);
    run->inspector = NULL;
    free(inspector);
}

struct recent_output *inspector_feed(const struct inspector *inspector)
{
    return inspector ? inspector->recent : NULL;
}

bool inspector_receive(struct inspector *inspector, const struct host_link *host, struct wire *body)
{
    if (inspector)
        sampling_receive(inspector->sampling, host, body);
    return inspector != NULL;
}

static void print_report(void *owner, const struct snapshot *snapshot)
{
    struct inspector *inspector = owner;
    inspector->reporting = false;
    SCOPED(buffer) report = {0};
    if (snapshot->rank_count > 0)
        stacks_write_report(&report, snapshot);
    fprintf(stderr, "\ndlaunch: the job goes on; %s\n",
            report.data ? report.data : "no rank is running at the moment");
}

void inspector_report(struct inspector *inspector)
{
    if (!inspector || inspector->reporting)
        return;
    inspector->reporting = true;
    sampling_begin(inspector->sampling, SAMPLE_STACKS, STACKS_SECONDS, print_report, inspector);
}

static void record_report(void *owner, const struct snapshot *snapshot)
{
    struct run **waiting = owner;
    SCOPED(buffer) report = {0};
    stacks_write_report(&report, snapshot);
    ADD_EVENT(TAKE(*waiting), EVENT_STACKS, .text = report.data);
}

void inspector_record_stacks(struct inspector *inspector)
{
    if (!inspector)
        return;
    struct run *run = inspector->run;
    if (!run->progress.seen[EVENT_STARTED] || run->progress.workers_running == 0)
        return;
    struct run *waiting = run;
    sampling_begin(inspector->sampling, SAMPLE_STACKS, LAST_STACKS_SECONDS, record_report,
                   &waiting);
    while (waiting && !run->progress.interrupt)
        run_wait(run, NEVER);
    sampling_cancel(inspector->sampling, &waiting);
}
