/* The steps and the outcome of a launch, driven with no socket and a made-up clock. */
#include <signal.h>
#include <stdlib.h>

#include "run/core/lifecycle.h"
#include "run/core/outcome.h"
#include "spec/load.h"
#include "util/clock.h"

#include "text_asserts.h"

#define EXIT_STATUS(code) ((code) << 8)

/* Two workers and a daemon, on two hosts; the job times out at 1000. */
static struct {
    struct job *job;
    struct layout *layout;
    struct events events;
    struct progress progress;
    struct launch_limits limits;
    struct outcome outcome;
} launch;

#define AT(moment, ...)                                                                            \
    progress_add(                                                                                  \
        &launch.progress,                                                                          \
        events_add(&launch.events, (struct event){.time = (moment), .kind = __VA_ARGS__}))

static int set_up(void **state)
{
    (void)state;
    struct error error;
    launch.job = job_from_yaml("command: x\ngrace: 10\ntimeout: 1000\nhosts: 'a:2,b:1'\n"
                               "roles: {w: {ranks: 2}, d: {ranks: 1, daemon: true}}",
                               &error);
    AUTO(inventory) *inventory = inventory_create(&launch.job->hosts);
    launch.layout = layout_plan(launch.job, inventory, &error);
    launch.progress.job = launch.job;
    launch.limits = (struct launch_limits){.starts_programs = true, .start = 60, .deadline = 1000};
    AT(0, EVENT_LAUNCH_BEGAN, .number = 3);
    AT(0, EVENT_RELAY_JOINED);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    progress_clear(&launch.progress);
    events_clear(&launch.events);
    layout_destroy(launch.layout);
    job_destroy(launch.job);
    return 0;
}

/* Takes the step that is due at `now`, if there is one. */
static enum event_kind step_at(double now)
{
    struct step step = lifecycle_next(&launch.progress, &launch.limits);
    if (step.due > now)
        return EVENT_NONE;
    AT(now, step.kind);
    return step.kind;
}

#define assert_step(now, kind) assert_int_equal(step_at(now), kind)

static const struct outcome *outcome(void)
{
    static const struct launcher mpirun = {.flavour = &mpich_flavour, .path = "/bin/mpirun"};
    launch.outcome =
        outcome_of(&(struct history){launch.events.items, launch.events.count, launch.job,
                                     launch.layout, true, true, &mpirun, &openmpi_library});
    return &launch.outcome;
}

static void end_rank(double now, enum event_kind how, int rank, int status, const char *output)
{
    AT(now, how, .rank = rank, .number = status);
    AT(now, EVENT_RANK_GONE, .rank = rank, .text = output);
}

static void check_in(void)
{
    for (int rank = 0; rank < 3; rank++) {
        assert_step(0, EVENT_NONE);
        AT(0, EVENT_CHECKED_IN, .rank = rank);
    }
    assert_step(0, EVENT_ASSIGNED);
}

static void start(void)
{
    check_in();
    for (int rank = 0; rank < 3; rank++) {
        assert_step(0, EVENT_NONE);
        AT(0, EVENT_READY, .rank = rank);
    }
    assert_step(0, EVENT_STARTED);
}

static void succeed(double now)
{
    start();
    for (int rank = 0; rank < 3; rank++)
        end_rank(now, EVENT_RANK_EXITED, rank, 0, NULL);
    assert_step(now, EVENT_RELEASED);
}

#define TEST(name) static void name(void **state __attribute__((unused)))

TEST(one_refusal_keeps_every_program_from_starting)
{
    check_in();
    AT(1, EVENT_READY, .rank = 0);
    AT(1, EVENT_FAILED, .rank = 2, .number = EXIT_NOT_FOUND, .text = "no x\n  install it");
    AT(1, EVENT_READY, .rank = 1);
    assert_step(1, EVENT_RELEASED);
    assert_false(outcome()->started);
    assert_int_equal(outcome()->error.exit_code, EXIT_NOT_FOUND);
    assert_string_equal(outcome()->error.text, "no x (rank 2 on b)\n  install it");
}

TEST(time_spent_suspended_does_not_count_against_the_start)
{
    check_in();
    AT(100, EVENT_RESUMED);
    assert_step(159, EVENT_NONE);
    assert_step(160, EVENT_START_TIMED_OUT);
    assert_step(160, EVENT_RELEASED);
    assert_int_equal(outcome()->cause.kind, CAUSE_START_TIMEOUT);
}

