#include "inspect/listing.h"

#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "inspect/submission.h"
#include "inspect/unlisted.h"
#include "run/prepare/context.h"
#include "schedulers/scheduler.h"
#include "util/address.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/process.h"
#include "util/text.h"

/* The last write gets longer, since a scheduler or a container ends the writer with dlaunch. */
static const double WRITE_PATIENCE = 2, LAST_WRITE_PATIENCE = 20;

struct writing {
    bool (*write)(const struct listing *listing);
    const struct listing *listing;
};

static int become_writer(const void *context, int socket)
{
    const struct writing *writing = context;
    prctl(PR_SET_NAME, "dlaunch-writer");
    /* If this process gets stuck, it must not keep the reader of dlaunch's output waiting. */
    process_drop_descriptors(socket);
    return writing->write(writing->listing) ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* The list is in the home folder, whose server may hang. So a child writes to it there. One that is
 * late is taken to succeed, and may go on until the next starts, even after dlaunch has exited. */
static bool write_in_time(struct listing *listing, bool (*write)(const struct listing *listing))
{
    /* A child costs a millisecond. It is also spared before `setup`, when no rank depends on this
     * process yet, and for the thousands of variants of a sweep, which can kill one that hangs. */
    bool is_first = listing->entry.setting_up && listing->entry.ended == 0;
    if (listing->is_list_local || is_first || listing->entry.sweep)
        return write(listing);
    bool is_in_haste = listing->entry.ended == 0 || listing->interrupted;
    double patience = is_in_haste ? WRITE_PATIENCE : LAST_WRITE_PATIENCE;
    struct child *writer = &listing->writer;
    writer->deadline = clock_now() + WRITE_PATIENCE;
    if (writer->pid && child_wait(writer, NULL, 0) != CHILD_ENDED)
        child_kill(writer);
    struct child_spec spec = {.function = become_writer,
                              .context = &(struct writing){write, listing},
                              .socket_type = SOCK_STREAM,
                              .grouping = CHILD_IN_NEW_SESSION,
                              .time_limit = patience};
    if (child_start(writer, &spec, &(struct error){0}) < 0)
        return write(listing);
    AUTO_CLOSE int socket = take_fd(&writer->socket);
    if (poll(&(struct pollfd){socket, POLLIN, 0}, 1, clock_poll_timeout(writer->deadline)) <= 0)
        return true;
    writer->ended = true;
    return waitpid(writer->pid, &writer->status, 0) > 0 && writer->status == 0;
}

/* Neither the ranks nor a dlaunch that they start must take it for their own. */
static char *take_variable(const char *name)
{
    const char *value = getenv(name);
    char *copy = value && *value ? xstrdup(value) : NULL;
    unsetenv(name);
    return copy;
}

/* A batch script of the user's own has no submission, so its rounds find each other by name. */
static char *find_first_round(const struct job_entry *run)
{
    SCOPED(registry) jobs = {0};
    SCOPED(strlist) continued = {0};
    registry_read(&jobs);
    FOR_EACH (other, jobs.entries, jobs.count) {
        if (other->batch_system || other->nested)
            continue;
        if (!other->scheduler_id || strcmp(other->name, run->name) != 0 ||
            strcmp(other->scheduler_id, run->scheduler_id) != 0)
            continue;
        if (other->round >= run->round)
            strlist_add(&continued, job_key(other));
        else if (strlist_find(&continued, job_key(other)) < 0)
            return xstrdup(job_key(other));
    }
    return NULL;
}

/* A job that a rank submits inherits the variable too, but has another id in the scheduler. */
static bool is_nested(const struct job_entry *run)
{
    const char *outer_id = getenv("DLAUNCH_JOB_ID");
    SCOPED(job_entry) outer = {0};
    if (!outer_id || !run->scheduler_id || !registry_load(&outer, outer_id))
        return false;
    return outer.scheduler_id && strcmp(outer.scheduler_id, run->scheduler_id) == 0;
}

static void identify_in_scheduler(struct listing *listing, const struct job *job)
{
    struct job_entry *entry = &listing->entry;
    SCOPED(strlist) env = strlist_copy(environ);
    SCOPED(allocation) allocation = {0};
    allocation_identify(&allocation, &env);
    listing->task = xstrdup_or_null(allocation.array_id);
    entry->scheduler_id = allocation.array_id ? TAKE(allocation.array_id) : TAKE(allocation.job_id);
    entry->round = allocation.round;
    listing->is_extra_copy = allocation.copy_advice && job->hosts.count == 0;
    entry->origin = take_variable(SUBMISSION_VARIABLE);
    entry->nested = is_nested(entry);
    if (!entry->origin && !entry->nested && entry->scheduler_id && entry->round > 0)
        entry->origin = find_first_round(entry);
}

static struct job_entry begin_entry(const struct job *job)
{
    return (struct job_entry){.id = job_id_create(),
                              .name = xstrdup(job->name),
                              .host = xstrdup(this_host_name()),
                              .network = registry_network(),
                              .began = registry_now(),
                              .setting_up = true};
}

void listing_begin(struct listing *listing, const struct job *job)
{
    plug_closed_streams();
    *listing = (struct listing){.entry = begin_entry(job),
                                .unlisted_mark = -1,
                                .requeue_file = take_variable(REQUEUE_FILE_VARIABLE)};
    struct job_entry *entry = &listing->entry;
    AUTO_FREE char *max_rounds = take_variable(MAX_ROUNDS_VARIABLE);
    text_to_int(max_rounds, 1, INT_MAX, &listing->max_rounds);
    identify_in_scheduler(listing, job);
    if (listing->is_extra_copy)
        return;
    listing->setup_service = setup_service_create(entry, job, &listing->told_to_end);
    if (!listing->setup_service)
        listing->unlisted_mark = unlisted_mark(entry->name, entry->id);
    else if (!listing_publish(listing)) /* Nobody could get in, so no port stays open. */
        setup_service_destroy(TAKE(listing->setup_service));
    listing->is_list_local = registry_is_local();
    submission_note_start(entry);
}

void listing_begin_variant(struct listing *listing, const struct job *job, const char *sweep_id)
{
    *listing = (struct listing){.entry = begin_entry(job), .unlisted_mark = -1};
    listing->entry.sweep = xstrdup(sweep_id);
}

static bool write_entry(const struct listing *listing)
{
    return registry_write(&listing->entry);
}

bool listing_publish(struct listing *listing)
{
    const struct job_entry *entry = &listing->entry;
    listing->listed |= write_in_time(listing, write_entry);
    if (listing->listed)
        close_on_return(&listing->unlisted_mark);
    else if (listing->unlisted_mark < 0 && !entry->sweep)
        listing->unlisted_mark = unlisted_mark(entry->name, entry->id);
    return listing->listed;
}

void listing_end_setup(struct listing *listing)
{
    listing->entry.setting_up = false;
    /* If this write fails, the old entry leads nowhere, and the run is as good as unlisted. */
    listing->listed = false;
    listing_publish(listing);
    setup_service_destroy(TAKE(listing->setup_service));
}

bool listing_may_run_again(const struct listing *listing)
{
    return listing->entry.warned || listing->interrupted ||
           listing->entry.exit_code >= EXIT_INTERNAL;
}

static bool write_end(const struct listing *listing)
{
    const struct job_entry *entry = &listing->entry;
    if (listing->listed)
        registry_write_report(entry->id, listing->report);
    bool is_written = registry_write(entry);
    if (!listing_may_run_again(listing))
        submission_note_end(entry);
    registry_prune();
    return is_written;
}

void listing_end(struct listing *listing, const struct error *failure)
{
    struct job_entry *entry = &listing->entry;
    if (entry->ended > 0 || (listing->is_extra_copy && !listing->listed))
        return;
    entry->ended = registry_now();
    if (entry->sweep) {
        registry_remove(entry);
        return;
    }
    entry->exit_code = failure ? failure->exit_code : 0;
    if (failure && failure->text[0])
        entry->cause = error_first_line(failure);
    else if (entry->warned)
        entry->cause = xstrdup("warned that time was short");
    write_in_time(listing, write_end);
}

char *listing_explain_last_round(const struct listing *listing)
{
    int rounds = listing->entry.round + 1;
    if (!listing->max_rounds || rounds < listing->max_rounds)
        return NULL;
    return xasprintf("this was the last round, since batch.max_rounds is %d", listing->max_rounds);
}

/* The batch script queues the job again only if it finds its file empty. */
void listing_advise_batch_script(const struct listing *listing, const char *obstacle)
{
    const char *advice = listing->told_to_end ? TOLD_TO_STOP : obstacle ? obstacle : "";
    struct error error;
    if (listing->requeue_file &&
        file_replace(listing->requeue_file, file_write_text, advice, &error) < 0)
        warn_user("the job cannot be queued again: %s", error.text);
}

void listing_clear(struct listing *listing)
{
    if (!listing->entry.id)
        return;
    setup_service_destroy(listing->setup_service);
    close_on_return(&listing->unlisted_mark);
    job_entry_clear(&listing->entry);
    free(listing->requeue_file);
    free(listing->task);
}
