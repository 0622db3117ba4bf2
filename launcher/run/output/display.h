/* The ranks' output on dlaunch's own stdout and stderr. */
#pragma once

#include "protocol/messages.h"
#include "run/output/notices.h"

/* `notices` may be NULL. */
struct display *display_create(const struct output_spec *spec, int rank_count,
                               struct notices *notices);
void display_destroy(struct display *display);
DEFINE_AUTO(display)

/* Blocks while the reader is behind. Returns 0, or an errno value the first time a stream fails. */
int display_show(struct display *display, const struct frame *frame);

/* With output.merge, lines are held back: when the first is due, and showing those that are due by
 * a time, which may be NEVER for all. */
double display_due(const struct display *display);
int display_catch_up(struct display *display, double due_by);

/* For another thread: from now on, what is meant for a pipe, a socket or a terminal is dropped. A
 * write that is waiting for room returns once a signal interrupts it. */
void display_abandon_reader(struct display *display);
bool display_has_dropped(const struct display *display);

/* Ends a line that a rank has left open where stderr goes, so that a message can follow. */
void display_end_line(struct display *display);