TEST(ranks_that_exited_in_time_are_not_timed_out)
{
    start();
    AT(2000, EVENT_RESUMED);
    AT(2000, EVENT_RANK_EXITED, .rank = 0);
    AT(2000, EVENT_RANK_EXITED, .rank = 1);
    assert_step(2001, EVENT_NONE);
}

TEST(a_warning_before_the_start_ends_the_launch)
{
    check_in();
    AT(1, EVENT_WARNED, .number = SIGUSR1);
    assert_step(1, EVENT_RELEASED);
    assert_int_equal(outcome()->error.exit_code, EXIT_SIGNAL_BASE + SIGUSR1);
}

TEST(a_warning_that_kills_the_ranks_is_said_to_have_saved_nothing)
{
    start();
    AT(1, EVENT_WARNED, .number = SIGUSR1);
    assert_step(1, EVENT_NONE);
    end_rank(1, EVENT_RANK_EXITED, 0, SIGUSR1, NULL);
    assert_contains(outcome()->error.text, "nothing was saved");
    assert_contains(outcome()->error.text, "trap '' USR1; exec");
}

TEST(daemons_are_stopped_after_the_last_worker)
{
    start();
    end_rank(1, EVENT_RANK_EXITED, 0, 0, NULL);
    assert_step(1, EVENT_NONE);
    end_rank(2, EVENT_RANK_EXITED, 1, 0, NULL);
    assert_step(2, EVENT_FINISHED);
    assert_step(2, EVENT_STOPPING);
    end_rank(2, EVENT_RANK_STOPPED, 2, SIGTERM, NULL);
    assert_step(2, EVENT_RELEASED);
    assert_int_equal(outcome()->error.exit_code, 0);
}

TEST(the_launcher_is_signalled_last_and_output_is_waited_for)
{
    start();
    end_rank(1, EVENT_RANK_EXITED, 1, EXIT_STATUS(7), NULL);
    assert_step(1, EVENT_STOPPING);
    end_rank(2, EVENT_RANK_STOPPED, 0, EXIT_STATUS(1), NULL);
    assert_step(10, EVENT_NONE);
    end_rank(10, EVENT_RANK_STOPPED, 2, 0, NULL);
    assert_step(10, EVENT_RELEASED);
    assert_step(900, EVENT_NONE);
    AT(900, EVENT_RELAY_LEFT);
    assert_step(900, EVENT_OUTPUT_FINISHING);
    assert_step(950, EVENT_NONE);
    AT(950, EVENT_OUTPUT_ENDED);
    assert_step(950, EVENT_CLOSING);
    assert_step(951, EVENT_NONE);
    assert_step(952, EVENT_LAUNCHER_TERMINATED);
    assert_step(954, EVENT_LAUNCH_ENDED);
    assert_int_equal(outcome()->error.exit_code, 7);
}

TEST(a_job_whose_output_was_cut_short_has_failed)
{
    succeed(1);
    assert_int_equal(outcome()->error.exit_code, 0);
    AT(2, EVENT_OUTPUT_CUT, .rank = 2);
    assert_int_equal(outcome()->cause.kind, CAUSE_RELAY_LOST);
}

TEST(the_timeout_ends_the_wait_for_a_reader)
{
    succeed(1);
    assert_step(1010, EVENT_NONE);
    assert_step(1020, EVENT_OUTPUT_ABANDONED);
    AT(1020, EVENT_OUTPUT_CUT, .rank = 0, .number = true);
    assert_int_equal(outcome()->error.exit_code, EXIT_TIMEOUT);
}

TEST(so_does_an_interrupt)
{
    succeed(1);
    AT(50, EVENT_INTERRUPTED, .number = SIGTERM);
    assert_step(51, EVENT_NONE);
    assert_step(52, EVENT_OUTPUT_ABANDONED);
}

TEST(a_crash_is_the_cause_even_if_a_peer_reports_first)
{
    start();
    end_rank(1, EVENT_RANK_EXITED, 0, EXIT_STATUS(14), NULL);
    end_rank(1, EVENT_RANK_EXITED, 1, SIGSEGV, NULL);
    end_rank(1, EVENT_RANK_EXITED, 2, SIGKILL, NULL);
    assert_int_equal(outcome()->cause.rank, 1);
}

