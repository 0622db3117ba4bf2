#include "tune/run_tune.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "environment/variables.h"
#include "inspect/format.h"
#include "run/hosts/planning.h"
#include "run/observers/observers.h"
#include "run/prepare/context.h"
#include "run/prepare/job_hosts.h"
#include "spec/load.h"
#include "tune/choices.h"
#include "tune/openmp.h"
#include "tune/scaling.h"
#include "tune/standings.h"
#include "tune/trials.h"
#include "tune/winner_file.h"
#include "util/address.h"
#include "util/clock.h"
#include "util/duration.h"
#include "util/process.h"

/* With a budget, repeats come first after this part of the search's time. With --scaling, the
 * search gets the same part of the whole budget. */
static const double MAIN_PART = 2.0 / 3;

struct tuning {
    struct job *job;
    struct tune_options options;
    double began_at;
    char *job_text, *trial_text, *path;
    struct listing listing;
    struct sweep_setting setting;
    struct strlist env;
    struct allocation allocation;
    struct inventory *pool;
    struct tuning_site site;
    struct candidates candidates;
    struct search search;
    struct scaling scaling;
    struct trials trials;
    bool is_out_of_time;
};

static void tuning_clear(struct tuning *tuning)
{
    trials_clear(&tuning->trials);
    scaling_clear(&tuning->scaling);
    free(tuning->search.samples);
    candidates_clear(&tuning->candidates);
    inventory_destroy(tuning->pool);
    allocation_clear(&tuning->allocation);
    strlist_clear(&tuning->env);
    sweep_setting_clear(&tuning->setting);
    listing_clear(&tuning->listing);
    free(tuning->job_text);
    free(tuning->trial_text);
    free(tuning->path);
}

static void leave_snapshot(const struct tuning *tuning)
{
    const struct snapshot_run *snapshot = &tuning->setting.snapshot;
    struct error failure;
    if (snapshot_leave(snapshot, &failure) < 0)
        warn_user("%s", failure.text);
    else if (snapshot->path && !tuning->listing.task)
        snapshot_remove(snapshot->path);
}

/* Enters the snapshot, runs `setup`, looks at the hosts and lists the candidates. */
static int prepare(struct tuning *tuning, struct error *error)
{
    struct job *job = tuning->job;
    struct sweep_setting *setting = &tuning->setting;
    if (snapshot_enter_for(&setting->snapshot, job, setting->job_file, setting->id,
                           tuning->listing.task, error) < 0 ||
        openmp_apply_setup(job, error) < 0)
        return -1;
    setting->revision = setting->snapshot.revision;
    /* A script of setup_shell also gives the ranks their arguments, so each run needs it again. */
    setting->has_run_setup = job->setup_shell.count == 0;
    strlist_extend(&setting->setup_exports, job->setup_exports.items);
    tuning->env = strlist_copy(environ);
    if (hosts_resolve(job, &tuning->env, &tuning->allocation, error) < 0)
        return -1;
    hosts_warn_of_unused_setup(job, &tuning->allocation);
    setting->interface = xstrdup_or_null(job->network.interface);
    setting->scope = sharing_scope_of(&tuning->allocation);

    tuning->pool = inventory_create(&job->hosts);
    tuning->site = (struct tuning_site){tuning->trial_text, job, tuning->pool, &tuning->env};
    if (survey_inventory(job, &tuning->allocation, tuning->pool, survey_observers, error) < 0 ||
        choices_list(&tuning->candidates, &tuning->site, error) < 0)
        return -1;
    if (tuning->options.measures_scaling && tuning->candidates.items->hosts < 2)
        return fail(error, EXIT_USAGE,
                    "--scaling needs two hosts or more, but the job runs on one\n"
                    "  give it more hosts, or leave out --scaling");
    return 0;
}

static void announce(const struct tuning *tuning)
{
    int count = tuning->candidates.count, hosts = tuning->candidates.items->hosts;
    enum judge judge = tuning->options.judge;
    tell_user("tuning %s: %d candidate%s on %d host%s, judged by %s", tuning->job->name, count,
              plural(count), hosts, plural(hosts), judge_describe(judge));
    if (tuning->options.is_judge_assumed)
        warn_user("assuming that a %s result is better\n  if it is not, stop and give --best %s",
                  judge == BY_LOWEST_RESULT ? "lower" : "higher",
                  judge == BY_LOWEST_RESULT ? "highest" : "lowest");
    if (count == 1)
        warn_user("the job and its hosts leave nothing to vary\n"
                  "  tune keeps what the job states: remove ranks, threads or placement to let "
                  "tune choose them");
}

