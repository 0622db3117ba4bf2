/* dlaunch logs: a job's output over all its rounds. It comes from the files of output.dir, else
 * from the batch system's file, else from the job's dlaunch. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/variants.h"
#include "hardware/bitmap.h"
#include "inspect/client.h"
#include "inspect/jobs.h"
#include "run/output/display.h"
#include "run/output/logs.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/text.h"

enum { READ_SIZE = 2 << 20 }; /* more than the longest line that is kept whole */

/* A file server sends no notice when a file grows, so following means looking again. */
static const double FOLLOW_INTERVAL = 0.25;

/* How much has been shown of one run, or of one of the batch system's files. */
struct log_source {
    char *name; /* the run's id, or the file's path */
    off_t file_shown;
    hwloc_bitmap_t ranks;
    struct display *display;
    off_t (*shown)[2]; /* bytes, for each rank and stream */
    bool exhausted;
};

struct reader {
    struct registry jobs;
    const char *rank_list; /* or NULL for all */
    bool follow;
    struct log_source *sources;
    int source_count;
    bool has_source;  /* whether anything could be read at all */
    char *task_shown; /* the array's task whose output came last, or NULL */
};

static void reader_clear(struct reader *reader)
{
    FOR_EACH (source, reader->sources, reader->source_count) {
        free(source->name);
        hwloc_bitmap_free(source->ranks);
        display_destroy(source->display);
        free(source->shown);
    }
    free(reader->sources);
    free(reader->task_shown);
    registry_clear(&reader->jobs);
}

/* The result is good until the next call. */
static struct log_source *source_called(struct reader *reader, const char *name)
{
    for (int i = 0; i < reader->source_count; i++)
        if (strcmp(reader->sources[i].name, name) == 0)
            return &reader->sources[i];
    struct log_source *source = ARRAY_ADD(reader->sources, reader->source_count);
    source->name = xstrdup(name);
    return source;
}

static bool is_array(const struct reader *reader)
{
    const struct job_entry *submission = jobs_submission(&reader->jobs);
    return submission && submission->has_tasks;
}

static void introduce_task(struct reader *reader, const struct job_entry *entry)
{
    const char *task = entry->scheduler_id;
    if (!is_array(reader) || !task || (reader->task_shown && strcmp(reader->task_shown, task) == 0))
        return;
    replace_text(&reader->task_shown, task);
    tell_user("task %s:", task);
}

static int fail_to_write(int reason, struct error *error)
{
    return fail(error, EXIT_INTERNAL, "cannot write the output: %s", strerror(reason));
}

static int show(const struct log_source *source, const struct frame *frame, struct error *error)
{
    int reason = frame->stream == STREAM_END ? 0 : display_show(source->display, frame);
    return reason ? fail_to_write(reason, error) : 0;
}

/* Shows what is new in a file: as the output of `frame.rank`, or as it is if that is -1. Returns
 * whether the file exists, or -1. */
static int show_file(struct reader *reader, const struct job_entry *entry,
                     struct log_source *source, const char *path, struct frame frame,
                     struct error *error)
{
    static char chunk[READ_SIZE];
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    off_t *shown = frame.rank < 0 ? &source->file_shown : &source->shown[frame.rank][frame.stream];
    ssize_t length = -1;
    while (fd >= 0 && (length = pread(fd, chunk, sizeof(chunk), *shown)) > 0) {
        introduce_task(reader, entry);
        frame.data = chunk;
        frame.length = (size_t)length;
        if (frame.rank < 0 && write_fully(STDOUT_FILENO, chunk, frame.length) < 0)
            return fail_to_write(errno, error);
        if (frame.rank >= 0 && show(source, &frame, error) < 0)
            return -1;
        *shown += length;
    }
    if (length < 0 && errno != ENOENT)
        return fail(error, EXIT_INTERNAL, "cannot read %s: %s", path, strerror(errno));
    return fd >= 0;
}

/* The batch system's file for a round or a task, or NULL. The caller frees it. */
static char *batch_file_of(const struct job_entry *submission, const struct job_entry *entry)
{
    if (submission->output_stem && entry->scheduler_id)
        return xasprintf("%s%s.out", submission->output_stem, entry->scheduler_id);
    return xstrdup_or_null(submission->output_file);
}

