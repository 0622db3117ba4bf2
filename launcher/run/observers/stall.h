/* stall_timeout. Progress is output, a rank's exit, or a change to one of progress_files. The hosts
 * are asked only when the time could be up, so a job that has no such limit is never woken. */
#pragma once

#include "inspect/sampling.h"
#include "run/output/recent_output.h"

/* Records EVENT_STACKS and EVENT_STALLED when the time is up. */
struct stall_watch *stall_watch_create(struct run *run, struct sampling *sampling,
                                       struct recent_output *recent);
void stall_watch_destroy(struct stall_watch *watch);
void stall_watch_notice(struct stall_watch *watch, const struct event *event);
