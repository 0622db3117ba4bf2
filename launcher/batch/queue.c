#include "batch/queue.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>
#include <unistd.h>

#include "schedulers/scheduler.h"
#include "util/clock.h"
#include "util/env.h"
#include "util/file.h"
#include "util/process.h"
#include "util/program.h"
#include "util/text.h"

/* Files are cheap to look at. A scheduler is shared, so it is asked less and less often. */
static const double FILE_INTERVAL = 0.1;
static const double FIRST_QUERY_INTERVAL = 0.5;
static const double LONGEST_QUERY_INTERVAL = 20;
static const double QUERY_BACKOFF = 1.25;
static const double QUERY_TIME_LIMIT = 30;

static const struct batch_ending forgotten = {"", "left the queue", ENDING_OTHER};
const struct queue_news queue_news_of_no_job = {QUEUE_LEFT, &forgotten};

const struct batch_system *batch_queue_find(const char *name, const struct strlist *env,
                                            struct error *error)
{
    SCOPED(strlist) known = {0};
    const struct batch_system *first_installed = NULL;
    for (const struct scheduler *const *scheduler = schedulers; *scheduler; scheduler++) {
        const struct batch_system *system = (*scheduler)->batch;
        if (!system)
            continue;
        strlist_add(&known, (*scheduler)->name);
        if (name && strcasecmp(name, (*scheduler)->name) == 0)
            return system;
        if (name || !program_is_installed(system->program, env_get(env, "PATH")))
            continue;
        if (env_get(env, system->site_variable))
            return system;
        if (!first_installed || first_installed->runs_inside_others)
            first_installed = system;
    }
    if (first_installed)
        return first_installed;
    AUTO_FREE char *names = strlist_join(&known, ", ");
    if (name)
        fail(error, EXIT_USAGE, "cannot submit to \"%s\"\n  batch.system is one of %s", name,
             names);
    else
        fail(error, EXIT_INTERNAL,
             "found no batch system on PATH\n  submit from a login node, or set batch.system to "
             "one of %s",
             names);
    return NULL;
}

const char *batch_queue_name(const struct batch_system *system)
{
    const struct scheduler *const *scheduler = schedulers;
    while ((*scheduler)->batch != system)
        scheduler++;
    return (*scheduler)->name;
}

/* Sites add lines of their own to the answer, which come before the id. */
static char *find_id(const struct batch_system *system, const char *marker, const char *answer)
{
    SCOPED(strlist) lines = strlist_of_pieces(answer, "\n");
    if (!marker)
        marker = system->id_marker ? system->id_marker : "";
    for (int i = lines.count - 1; i >= 0; i--) {
        char *own = system->read_id ? system->read_id(lines.items[i]) : NULL;
        if (own)
            return own;
        if (system->read_id || !text_starts_with(lines.items[i], marker))
            continue;
        const char *id = lines.items[i] + strlen(marker);
        if (*id >= '0' && *id <= '9')
            return xstrndup(id, strcspn(id, system->id_enders));
    }
    return NULL;
}

char *batch_queue_read_new_id(const struct batch_system *system, const char *answer)
{
    return find_id(system, system->requeue_id_marker, answer);
}

char *batch_queue_submit(const struct batch_system *system, const char *script,
                         const struct strlist *env, struct error *error)
{
    SCOPED(strlist) job_env = strlist_copy(env->items);
    if (system->drop_rival_variables)
        system->drop_rival_variables(script, &job_env);
    SCOPED(buffer) out = {0};
    SCOPED(buffer) err = {0};
    struct program_call call = {.argv = (char *const *)system->submit,
                                .env = job_env.items,
                                .input = script,
                                .time_limit = NEVER,
                                .out = &out,
                                .err = &err};
    int code = program_run(&call, error);
    if (code < 0)
        return NULL;
    fputs(buffer_text(&err), stderr);
    char *id = code == 0 ? find_id(system, NULL, buffer_text(&out)) : NULL;
    if (id)
        return id;
    fputs(buffer_text(&out), stderr);
    fail(error, EXIT_INTERNAL,
         "%s %s\n  dlaunch submit --dry-run shows the script that it was given", system->submit[0],
         code ? "refused the job" : "printed no job id");
    return NULL;
}

