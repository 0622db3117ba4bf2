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
 * `wanted`, this finds a sweep of the same name in output.dir: the one whose saved file is
 * `job_file`, else the latest that was saved as `text`, else the latest. */
struct resume_search {
    const struct job *job;
    const struct job_entry *run;
    const char *job_file, *text;
    bool wanted;
};
struct earlier_sweep resume_find(struct resume_search search);

/* Takes over the variants that have succeeded there. Fails if the job has changed so that their
 * results would not belong with the new ones. */
int resume_take_over(struct sweep_record *record, const char *folder, struct error *error);

/* Writes sweep.json. */
int resume_note_run(const char *folder, const struct job_entry *run, const char *snapshot,
                    const struct revision *revision, struct error *error);