static struct measurement measure(struct tuning *tuning, struct next_run run, double deadline)
{
    struct measurement got = trials_run(&tuning->trials, run.candidate, run.time_limit, deadline);
    AUTO_FREE char *layout = candidate_describe(&tuning->candidates.items[run.candidate]);
    if (got.end == RUN_CUT_SHORT) {
        if (!tuning->trials.stop_signal) {
            tuning->is_out_of_time = true;
            tell_user("candidate %d (%s): the budget ended before its run did", run.candidate,
                      layout);
        }
        return got;
    }
    struct samples one = {0};
    samples_add(&one, got);
    AUTO_FREE char *value = samples_describe_value(&one, tuning->options.judge);
    tell_user("candidate %d (%s): %s%s", run.candidate, layout,
              got.end == RUN_FAILED ? "failed" : value, got.end == RUN_TOO_SLOW ? ", stopped" : "");
    return got;
}

/* If the very first run succeeds without a result, the pattern is wrong for every layout. */
static bool has_wrong_pattern(const struct tuning *tuning)
{
    return !tuning->search.is_warm && tuning->trials.as_written_lacks_result;
}

/* No other layout will find a command that this one could not. */
static bool cannot_run_at_all(const struct tuning *tuning, int candidate)
{
    int code = tuning->trials.record->variants[candidate].exit_code;
    return !tuning->search.is_warm && (code == EXIT_NOT_FOUND || code == EXIT_NOT_RUNNABLE);
}

/* A run that cannot end in time would only use up the rest of the budget. */
static bool has_time_for(const struct search *search, int candidate, double deadline)
{
    int like = search->samples[candidate].count > 0 ? candidate : search_winner(search);
    return like == NO_CANDIDATE || clock_now() + search->samples[like].seconds < deadline;
}

static void run_search(struct tuning *tuning)
{
    struct search *search = &tuning->search;
    const struct tune_options *options = &tuning->options;
    *search = (struct search){.candidates = tuning->candidates.items,
                              .count = tuning->candidates.count,
                              .judge = options->judge,
                              .tries_all = options->tries_all};
    search->samples = xcalloc((size_t)search->count, sizeof(*search->samples));
    double time = options->budget * (options->measures_scaling ? MAIN_PART : 1);
    double deadline = tuning->began_at + time;
    for (;;) {
        struct next_run run =
            search_next(search, clock_now() > tuning->began_at + MAIN_PART * time);
        if (run.candidate == NO_CANDIDATE)
            return;
        /* The cold run's time is no guide to the others'. */
        if (!search->has_cold_value && !has_time_for(search, run.candidate, deadline)) {
            tuning->is_out_of_time = true;
            return;
        }
        struct measurement measurement = measure(tuning, run, deadline);
        search_note(search, run.candidate, measurement);
        if (measurement.end == RUN_CUT_SHORT || cannot_run_at_all(tuning, run.candidate) ||
            has_wrong_pattern(tuning))
            return;
    }
}

static void run_scaling(struct tuning *tuning, int winner)
{
    tuning->scaling.judge = tuning->options.judge;
    scaling_plan(&tuning->scaling, &tuning->candidates, winner, &tuning->search.samples[winner],
                 &tuning->site);
    tuning->search.candidates = tuning->candidates.items;
    struct error failure;
    if (trials_extend(&tuning->trials, &failure) < 0) {
        warn_user("the scaling cannot be measured: %s", failure.text);
        return;
    }
    for (struct scaling_point *point; (point = scaling_next(&tuning->scaling));) {
        /* Fewer hosts share the same work, so each run is expected to take that much longer. */
        double expected = tuning->search.samples[winner].seconds *
                          tuning->candidates.items[winner].hosts / point->hosts;
        struct next_run run = {point->candidate, search_generous_limit(expected)};
        struct measurement measurement =
            measure(tuning, run, tuning->began_at + tuning->options.budget);
        if (measurement.end == RUN_CUT_SHORT)
            return;
        samples_add(&point->samples, measurement);
        if (measurement.end == RUN_FAILED)
            point->cause = tuning->trials.record->variants[point->candidate].cause;
    }
}

