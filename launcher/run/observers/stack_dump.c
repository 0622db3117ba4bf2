/* Shows where the ranks are: on stderr when dlaunch gets SIGQUIT, and in the failure's message when
 * the job reaches its timeout. */
#include "inspect/sampling.h"
#include "inspect/stacks.h"

/* This limit is short, since the job is over its time. */
static const double LAST_STACKS_SECONDS = 6;

struct stack_dump {
    bool is_asked; /* for SIGQUIT, and not printed yet */
};

static void print_stacks(void *owner, const struct snapshot *snapshot)
{
    ((struct stack_dump *)owner)->is_asked = false;
    AUTO_FREE char *digest = snapshot->rank_count > 0 ? stacks_digest(snapshot) : NULL;
    fprintf(stderr, "\ndlaunch: the job keeps running\n  %s\n",
            digest ? digest : "no rank is running at the moment");
}

static void add_stacks(void *run, const struct snapshot *snapshot)
{
    AUTO_FREE char *digest = stacks_digest(snapshot);
    ADD_EVENT(run, EVENT_STACKS, .text = digest);
}

static void on_event(void *self, struct run *run, const struct event *event)
{
    struct stack_dump *dump = self;
    const struct progress *progress = &run->progress;
    if (event->kind == EVENT_STACKS_WANTED && !dump->is_asked) {
        dump->is_asked = true;
        sampling_begin(run, SAMPLE_STACKS, STACKS_SECONDS, print_stacks, dump);
    } else if (event->kind == EVENT_TIMED_OUT && progress->seen[EVENT_STARTED] &&
               progress->workers_running > 0) {
        ADD_EVENT(run, EVENT_STACKS_ASKED);
        sampling_begin(run, SAMPLE_STACKS, LAST_STACKS_SECONDS, add_stacks, run);
    } else if (event->kind == EVENT_STOPPING || event->kind == EVENT_LAUNCH_ENDED) {
        sampling_cancel(run, run);
    }
}

static void end(void *self, struct run *run, struct error *result)
{
    (void)result;
    sampling_cancel(run, self);
}

const struct observer stack_dump_observer = {sizeof(struct stack_dump), .on_event = on_event,
                                             .end = end};
