/* Going on with a sweep that an earlier dlaunch has begun. */
#pragma once

#include "inspect/registry.h"
#include "snapshot/git.h"
#include "sweep/record.h"

/* What sweep.json says. */
struct earlier_sweep {
    char *folder;   /* NULL if there is none */
    char *snapshot; /* or NULL */
    struct revision revision;
};

void earlier_sweep_clear(struct earlier_sweep *earlier);

/* A later round of a batch job finds the sweep of its earlier rounds. Otherwise, if that is
 * `wanted`, this finds the latest sweep of the same name in output.dir. */
struct earlier_sweep resume_find(const struct job *job, const struct job_entry *run, bool wanted);

/* Takes over the variants that have succeeded there. Fails if the job has changed so that their
 * results would not belong with the new ones. */
int resume_take_over(struct sweep_record *record, const char *folder, struct error *error);

/* Writes sweep.json. */
int resume_note_run(const char *folder, const struct job_entry *run, const char *snapshot,
                    const struct revision *revision, struct error *error);
