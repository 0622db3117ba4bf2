/* With `snapshot`: moves the job's results to the project before the run is said to be over. */
#include "snapshot/snapshot.h"

#include "run/run.h"

/* A variant's results stay where they are until the whole sweep ends. */
static bool begin(void *self, struct run *run)
{
    (void)self;
    return run->options.snapshot && !run->options.variant;
}

static void end(void *self, struct run *run, struct error *result)
{
    (void)self;
    struct error failure;
    if (snapshot_leave(run->options.snapshot, &failure) < 0)
        run_add_failure(result, &failure);
}

const struct observer snapshot_observer = {.begin = begin, .end = end};
