#include "inspect/jobs.h"

#include <ctype.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/client.h"
#include "inspect/submission.h"
#include "inspect/unlisted.h"
#include "util/clock.h"
#include "util/text.h"

enum { SURE_ID_LENGTH = 6, CANDIDATES_SHOWN = 10 };

static const double FIRST_PAUSE = 0.1, LONGEST_PAUSE = 10, PAUSE_GROWTH = 1.25;

/* The entries of one job lie together: the runs, the latest first, and then the submission. */
struct entries {
    struct job_entry *first, *end;
};

#define FOR_EACH_ENTRY(entry, range)                                                               \
    for (struct job_entry *entry = (range).first; entry < (range).end; entry++)

static struct entries whole(const struct registry *jobs)
{
    return (struct entries){jobs->entries,
                            jobs->count ? jobs->entries + jobs->count : jobs->entries};
}

/* The job that begins at `first`. It is empty at the end of `all`. */
static struct entries job_at(struct job_entry *first, struct entries all)
{
    struct job_entry *end = first;
    while (end < all.end && strcmp(job_key(end), job_key(first)) == 0)
        end++;
    return (struct entries){first, end};
}

#define FOR_EACH_JOB(job, all)                                                                     \
    for (struct entries job = job_at((all).first, all); job.first < job.end;                       \
         job = job_at(job.end, all))

static struct job_entry *submission_in(struct entries job)
{
    return job.end[-1].batch_system ? job.end - 1 : NULL;
}

static int descending(double first, double second)
{
    return (first < second) - (first > second);
}

static int compare_entries(const void *a, const void *b)
{
    const struct job_entry *first = a, *second = b;
    int order = descending(first->job_began, second->job_began);
    if (order == 0)
        order = strcmp(job_key(first), job_key(second));
    if (order == 0)
        order = (first->batch_system != NULL) - (second->batch_system != NULL);
    return order ? order : descending(first->began, second->began);
}

static void sort_entries(struct registry *jobs)
{
    if (jobs->count > 1)
        qsort(jobs->entries, (size_t)jobs->count, sizeof(*jobs->entries), compare_entries);
}

static void read_by_job(struct registry *jobs)
{
    registry_read(jobs);
    sort_entries(jobs);
    FOR_EACH_JOB (job, whole(jobs)) {
        double began = NEVER;
        FOR_EACH_ENTRY (entry, job)
            began = fmin(began, entry->began);
        FOR_EACH_ENTRY (entry, job)
            entry->job_began = began;
    }
    sort_entries(jobs);
}