TEST(so_is_a_crash_that_ends_only_after_the_order_to_stop)
{
    start();
    end_rank(1, EVENT_RANK_EXITED, 0, EXIT_STATUS(openmpi_library.lost_peer_code), NULL);
    end_rank(2, EVENT_RANK_STOPPED, 1, SIGSEGV, NULL);
    assert_int_equal(outcome()->error.exit_code, EXIT_SIGNAL_BASE + SIGSEGV);
}

TEST(so_is_an_exit_whose_news_a_peer_overtakes)
{
    start();
    end_rank(1, EVENT_RANK_EXITED, 0, EXIT_STATUS(openmpi_library.lost_peer_code), NULL);
    end_rank(1, EVENT_RANK_EXITED, 2, EXIT_STATUS(7), NULL);
    assert_int_equal(outcome()->error.exit_code, 7);
    assert_int_equal(outcome()->cause.rank, 2);
}

TEST(a_lost_host_explains_the_failure_of_a_peer)
{
    start();
    AT(1, EVENT_RANK_EXITED, .rank = 0, .number = EXIT_STATUS(1), .host = "a");
    AT(5, EVENT_HOST_LOST, .rank = 2, .host = "b");
    assert_contains(outcome()->error.text, "lost host b");
}

TEST(so_does_a_refused_spawn_that_of_the_rank_that_asked)
{
    start();
    end_rank(1, EVENT_RANK_EXITED, 0, EXIT_STATUS(14), NULL);
    AT(1, EVENT_SPAWN_REFUSED, .number = EXIT_INTERNAL, .text = "no free slot");
    assert_int_equal(outcome()->error.exit_code, EXIT_INTERNAL);
    assert_string_equal(outcome()->error.text, "no free slot");
}

TEST(a_launcher_that_gives_up_on_a_host_explains_a_killed_shim)
{
    AT(0, EVENT_CHECKED_IN, .rank = 0);
    AT(1, EVENT_SHIM_LOST, .rank = 0);
    AT(1, EVENT_LAUNCHER_ENDED, .number = EXIT_STATUS(255));
    assert_int_equal(outcome()->cause.kind, CAUSE_SHIM_LOST);
    AT(1, EVENT_LAUNCHER_SAID, .text = "[mpiexec@a] ui_cmd_cb: Launch proxy failed.\n");
    assert_int_equal(outcome()->cause.kind, CAUSE_LAUNCHER_ENDED);
}

TEST(printed_text_never_overrules_an_exit_code)
{
    start();
    end_rank(1, EVENT_RANK_EXITED, 0, EXIT_STATUS(99),
             "application called MPI_Abort(MPI_COMM_WORLD, 7) - process 0\n");
    assert_int_equal(outcome()->error.exit_code, 99);
}

TEST(distinct_last_outputs_are_shown_earliest_first)
{
    start();
    end_rank(100, EVENT_RANK_EXITED, 0, EXIT_STATUS(1), "peer 10.0.0.2:411 closed\n");
    end_rank(101, EVENT_RANK_STOPPED, 2, SIGTERM, "peer 10.0.0.2:57 closed\n");
    AT(102, EVENT_RANK_STOPPED, .rank = 1, .number = SIGTERM);
    AT(102, EVENT_RANK_GONE, .rank = 1, .text = "KeyError: 'x'\n", .amount = 3);
    assert_contains(outcome()->error.text,
                    "\n  the last output of rank 1:\n    KeyError: 'x'"
                    "\n  the last output of ranks 0,2:\n    peer 10.0.0.2:411 closed");
}

TEST(ranks_that_exit_0_when_stopped_have_not_succeeded)
{
    start();
    assert_step(1000, EVENT_TIMED_OUT);
    assert_step(1000, EVENT_STOPPING);
    for (int rank = 0; rank < 3; rank++)
        end_rank(1001, EVENT_RANK_STOPPED, rank, 0, NULL);
    assert_int_equal(outcome()->error.exit_code, EXIT_TIMEOUT);
}

TEST(only_a_later_second_interrupt_kills)
{
    start();
    AT(1, EVENT_INTERRUPTED, .number = SIGINT);
    assert_step(1, EVENT_STOPPING);
    AT(1.001, EVENT_INTERRUPTED, .number = SIGINT);
    AT(2, EVENT_INTERRUPTED, .number = SIGTERM);
    assert_step(2, EVENT_NONE);
    AT(3, EVENT_INTERRUPTED, .number = SIGINT);
    assert_step(3, EVENT_KILLING);
    assert_step(8, EVENT_STRAGGLERS_DROPPED);
}

