/* Keeps the run's entry in the list of jobs up to date, and lets in the commands that find the run
 * there, such as `dlaunch status`. A run that cannot be listed or reached goes on without. At the
 * end, it tells the batch script whether the job may be queued again. */
#include "inspect/listing.h"
#include "inspect/service.h"
#include "report/gathering.h"
#include "run/core/requeue.h"
#include "run/launch/launch.h"
#include "util/siphash.h"

struct registration {

    struct secret secret;
    struct listener *listener; /* or NULL */
    struct service *service;
};

static void admit(void *owner, int fd, enum purpose purpose)
{
    (void)purpose;
    struct registration *registration = owner;
    if (fd >= 0)
        service_admit(registration->service, fd);
}

/* Nobody could get in without the entry, so a run that is not listed opens no port. */
static void open_to_network(const struct registration *registration, const struct run *run)
{
    struct listing *listing = run->options.listing;
    if (registration->listener && listing->listed && listing->entry.port == 0)
        entry_open_to_network(registration->listener, run->job, &listing->entry);
}

/* From now on the entry leads here, and no longer to the service that answers during `setup`. */
static void take_over_entry(const struct registration *registration, const struct run *run)
{
    struct job_entry *entry = &run->options.listing->entry;
    entry->secret = registration->secret;
    entry->port = 0;
    strlist_clear(&entry->addresses);
    /* Otherwise the port opens later, so that the programs get the first pick of a port_range. */
    bool may_start_slowly = run->context->allocation->scheduler || run->job->hosts.count != 1;
    if (may_start_slowly && !run->job->network.port_range.first)
        open_to_network(registration, run);
    listing_end_setup(run->options.listing);
}

static bool begin(void *self, struct run *run)
{
    struct registration *registration = self;
    struct listing *listing = run->options.listing;
    registration->secret = (struct secret){{random_u64(), random_u64()}};
    registration->service = service_create(run, &listing->told_to_end, gathering_report);
    listing->entry.logs = run->logs ? xstrdup(logs_folder(run->logs)) : NULL;
    registration->listener = listener_create(run->loop, &registration->secret, 0, admit,
                                             registration, &(struct error){0});
    /* The port that was open during `setup` goes back to the range before the launch picks one. */
    if (run->job->network.port_range.first)
        take_over_entry(registration, run);
    return true;
}

/* The entry is first written here, while the launcher starts, so that it delays nothing. */
static void on_wake(void *self, struct run *run)
{
    if ((run->launch || run->progress.seen[EVENT_WAITING]) &&
        run->options.listing->entry.setting_up)
        take_over_entry(self, run);
}

/* The entry is written again only when it has changed. */
static void on_event(void *self, struct run *run, const struct event *event)
{
    struct job_entry *entry = &run->options.listing->entry;
    if (event->kind == EVENT_LAUNCH_BEGAN && entry->ranks == 0) {
        entry->ranks = event->number;
        entry->hosts = run->job->hosts.count;
    } else if (event->kind == EVENT_TRY_PLACED) {
        int hosts = run->launch->final->node_count;
        if (event->number == entry->ranks && hosts == entry->hosts)
            return;
        entry->ranks = event->number;
        entry->hosts = hosts;
        listing_publish(run->options.listing);
    } else if (event->kind == EVENT_STARTED && entry->ranks > entry->most_ranks) {
        entry->most_ranks = entry->ranks;
        open_to_network(self, run);
        listing_publish(run->options.listing);
    }
}

/* Returns the reason against queueing the job again, or NULL. The caller frees it. */
static char *find_obstacle_to_requeue(const struct run *run)
{
    char *failure = requeue_find_failure_to_save(&run->events, &run->progress,
                                                 run->context->allocation->warn_signal);
    return failure ? failure : listing_explain_last_round(run->options.listing);
}

static void end(void *self, struct run *run, struct error *result)
{
    struct registration *registration = self;
    struct listing *listing = run->options.listing;
    listing->entry.warned = events_last(&run->events, EVENT_WARNED) != NULL;
    listing->interrupted = events_last(&run->events, EVENT_INTERRUPTED) != NULL;
    AUTO_FREE char *obstacle = listing->requeue_file ? find_obstacle_to_requeue(run) : NULL;
    /* The batch script fails such a job, so the list must not say that it has succeeded. */
    struct error listed = *result;
    if (listed.exit_code == 0 && obstacle && listing->entry.warned)
        fail(&listed, EXIT_INTERNAL, "out of time: %s", obstacle);
    if (listing->listed && !listing->entry.sweep)
        listing->report = gathering_report(run);
    listing_end(listing, listed.exit_code ? &listed : NULL);
    listener_destroy(registration->listener);
    service_destroy(registration->service);
    listing_advise_batch_script(listing, obstacle);
}

const struct observer registry_observer = {sizeof(struct registration), .begin = begin,
                                           .on_event = on_event, .on_wake = on_wake, .end = end};
