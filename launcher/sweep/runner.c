#include "sweep/runner.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "inspect/listing.h"
#include "run/job/run_job.h"
#include "run/prepare/job_setup.h"
#include "sweep/record.h"
#include "util/address.h"
#include "util/child.h"
#include "util/clock.h"
#include "util/process.h"
#include "util/program.h"
#include "util/text.h"

struct running_variant {
    int variant;
    struct child child;
};

struct start {
    const struct runner *runner;
    int variant;
    const struct share *share;
};

void sweep_setting_clear(struct sweep_setting *setting)
{
    char *texts[] = {setting->id,     setting->name,     setting->host,
                     setting->folder, setting->job_file, setting->interface};
    for (size_t i = 0; i < LENGTH_OF(texts); i++)
        free(texts[i]);
    strlist_clear(&setting->setup_exports);
    snapshot_run_clear(&setting->snapshot);
}

/* The logs of an earlier run of the variant are kept, under a name with a number. */
static char *make_logs_folder(const char *parent, int variant, struct error *error)
{
    AUTO_FREE char *folder = record_folder_of_variant(parent, variant);
    for (int run = 1; mkdir(folder, 0777) < 0; run++) {
        AUTO_FREE char *earlier = xasprintf("%s.%d", folder, run);
        if (errno == EEXIST && (access(earlier, F_OK) == 0 || rename(folder, earlier) == 0))
            continue;
        fail(error, EXIT_INTERNAL, "cannot create %s: %s", folder, strerror(errno));
        return NULL;
    }
    return TAKE(folder);
}

/* A job that uses no MPI needs no launcher on one host, and starts several times faster so. */
static bool needs_no_launcher(const struct job *job, const struct allocation *allocation)
{
    return allocation->stays_here && !job->mpi && !placement_is_native(&job->placement) &&
           job->launcher.args.count == 0;
}

static void fit_to_sweep(struct job *job, const struct start *start)
{
    const struct runner *runner = start->runner;
    const struct sweep_setting *setting = runner->setting;
    job->spares = job->min_nodes = 0; /* the pool stands in for both */
    share_apply(start->share, job);
    job->ranks = start->share->rank_count;
    if (!runner->checks_hosts && !sweep_varies(runner->sweep, NAMES("health_check*")))
        free(TAKE(job->health_check.command)); /* each host has passed it as it joined */
    if (!job->network.interface)
        job->network.interface = xstrdup_or_null(setting->interface);
    if (!runner->is_for_tuning && needs_no_launcher(job, runner->allocation))
        replace_text(&job->launcher.name, "local");
    snapshot_redirect_job(&setting->snapshot, job);
}

static int run_variant(const struct start *start, struct variant_setting *variant,
                       struct error *error)
{
    const struct sweep_setting *setting = start->runner->setting;
    struct run_options options = {.began_at = clock_now(),
                                  .job_file = setting->job_file,
                                  .allocation = start->runner->allocation,
                                  .variant = variant,
                                  .snapshot = &setting->snapshot,
                                  .revision = setting->revision,
                                  .report_bindings = setting->report_bindings};
    AUTO(job) *job = sweep_load_variant(start->runner->sweep, start->variant, error);
    if (!job)
        return -1;
    free(job->name);
    job->name = xasprintf("%s/%d", setting->name, start->variant);
    AUTO_FREE char *label =
        xasprintf("%s[%d] ", setting->wipes_stdout_too ? "\033[K" : "", start->variant);
    job->output.label = label;
    AUTO_FREE char *folder = NULL;
    if (setting->folder && !(folder = make_logs_folder(setting->folder, start->variant, error)))
        return -1;
    variant->logs_folder = folder;
    fit_to_sweep(job, start);
    if (setting->has_run_setup) {
        strlist_extend(&job->forward_env, setting->setup_exports.items);
        strlist_extend(&job->setup_exports, setting->setup_exports.items);
    } else if (job_setup_apply(job, error) < 0) {
        return -1;
    }

    SCOPED(listing) listing = {0};
    listing_begin_variant(&listing, job, setting->id);
    options.listing = &listing;
    int result = run_job(job, options, error);
    listing_end(&listing, result ? error : NULL);
    return result;
}

