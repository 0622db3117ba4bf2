#include "sweep/run_sweep.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "run/output/logs.h"
#include "run/prepare/job_hosts.h"
#include "run/prepare/job_setup.h"
#include "sweep/checks.h"
#include "sweep/conductor.h"
#include "sweep/pool.h"
#include "sweep/questions.h"
#include "sweep/resume.h"
#include "util/address.h"
#include "util/file.h"
#include "util/process.h"
#include "util/text.h"

struct sweep_run {
    const struct sweep *sweep;
    struct sweep_options options;
    struct listing listing;
    struct sweep_setting setting;
    struct sweep_record *record;
    struct earlier_sweep earlier;
    char *text;
    struct job *pool_job;
    struct allocation allocation;
};

static void sweep_run_clear(struct sweep_run *run)
{
    listing_clear(&run->listing);
    sweep_setting_clear(&run->setting);
    sweep_record_destroy(run->record);
    earlier_sweep_clear(&run->earlier);
    free(run->text);
    job_destroy(run->pool_job);
    allocation_clear(&run->allocation);
}

/* With setup_shell, the script also gives the ranks their folder and their arguments. */
bool sweep_has_one_setup(const struct sweep *sweep)
{
    return !sweep_varies(sweep, NAMES("setup*")) && sweep->shapes->job->setup_shell.count == 0;
}

static void add_named_in_value(struct strlist *paths, const struct node *value, const char *workdir)
{
    SCOPED(strlist) words = strlist_of_pieces(value->text ? value->text : "", " \t\n'\"=;");
    for (int i = 0; i < words.count; i++) {
        AUTO_FREE char *path = path_join(workdir, words.items[i]);
        if (!path_is_folder(path))
            strlist_add(paths, path);
    }
    for (int i = 0; i < value->count; i++)
        add_named_in_value(paths, value->children[i], workdir);
}

char *sweep_take_snapshot(const struct sweep *sweep, const char *job_file, const char *id,
                          struct error *error)
{
    const struct job *job = sweep->shapes->job;
    SCOPED(strlist) named = {0};
    snapshot_list_named(job, &named);
    FOR_EACH (column, sweep->columns, sweep->column_count) {
        bool is_path = column_matches(column, NAMES("*workdir", "input"));
        bool is_command = column_matches(column, NAMES("*command"));
        for (int i = 0; i < column->count; i++) {
            const struct node *value = column->values[i];
            char *path = value && is_path && value->text
                             ? source_resolve_path(value->location.source, value->text, error)
                             : NULL;
            if (path)
                strlist_add_owned(&named, path);
            else if (value && is_command)
                add_named_in_value(&named, value, job->roles->workdir);
        }
    }
    const char *workdir =
        sweep_varies(sweep, NAMES("workdir")) ? sweep->request.folder : job->roles->workdir;
    AUTO_FREE char *folder = snapshot_folder_of(workdir, job_file, &named);
    return snapshot_take(folder, &named, job->output.dir, id, error);
}

static int take_over_earlier(struct sweep_run *run, struct error *error)
{
    const struct job *job = run->sweep->shapes->job;
    if (run->options.resumes && !job->output.dir)
        return fail(error, EXIT_USAGE,
                    "--resume needs the records in output.dir, but the job has none\n"
                    "  set output.dir, so that the next run can be resumed");
    run->earlier = resume_find((struct resume_search){
        job, &run->listing.entry, run->options.job_file, run->text, run->options.resumes});
    const char *folder = run->earlier.folder;
    if (!folder && run->options.resumes)
        tell_user("%s holds no earlier sweep of this name, so every variant runs", job->output.dir);
    if (!folder)
        return 0;
    if (record_open(run->record, folder, error) < 0 ||
        resume_take_over(run->record, folder, error) < 0)
        return -1;
    tell_user("resuming the sweep in %s: %d of %d variants have succeeded", folder,
              run->record->counts[VARIANT_SUCCEEDED], run->sweep->count);
    return 0;
}

/* A sweep that was killed has left its results in its snapshot. They must reach the project even if
 * no variant will run from that snapshot again. A file that conflicts with the project's stays
 * where it is, and must not keep the sweep from ever resuming. */
static void move_earlier_results(const struct sweep_run *run)
{
    int succeeded = run->record->counts[VARIANT_SUCCEEDED];
    bool is_entered_again = succeeded > 0 && succeeded < run->sweep->count;
    if (!run->earlier.snapshot || is_entered_again)
        return;
    AUTO_FREE char *code = path_join(run->earlier.snapshot, "code");
    if (!path_is_folder(code))
        return;
    SCOPED(snapshot_run) earlier = {0};
    struct error failure;
    if (snapshot_enter(&earlier, run->earlier.snapshot, run->listing.task, &failure) < 0 ||
        snapshot_leave(&earlier, &failure) < 0)
        warn_user("%s", failure.text);
}

