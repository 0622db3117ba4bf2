#include "batch/script.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>

#include "batch/request.h"
#include "schedulers/scheduler.h"
#include "snapshot/snapshot.h"
#include "util/env.h"
#include "util/file.h"
#include "util/process.h"
#include "util/text.h"

enum { LAYOUT_LIMIT = 64 << 20, SECONDS_TO_REQUEUE = 10 };

const char *batch_find_extra(const struct job *job, const char *const *patterns)
{
    const struct strlist *extra = &job->batch.extra;
    for (; patterns && *patterns; patterns++)
        for (int i = 0; i < extra->count; i++)
            if (fnmatch(*patterns, extra->items[i], 0) == 0)
                return extra->items[i];
    return NULL;
}

static bool is_array(const struct batch_script *script)
{
    return batch_find_extra(script->job, script->system->array.options) != NULL;
}

bool batch_script_has_tasks(const struct batch_script *script)
{
    const struct batch_system *system = script->system;
    return system->array.options
               ? is_array(script)
               : batch_find_extra(script->job, system->unfollowable_options) != NULL;
}

/* Whether the script itself queues the job again after the warning. */
static bool requeues(const struct batch_script *script)
{
    return script->job->batch.warn_signal && script->job->batch.requeue;
}

/* Whether it does so after a preemption. */
static bool requeues_when_preempted(const struct batch_script *script)
{
    return script->job->batch.requeue && script->system->preempted_test;
}

/* Either way, dlaunch tells the script in a file what speaks against another round. */
static bool takes_advice(const struct batch_script *script)
{
    return requeues(script) || requeues_when_preempted(script);
}

/* The job's id, as a word of the script. The caller frees it. */
static char *id_word(const struct batch_script *script)
{
    return is_array(script) ? xasprintf("\"%s\"", script->system->array.id_word)
                            : xasprintf("\"$%s\"", script->system->id_variable);
}