/* Returns whether there is such a file, or -1. It cannot tell the ranks apart. */
static int show_batch_file(struct reader *reader, const struct job_entry *entry,
                           struct error *error)
{
    const struct job_entry *submission = jobs_submission(&reader->jobs);
    if (reader->rank_list || !submission || !submission->output_is_whole || !entry->scheduler_id)
        return 0;
    AUTO_FREE char *path = batch_file_of(submission, entry);
    return show_file(reader, entry, source_called(reader, path), path, (struct frame){.rank = -1},
                     error);
}

/* Reads the argument of --rank, a list such as "0,4-7" or NULL for all. The caller frees it. */
static hwloc_bitmap_t choose_ranks(const char *list, int rank_count, struct error *error)
{
    AUTO_BITMAP ranks = hwloc_bitmap_alloc();
    if (!list && rank_count > 0)
        hwloc_bitmap_set_range(ranks, 0, rank_count - 1);
    SCOPED(strlist) ranges = strlist_of_pieces(list ? list : "", ",");
    for (int i = 0; i < ranges.count; i++) {
        char *end = ranges.items[i];
        const char *start = strsep(&end, "-");
        int first, last;
        if (!text_to_int(start, 0, rank_count - 1, &first) ||
            !text_to_int(end ? end : start, first, rank_count - 1, &last)) {
            fail(error, EXIT_USAGE, "--rank %.40s does not fit the job, whose ranks are 0 to %d",
                 list, rank_count - 1);
            return NULL;
        }
        hwloc_bitmap_set_range(ranks, (unsigned)first, last);
    }
    return TAKE(ranks);
}

static struct log_source *source_of_run(struct reader *reader, const struct job_entry *run,
                                        struct error *error)
{
    struct log_source *source = source_called(reader, run->id);
    if (source->ranks)
        return source;
    int rank_count = run->most_ranks > run->ranks ? run->most_ranks : run->ranks;
    source->ranks = choose_ranks(reader->rank_list, rank_count, error);
    if (!source->ranks)
        return NULL;
    struct output_spec spec = {.tag = hwloc_bitmap_weight(source->ranks) > 1};
    source->display = display_create(&spec, rank_count, NULL);
    source->shown = xcalloc((size_t)rank_count, sizeof(*source->shown));
    return source;
}

static int show_folder(struct reader *reader, const struct job_entry *run, struct error *error)
{
    if (access(run->logs, X_OK) < 0)
        return fail(error, EXIT_INTERNAL, "cannot read %s: %s\n  the job wrote it on %s", run->logs,
                    strerror(errno), run->host);
    struct log_source *source = source_of_run(reader, run, error);
    if (!source || source->exhausted)
        return source ? 0 : -1;
    FOR_EACH_BIT (rank, source->ranks) {
        for (enum stream stream = STREAM_OUT; stream <= STREAM_ERR; stream++) {
            AUTO_FREE char *path = logs_path(run->logs, rank, stream);
            struct frame frame = {.rank = rank, .stream = stream};
            if (show_file(reader, run, source, path, frame, error) < 0)
                return -1;
        }
    }
    source->exhausted = run->state == JOB_ENDED;
    return 0;
}

struct request {
    struct client client;
    const struct log_source *source;
};

static void on_frame(void *owner, const struct frame *frame)
{
    struct request *request = owner;
    request->client.done |= show(request->source, frame, &request->client.outcome) < 0;
}

/* When following, this returns only at the run's end. */
static int ask_dlaunch(struct reader *reader, const struct job_entry *run, struct error *error)
{
    struct log_source *source = source_of_run(reader, run, error);
    if (!source || source->exhausted)
        return source ? 0 : -1;
    source->exhausted = true;
    introduce_task(reader, run);
    struct request request = {{.show = on_frame, .owner = &request}, source};
    int result = client_connect(&request.client, run, error);
    if (result == 0) {
        SCOPED(buffer) message = {0};
        AUTO_FREE char *ranks = bitmap_text(source->ranks);
        wire_text(WIRE_TO(&message), &ranks);
        wire_bool(WIRE_TO(&message), &reader->follow);
        channel_send(request.client.channel, ASK_LOGS, &message);
        result = client_wait(&request.client, false, error);
    }
    client_clear(&request.client);
    return result;
}

static int show_entry(struct reader *reader, const struct job_entry *entry, struct error *error)
{
    int found = show_batch_file(reader, entry, error);
    reader->has_source |= found > 0 || entry->logs || answers_questions(entry);
    if (found != 0)
        return found < 0 ? -1 : 0;
    /* Until the programs start, it is not known how many ranks there are. */
    if (entry->most_ranks == 0 && (entry->ranks == 0 || job_is_live(entry) || entry->origin))
        return 0;
    if (entry->logs)
        return show_folder(reader, entry, error);
    return answers_questions(entry) ? ask_dlaunch(reader, entry, error) : 0;
}