static bool same_text(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

static bool has_answering_run(struct entries job)
{
    FOR_EACH_ENTRY (entry, job)
        if (has_live_dlaunch(entry))
            return true;
    return false;
}

/* A host that died under a run never answers again, but the job has moved on without it. */
static void give_up_on(struct job_entry *run)
{
    if (!run->batch_system && run->state == JOB_UNREACHABLE)
        run->state = JOB_KILLED;
}

/* Each task is shown by its latest round. */
static void hide_earlier_rounds(struct entries job)
{
    const struct job_entry *submission = submission_in(job);
    bool one_task = submission && !submission->has_tasks;
    FOR_EACH_ENTRY (run, job) {
        for (const struct job_entry *later = job.first; later < run && run != submission; later++) {
            if (one_task || same_text(later->scheduler_id, run->scheduler_id)) {
                give_up_on(run);
                run->hidden = !job_is_live(run);
                break;
            }
        }
    }
}

/* The submission is shown only where it says more than the runs do. */
static void hide_submission_or_run(struct entries job)
{
    struct job_entry *submission = submission_in(job);
    struct job_entry *latest = job.first;
    if (!submission || submission == latest)
        return;
    if (submission->has_tasks)
        submission->hidden = !job_is_live(submission);
    else if (job_is_live(latest))
        submission->hidden = true;
    else
        submission->hidden = !job_is_live(submission) && !(submission->cancelled && latest->warned);
    latest->hidden = !submission->hidden && !submission->has_tasks;
}

/* Returns whether the submission has just been found to have ended, or to have a new id. */
static bool find_state_of_submission(struct entries job, struct queue_view *view)
{
    struct job_entry *submission = submission_in(job);
    if (!submission || !job_is_live(submission))
        return false;
    if (has_answering_run(job)) {
        submission->state = JOB_RUNNING;
        return false;
    }
    AUTO_FREE char *id_before = xstrdup(submission->scheduler_id);
    submission_find_state(submission, view);
    return (submission->state == JOB_DEQUEUED && !submission->stands_for_task) ||
           !same_text(submission->scheduler_id, id_before);
}

/* Returns whether the entries should be read again: a submission that has left the queue, or is in
 * it under a new id, may have had a run since they were read. */
static bool find_states(struct entries all)
{
    SCOPED(queue_view) view = {0};
    bool stale = false;
    runs_find_states(all.first, (int)(all.end - all.first));
    FOR_EACH_JOB (job, all) {
        stale |= find_state_of_submission(job, &view);
        const struct job_entry *submission = submission_in(job);
        if (submission && (submission->state == JOB_PENDING || !job_is_live(submission)))
            FOR_EACH_ENTRY (run, job)
                give_up_on(run);
        hide_earlier_rounds(job);
        hide_submission_or_run(job);
    }
    return stale;
}

void jobs_list(struct registry *jobs)
{
    read_by_job(jobs);
    if (find_states(whole(jobs))) {
        registry_clear(jobs);
        read_by_job(jobs);
        find_states(whole(jobs));
    }
    /* How a variant has ended is for its sweep to say. */
    FOR_EACH_ENTRY (entry, whole(jobs))
        entry->hidden |= entry->sweep && entry->state >= JOB_UNREACHABLE;
}

/* The entry that speaks for a job. Of an array that has ended, it is a task that failed, if any. */
static const struct job_entry *speaker_of(struct entries job)
{
    const struct job_entry *submission = submission_in(job);
    if (submission && !submission->hidden)
        return submission;
    const struct job_entry *speaker = NULL;
    FOR_EACH_ENTRY (run, job) {
        if (!run->hidden && job_is_live(run))
            return run;
        if (!run->hidden && (!speaker || (run->exit_code && !speaker->exit_code)))
            speaker = run;
    }
    return speaker;
}

/* Drops the entries that are marked as hidden. */
static void drop_hidden(struct registry *jobs)
{
    int kept = 0;
    FOR_EACH_ENTRY (entry, whole(jobs)) {
        if (entry->hidden)
            job_entry_clear(entry);
        else
            jobs->entries[kept++] = *entry;
    }
    jobs->count = kept;
}

/* Leaves only `job` in the list. */
static const struct job_entry *keep_only(struct registry *jobs, struct entries job)
{
    FOR_EACH_ENTRY (entry, whole(jobs))
        if (entry < job.first || entry >= job.end)
            job_entry_clear(entry);
    jobs->count = (int)(job.end - job.first);
    memmove(jobs->entries, job.first, (size_t)jobs->count * sizeof(*jobs->entries));
    return speaker_of(whole(jobs));
}

/* Marks the other tasks of an array to be dropped, and has the submission stand for this one. */
static void narrow_to_task(struct entries job, const char *task)
{
    struct job_entry *submission = submission_in(job);
    FOR_EACH_ENTRY (run, job)
        run->hidden = run != submission && !same_text(run->scheduler_id, task);
    if (submission) {
        replace_text(&submission->scheduler_id, task);
        submission->has_tasks = false;
        submission->cancelled = false;
        submission->stands_for_task = true;
    }
}

/* "12_3", "12.3" and "12[3]" are tasks of the array 12, and "12[3].head" is one of "12[].head". */
static bool names_task_of(const struct job_entry *array, const char *word)
{
    size_t length = strcspn(array->scheduler_id, "[");
    return array->has_tasks && strncmp(word, array->scheduler_id, length) == 0 && word[length] &&
           strchr("_.[", word[length]) && word[length + 1] >= '0' && word[length + 1] <= '9';
}

enum naming { BY_NAME = 1 << 0, BY_SCHEDULER_ID = 1 << 1, BY_ID = 1 << 2 };

/* A word such as 12 or 12_3 may mean a job of the scheduler's that is not in the list. So it is
 * never taken for a name, nor for the start of an id, although the ids of 0.1.0 may start with
 * digits. */
static bool is_number(const char *word)
{
    return isdigit((unsigned char)word[0]) && word[strspn(word, "0123456789_")] == '\0';
}

static unsigned ways_named(const struct job_entry *entry, const char *word)
{
    bool by_name = !is_number(word) && same_text(entry->name, word);
    bool by_scheduler = (!entry->nested && same_text(entry->scheduler_id, word)) ||
                        (entry->batch_system && names_task_of(entry, word));
    bool by_id = same_text(entry->id, word) || same_text(entry->origin, word) ||
                 (!is_number(word) && text_starts_with(entry->id, word));
    return (by_name ? BY_NAME : 0) | (by_scheduler ? BY_SCHEDULER_ID : 0) | (by_id ? BY_ID : 0);
}

/* Marks all of the job that `word` does not name in one of the `ways` to be dropped. */
static void mark_misfits(struct entries job, const char *word, unsigned ways)
{
    const struct job_entry *submission = submission_in(job);
    const struct job_entry *fit = NULL;
    FOR_EACH_ENTRY (entry, job)
        if (ways_named(entry, word) & ways)
            fit = entry;
    FOR_EACH_ENTRY (entry, job)
        entry->hidden = !fit;
    if (!fit || (submission && !submission->has_tasks) || (ways_named(fit, word) & ways & BY_NAME))
        return;
    if (fit != submission && fit->scheduler_id)
        narrow_to_task(job, fit->scheduler_id);
    else if (fit == submission && names_task_of(submission, word))
        narrow_to_task(job, word);
}

/* Returns the ways in which the word was understood. It is an id only if it is nothing else. */
static unsigned keep_those_that_fit(struct registry *jobs, const char *word)
{
    unsigned ways = 0;
    FOR_EACH_ENTRY (entry, whole(jobs))
        ways |= ways_named(entry, word);
    if (ways != BY_ID)
        ways &= ~(unsigned)BY_ID;
    FOR_EACH_JOB (job, whole(jobs))
        mark_misfits(job, word, ways);
    drop_hidden(jobs);
    return ways;
}

/* Reads the jobs that fit. Returns the ways in which the word was understood, or -1. */
static int read_candidates(struct registry *jobs, const struct strlist *words, struct error *error)
{
    if (words->count > 1)
        return fail(error, EXIT_USAGE, "unexpected \"%.80s\": name one job at most",
                    words->items[1]);
    const char *word = words->count ? words->items[0] : NULL;
    read_by_job(jobs);
    /* With no word, a sweep is meant, and not one of its variants. */
    FOR_EACH_ENTRY (entry, whole(jobs))
        entry->hidden = !word && entry->sweep;
    drop_hidden(jobs);
    unsigned ways = word ? keep_those_that_fit(jobs, word) : BY_NAME;
    if (jobs->count == 0 && word && is_number(word))
        return fail(error, EXIT_USAGE,
                    "no listed job has the scheduler's id %.80s\n"
                    "  a number is read as the scheduler's id, never as a job's name; give the id "
                    "that \"dlaunch ps\" shows",
                    word);
    if (jobs->count == 0 && word)
        return fail(error, EXIT_USAGE, "no job has the name or id \"%.80s\"\n  see \"dlaunch ps\"",
                    word);
    if (jobs->count == 0)
        return fail(error, EXIT_USAGE,
                    "no job of yours is running, or has run lately\n"
                    "  jobs are listed in ~/.local/state/dlaunch/jobs, if that can be written");
    if (ways == BY_ID && job_at(jobs->entries, whole(jobs)).end < whole(jobs).end)
        return fail(error, EXIT_USAGE,
                    "the ids of several jobs start with %.40s\n  see \"dlaunch ps\"", word);
    return (int)ways;
}

static const struct job_entry *choose(struct registry *jobs, struct entries job, bool stale,
                                      struct error *error)
{
    const struct job_entry *speaker = keep_only(jobs, job);
    return stale ? jobs_refresh(jobs, error) : speaker;
}

const struct job_entry *jobs_choose(struct registry *jobs, const struct strlist *words,
                                    struct error *error)
{
    if (read_candidates(jobs, words, error) < 0)
        return NULL;
    /* Mostly the latest job will do, and an old job's dead host need not be waited for. */
    struct entries latest = job_at(jobs->entries, whole(jobs));
    bool stale = find_states(latest);
    if (job_is_live(speaker_of(latest)))
        return choose(jobs, latest, stale, error);
    struct entries older = {latest.end, whole(jobs).end};
    find_states(older);
    /* A job that gives no answer may well run, so no older one is shown in its place. */
    struct entries unanswered = {0};
    FOR_EACH_JOB (job, older) {
        const struct job_entry *speaker = speaker_of(job);
        if (speaker->state == JOB_UNREACHABLE && !unanswered.first)
            unanswered = job;
        else if (speaker->state < JOB_UNREACHABLE)
            return choose(jobs, unanswered.first ? unanswered : job, false, error);
    }
    return choose(jobs, latest, stale, error);
}

/* Fails if the word might be meant for a job that is not in the list. */
static int rule_out_unlisted(const char *word, unsigned ways, struct error *error)
{
    if (ways == BY_ID && strlen(word) < SURE_ID_LENGTH)
        return fail(error, EXIT_USAGE,
                    "no job has the name \"%s\", and that is too short for a job's id\n"
                    "  give %d or more characters of the id; see \"dlaunch ps\"",
                    word, SURE_ID_LENGTH);
    const char *doubt = unlisted_run_exists(word)
                            ? "a job that is missing from the list of jobs is running on this host"
                        : (ways & BY_NAME) && !registry_is_writable()
                            ? "the list of jobs cannot be written, so a newer job may be missing"
                            : NULL;
    if (!doubt)
        return 0;
    return fail(error, EXIT_USAGE,
                "nothing was done: %s\n"
                "  if you mean a listed job, give its id; see \"dlaunch ps\"",
                doubt);
}

static int refuse_several(struct entries all, int count, struct error *error)
{
    fail(error, EXIT_USAGE, "nothing was done, since %d jobs match; give the id of one of them",
         count);
    int shown = 0;
    FOR_EACH_JOB (job, all) {
        const struct job_entry *speaker = speaker_of(job);
        if (!job_is_live(speaker) || shown++ >= CANDIDATES_SHOWN)
            continue;
        error_append(error, "\n  %s  %.80s, %s", speaker->id, speaker->name,
                     job_state_name(speaker));
        if (speaker->scheduler_id)
            error_append(error, ", job %s of the scheduler", speaker->scheduler_id);
        if (speaker->state == JOB_UNREACHABLE)
            job_advise_forgetting(speaker, error);
    }
    return shown > CANDIDATES_SHOWN ? error_append(error, "\n  see \"dlaunch ps\" for the rest")
                                    : -1;
}

const struct job_entry *jobs_choose_beyond_doubt(struct registry *jobs, const struct strlist *words,
                                                 struct error *error)
{
    int ways = read_candidates(jobs, words, error);
    if (ways < 0 ||
        rule_out_unlisted(words->count ? words->items[0] : NULL, (unsigned)ways, error) < 0)
        return NULL;
    bool stale = find_states(whole(jobs));
    struct entries chosen = job_at(jobs->entries, whole(jobs));
    int live_count = 0;
    FOR_EACH_JOB (job, whole(jobs)) {
        if (job_is_live(speaker_of(job))) {
            chosen = job;
            live_count++;
        }
    }
    if (live_count <= 1)
        return choose(jobs, chosen, stale, error);
    refuse_several(whole(jobs), live_count, error);
    return NULL;
}

const struct job_entry *jobs_submission(const struct registry *jobs)
{
    return submission_in(whole(jobs));
}

static bool read_one_job(struct registry *jobs, const char *key, const char *task)
{
    registry_clear(jobs);
    read_by_job(jobs);
    FOR_EACH_JOB (job, whole(jobs)) {
        bool wanted = strcmp(job_key(job.first), key) == 0;
        FOR_EACH_ENTRY (entry, job)
            entry->hidden = !wanted;
        if (wanted && task)
            narrow_to_task(job, task);
    }
    drop_hidden(jobs);
    return jobs->count > 0;
}

const struct job_entry *jobs_refresh(struct registry *jobs, struct error *error)
{
    const struct job_entry *last = whole(jobs).end - 1;
    bool is_narrowed = last->batch_system ? last->stands_for_task : last->scheduler_id != NULL;
    AUTO_FREE char *key = xstrdup(job_key(last));
    AUTO_FREE char *task = is_narrowed ? xstrdup(last->scheduler_id) : NULL;
    bool found = read_one_job(jobs, key, task);
    if (found && find_states(whole(jobs)) && (found = read_one_job(jobs, key, task)))
        find_states(whole(jobs));
    if (found)
        return speaker_of(whole(jobs));
    fail(error, EXIT_USAGE, "job %s is no longer in the list of jobs", key);
    return NULL;
}

void jobs_pause(double *pause)
{
    *pause = fmin(fmax(*pause * PAUSE_GROWTH, FIRST_PAUSE), LONGEST_PAUSE);
    poll(NULL, 0, clock_poll_timeout(clock_now() + *pause));
}
