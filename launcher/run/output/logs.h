/* The folder that output.dir keeps for one run. */
#pragma once

#include "protocol/messages.h"

/* Makes a new folder inside `parent`, named after the job, the time and the job's id. The caller
 * frees its path. */
char *logs_make_folder(const char *parent, const char *job_name, const char *job_id,
                       struct error *error);

/* What that name begins with, up to the time. The caller frees it. */
char *logs_folder_prefix(const char *job_name);

/* Logs in a folder that exists. */
struct logs *logs_create(const char *folder);
void logs_destroy(struct logs *logs);

const char *logs_folder(const struct logs *logs);

/* The path of one log in such a folder. The caller frees it. */
char *logs_path(const char *folder, int rank, enum stream stream);

/* A log that has lost output gets an empty file beside it, whose name ends in this. */
#define INCOMPLETE_SUFFIX ".incomplete"

/* From the second try on, a line in each log marks where the try's output begins. Call it while no
 * output runs. Accepts NULL. */
void logs_begin_try(struct logs *logs, int restart_count);

/* Appends to rank-N.out or rank-N.err. What cannot be written is lost, and the next write to that
 * log begins with a line that marks the gap. It warns of the first failure. */
void logs_write(struct logs *logs, const struct frame *frame);

/* Marks the gaps that no write has followed. The thread that writes calls it last. Accepts NULL. */
void logs_mark_gaps(struct logs *logs);

/* The thread that writes has been ended, or is `still_there` in a call that cannot be interrupted.
 * If it was in a write, the logs are blocked from now on. */
void logs_writer_stopped(struct logs *logs, bool still_there);

/* Whether a write never returned, so that any use of the folder may block too. Accepts NULL. */
bool logs_are_blocked(const struct logs *logs);

/* Fails if any write has failed or blocked, and says what was lost. */
int logs_check(const struct logs *logs, struct error *error);