char *batch_script_output_stem(const struct batch_script *script)
{
    const char *stated = script->job->batch.output;
    if (stated && stated[strlen(stated) - 1] != '/' && !path_is_folder(stated))
        return NULL;
    const char *folder = stated ? stated : script->folder;
    AUTO_FREE char *name = batch_plain_name(script->job);
    return xasprintf("%s%s%s-", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", name);
}

char *batch_script_output_path(const struct batch_script *script, const char *job_id)
{
    AUTO_FREE char *stem = batch_script_output_stem(script);
    return stem ? xasprintf("%s%s.out", stem, job_id) : xstrdup(script->job->batch.output);
}

char *batch_script_describe_output(const struct batch_script *script, const char *job_id)
{
    /* PBS calls an array "12[].server", and puts each task's index between the brackets. */
    const char *gap = strstr(job_id, "[]");
    AUTO_FREE char *id = gap ? xasprintf("%.*s[*%s", (int)(gap - job_id), job_id, gap + 1)
                             : xasprintf("%s%s", job_id, is_array(script) ? "_*" : "");
    return batch_script_output_path(script, id);
}

/* Each system gives its own meaning to some characters in a path. The shell can take any. */
static bool redirects_output(const struct batch_script *script)
{
    AUTO_FREE char *path = batch_script_output_path(script, "");
    return !script->system->id_pattern || !batch_text_is_plain(path);
}

static int add_directives(struct buffer *out, const struct batch_script *script,
                          const struct batch_request *request, struct error *error)
{
    const struct batch_system *system = script->system;
    const char *id = is_array(script) ? system->array.id_pattern : system->id_pattern;
    AUTO_FREE char *output =
        redirects_output(script) ? xstrdup("/dev/null") : batch_script_output_path(script, id);
    SCOPED(strlist) directives = {0};
    if (batch_directives_list(request, system, output, &directives, error) < 0)
        return -1;
    if (script->is_listed && system->mark_option)
        strlist_addf(&directives, "%s%s=%s", system->mark_option, SUBMISSION_VARIABLE, script->id);
    buffer_add_text(out, "#!/bin/bash\n");
    for (int i = 0; i < directives.count; i++)
        buffer_printf(out, "%s %s\n", system->prefix, directives.items[i]);
    return 0;
}

/* `text` becomes one word on one line: some systems obey a directive even in the middle of a quoted
 * string. */
static void add_word(struct buffer *out, const char *before, const char *text, const char *after)
{
    AUTO_FREE char *quoted = shell_quote(text);
    buffer_add_text(out, before);
    for (const char *c = quoted; *c; c++)
        if (*c == '\n' || *c == '\r')
            buffer_printf(out, "'$'\\%c''", *c == '\n' ? 'n' : 'r');
        else
            buffer_add(out, c, 1);
    buffer_add_text(out, after);
}

static void add_redirection(struct buffer *out, const struct batch_script *script)
{
    AUTO_FREE char *stem = batch_script_output_stem(script);
    add_word(out, "exec >>", stem ? stem : script->job->batch.output, "");
    AUTO_FREE char *id = id_word(script);
    if (stem)
        buffer_printf(out, "%s.out", id);
    buffer_add_text(out, " 2>&1 || end_job 125\n");
}

/* Named hosts are required ones, so a job that avoided one of them would never start. */
static bool avoids_retired_hosts(const struct batch_script *script)
{
    return script->system->avoid_command && batch_job_outlives_hosts(script->job) &&
           !script->job->hosts.count;
}

/* The ranks may queue the job again themselves, as Lightning's do, and so may an operator. */
static bool watches_for_requeue(const struct batch_script *script)
{
    return script->system->requeued_test &&
           (script->status_file || script->job->batch.requeue || avoids_retired_hosts(script));
}

static void add_requeue_functions(struct buffer *out, const struct batch_script *script)
{
    AUTO_FREE char *id = id_word(script);
    buffer_printf(out, "\nis_requeued() {\n  local job=%s\n  %s\n}\n", id,
                  script->system->requeued_test);
    buffer_printf(out, "requeue() {\n  local job=%s\n  %s\n}\n", id,
                  script->system->requeue_command);
    buffer_add_text(out, "end_round() {\n");
    if (avoids_retired_hosts(script))
        buffer_printf(out,
                      "  local job=%s hosts\n"
                      "  hosts=$(cat \"$retired_file\" 2>/dev/null)\n"
                      "  rm -f \"$retired_file\"\n"
                      "  [[ $hosts ]] && %s &&\n"
                      "    echo \"dlaunch: the next round of the job will not use $hosts\" >&2\n",
                      id, script->system->avoid_command);
    buffer_add_text(out, "  exit \"$1\"\n}");
}

/* A function and not an EXIT trap, which batch.setup may replace with its own. */
static void add_end_function(struct buffer *out, const struct batch_script *script)
{
    const char *exit_command = script->system->exit_command;
    if (watches_for_requeue(script))
        add_requeue_functions(out, script);
    buffer_add_text(out, "\nend_job() {\n");
    if (watches_for_requeue(script))
        buffer_add_text(out, "  trap '' TERM\n  is_requeued && end_round \"$1\"\n");
    if (avoids_retired_hosts(script))
        buffer_add_text(out, "  rm -f \"$retired_file\"\n");
    if (script->status_file) {
        add_word(out, "  local file=", script->status_file, "\n");
        buffer_add_text(out, "  [[ -e $file ]] && echo \"$1\" >|\"$file\"\n");
    }
    buffer_printf(out, "  %s\n}\n", exit_command ? exit_command : "exit \"$1\"");
}

static void add_preamble(struct buffer *out, const struct batch_script *script)
{
    add_end_function(out, script);
    buffer_add_text(out, "trap 'end_job 143' TERM INT HUP\n"
                         "trap : USR1 USR2\n");
    if (redirects_output(script) || script->system->output_lags)
        add_redirection(out, script);
    add_word(out, "cd ", script->folder, " || end_job 125\n");
    if (script->system->preamble)
        buffer_printf(out, "%s\n", script->system->preamble);
    for (int i = 0; i < script->env->count; i++)
        if (env_matches(script->env->items[i], script->system->lost_variables))
            add_word(out, "export ", script->env->items[i], "\n");
}

/* If the system does not count the rounds, each round leaves the next one's number in a file. */
static void add_round_file(struct buffer *out, const struct batch_script *script)
{
    AUTO_FREE char *stem = batch_script_output_stem(script);
    AUTO_FREE char *folder = stem ? xstrndup(stem, (size_t)(strrchr(stem, '/') - stem)) : NULL;
    AUTO_FREE char *path =
        xasprintf("%s/.dlaunch-round-%s", folder ? folder : script->folder, script->id);
    add_word(out, "round_file=", path, "");
    if (script->system->task_variable)
        buffer_printf(out, "\"-$%s\"", script->system->task_variable);
    buffer_add_text(out, "\n[[ -e $round_file ]] && read -r " ROUND_VARIABLE " <\"$round_file\" && "
                         "rm \"$round_file\"\nexport " ROUND_VARIABLE "\n");
}

/* The ranks or the scheduler may have queued the job again without asking the script. */
static void add_round_check(struct buffer *out, const struct batch_script *script)
{
    int most = script->job->batch.max_rounds;
    const char *counter = script->system->round_variable;
    if (!counter && requeues(script))
        add_round_file(out, script);
    if (counter && most)
        buffer_printf(out,
                      "if ((${%s:-0} >= %d)); then\n"
                      "  echo 'dlaunch: not started again, since batch.max_rounds is %d' >&2\n"
                      "  end_job 125\nfi\n",
                      counter, most, most);
}

static void add_setup(struct buffer *out, const struct strlist *setup)
{
    if (setup->count == 0)
        return;
    /* Only the first word is shown, since other users may be able to read the job's output. */
    buffer_add_text(out, "\ntrap 'echo \"dlaunch: batch.setup failed at: "
                         "${BASH_COMMAND%%[ =]*} ...\" >&2; end_job 125' ERR\n");
    for (int i = 0; i < setup->count; i++)
        buffer_printf(out, "%s\n", setup->items[i]);
    buffer_add_text(out, "trap - ERR\nset +eu\n");
}

/* Ends a command with `redirection`, a here-document that holds `text`, and then `rest`. */
static void add_document(struct buffer *out, const char *redirection, const char *text,
                         const char *rest)
{
    SCOPED(buffer) end = {0};
    buffer_add_text(&end, "END_OF_FILE");
    while (strstr(text, buffer_text(&end)))
        buffer_add_text(&end, "_");
    bool ends_line = *text && text[strlen(text) - 1] == '\n';
    buffer_printf(out, " %s<<'%s'%s\n%s%s%s\n", redirection, buffer_text(&end), rest, text,
                  ends_line ? "" : "\n", buffer_text(&end));
}

/* In a file with no name, since a pipe could be read only once. */
static int add_layout(struct buffer *out, const char *path, struct error *error)
{
    SCOPED(buffer) content = {0};
    if (file_read(path, LAYOUT_LIMIT, &content, error) < 0)
        return -1;
    /* sbatch refuses a script with DOS line ends; in JSON they are only white space. */
    for (char *c = content.data; (c = strchr(c, '\r'));)
        *c = ' ';
    buffer_add_text(out,
                    "\nlayout_copy=$(mktemp) && exec 4<\"$layout_copy\" && cat >|\"$layout_copy\"");
    add_document(out, "", buffer_text(&content), " && rm \"$layout_copy\" || end_job 125");
    return 0;
}

static const char *short_name(int signal)
{
    return signal_name(signal) + strlen("SIG");
}

/* The job is read from a descriptor, so that its `env` is in no file and no command line. */
static int add_launch(struct buffer *out, const struct batch_script *script, struct error *error)
{
    struct job job = *script->job;
    char layout_path[] = "/dev/fd/4";
    if (job.placement.layout) {
        if (add_layout(out, job.placement.layout, error) < 0)
            return -1;
        job.placement.layout = layout_path;
    }
    AUTO_FREE char *yaml = script->sweep ? xstrdup(script->sweep) : job_to_yaml(&job, error);
    if (!yaml)
        return -1;
    buffer_add_text(out, "\n");
    if (takes_advice(script))
        buffer_add_text(out,
                        "# dlaunch replaces this reason, or empties the file.\n"
                        "requeue_file=$(mktemp)\n"
                        "echo 'dlaunch ended before the ranks could save' >|\"$requeue_file\"\n");
    if (avoids_retired_hosts(script))
        buffer_printf(out, "retired_file=$(mktemp)\n%s=$retired_file ", RETIRED_FILE_VARIABLE);
    if (takes_advice(script))
        buffer_printf(out, "%s=$requeue_file ", REQUEUE_FILE_VARIABLE);
    if (requeues(script) && job.batch.max_rounds)
        buffer_printf(out, "%s=%d ", MAX_ROUNDS_VARIABLE, job.batch.max_rounds);
    if (script->is_listed)
        buffer_printf(out, "%s=%s ", SUBMISSION_VARIABLE, script->id);
    if (job.batch.warn_signal)
        buffer_printf(out, "%s=%s ", WARN_SIGNAL_VARIABLE, short_name(job.batch.warn_signal));
    if (script->snapshot)
        add_word(out, SNAPSHOT_VARIABLE "=", script->snapshot, " ");
    add_word(out, "", script->dlaunch, script->tunes ? " tune" : " run");
    for (int i = 0; i < script->flags->count; i++)
        add_word(out, " ", script->flags->items[i], "");
    buffer_add_text(out, " /dev/fd/3");
    /* The rest of `batch` is for the script, but the hosts must know that a round can follow. */
    AUTO_FREE char *document = xasprintf(
        "%s%s", yaml, job.batch.requeue && !script->sweep ? "batch: {requeue: true}\n" : "");
    add_document(out, "3", document, " &");
    buffer_add_text(out, "dlaunch=$! warned='' cancelled=''\n");
    return 0;
}

static void add_warning(struct buffer *out, const struct batch_script *script,
                        const struct batch_request *request)
{
    const struct job *job = script->job;
    const char *warning = batch_warning_signal(&job->batch);
    bool keeps_time = !script->system->sends_warning;
    buffer_add_text(out, "\n# Warn the ranks before the time limit.\n");
    /* `after SECONDS COMMAND` runs the command unless dlaunch has ended by then. */
    if (keeps_time || job->batch.requeue)
        buffer_add_text(out, "after() { timeout --foreground \"$1\" tail --pid=$dlaunch -f "
                             "/dev/null; (($? == 124)) && \"${@:2}\"; }\n");
    buffer_printf(out, "trap 'warned=yes; kill -%s $dlaunch", short_name(job->batch.warn_signal));
    /* Ranks that carry on are stopped while there is still time to queue the job again. */
    double before = job->batch.warn_before;
    if (job->batch.requeue)
        buffer_printf(out, "; after %.1f kill -ALRM $dlaunch &",
                      MAX(before / 2, before - job->grace - SECONDS_TO_REQUEUE));
    buffer_printf(out, "' %s\n", warning);
    long due = request->seconds - (long)before;
    if (keeps_time)
        buffer_printf(out, "after $((SECONDS < %ld ? %ld - SECONDS : 1)) kill -%s $$ &\n", due, due,
                      warning);
}

/* For a system that leaves it to the script to count the rounds. */
static void add_next_round(struct buffer *out, const struct batch_script *script)
{
    const struct batch_system *system = script->system;
    buffer_printf(out, "  echo $((${%s:-0} + 1)) >|\"$round_file\"%s\n", ROUND_VARIABLE,
                  script->job->batch.max_rounds ? " || end_job 125" : "");
    buffer_printf(out, "  if answer=$(%s); then\n    echo \"$answer\"\n", system->requeue_command);
    if (system->requeue_changes_id && script->new_id_file)
        add_word(out, "    echo \"$answer\" 2>/dev/null >|", script->new_id_file, "\n");
    buffer_printf(out, "    %s $status\n  fi\n", system->requeue_changes_id ? "end_job" : "exit");
    if (system->requeue_exit_code)
        buffer_printf(out, "  exit %s\n", system->requeue_exit_code);
    else
        buffer_add_text(out, "  rm -f \"$round_file\"\n");
}

static void add_requeue(struct buffer *out, const struct batch_script *script)
{
    bool can_test = script->system->requeued_test != NULL;
    buffer_printf(out, "if [[ $warned ]] && %s[[ ! $cancelled ]]; then\n  trap %s TERM\n",
                  can_test ? "! is_requeued && " : "", can_test ? "''" : "-");
    /* The job is unfinished, so it never ends with code 0. */
    buffer_add_text(
        out, "  if [[ $obstacle ]]; then\n"
             "    echo \"dlaunch: out of time; the job is not queued again: $obstacle\" >&2\n"
             "    end_job $((status ? status : 125))\n"
             "  fi\n"
             "  echo 'dlaunch: out of time; queueing the job again' >&2\n");
    if (can_test)
        buffer_add_text(out, "  requeue && end_round $status\n");
    else
        add_next_round(out, script);
    buffer_add_text(out, script->system->requeue_exit_code ? "fi\n" : "  end_job 125\nfi\n");
}

/* Slurm 22.05 takes a job that saves and exits within its GraceTime for one that has ended. A
 * preempted job comes back even if it has saved nothing, as it does when Slurm requeues it. */
static void add_requeue_after_preemption(struct buffer *out, const struct batch_script *script)
{
    AUTO_FREE char *id = id_word(script);
    buffer_printf(out, "is_preempted() {\n  local job=%s\n  %s\n}\n", id,
                  script->system->preempted_test);
    buffer_add_text(out,
                    "if [[ $status != 0 && ! $cancelled && $obstacle != '" TOLD_TO_STOP "' ]] &&");
    if (script->job->batch.max_rounds)
        buffer_printf(out, " ((${%s:-0} + 1 < %d)) &&", script->system->round_variable,
                      script->job->batch.max_rounds);
    buffer_add_text(out, " is_preempted; then\n"
                         "  trap '' TERM\n"
                         "  echo 'dlaunch: preempted; queueing the job again' >&2\n"
                         "  requeue && end_round $status\n"
                         "fi\n");
}

static void add_supervision(struct buffer *out, const struct batch_script *script,
                            const struct batch_request *request)
{
    const struct batch_spec *batch = &script->job->batch;
    /* ALRM means "stop now" to dlaunch, whereas a TERM may be the warning. */
    buffer_add_text(out, "trap 'cancelled=yes; kill -ALRM $dlaunch' TERM INT HUP\n"
                         "trap 'kill -USR1 $dlaunch' USR1\n"
                         "trap 'kill -USR2 $dlaunch' USR2\n");
    if (batch->warn_signal)
        add_warning(out, script, request);
    buffer_add_text(out, "\n# Each signal cuts a wait short.\n"
                         "while kill -0 $dlaunch; do wait $dlaunch; done 2>/dev/null\n"
                         "wait $dlaunch\n"
                         "status=$?\n"
                         "[[ $cancelled && $status == 142 ]] && status=143\n");
    if (takes_advice(script))
        buffer_add_text(out, "obstacle=$(<\"$requeue_file\")\nrm -f \"$requeue_file\"\n");
    if (requeues(script))
        add_requeue(out, script);
    if (requeues_when_preempted(script))
        add_requeue_after_preemption(out, script);
    buffer_add_text(out, "end_job $status\n");
}

static int check_followable(const struct batch_script *script, struct error *error)
{
    const char *option = batch_find_extra(script->job, script->system->unfollowable_options);
    if (option)
        return fail(error, EXIT_USAGE,
                    "--wait follows one job on this cluster, but batch.extra has \"%s\"\n"
                    "  leave out one of the two",
                    option);
    if (requeues(script) && script->system->requeue_changes_id)
        return fail(error, EXIT_USAGE,
                    "--wait cannot follow a job that this batch system requeues under a new id\n"
                    "  leave out --wait or batch.requeue");
    return 0;
}

static int check_script(const struct batch_script *script, const struct batch_request *request,
                        struct error *error)
{
    const char *option = batch_find_extra(script->job, script->system->output_options);
    if (option)
        return fail(error, EXIT_USAGE,
                    "batch.extra moves the output with \"%s\"\n  set batch.output instead", option);
    if (script->job->output.file && batch_script_has_tasks(script))
        return fail(error, EXIT_USAGE,
                    "each task of the array would empty output.file\n"
                    "  remove output.file; each task then gets its own output file");
    if (script->job->batch.max_rounds && !script->job->batch.requeue)
        return fail(error, EXIT_USAGE,
                    "batch.max_rounds does nothing without batch.requeue\n"
                    "  set batch.requeue: true, or leave out batch.max_rounds");
    if (script->job->batch.warn_signal && !script->system->sends_warning && !request->seconds)
        return fail(error, EXIT_USAGE, "batch.warn needs to know the time limit\n  set batch.time");
    option = batch_find_extra(script->job, script->system->unfollowable_options);
    if (option && script->job->batch.requeue && script->system->requeue_changes_id)
        return fail(error, EXIT_USAGE,
                    "this batch system would queue the whole array of \"%s\" again for each task\n"
                    "  leave out batch.requeue, or submit the tasks one by one",
                    option);
    return script->status_file ? check_followable(script, error) : 0;
}

char *batch_script_write(const struct batch_script *script, struct error *error)
{
    struct batch_request request;
    SCOPED(buffer) out = {0};
    if (batch_request_derive(&request, script->job, error) < 0)
        return NULL;
    /* Another job on the same hosts would disturb a tuning's measurements. */
    request.whole_hosts |= script->tunes && !job_uses_gpus(script->job);
    if (check_script(script, &request, error) < 0 ||
        add_directives(&out, script, &request, error) < 0)
        return NULL;
    add_preamble(&out, script);
    add_round_check(&out, script);
    add_setup(&out, &script->job->batch.setup);
    if (add_launch(&out, script, error) < 0)
        return NULL;
    add_supervision(&out, script, &request);
    return buffer_take(&out);
}