TEST(ranks_that_outlast_the_grace_are_said_to_have_been_killed)
{
    start();
    AT(1, EVENT_INTERRUPTED, .number = SIGTERM);
    assert_step(1, EVENT_STOPPING);
    end_rank(2, EVENT_RANK_STOPPED, 0, 0, NULL);
    assert_step(10.9, EVENT_NONE);
    assert_step(11, EVENT_SURVIVORS_KILLED);
    assert_contains(outcome()->error.text,
                    "had to kill 2 ranks, which may not have saved their work\n"
                    "  the grace of 10 s ran out; to give more time, raise grace");
    assert_step(16, EVENT_STRAGGLERS_DROPPED);
}

static void check_schedulers_limit(double limit)
{
    start();
    launch.limits.has_scheduler = true;
    AT(1, EVENT_INTERRUPTED, .number = SIGTERM);
    assert_step(1, EVENT_STOPPING);
    AT(1, EVENT_SIGNAL_DEFERRED);
    assert_step(1.4, EVENT_NONE);
    assert_step(1.5, EVENT_SIGNAL_SENT);
    assert_step(1.5, EVENT_SCHEDULER_ASKED);
    AT(1.5, EVENT_SCHEDULER_LIMIT, .amount = limit);
    assert_step(0.9 + limit, EVENT_NONE);
    assert_step(1 + limit, EVENT_SURVIVORS_KILLED);
}

TEST(a_scheduler_may_extend_the_grace)
{
    check_schedulers_limit(29);
}

TEST(a_scheduler_may_shorten_the_grace)
{
    check_schedulers_limit(4);
}

TEST(after_term_as_the_warning_the_grace_begins_only_with_the_order_to_stop)
{
    start();
    AT(1, EVENT_WARNED, .number = SIGTERM);
    assert_step(1, EVENT_STOPPING);
    assert_step(299, EVENT_NONE);
    AT(300, EVENT_INTERRUPTED, .number = SIGTERM);
    assert_step(309, EVENT_NONE);
    assert_step(310, EVENT_SURVIVORS_KILLED);
    assert_contains(outcome()->error.text, "raise batch.warn.before");
}

TEST(a_fatal_mpi_error_is_the_failure_of_the_rank_that_reports_it)
{
    start();
    AT(1, EVENT_LAUNCHER_NOTICE,
       .text = "[a:7] *** An error occurred in MPI_Send\n"
               "[a:7] *** reported by process [3526098945,1]\n");
    AT(1, EVENT_SHIM_LOST, .rank = 0);
    AT(1, EVENT_LAUNCHER_ENDED, .number = EXIT_STATUS(6));
    assert_int_equal(outcome()->error.exit_code, 6);
    assert_true(cause_blames_rank(&outcome()->cause));
    assert_int_equal(outcome()->cause.rank, 1);
}

TEST(an_abort_is_the_ranks_failure_even_if_the_launcher_hangs_over_it)
{
    start();
    AT(1, EVENT_LAUNCHER_NOTICE,
       .text = "[a:7] *** An error occurred in MPI_Init\n"
               "[a:7] *** reported by process [3526098945,1]\n");
    AT(1, EVENT_SHIM_LOST, .rank = 0);
    AT(3, EVENT_LAUNCHER_TERMINATED);
    assert_int_equal(outcome()->error.exit_code, 1);
    assert_int_equal(outcome()->cause.rank, 1);
    assert_contains(outcome()->error.text, "did not report the abort's code");
    AT(4, EVENT_LAUNCHER_ENDED, .number = EXIT_STATUS(6));
    assert_int_equal(outcome()->error.exit_code, 6);
}

TEST(a_crash_after_an_abort_keeps_the_aborts_code)
{
    start();
    end_rank(1, EVENT_RANK_EXITED, 1, SIGSEGV,
             "Abort(134900486) on node 1 (rank 1 in comm 0): Fatal error in internal_Send\n");
    assert_int_equal(outcome()->error.exit_code, 6);
    assert_int_equal(outcome()->cause.rank, 1);
}

static const char ABORT_OF_RANK_1[] =
    "Abort(7) on node 1 (rank 1 in comm 0): application called MPI_Abort(MPI_COMM_WORLD, 7)\n";

