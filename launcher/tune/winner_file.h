/* The files that a tuning leaves: the winner's job file, and the picture beside it. No file is ever
 * overwritten. The caller frees every text that is returned here. */
#pragma once

#include "tune/candidate.h"

/* `wanted` is from --output. If that is NULL, the name is the job's, with the first number that is
 * free. Fails if the file exists or cannot be made. */
char *winner_file_choose(const char *wanted, const char *job_name, struct error *error);

/* The job with the winner's keys, below `findings` as comments. */
char *winner_file_text(const struct candidate *winner, const char *job_text,
                       const struct strlist *findings, struct error *error);

/* `path` with the ending .svg. */
char *winner_file_picture_path(const char *path);

/* Writes a new file, and returns its path. If `path` is taken by now, the name gets a number. */
char *winner_file_write(const char *path, const char *text, struct error *error);
