/* The front-end's end of the output connections. It has a thread of its own, so that a slow reader
 * slows the ranks, but never a signal. */
#pragma once

#include "run/output/logs.h"
#include "run/output/notices.h"
#include "run/output/recent_output.h"

/* `logs` may be NULL. */
struct output *output_create(struct logs *logs, struct notices *notices,
                             struct recent_output *recent, const char *result);

/* Takes over a relay's output connection. Only before output_start(). */
void output_add(struct output *output, int fd);
int output_start(struct output *output, const struct output_spec *spec, int rank_count,
                 struct error *error);

/* A pipe on which the thread's news arrives, as ints: an errno value when stdout or stderr cannot
 * be written, and OUTPUT_FINISHED. */
enum { OUTPUT_FINISHED = 0 };
int output_news(const struct output *output);

/* Has the thread write what has arrived, and finish. */
void output_finish(struct output *output);

/* Stops waiting for the reader of dlaunch's output, so that the logs get the rest. */
void output_abandon_reader(struct output *output);

/* Ends the thread, finished or not, or leaves it behind if it cannot be interrupted. Returns a rank
 * whose output did not all arrive, or -1. */
int output_stop(struct output *output);

/* After that: ends a line that a rank has left open, so that a message can follow. */
void output_end_line(struct output *output);
void output_destroy(struct output *output);

/* Once the output has stopped: the number that the pattern `result` has found, or NULL. */
const char *output_result(const struct output *output);