/* The winner by a result that is read the wrong way round is usually the slowest of all. */
static void doubt_judge(const struct tuning *tuning, int winner)
{
    const struct search *search = &tuning->search;
    FOR_EACH (other, search->samples, search->count) {
        if (other->end != RUN_FINISHED ||
            search->samples[winner].seconds < 1.5 * other->seconds + 1)
            continue;
        warn_user(
            "the winner took much longer than candidate %d, so %s may not be the best\n"
            "  check whether lower or higher is better, and give --best lowest or --best highest",
            (int)(other - search->samples), judge_describe(search->judge));
        return;
    }
}

/* What is left to say once all runs are over. */
struct conclusion {
    struct strlist findings;
    char *job_text;
    char *job_path, *picture_path; /* NULL unless they were written */
};

static void conclusion_clear(struct conclusion *conclusion)
{
    strlist_clear(&conclusion->findings);
    free(conclusion->job_text);
    free(conclusion->job_path);
    free(conclusion->picture_path);
}

static void write_winner(const struct tuning *tuning, int winner, struct conclusion *conclusion,
                         struct error *result)
{
    standings_list_findings(&conclusion->findings, &tuning->search);
    if (tuning->trials.stop_signal || tuning->is_out_of_time)
        strlist_addf(&conclusion->findings, "%s the search, so a better candidate may exist.",
                     tuning->is_out_of_time ? "The budget ended" : "A signal ended");
    conclusion->job_text = winner_file_text(&tuning->candidates.items[winner], tuning->job_text,
                                            &conclusion->findings, result);
    if (!conclusion->job_text)
        return;
    conclusion->job_path = winner_file_write(tuning->path, conclusion->job_text, result);
    if (conclusion->job_path)
        return;
    fputs(conclusion->job_text, stderr);
    error_append(result, "\n  the winner's job file is printed above");
}

static void write_picture(const struct tuning *tuning, struct conclusion *conclusion,
                          struct error *result)
{
    AUTO_FREE char *picture = scaling_draw(&tuning->scaling, tuning->job->name);
    AUTO_FREE char *path =
        winner_file_picture_path(conclusion->job_path ? conclusion->job_path : tuning->path);
    struct error failure;
    if (picture && !(conclusion->picture_path = winner_file_write(path, picture, &failure)))
        run_add_failure(result, &failure);
}