TEST(a_rank_that_runs_on_after_its_abort_keeps_the_aborts_code)
{
    start();
    end_rank(1, EVENT_RANK_EXITED, 1, EXIT_STATUS(3), ABORT_OF_RANK_1);
    AT(1, EVENT_LAUNCHER_ENDED, .number = EXIT_STATUS(7));
    assert_int_equal(outcome()->error.exit_code, 7);
    assert_int_equal(outcome()->cause.rank, 1);
}

TEST(the_launcher_is_not_blamed_for_an_abort_whose_rank_ran_on)
{
    start();
    AT(1, EVENT_LAUNCHER_ENDED, .number = EXIT_STATUS(7));
    end_rank(1, EVENT_RANK_EXITED, 1, 0, ABORT_OF_RANK_1);
    assert_int_equal(outcome()->error.exit_code, 7);
    assert_int_equal(outcome()->cause.rank, 1);
}

TEST(an_abort_fails_the_job_even_if_every_rank_then_exits_0)
{
    start();
    for (int rank = 0; rank < 2; rank++)
        end_rank(1, EVENT_RANK_EXITED, rank, 0, rank == 1 ? ABORT_OF_RANK_1 : NULL);
    assert_step(1, EVENT_FINISHED);
    assert_int_equal(outcome()->error.exit_code, 0);
    AT(1, EVENT_LAUNCHER_ENDED, .number = EXIT_STATUS(7));
    assert_int_equal(outcome()->error.exit_code, 7);
    assert_int_equal(outcome()->cause.rank, 1);
}

TEST(a_peer_that_exits_with_the_aborts_code_is_not_blamed)
{
    start();
    end_rank(1, EVENT_RANK_EXITED, 0, EXIT_STATUS(7), NULL);
    end_rank(1, EVENT_RANK_STOPPED, 1, SIGTERM,
             "Abort(7) on node 1 (rank 0 in comm 5): application called MPI_Abort(comm=5, 7)\n");
    assert_int_equal(outcome()->error.exit_code, 7);
    assert_int_equal(outcome()->cause.rank, 1);
}

TEST(a_call_after_finalize_is_not_taken_for_a_lost_peer)
{
    start();
    end_rank(1, EVENT_RANK_EXITED, 0, 0, NULL);
    end_rank(1, EVENT_RANK_EXITED, 1, EXIT_STATUS(14),
             "*** This is disallowed by the MPI standard.\n");
    assert_int_equal(outcome()->error.exit_code, 14);
    assert_int_equal(outcome()->cause.rank, 1);
}

TEST(a_failure_after_the_warning_is_pointed_out)
{
    start();
    AT(1, EVENT_WARNED, .number = SIGTERM);
    end_rank(2, EVENT_RANK_STOPPED, 0, EXIT_STATUS(143), NULL);
    end_rank(2, EVENT_RANK_STOPPED, 1, EXIT_STATUS(1), NULL);
    assert_contains(outcome()->error.text, "rank 1 then exited with code 1, so check that it has");
}

TEST(an_interrupt_explains_a_signalled_shim)
{
    start();
    AT(1, EVENT_SHIM_SIGNALLED, .rank = 1, .number = SIGTERM);
    assert_int_equal(outcome()->cause.kind, CAUSE_SHIM_SIGNALLED);
    AT(1, EVENT_INTERRUPTED, .number = SIGTERM);
    assert_int_equal(outcome()->cause.kind, CAUSE_INTERRUPTED);
}

TEST(a_lost_daemon_explains_a_killed_shim)
{
    start();
    AT(1, EVENT_SHIM_LOST, .rank = 0);
    AT(1, EVENT_SHIM_ORPHANED, .rank = 1);
    assert_int_equal(outcome()->cause.kind, CAUSE_SHIM_ORPHANED);
    assert_int_equal(outcome()->cause.rank, 1);
}

TEST(a_lost_relay_explains_a_signalled_shim)
{
    start();
    AT(1, EVENT_SHIM_SIGNALLED, .rank = 0, .number = SIGTERM);
    AT(1, EVENT_RELAY_LOST, .rank = 1);
    assert_int_equal(outcome()->cause.kind, CAUSE_RELAY_LOST);
}

TEST(a_slow_host_cleanup_leaves_the_output_its_time)
{
    launch.limits.clean_up = 600;
    start();
    AT(1, EVENT_INTERRUPTED, .number = SIGTERM);
    assert_step(1, EVENT_STOPPING);
    for (int rank = 0; rank < 3; rank++)
        end_rank(1, EVENT_RANK_STOPPED, rank, SIGTERM, NULL);
    assert_step(1, EVENT_RELEASED);
    AT(100, EVENT_RELAY_LEFT);
    assert_step(100, EVENT_OUTPUT_FINISHING);
    assert_step(101, EVENT_NONE);
    assert_step(102, EVENT_OUTPUT_ABANDONED);
    assert_null(strstr(outcome()->error.text, "lost"));
    AT(102, EVENT_OUTPUT_CUT, .rank = 0);
    assert_contains(outcome()->error.text, "the end of the output is lost");
}

