/* How status, logs and stop find a sweep's variants. One that runs is listed as a job of its own,
 * SWEEP/N. Of the others, only the sweep or its record knows. */
#pragma once

#include "inspect/jobs.h"
#include "inspect/request.h"

struct variant_name {
    struct strlist words; /* those that name the sweep, or the job if it is no such variant */
    int variant;          /* ALL_VARIANTS unless it is */
};

/* Looks at a command's operands. */
struct variant_name variant_name_of(const struct strlist *words);
void variant_name_clear(struct variant_name *name);

/* Fails unless the chosen job has the variant that was named, if any. */
int variant_check(const struct job_entry *job, int variant, struct error *error);

/* Whether sweep_show_status() can say more of it than its entry does. */
bool sweep_has_status(const struct job_entry *job);
int sweep_show_status(const struct job_entry *sweep, int variant, enum view view,
                      struct error *error);

/* Replaces the chosen sweep by an ended run for each variant that has logs, the last first. */
int sweep_list_logs(struct registry *jobs, const struct job_entry *sweep, int variant,
                    struct error *error);

int sweep_stop_variant(const struct job_entry *sweep, int variant, struct error *error);
