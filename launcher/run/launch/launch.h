/* One launcher process, from its start to its end: the sockets and pipes that add to the run's
 * events, and that carry out the lifecycle's steps. A job, a survey and a checkup differ only in
 * their answer to the check-in. */
#pragma once

#include "run/core/lifecycle.h"
#include "run/core/outcome.h"
#include "run/launch/command.h"
#include "run/launch/host_links.h"
#include "run/launch/process.h"

struct launch;

/* Called once every rank has checked in, on the right host. It tells the relays what to prepare, or
 * adds EVENT_FINISHED. */
typedef int launch_answer(struct launch *launch, void *owner, struct error *error);

struct launch {
    struct run *run;
    struct launch_spec spec;
    struct launch_limits limits;
    struct host_links links;
    const struct layout *final; /* set by the answer, if programs are to run */
    struct outcome outcome;     /* once it is over */

    launch_answer *answer;
    void *owner;
    int first_event, event_count; /* the count is 0 until it is over */
    struct launch_command command;
    struct launcher_process launcher;
    size_t notice_bytes;       /* of the launcher's notices, that have become events */
    struct listener *listener; /* NULL once the programs have started */
    struct output *output;
    struct watch output_news;
    int *readers; /* the connections of the ranks that get stdin, until the programs start */
    int reader_count;
};

/* The job's own, for a launch that starts no program. */
struct launch_limits launch_limits_of(const struct run *run);

/* Returns when the launch is over, however it went. Fills in the rest of `spec`. */
struct launch *launch_run(struct run *run, struct launch_spec spec, struct launch_limits limits,
                          launch_answer *answer, void *owner);
void launch_destroy(struct launch *launch);
DEFINE_AUTO(launch)

/* Good until the next event. */
struct history launch_history(const struct launch *launch);

/* Returns 0, or -1 with the outcome's error. */
int launch_result(const struct launch *launch, struct error *error);
