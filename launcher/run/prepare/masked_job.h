/* Release 0.1.0 saved a run's job with a mask in place of each value that looked like a secret. */
#pragma once

#include "spec/job.h"

/* Fails for a job that still has such a mask, which its programs would take for the value. */
int refuse_masked_job(const struct job *job, struct error *error);
