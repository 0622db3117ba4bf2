/* Slurm sends some signals only to a job's steps: the TERM that begins a preemption's GraceTime,
 * and that of `--signal` or `scancel --signal`. Under an mpirun they would reach its daemons at
 * most, so dlaunch runs a small step of its own that reports them. */
#pragma once

#include "run/run.h"
#include "util/child.h"

/* Starts as `{0}`. */
struct signal_step {
    struct run *run; /* NULL until it has been started */
    struct child child;
    struct watch reports;
};

/* Starts the step once it is due, if the job needs one. Returns when to call this again. */
double signal_step_tend(struct signal_step *step, struct run *run);

void signal_step_end(struct signal_step *step);
