/* dlaunch's own words on stderr while a job runs. The ranks may have filled that stream, and a
 * write that waited for its reader would keep the loop from serving signals and hosts. */
#pragma once

#include "util/loop.h"

/* From now on, what is printed to `stderr` and finds no room is kept, and written by the loop. */
struct notices *notices_create(struct loop *loop);

/* Puts `stderr` back. What is still kept is lost. */
void notices_destroy(struct notices *notices);

bool notices_are_waiting(struct notices *notices);

/* Around a write of the ranks' text to the same place, by the output's thread. The first fails
 * while earlier notices still wait for room. Later ones are kept until the second, so none splits a
 * line. */
bool notices_lend_stream(struct notices *notices);
void notices_reclaim_stream(struct notices *notices);