/* Runs one of the system's commands, followed by `id` unless that is NULL. If the command fails,
 * `error` has the first line of its answer. */
static int run_command(const struct batch_system *system, const char *const *command,
                       const char *id, struct buffer *answer, struct error *error)
{
    SCOPED(strlist) argv = strlist_copy((char *const *)command);
    STRLIST_ADD(&argv, id);
    SCOPED(strlist) env = strlist_copy(environ);
    env_unset_matching(&env, system->misleading_variables);
    struct program_call call = {.argv = argv.items,
                                .env = env.items,
                                .time_limit = QUERY_TIME_LIMIT,
                                .out = answer,
                                .err = answer};
    int code = program_run(&call, error);
    const char *said = buffer_text(answer);
    return code > 0 ? fail(error, EXIT_INTERNAL, "%.*s", (int)strcspn(said, "\n"), said) : code;
}

/* The answer for an array has a line for each task. The array lives while any task does, so the
 * signs of running and waiting are looked for first. */
static struct queue_news read_news(const struct batch_system *system, const char *answer,
                                   bool answered)
{
    if (answered && !*answer)
        return queue_news_of_no_job;
    if (answered && strstr(answer, system->running_sign))
        return (struct queue_news){QUEUE_RUNNING, NULL};
    if (answered && text_contains_any(answer, system->waiting_signs))
        return (struct queue_news){QUEUE_WAITING, NULL};
    if (answered && system->closing_sign && strstr(answer, system->closing_sign))
        return (struct queue_news){QUEUE_CLOSING, NULL};
    for (const struct batch_ending *ending = system->endings; ending->sign; ending++)
        if (strstr(answer, ending->sign))
            return (struct queue_news){ending->kind == ENDING_HELD ? QUEUE_WAITING : QUEUE_LEFT,
                                       ending};
    return (struct queue_news){answered ? QUEUE_WAITING : QUEUE_UNKNOWN, NULL};
}

struct queue_news batch_queue_ask(const struct batch_system *system, const char *id,
                                  struct error *error)
{
    SCOPED(buffer) answer = {0};
    bool answered = run_command(system, system->query, id, &answer, error) == 0;
    return read_news(system, buffer_text(&answer), answered);
}

int batch_queue_ask_about_all(const struct batch_system *system, struct strlist *lines,
                              struct error *error)
{
    SCOPED(buffer) answer = {0};
    if (run_command(system, system->query_all, NULL, &answer, error) < 0)
        return -1;
    strlist_split(lines, buffer_text(&answer), "\n");
    return 0;
}

struct queue_news batch_queue_pick_news(const struct batch_system *system,
                                        const struct strlist *lines, const char *id,
                                        double *queued_at)
{
    AUTO_FREE char *start = xasprintf("%s ", id);
    SCOPED(buffer) states = {0};
    for (int i = 0; i < lines->count; i++)
        if (text_starts_with(lines->items[i], start))
            buffer_printf(&states, "%s\n", lines->items[i] + strlen(start));
    const char *time = text_after(buffer_text(&states), "@");
    *queued_at = time ? strtod(time, NULL) : 0;
    return read_news(system, buffer_text(&states), true);
}

int batch_queue_is_submission(const struct batch_system *system, const char *id,
                              const char *submission_id, struct error *error)
{
    if (!system->query_mark)
        return true;
    /* The exit code says nothing, since scontrol exits with 0 when it fails. */
    SCOPED(buffer) answer = {0};
    run_command(system, system->query_mark, id, &answer, error);
    const char *said = buffer_text(&answer);
    AUTO_FREE char *mark = xasprintf("%s=%s", SUBMISSION_VARIABLE, submission_id);
    if (strstr(said, mark))
        return true;
    if (text_contains_any(said, system->mark_answer_signs))
        return false;
    return fail(error, EXIT_INTERNAL,
                "cannot tell whether the batch system's job %s is still the one that dlaunch "
                "submitted: %.*s",
                id, (int)strcspn(said, "\n"), *said ? said : "no answer");
}

