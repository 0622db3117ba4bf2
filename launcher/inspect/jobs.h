/* Jobs as the user thinks of them. One job may have several entries in the registry: its
 * submission, and a run for each round and for each task of an array. */
#pragma once

#include "inspect/registry.h"

#define JOB_OPERAND_HELP                                                                           \
    "JOB is a name, the start of an id, or the scheduler's id. Without JOB, dlaunch takes the\n"   \
    "newest job that has not ended, or else the newest job."

#define SOLE_JOB_OPERAND_HELP                                                                      \
    "JOB is a name, six or more characters of an id, or the scheduler's id. You can leave it "     \
    "out\n"                                                                                        \
    "if only one job has not ended. If several such jobs match, nothing is done."

/* Reads the registry, and finds out the state of each entry. The latest job comes first. */
void jobs_list(struct registry *jobs);

/* `words` are none, or one that is a name, the start of an id, or a scheduler's id. Of the jobs
 * that fit, the latest live one is chosen, else the latest. Only that job's entries stay in `jobs`,
 * with the latest run first. The result is the one among them that speaks for the job. */
const struct job_entry *jobs_choose(struct registry *jobs, const struct strlist *words,
                                    struct error *error);

/* For a command that does harm to the wrong job: fails if another job could be meant. */
const struct job_entry *jobs_choose_beyond_doubt(struct registry *jobs, const struct strlist *words,
                                                 struct error *error);

/* Replaces the chosen job's entries by how they stand now. Fails if none is left. */
const struct job_entry *jobs_refresh(struct registry *jobs, struct error *error);

/* The chosen job's submission, or NULL. */
const struct job_entry *jobs_submission(const struct registry *jobs);

/* Sleeps between two looks at a job that only the scheduler knows of. Each pause is longer than the
 * one before, since a scheduler is shared; `*pause` is 0 at first. */
void jobs_pause(double *pause);