static void print_json(const struct tuning *tuning, const struct conclusion *conclusion,
                       struct buffer *out)
{
    static const char *const judges[] = {
        [BY_WALL_TIME] = "time", [BY_LOWEST_RESULT] = "lowest", [BY_HIGHEST_RESULT] = "highest"};
    json_t *scaling = tuning->scaling.count > 0 ? scaling_to_json(&tuning->scaling) : NULL;
    json_t *root =
        json_pack("{ss sb so so so so?}", "best", judges[tuning->options.judge], "complete",
                  !tuning->is_out_of_time && !tuning->trials.stop_signal, "file",
                  format_json_text(conclusion->job_path), "picture",
                  format_json_text(conclusion->picture_path), "candidates",
                  standings_to_json(&tuning->search, tuning->trials.record), "scaling", scaling);
    format_json(out, root, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
    buffer_add_text(out, "\n");
}

static void print_text(const struct tuning *tuning, const struct conclusion *conclusion,
                       struct buffer *out)
{
    standings_write_text(out, &tuning->search, tuning->trials.record);
    for (int i = 0; i < conclusion->findings.count; i++)
        buffer_printf(out, "%s%s\n", i == 0 ? "\n" : "", conclusion->findings.items[i]);
    if (conclusion->job_path)
        buffer_printf(out, "The winner's job file is %s\n", conclusion->job_path);
    if (tuning->scaling.count > 0) {
        buffer_add_text(out, "\n");
        scaling_write_text(out, &tuning->scaling);
    }
    if (conclusion->picture_path)
        buffer_printf(out, "The picture is %s\n", conclusion->picture_path);
}

static void explain_lack_of_winner(const struct tuning *tuning, struct error *result)
{
    if (has_wrong_pattern(tuning)) {
        fail(result, EXIT_FAILURE,
             "the job as written succeeded, but printed no number that matches `result`: %s\n"
             "  correct the pattern, or give --best time",
             tuning->job->result);
        return;
    }
    for (int i = 0; i < tuning->search.count; i++) {
        const struct variant *entry = &tuning->trials.record->variants[i];
        if (tuning->search.samples[i].end != RUN_FAILED)
            continue;
        fail(result, entry->exit_code,
             "no candidate has succeeded, so no file was written\n"
             "  candidate %d: %s",
             i, entry->cause ? entry->cause : "it has failed");
        return;
    }
    AUTO_FREE char *budget = duration_describe(tuning->options.budget);
    fail(result, EXIT_TIMEOUT,
         "no run has finished within the budget of %s, so no file was written\n"
         "  raise --budget, or shorten the job",
         budget);
}

/* The winner's file is written before the scaling runs, which the allocation may not outlast. */
static int conduct(struct tuning *tuning, struct error *result)
{
    struct trials *trials = &tuning->trials;
    SCOPED(conclusion) conclusion = {0};
    struct error failure;
    *result = (struct error){0};
    announce(tuning);
    run_search(tuning);
    int winner = search_winner(&tuning->search);
    if (winner != NO_CANDIDATE)
        write_winner(tuning, winner, &conclusion, result);
    else if (!trials->stop_signal)
        explain_lack_of_winner(tuning, result);
    if (winner != NO_CANDIDATE && tuning->options.measures_scaling && !trials->stop_signal) {
        run_scaling(tuning, winner);
        write_picture(tuning, &conclusion, result);
    }
    if (trials_end(trials, &failure) < 0)
        run_add_failure(result, &failure);
    if (trials->stop_signal) {
        fail(&failure, EXIT_SIGNAL_BASE + trials->stop_signal,
             "interrupted by %s before the tuning was over", signal_name(trials->stop_signal));
        run_add_failure(result, &failure);
    }
    tuning->listing.interrupted = trials->stop_signal;

    /* The table may wait long for its reader, and a signal must be able to end that. */
    sigset_t only_pipe = signals_block((int[]){SIGPIPE, SIGUSR1, SIGUSR2, SIGXFSZ, 0});
    if (!trials->stop_signal)
        sigprocmask(SIG_SETMASK, &only_pipe, NULL);
    SCOPED(buffer) text = {0};
    (tuning->options.prints_json ? print_json : print_text)(tuning, &conclusion, &text);
    fputs(buffer_text(&text), stdout);
    fflush(stdout);
    if (winner != NO_CANDIDATE && tuning->options.is_judge_assumed)
        doubt_judge(tuning, winner);
    if (tuning->setting.folder)
        tell_user("the logs are in %s", tuning->setting.folder);
    return result->exit_code ? error_print(result) : 0;
}

int run_tune(struct job *job, struct tune_options options, struct error *error)
{
    SCOPED(strlist) env = strlist_copy(environ);
    if (job->hosts.count == 0 && allocation_stand_by(&env))
        return 0;
    SCOPED(tuning) tuning = {.job = job, .options = options, .began_at = clock_now()};
    if (variables_check_job(job, error) < 0 ||
        !(tuning.job_text = job_to_yaml_with_batch(job, error)) ||
        !(tuning.trial_text = trials_describe_job(job, error)) ||
        !(tuning.path = winner_file_choose(options.output, job->name, error)))
        return -1;
    listing_begin(&tuning.listing, job);
    tuning.setting = (struct sweep_setting){.id = xstrdup(tuning.listing.entry.id),
                                            .name = xstrdup(job->name),
                                            .host = xstrdup(this_host_name()),
                                            .job_file = xstrdup_or_null(options.job_file)};
    tuning.trials = (struct trials){.site = &tuning.site,
                                    .candidates = &tuning.candidates,
                                    .allocation = &tuning.allocation,
                                    .setting = &tuning.setting,
                                    .listing = &tuning.listing,
                                    .judge = options.judge,
                                    .shows_output = options.shows_output};
    bool is_ready = prepare(&tuning, error) == 0 && trials_begin(&tuning.trials, error) == 0;
    int result = is_ready ? conduct(&tuning, error) : -1;
    leave_snapshot(&tuning);
    listing_end(&tuning.listing, result ? error : NULL);
    return result;
}