char *batch_queue_cluster(const struct batch_system *system)
{
    SCOPED(buffer) answer = {0};
    if (!system->query_cluster)
        return xstrdup("");
    if (run_command(system, system->query_cluster, NULL, &answer, &(struct error){0}) < 0)
        return NULL;
    const char *name = text_after(buffer_text(&answer), system->cluster_marker);
    if (name)
        name += strspn(name, "= ");
    return name ? xstrndup(name, strcspn(name, "\n")) : NULL;
}

int batch_queue_cancel(const struct batch_system *system, const char *id, bool only_waiting,
                       struct error *error)
{
    SCOPED(buffer) answer = {0};
    return run_command(system, only_waiting ? system->cancel_waiting : system->cancel, id, &answer,
                       error);
}

char *batch_queue_cancel_line(const struct batch_system *system, const char *id)
{
    SCOPED(strlist) words = strlist_copy((char *const *)system->cancel);
    strlist_add(&words, id);
    return shell_join(&words);
}

/* The file is opened anew each time, which makes a network file system look for new data. */
static void show_new_output(struct queued_job *job)
{
    AUTO_CLOSE int fd = open(job->output, O_RDONLY | O_CLOEXEC);
    char chunk[64 * 1024];
    ssize_t length;
    while ((length = pread(fd, chunk, sizeof(chunk), job->output_shown)) > 0) {
        write_fully(STDOUT_FILENO, chunk, (size_t)length);
        job->output_shown += length;
    }
}

/* -1 until the script has written it. */
static int recorded_exit_code(const struct queued_job *job)
{
    SCOPED(buffer) content = {0};
    int code = -1;
    if (file_read(job->status_file, BUFSIZ, &content, &(struct error){0}) == 0 &&
        content.length > 0 && content.data[content.length - 1] == '\n') {
        content.data[content.length - 1] = '\0';
        text_to_int(content.data, 0, UCHAR_MAX, &code);
    }
    return code;
}

/* NULL while the job is in the queue, and while the scheduler does not answer. */
static const struct batch_ending *ask_for_ending(const struct queued_job *job)
{
    struct error error;
    struct queue_news news = batch_queue_ask(job->system, job->id, &error);
    if (news.state == QUEUE_UNKNOWN)
        warn_user("still waiting, but cannot get the state of job %s: %s", job->id, error.text);
    return news.ending;
}

int batch_queue_wait(struct queued_job *job, struct error *error)
{
    AUTO_CLOSE int signals = signals_watch((int[]){SIGINT, SIGTERM, SIGHUP, SIGPIPE, 0});
    double interval = FIRST_QUERY_INTERVAL;
    double next_query = clock_now() + interval;
    for (;;) {
        /* The output is read last, so that nothing that the job wrote before its end is missed. */
        const struct batch_ending *ending = NULL;
        if (clock_now() >= next_query) {
            ending = ask_for_ending(job);
            interval = MIN(interval * QUERY_BACKOFF, LONGEST_QUERY_INTERVAL);
            next_query = clock_now() + interval;
        }
        int code = recorded_exit_code(job);
        show_new_output(job);
        if (code >= 0)
            return code;
        if (ending)
            return fail(error, EXIT_INTERNAL, "job %s %s, and left no exit code", job->id,
                        ending->meaning);

        poll(&(struct pollfd){.fd = signals, .events = POLLIN}, 1,
             clock_poll_timeout(clock_now() + FILE_INTERVAL));
        int signal = signals_next(signals);
        if (signal) {
            AUTO_FREE char *cancel = batch_queue_cancel_line(job->system, job->id);
            return fail(error, EXIT_SIGNAL_BASE + signal,
                        "stopped waiting, but job %s is still queued or running\n"
                        "  to end it: %s",
                        job->id, cancel);
        }
    }
}