static int become_variant(const void *context, int socket)
{
    const struct start *start = context;
    const struct sweep_setting *setting = start->runner->setting;
    process_close_descriptors(socket);
    if (setting->keeps_stdout_clear)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    /* Until its run takes over the signals, a stop simply ends this process, and the others wait.
     */
    sigset_t waiting = signals_block((int[]){SIGUSR1, SIGUSR2, SIGPIPE, 0});
    sigprocmask(SIG_SETMASK, &waiting, NULL);
    AUTO_FREE char *subject = xasprintf(
        "%s %d: ", start->runner->is_for_tuning ? "candidate" : "variant", start->variant);
    speak_about(setting->has_progress_line ? "\r\033[K" : "", subject);

    struct variant_setting variant = {.sweep_id = setting->id,
                                      .scope = setting->scope,
                                      .share = start->share,
                                      .is_on_sweeps_host =
                                          strcmp(setting->host, this_host_name()) == 0};
    struct error error = {0};
    int code = run_variant(start, &variant, &error);
    variant.outcome.exit_code = code < 0 ? error_print(&error) : code;
    AUTO_FREE char *cause = code ? error_first_line(&error) : xstrdup("");
    snprintf(variant.outcome.cause, sizeof(variant.outcome.cause), "%s", cause);
    send(socket, &variant.outcome, sizeof(variant.outcome), MSG_NOSIGNAL);
    return variant.outcome.exit_code;
}

void runner_start(struct runner *runner, int variant, const struct share *share)
{
    int out = runner->output ? runner->output : STDOUT_FILENO;
    int err = runner->output ? runner->output : STDERR_FILENO;
    struct child_spec spec = {.name = "a variant",
                              .function = become_variant,
                              .context = &(struct start){runner, variant, share},
                              .streams = (int[]){CHILD_DEV_NULL, out, err},
                              .socket_type = SOCK_SEQPACKET,
                              .grouping = CHILD_IN_NEW_SESSION,
                              .death_signal = SIGKILL};
    struct running_variant running = {.variant = variant};
    struct error error;
    if (child_start(&running.child, &spec, &error) == 0) {
        *ARRAY_ADD(runner->running, runner->count) = running;
        return;
    }
    struct variant_outcome outcome = {.exit_code = error_print(&error)};
    snprintf(outcome.cause, sizeof(outcome.cause), "%.200s", error.text);
    runner->ended(runner->owner, variant, &outcome);
}

void runner_signal(const struct runner *runner, int variant, int signal)
{
    FOR_EACH (running, runner->running, runner->count)
        if (running->variant == variant)
            kill(running->child.pid, signal);
}

static struct variant_outcome read_outcome(const struct running_variant *running, int status)
{
    struct variant_outcome outcome;
    if (recv(running->child.socket, &outcome, sizeof(outcome), MSG_DONTWAIT) == sizeof(outcome))
        return outcome;
    /* ALRM is how a sweep says TERM, which may also be a warning. */
    int signal = !WIFSIGNALED(status)          ? 0
                 : WTERMSIG(status) == SIGALRM ? SIGTERM
                                               : WTERMSIG(status);
    outcome = (struct variant_outcome){
        .exit_code = signal ? EXIT_SIGNAL_BASE + signal : EXIT_INTERNAL,
        .was_stopped = signal == SIGTERM || signal == SIGINT || signal == SIGHUP};
    snprintf(outcome.cause, sizeof(outcome.cause), "its dlaunch was ended%s%s",
             signal ? " by " : "", signal ? signal_name(signal) : "");
    return outcome;
}

void runner_reap(struct runner *runner)
{
    for (int i = runner->count - 1; i >= 0; i--) {
        struct running_variant running = runner->running[i];
        int status;
        if (waitpid(running.child.pid, &status, WNOHANG) != running.child.pid)
            continue;
        runner->running[i] = runner->running[--runner->count];
        struct variant_outcome outcome = read_outcome(&running, status);
        close(running.child.socket);
        runner->ended(runner->owner, running.variant, &outcome);
    }
}

void runner_clear(struct runner *runner)
{
    FOR_EACH (running, runner->running, runner->count) {
        child_kill(&running->child);
        close(running->child.socket);
    }
    free(TAKE(runner->running));
    runner->count = 0;
}
