/* The batch script: the request, the user's set-up, and dlaunch with the whole job inside. */
#pragma once

#include "schedulers/batch.h"

struct batch_script {
    const struct job *job;
    /* The text of a sweep or a tuning, or NULL. With one, `job` gives only the request. */
    const char *sweep;
    bool tunes;           /* the script runs `dlaunch tune`, and not `dlaunch run` */
    const char *snapshot; /* its path, or NULL */
    const struct batch_system *system;
    const struct strlist *env;   /* the submitter's */
    const char *folder;          /* where the job was submitted */
    const char *dlaunch;         /* this program's path */
    const char *status_file;     /* gets the job's exit code if it still exists; or NULL */
    const struct strlist *flags; /* for that subcommand */
    const char *id;              /* stays the same over all rounds */
    bool is_listed;              /* under that id, in the list of jobs */
    const char *new_id_file;     /* where that list looks for the id after a requeue; or NULL */
};

/* Both results are the caller's to free. */
char *batch_script_write(const struct batch_script *script, struct error *error);
char *batch_script_output_path(const struct batch_script *script, const char *job_id);

/* That path up to the job's id, or NULL if the job names the very file. The caller frees it. */
char *batch_script_output_stem(const struct batch_script *script);

/* The path for the user, with a * in place of the index of an array's task. */
char *batch_script_describe_output(const struct batch_script *script, const char *job_id);

/* The first item of batch.extra that fits one of the shell `patterns`, which may be NULL. */
const char *batch_find_extra(const struct job *job, const char *const *patterns);

/* Whether the request makes several jobs under one id. */
bool batch_script_has_tasks(const struct batch_script *script);