/* Variants that have succeeded bind the rest to their code. */
static int settle_code(struct sweep_run *run, struct error *error)
{
    move_earlier_results(run);
    const struct job *job = run->sweep->shapes->job;
    struct sweep_setting *setting = &run->setting;
    int succeeded = run->record->counts[VARIANT_SUCCEEDED];
    AUTO_FREE char *path = snapshot_of_submission();
    if (succeeded == run->sweep->count)
        return 0;
    if (!job->snapshot) {
        if (job->output.dir)
            setting->revision = git_revision(job->roles->workdir);
        const char *before = run->earlier.revision.commit;
        if (succeeded > 0 && *before && strcmp(before, setting->revision.commit) != 0)
            warn_user(
                "the variants that have succeeded ran commit %.12s, but the code has changed since",
                before);
        return 0;
    }
    if (succeeded > 0 && run->earlier.snapshot) {
        if (path && strcmp(path, run->earlier.snapshot) != 0)
            snapshot_remove(path);
        replace_text(&path, run->earlier.snapshot);
        tell_user(
            "the remaining variants run from the same snapshot, so your later edits are not used");
    }
    if (!path && !(path = sweep_take_snapshot(run->sweep, setting->job_file, setting->id, error)))
        return -1;
    if (snapshot_enter(&setting->snapshot, path, run->listing.task, error) < 0)
        return -1;
    setting->revision = setting->snapshot.revision;
    snapshot_redirect_search_paths(&setting->snapshot);
    return 0;
}

static int run_setup(struct sweep_run *run, struct error *error)
{
    run->setting.has_run_setup = sweep_has_one_setup(run->sweep);
    if (!run->setting.has_run_setup)
        return 0;
    AUTO(job) *job = sweep_load_variant(run->sweep, 0, error);
    if (!job)
        return -1;
    if (sweep_varies(run->sweep, NAMES("workdir")))
        replace_text(&job->roles->workdir, run->sweep->request.folder);
    snapshot_redirect_job(&run->setting.snapshot, job);
    if (job_setup_apply_for_report(job, error) < 0)
        return -1;
    strlist_extend(&run->setting.setup_exports, job->setup_exports.items);
    return 0;
}

static int find_hosts(struct sweep_run *run, struct error *error)
{
    SCOPED(strlist) env = strlist_copy(environ);
    struct job *job = run->pool_job = pool_job_create(run->sweep, error);
    if (!job || hosts_resolve(job, &env, &run->allocation, error) < 0)
        return -1;
    strlist_extend(&job->setup_exports, run->setting.setup_exports.items);
    strlist_extend(&job->forward_env, run->setting.setup_exports.items);
    job->placement.oversubscribe = run->sweep->shapes->job->placement.oversubscribe;
    hosts_warn_of_unused_setup(run->sweep->shapes->job, &run->allocation);
    run->setting.interface = xstrdup_or_null(job->network.interface);
    run->setting.scope = sharing_scope_of(&run->allocation);
    run->setting.warn_signal = run->allocation.warn_signal;
    return 0;
}

static int begin_record(struct sweep_run *run, struct error *error)
{
    const struct job *job = run->sweep->shapes->job;
    if (!job->output.dir)
        return 0;
    if (!run->record->folder) {
        AUTO_FREE char *folder =
            logs_make_folder(job->output.dir, job->name, run->setting.id, error);
        if (!folder || record_open(run->record, folder, error) < 0)
            return -1;
    }
    run->setting.folder = xstrdup(run->record->folder);
    run->listing.entry.logs = xstrdup(run->record->folder);
    if (record_save_sweep(run->record, run->text, error) < 0)
        return -1;
    return resume_note_run(run->record->folder, &run->listing.entry, run->setting.snapshot.path,
                           &run->setting.revision, error);
}

static void judge(const struct conductor *conductor, struct error *result)
{
    const struct sweep_record *record = conductor->record;
    AUTO_FREE char *counts = table_describe_counts(record);
    int signal = conductor->stop_signal ? conductor->stop_signal : conductor->warning;
    int first = 0;
    while (first < record->sweep->count && record->variants[first].state != VARIANT_FAILED &&
           record->variants[first].state != VARIANT_STOPPED)
        first++;
    *result = (struct error){0};
    if (record->counts[VARIANT_SUCCEEDED] == record->sweep->count)
        return;
    if (signal && record->counts[VARIANT_STOPPED] + record->counts[VARIANT_WAITING] > 0) {
        fail(result, EXIT_SIGNAL_BASE + signal, "interrupted by %s; %s", signal_name(signal),
             counts);
    } else if (first < record->sweep->count) {
        const struct variant *entry = &record->variants[first];
        fail(result, entry->exit_code ? entry->exit_code : EXIT_INTERNAL, "%s\n  variant %d: %s",
             counts, first, entry->cause ? entry->cause : "it was stopped");
    } else {
        fail(result, EXIT_INTERNAL, "%s\n  too few hosts are left for the remaining variants",
             counts);
    }
    if (record->folder)
        error_append(result, "\n  --resume runs the variants that have not succeeded");
}

static void print_table(const struct sweep_run *run)
{
    SCOPED(buffer) text = {0};
    if (run->options.format == TABLE_CSV)
        table_write_csv(&text, run->record);
    else if (run->options.format == TABLE_JSON)
        table_write_json(&text, run->record);
    else
        table_write_text(&text, run->record, ALL_VARIANTS);
    fputs(buffer_text(&text), stdout);
    fflush(stdout);
}

