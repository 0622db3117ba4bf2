/* A whole tuning, from the job's set-up to the winner's file. */
#pragma once

#include "spec/job.h"
#include "tune/samples.h"

struct tune_options {
    const char *job_file; /* or NULL */
    const char *output;   /* or NULL */
    enum judge judge;
    bool is_judge_assumed; /* the user has not said whether a high or a low result is better */
    double budget;         /* in seconds; may be NEVER */
    bool tries_all;
    bool measures_scaling;
    bool shows_output;
    bool prints_json;
};

/* Returns 0 if the winner's file was written, and no signal has ended the tuning early. Once
 * candidates have run, a failure is printed here and its exit code is returned. Before that, a
 * failure returns -1. */
int run_tune(struct job *job, struct tune_options options, struct error *error);