TEST(ranks_are_not_stopped_while_their_stacks_are_taken)
{
    start();
    assert_step(1000, EVENT_TIMED_OUT);
    AT(1000, EVENT_STACKS_ASKED);
    assert_step(1005, EVENT_NONE);
    AT(1005, EVENT_STACKS, .text = "rank 1 is stopped by a signal");
    assert_step(1005, EVENT_STOPPING);
    assert_string_equal(outcome()->error.text, "the job reached its timeout of 16 min 40 s\n"
                                               "  rank 1 is stopped by a signal\n"
                                               "  dlaunch stopped 3 ranks");
}

TEST(the_end_of_the_allocation_explains_a_lost_shim)
{
    start();
    AT(1, EVENT_SHIM_LOST, .rank = 1);
    AT(2, EVENT_ALLOCATION_ENDED, .text = "the allocation was cancelled");
    assert_contains(outcome()->error.text, "the allocation was cancelled after 2 s");
    assert_int_equal(outcome()->cause.restart_on, NO_RESTART);
}

int main(void)
{
#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        CASE(one_refusal_keeps_every_program_from_starting),
        CASE(a_slow_host_cleanup_leaves_the_output_its_time),
        CASE(ranks_are_not_stopped_while_their_stacks_are_taken),
        CASE(the_end_of_the_allocation_explains_a_lost_shim),
        CASE(time_spent_suspended_does_not_count_against_the_start),
        CASE(ranks_that_exited_in_time_are_not_timed_out),
        CASE(a_warning_before_the_start_ends_the_launch),
        CASE(a_warning_that_kills_the_ranks_is_said_to_have_saved_nothing),
        CASE(daemons_are_stopped_after_the_last_worker),
        CASE(the_launcher_is_signalled_last_and_output_is_waited_for),
        CASE(a_job_whose_output_was_cut_short_has_failed),
        CASE(the_timeout_ends_the_wait_for_a_reader),
        CASE(so_does_an_interrupt),
        CASE(a_crash_is_the_cause_even_if_a_peer_reports_first),
        CASE(so_is_a_crash_that_ends_only_after_the_order_to_stop),
        CASE(so_is_an_exit_whose_news_a_peer_overtakes),
        CASE(a_lost_host_explains_the_failure_of_a_peer),
        CASE(so_does_a_refused_spawn_that_of_the_rank_that_asked),
        CASE(a_launcher_that_gives_up_on_a_host_explains_a_killed_shim),
        CASE(printed_text_never_overrules_an_exit_code),
        CASE(distinct_last_outputs_are_shown_earliest_first),
        CASE(ranks_that_exit_0_when_stopped_have_not_succeeded),
        CASE(only_a_later_second_interrupt_kills),
        CASE(ranks_that_outlast_the_grace_are_said_to_have_been_killed),
        CASE(a_scheduler_may_extend_the_grace),
        CASE(a_scheduler_may_shorten_the_grace),
        CASE(an_abort_is_the_ranks_failure_even_if_the_launcher_hangs_over_it),
        CASE(a_crash_after_an_abort_keeps_the_aborts_code),
        CASE(a_rank_that_runs_on_after_its_abort_keeps_the_aborts_code),
        CASE(the_launcher_is_not_blamed_for_an_abort_whose_rank_ran_on),
        CASE(an_abort_fails_the_job_even_if_every_rank_then_exits_0),
        CASE(a_peer_that_exits_with_the_aborts_code_is_not_blamed),
        CASE(a_call_after_finalize_is_not_taken_for_a_lost_peer),
        CASE(a_failure_after_the_warning_is_pointed_out),
        CASE(after_term_as_the_warning_the_grace_begins_only_with_the_order_to_stop),
        CASE(a_fatal_mpi_error_is_the_failure_of_the_rank_that_reports_it),
        CASE(an_interrupt_explains_a_signalled_shim),
        CASE(a_lost_daemon_explains_a_killed_shim),
        CASE(a_lost_relay_explains_a_signalled_shim),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