/* The runs come in the order in which they began. The submission's file comes last: unless a run
 * has shown it, it holds what batch.setup has written in the present round. */
static int show_what_is_new(struct reader *reader, struct error *error)
{
    const struct job_entry *submission = jobs_submission(&reader->jobs);
    for (int i = reader->jobs.count - 1; i >= 0; i--)
        if (&reader->jobs.entries[i] != submission &&
            show_entry(reader, &reader->jobs.entries[i], error) < 0)
            return -1;
    return submission ? show_entry(reader, submission, error) : 0;
}

/* The MPI library's errors and warnings belong to no rank. A run that had none has no file. */
static int show_launcher_messages(struct reader *reader, struct error *error)
{
    for (int i = reader->jobs.count - 1; i >= 0; i--) {
        const struct job_entry *run = &reader->jobs.entries[i];
        AUTO_FREE char *path = run->logs ? path_join(run->logs, "launcher.err") : NULL;
        if (!path || access(path, F_OK) < 0)
            continue;
        SCOPED(buffer) messages = {0};
        if (file_read(path, SIZE_MAX, &messages, error) < 0)
            return -1;
        introduce_task(reader, run);
        if (write_fully(STDERR_FILENO, messages.data, messages.length) < 0)
            return fail_to_write(errno, error);
    }
    return 0;
}

/* A full or hung disk may have taken neither a mark nor a flag. Then it took no summary either. */
static void warn_if_incomplete(struct reader *reader, const struct job_entry *run)
{
    const struct log_source *source = source_called(reader, run->id);
    if (!run->logs || !source->ranks)
        return;
    AUTO_BITMAP incomplete = hwloc_bitmap_alloc();
    FOR_EACH_BIT (rank, source->ranks) {
        for (enum stream stream = STREAM_OUT; stream <= STREAM_ERR; stream++) {
            AUTO_FREE char *log = logs_path(run->logs, rank, stream);
            AUTO_FREE char *flag = xasprintf("%s" INCOMPLETE_SUFFIX, log);
            if (access(flag, F_OK) == 0)
                hwloc_bitmap_set(incomplete, (unsigned)rank);
        }
    }
    int count = hwloc_bitmap_weight(incomplete);
    AUTO_FREE char *ranks = bitmap_text(incomplete);
    AUTO_FREE char *summary = path_join(run->logs, "summary.json");
    if (count > 0)
        warn_user("the output of rank%s %s is incomplete: some of it could not be written to %s",
                  plural(count), ranks, run->logs);
    else if (!job_is_live(run) && access(summary, F_OK) < 0)
        warn_user("the output may be incomplete: the run left no summary in %s", run->logs);
}

/* Why a job's set-up failed is only in the batch system's file. That file repeats the ranks'
 * output, so it is only named if any other has been shown. */