/* The snapshot stays for as long as the sweep could be resumed. */
static void leave_snapshot(struct sweep_run *run, struct error *result)
{
    struct snapshot_run *snapshot = &run->setting.snapshot;
    struct error failure;
    if (!snapshot->path)
        return;
    if (snapshot_leave(snapshot, &failure) < 0)
        run_add_failure(result, &failure);
    else if ((!result->exit_code || !run->record->folder) && !run->listing.task)
        snapshot_remove(snapshot->path);
    free(TAKE(snapshot->path));
}

static void conclude(struct sweep_run *run, const struct conductor *conductor, struct error *result)
{
    judge(conductor, result);
    struct error failure;
    if (run->record->folder &&
        (record_flush(run->record, &failure) < 0 || table_save(run->record, &failure) < 0))
        run_add_failure(result, &failure);
    leave_snapshot(run, result);

    struct listing *listing = &run->listing;
    listing->entry.warned = conductor->warning;
    listing->interrupted = conductor->stop_signal;
    listing_end(listing, result->exit_code ? result : NULL);
    AUTO_FREE char *last_round = listing_explain_last_round(listing);
    listing_advise_batch_script(listing, conductor->has_got_on
                                             ? last_round
                                             : "no variant has succeeded or saved in this round");
}

static bool stop_variant(void *conductor, int variant)
{
    return conductor_stop_variant(conductor, variant);
}

static int conduct(struct sweep_run *run, struct error *result)
{
    struct sweep_setting *setting = &run->setting;
    char *shared_folder = setting->folder ? setting->folder : run->sweep->request.folder;
    struct stat folder = {0};
    stat(shared_folder, &folder);
    AUTO(loop) *loop = loop_create();
    SCOPED(conductor)
    conductor = {.record = run->record,
                 .setting = setting,
                 .hosts = {.sweep = run->sweep,
                           .job = run->pool_job,
                           .allocation = &run->allocation,
                           .loop = loop,
                           .orders = {.setting = *setting,
                                      .text = agent_orders_can_hold(run->text) ? run->text : NULL,
                                      .shared_folder = shared_folder,
                                      .inode = folder.st_ino}}};
    run->listing.entry.hosts = run->pool_job->hosts.count;
    AUTO(questions) *questions = questions_create((struct questions_subject){
        run->record, &run->listing, run->pool_job, loop, stop_variant, &conductor});
    if (run->record->counts[VARIANT_WAITING] > 0 && conductor_run(&conductor, result) < 0)
        return -1;
    conclude(run, &conductor, result);
    /* The table may wait long for its reader, and a signal must be able to end that. */
    questions_destroy(TAKE(questions));
    sigset_t only_pipe = signals_block((int[]){SIGPIPE, SIGUSR1, SIGUSR2, SIGXFSZ, 0});
    if (!conductor.stop_signal)
        sigprocmask(SIG_SETMASK, &only_pipe, NULL);
    print_table(run);
    if (result->exit_code)
        error_print(result);
    if (setting->folder)
        tell_user("the table and the logs are in %s", setting->folder);
    return result->exit_code;
}

int run_sweep(const struct sweep *sweep, struct sweep_options options, struct error *error)
{
    const struct job *job = sweep->shapes->job;
    SCOPED(strlist) env = strlist_copy(environ);
    if (sweep_check(sweep, error) < 0 || sweep_check_stdin(sweep, options.job_file, error) < 0)
        return -1;
    if (job->hosts.count == 0 && allocation_stand_by(&env))
        return 0;
    SCOPED(sweep_run) run = {.sweep = sweep, .options = options, .record = record_create(sweep)};
    listing_begin(&run.listing, job);
    run.listing.entry.variants = sweep->count;
    bool shares_terminal =
        isatty(STDERR_FILENO) && (isatty(STDOUT_FILENO) || options.format != TABLE_TEXT);
    run.setting = (struct sweep_setting){.id = xstrdup(run.listing.entry.id),
                                         .name = xstrdup(job->name),
                                         .host = xstrdup(this_host_name()),
                                         .job_file = xstrdup_or_null(options.job_file),
                                         .report_bindings = options.report_bindings,
                                         .has_progress_line = isatty(STDERR_FILENO),
                                         .wipes_stdout_too = shares_terminal,
                                         .keeps_stdout_clear = options.format != TABLE_TEXT};
    speak_about(run.setting.has_progress_line ? "\r\033[K" : "", "");
    run.text = sweep_to_text(sweep, error);
    bool is_ready = run.text && take_over_earlier(&run, error) == 0 &&
                    settle_code(&run, error) == 0 && run_setup(&run, error) == 0 &&
                    find_hosts(&run, error) == 0 && begin_record(&run, error) == 0;
    int result = is_ready ? conduct(&run, error) : -1;
    if (result < 0)
        leave_snapshot(&run, error);
    listing_end(&run.listing, result ? error : NULL);
    return result;
}
