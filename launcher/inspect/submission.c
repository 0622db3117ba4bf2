#include "inspect/submission.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/file.h"

void queue_view_clear(struct queue_view *view)
{
    free(view->cluster);
    strlist_clear(&view->all_jobs);
    *view = (struct queue_view){0};
}

/* Clusters that share a home folder number their jobs alike, so another one's answer would be about
 * another job. */
static int reach_cluster(const struct job_entry *submission, struct queue_view *view,
                         struct error *error)
{
    const struct batch_system *system = batch_queue_find(submission->batch_system, NULL, error);
    if (!system)
        return -1;
    if (system != view->system) {
        queue_view_clear(view);
        view->system = system;
        view->cluster = batch_queue_cluster(system);
    }
    if (!view->cluster)
        return fail(error, EXIT_INTERNAL, "%s does not answer", system->query_cluster[0]);
    if (!submission->cluster || strcmp(submission->cluster, view->cluster) != 0)
        return fail(error, EXIT_INTERNAL, "the job is not known to be on this cluster");
    return 0;
}

static struct queue_news ask_by_id(const struct job_entry *submission, struct queue_view *view,
                                   double *queued_at, struct error *error)
{
    if (reach_cluster(submission, view, error) < 0)
        return (struct queue_news){QUEUE_UNKNOWN, NULL};
    const struct batch_system *system = view->system;
    if (!system->query_all || submission->stands_for_task)
        return batch_queue_ask(system, submission->scheduler_id, error);
    if (view->all_state == ALL_NOT_ASKED)
        view->all_state = batch_queue_ask_about_all(system, &view->all_jobs, &view->silence) == 0
                              ? ALL_KNOWN
                              : ALL_UNANSWERED;
    if (view->all_state == ALL_KNOWN)
        return batch_queue_pick_news(system, &view->all_jobs, submission->scheduler_id, queued_at);
    *error = view->silence;
    return (struct queue_news){QUEUE_UNKNOWN, NULL};
}

/* A cluster that is rebuilt numbers its jobs from 1 again, so the id alone proves nothing. The
 * proof costs a question for each job. A job that was queued in the very second of our submission
 * is spared that question, so that a long queue is listed quickly. */
static struct queue_news ask(const struct job_entry *submission, struct queue_view *view,
                             struct error *error)
{
    double queued_at = 0;
    struct queue_news news = ask_by_id(submission, view, &queued_at, error);
    if (news.state == QUEUE_UNKNOWN || news.state == QUEUE_LEFT ||
        queued_at == floor(submission->began))
        return news;
    int is_ours =
        batch_queue_is_submission(view->system, submission->scheduler_id, submission->id, error);
    if (is_ours < 0)
        return (struct queue_news){QUEUE_UNKNOWN, NULL};
    return is_ours ? news : queue_news_of_no_job;
}

/* Returns whether the script has queued the job again under another id. */
static bool adopt_new_id(struct job_entry *submission, const struct batch_system *system)
{
    AUTO_FREE char *path = registry_new_id_file(submission->id);
    SCOPED(buffer) answer = {0};
    if (!system->requeue_changes_id || !path ||
        file_read(path, BUFSIZ, &answer, &(struct error){0}) < 0)
        return false;
    AUTO_FREE char *id = batch_queue_read_new_id(system, buffer_text(&answer));
    if (!id || strcmp(id, submission->scheduler_id) == 0)
        return false;
    replace_text(&submission->scheduler_id, id);
    return true;
}

static void write_as_ended(struct job_entry *submission)
{
    submission->state = JOB_DEQUEUED;
    submission->ended = registry_now();
    if (submission->stands_for_task)
        return;
    registry_write(submission);
    AUTO_FREE char *new_id_file = registry_new_id_file(submission->id);
    if (new_id_file)
        unlink(new_id_file);
}

void submission_find_state(struct job_entry *submission, struct queue_view *view)
{
    struct error error;
    struct queue_news news = ask(submission, view, &error);
    if (news.state != QUEUE_UNKNOWN && adopt_new_id(submission, view->system))
        news = ask(submission, view, &error);
    if (news.state == QUEUE_UNKNOWN) {
        submission->state = JOB_UNREACHABLE;
        replace_text(&submission->cause, error.text);
    } else if (news.state == QUEUE_LEFT) {
        submission->cancelled |= news.ending->kind == ENDING_CANCELLED;
        replace_text(&submission->cause,
                     submission->cancelled ? "was cancelled" : news.ending->meaning);
        write_as_ended(submission);
    } else if (news.state == QUEUE_CLOSING) {
        submission->state = JOB_CLOSING;
    } else {
        submission->state = news.state == QUEUE_RUNNING ? JOB_SETTING_UP : JOB_PENDING;
    }
}

bool submission_can_spare_running_tasks(const struct job_entry *submission)
{
    const struct batch_system *system =
        batch_queue_find(submission->batch_system, NULL, &(struct error){0});
    return system && system->cancel_waiting;
}

/* A cancel cannot be undone, so the proof is never skipped here. */
static int check_still_ours(const struct job_entry *submission, const struct batch_system *system,
                            struct error *error)
{
    int is_ours =
        batch_queue_is_submission(system, submission->scheduler_id, submission->id, error);
    return is_ours
               ? is_ours
               : fail(error, EXIT_INTERNAL, "the batch system now uses that id for another job");
}

int submission_cancel(const struct job_entry *submission, bool only_waiting, struct error *error)
{
    SCOPED(queue_view) view = {0};
    const char *id = submission->scheduler_id;
    if (reach_cluster(submission, &view, error) < 0 ||
        check_still_ours(submission, view.system, error) < 0 ||
        batch_queue_cancel(view.system, id, only_waiting, error) < 0)
        return fail(error, EXIT_INTERNAL, "cannot cancel job %s: %s", id, error->text);
    /* Not every scheduler remembers that it was a cancel. */
    struct job_entry noted = *submission;
    noted.cancelled = true;
    if (!submission->stands_for_task)
        registry_write(&noted);
    return 0;
}

static bool load_submission_of(struct job_entry *submission, const struct job_entry *run)
{
    return run->origin && registry_load(submission, run->origin) && submission->batch_system;
}

void submission_note_start(const struct job_entry *run)
{
    SCOPED(job_entry) submission = {0};
    if (!load_submission_of(&submission, run))
        return;
    bool renumbered = !submission.has_tasks && run->scheduler_id &&
                      strcmp(submission.scheduler_id, run->scheduler_id) != 0;
    if (!renumbered && job_is_live(&submission))
        return;
    if (renumbered)
        replace_text(&submission.scheduler_id, run->scheduler_id);
    replace_text(&submission.cause, NULL);
    submission.ended = 0;
    submission.cancelled = false;
    registry_write(&submission);
}

void submission_note_end(const struct job_entry *run)
{
    SCOPED(job_entry) submission = {0};
    if (load_submission_of(&submission, run) && !submission.has_tasks)
        write_as_ended(&submission);
}