static int turn_to_batch_file(struct reader *reader, const struct job_entry *job,
                              struct error *error)
{
    const struct job_entry *submission = jobs_submission(&reader->jobs);
    bool finished = job->state == JOB_ENDED && job->exit_code == 0 && !job->warned;
    if (!submission || job_is_live(job) || (reader->has_source && finished))
        return 0;
    if (submission->output_is_whole && !reader->rank_list)
        return 0;
    AUTO_FREE char *path = batch_file_of(submission, job);
    struct stat status;
    if (!path || stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return 0;
    tell_user("the batch job's output is in %s", path);
    if (reader->has_source || reader->rank_list)
        return 0;
    reader->has_source = true;
    struct log_source *source = source_called(reader, path);
    /* A file that has shrunk was begun anew after the submission. */
    source->file_shown = status.st_size < submission->output_start ? 0 : submission->output_start;
    return show_file(reader, job, source, path, (struct frame){.rank = -1}, error);
}

/* The list of jobs is not read again until the run's dlaunch ends and closes the connection. */
static int follow_run(struct reader *reader, const struct job_entry *run, struct error *error)
{
    SCOPED(client) client = {0};
    if (client_connect(&client, run, error) < 0)
        return 0;
    while (client.channel) {
        loop_turn(client.loop, clock_now() + FOLLOW_INTERVAL);
        if (show_entry(reader, run, error) < 0)
            return -1;
    }
    return 0;
}

/* Returns the job as it stands at its end, or NULL. */
static const struct job_entry *follow_job(struct reader *reader, const struct job_entry *job,
                                          struct error *error)
{
    double pause = 0;
    while (job->state < JOB_UNREACHABLE) {
        if (answers_questions(job) && job->most_ranks > 0) {
            if (follow_run(reader, job, error) < 0)
                return NULL;
        } else if (job->batch_system && job->state != JOB_RUNNING) {
            jobs_pause(&pause);
        } else {
            poll(NULL, 0, clock_poll_timeout(clock_now() + FOLLOW_INTERVAL));
        }
        if (job->state == JOB_RUNNING)
            pause = 0;
        job = jobs_refresh(&reader->jobs, error);
        if (!job || show_what_is_new(reader, error) < 0)
            return NULL;
    }
    return job;
}

/* A sweep from dlaunch submit that keeps no logs has its output in the batch system's file. */
static int show_sweep(struct reader *reader, const struct job_entry *sweep, int variant,
                      struct error *error)
{
    int found = variant < 0 ? show_batch_file(reader, sweep, error) : 0;
    if (found != 0)
        return found < 0 ? -1 : 0;
    if (reader->follow && job_is_live(sweep))
        return fail(error, EXIT_USAGE,
                    "-f follows one variant of a sweep, and only while that one runs\n"
                    "  see dlaunch status %s",
                    sweep->id);
    if (sweep_list_logs(&reader->jobs, sweep, variant, error) < 0)
        return -1;
    /* Each variant is read by itself, so that thousands need no more memory than one. */
    for (int i = reader->jobs.count - 1; i >= 0; i--) {
        SCOPED(reader) one = {.rank_list = reader->rank_list};
        struct job_entry *run = ARRAY_ADD(one.jobs.entries, one.jobs.count);
        *run = reader->jobs.entries[i];
        reader->jobs.entries[i] = (struct job_entry){0};
        if (variant < 0)
            tell_user("%s:", run->name);
        if (show_entry(&one, run, error) < 0 ||
            (!one.rank_list && show_launcher_messages(&one, error) < 0))
            return -1;
        warn_if_incomplete(&one, run);
    }
    return 0;
}

static int logs(const struct invocation *invocation, struct error *error)
{
    SCOPED(reader)
    reader = {.rank_list = invocation_flag(invocation, "rank"),
              .follow = invocation_flag(invocation, "follow") || invocation_flag(invocation, "f")};
    SCOPED(variant_name) name = variant_name_of(&invocation->words);
    const struct job_entry *job = jobs_choose(&reader.jobs, &name.words, error);
    if (!job || variant_check(job, name.variant, error) < 0)
        return -1;
    if (job->variants)
        return show_sweep(&reader, job, name.variant, error);
    if (show_what_is_new(&reader, error) < 0)
        return -1;
    if (reader.follow && !(job = follow_job(&reader, job, error)))
        return -1;
    if (!reader.rank_list && show_launcher_messages(&reader, error) < 0)
        return -1;
    for (int i = reader.jobs.count - 1; i >= 0; i--)
        warn_if_incomplete(&reader, &reader.jobs.entries[i]);
    if (turn_to_batch_file(&reader, job, error) < 0)
        return -1;
    if (job->state == JOB_UNREACHABLE && (reader.follow || !reader.has_source))
        return job_refuse(job, error);
    if (reader.has_source)
        return 0;
    job_refuse(job, error);
    if (job_is_live(job))
        return error_append(error, "\n  the job has no output yet; add -f to wait for it");
    if (is_array(&reader) && job->batch_system)
        return error_append(
            error, "\n  to see the output of batch.setup in one task, give that task's id");
    if (!job->most_ranks)
        return -1;
    if (job->scheduler_id && !jobs_submission(&reader.jobs))
        error_append(error,
                     "\n  if a batch script started the job, look in that script's output file");
    return error_append(error, "\n  the job keeps no logs; to keep them, set output.dir");
}

const struct command logs_command = {
    .name = "logs",
    .synopsis = "[JOB] [--rank RANKS] [-f]",
    .summary = "Show a job's output.",
    .details =
        "If the job has output.dir or comes from dlaunch submit, this shows all of its output,\n"
        "even after the job has ended. Otherwise it shows the recent output of a running "
        "job.\n" JOB_OPERAND_HELP,
    .operands = TAKES_WORDS,
    .flags = (const struct flag[]){{"rank", "RANKS", "Show only these ranks, as in 3 or 0,4-7."},
                                   {"follow", NULL, "Show new output until the job ends."},
                                   {"f", NULL, "The same as --follow."},
                                   {0}},
    .run = logs,
};
