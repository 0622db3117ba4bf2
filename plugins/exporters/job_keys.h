/* Which of a job's keys an exported line can carry. */
#pragma once

#include "spec/job.h"

/* Refuses a job whose programs would do something else without dlaunch. Adds to `left_out` every
 * other key that the job sets and the line does not carry. `with_commands` is false when the line
 * is to run another command than the job's. */
int export_check_keys(const struct job *job, bool with_commands, struct strlist *left_out,
                      struct error *error);
