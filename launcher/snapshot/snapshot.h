/* `snapshot: true`. A snapshot is a folder in the project's .dlaunch-snapshots:
 *
 *   code/      the project's code, as it was at the start or at the submission; never changed
 *   revision   its git commit
 *   run/       while a job runs, a mirror of the project, below its whole path: see mirror.h */
#pragma once

#include "snapshot/git.h"
#include "spec/job.h"

/* By which a batch script tells its dlaunch of the snapshot that was taken at the submission. */
#define SNAPSHOT_VARIABLE "DLAUNCH_SNAPSHOT"

/* Adds the absolute paths that the job's commands name, and its working folders. */
void snapshot_list_named(const struct job *job, struct strlist *paths);

/* Copies the code of the project around `folder`. The files among `named` count as code, and the
 * folders among them can be run in. `id` names the snapshot. The caller frees its path. */
char *snapshot_take(const char *folder, const struct strlist *named, const char *output_dir,
                    const char *id, struct error *error);

/* The folder to give snapshot_take(): that of the job file, if the job runs there or below, or has
 * its code there. */
char *snapshot_folder_of(const char *workdir, const char *job_file, const struct strlist *named);

/* Both of those, for a job that is no sweep. */
char *snapshot_take_for(const struct job *job, const char *job_file, const char *id,
                        struct error *error);

void snapshot_remove(const char *path);

/* A snapshot that a job is running from. `{0}` stands for none. */
struct snapshot_run {
    char *path;
    char *root;   /* the project */
    char *mirror; /* of the project */
    struct revision revision;
    char *alias; /* another path to the project, or NULL */
};

/* Builds the mirror. `task` keeps the tasks of an array apart, and may be NULL. The results of a
 * run that was killed are moved to the project first. */
int snapshot_enter(struct snapshot_run *run, const char *path, const char *task,
                   struct error *error);

/* Points the job's folders and commands, or this process's search paths, into the mirror. */
void snapshot_redirect_job(const struct snapshot_run *run, struct job *job);
void snapshot_redirect_search_paths(const struct snapshot_run *run);

/* The path in SNAPSHOT_VARIABLE, or NULL. It unsets the variable. The caller frees the path. */
char *snapshot_of_submission(void);

/* All those steps, for a job that is no sweep. It takes a snapshot unless the submission has. It
 * enters none if the job has no `snapshot`, or if `id` is NULL because no program is to run. */
int snapshot_enter_for(struct snapshot_run *run, struct job *job, const char *job_file,
                       const char *id, const char *task, struct error *error);

/* Undoes the redirection, for a text that outlasts the mirror. `run` and `*text` may be NULL. */
void snapshot_restore_paths(const struct snapshot_run *run, char **text);

/* Moves the results to the project. Fails if some had to stay. */
int snapshot_leave(const struct snapshot_run *run, struct error *error);
void snapshot_run_clear(struct snapshot_run *run);
