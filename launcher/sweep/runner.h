/* Runs variants, each in a child of this process that then acts as the dlaunch of an ordinary job.
 * A host's agent has a runner for the variants that fit that host, and the sweep has one for the
 * rest. */
#pragma once

#include "run/run.h"
#include "schedulers/scheduler.h"
#include "sharing/room.h"
#include "snapshot/snapshot.h"
#include "spec/sweep.h"

/* What all variants of a sweep have in common. */
struct sweep_setting {
    char *id, *name;
    char *host;      /* where the sweep's dlaunch runs */
    char *folder;    /* of its record, or NULL */
    char *job_file;  /* or NULL */
    char *interface; /* that the allocation names, or NULL */
    struct sharing_scope scope;
    int warn_signal; /* the allocation's */
    bool has_run_setup;
    struct strlist setup_exports;
    struct snapshot_run snapshot;
    struct revision revision;
    bool report_bindings;
    bool has_progress_line;  /* on the terminal, which each message must wipe */
    bool wipes_stdout_too;   /* the variants' output all goes to that terminal */
    bool keeps_stdout_clear; /* for a table that a program is going to read */
};

void sweep_setting_clear(struct sweep_setting *setting);

/* Starts as `{.sweep, .setting, .allocation, .ended, .owner}`. SIGCHLD must be blocked. */
struct runner {
    const struct sweep *sweep;
    const struct sweep_setting *setting;
    const struct allocation *allocation;
    void (*ended)(void *owner, int variant, const struct variant_outcome *outcome);
    void *owner;

    /* A tuning sets these. Its variants are launched just as a single job would be. */
    bool is_for_tuning;
    bool checks_hosts; /* no agent has run the health check */
    int output;        /* a descriptor for the variants' stdout and stderr; 0 for this process's */

    struct running_variant *running;
    int count;
};

/* If no process can be started, `ended` is called before this returns. */
void runner_start(struct runner *runner, int variant, const struct share *share);

void runner_signal(const struct runner *runner, int variant, int signal);

/* Calls `ended` for each variant that has. Call it after SIGCHLD. */
void runner_reap(struct runner *runner);

/* Kills the dlaunch of each variant that is left. Its hosts then kill the ranks. */
void runner_clear(struct runner *runner);
