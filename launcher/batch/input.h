/* A queued job cannot have the submitter's stdin, so `submit <FILE` makes FILE the job's `input`.
 * But stdin is often not meant for the job: ssh and cron leave an idle pipe there, and a
 * `while read` loop leaves its list. Nothing is ever read from it here. */
#pragma once

#include "schedulers/batch.h"

/* Sets job->input if need be, and checks it. `job_file` may be NULL. */
int batch_input_settle(struct job *job, const char *job_file, const struct batch_system *system,
                       struct error *error);
