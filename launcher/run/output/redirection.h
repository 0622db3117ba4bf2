/* The keys input and output.file, which stand for `<in >out` on dlaunch's own command line, and
 * the ranks that read that input. */
#pragma once

#include "layout/layout.h"

/* A rank, STDIN_ALL or STDIN_NONE. */
int input_reader(const struct job *job);

/* Refuses a job whose stdin or wrap.ranks names no rank that it has. */
int input_check_ranks(const struct job *job, int rank_count, struct error *error);

/* Refuses an output.file that the job also reads, and warns of one that looks like a pattern. */
int redirection_check_output(const struct job *job, struct error *error);

/* After that check, makes the two files this process's stdin and stdout. An earlier output stays in
 * its file for now. */
int redirection_open(const struct job *job, struct error *error);

/* Refuses a `record` file (or NULL) that stdout or stderr leads to by now. */
int redirection_check_record(const char *record, struct error *error);

/* Empties output.file. Call it when the job's programs are about to start for the first time, so
 * that a job which cannot start costs no earlier result. */
void redirection_discard_old_output(const struct job *job);

/* Refuses a command such as `solver >out`, whose ranks would each write that file from its start.
 * It only warns where that is not certain. Without a `layout`, it goes by the counts that the job
 * states. */
int redirection_check_commands(const struct job *job, const struct layout *layout,
                               struct error *error);
