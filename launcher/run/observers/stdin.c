/* Copies dlaunch's stdin to the ranks that read it. A file is read from the same place in each try.
 * A pipe cannot be, so reading from one adds EVENT_STDIN_USED, which rules out a restart. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "run/launch/launch.h"
#include "util/pump.h"

struct input {
    off_t start;       /* -1 unless stdin is a file */
    struct pump *pump; /* NULL unless ranks are reading */
};

static bool begin(void *self, struct run *run)
{
    (void)run;
    ((struct input *)self)->start = lseek(STDIN_FILENO, 0, SEEK_CUR);
    return true;
}

static void start_copying(struct input *input, struct run *run)
{
    struct launch *launch = run->launch;
    if (run->try > 0 && input->start >= 0)
        lseek(STDIN_FILENO, input->start, SEEK_SET);
    input->pump = pump_create(run->loop, fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), -1);
    for (int i = 0; i < launch->reader_count; i++)
        pump_add(input->pump, take_fd(&launch->readers[i]));
}

static void stop_copying(struct input *input, struct run *run)
{
    if (pump_has_read(input->pump) && input->start < 0 && !isatty(STDIN_FILENO))
        ADD_EVENT(run, EVENT_STDIN_USED);
    pump_destroy(TAKE(input->pump));
}

static void on_event(void *self, struct run *run, const struct event *event)
{
    struct input *input = self;
    if (event->kind == EVENT_STARTED && run->launch->reader_count > 0)
        start_copying(input, run);
    else if (event->kind == EVENT_LAUNCH_ENDED && input->pump)
        stop_copying(input, run);
}

/* nohup opens /dev/null for writing, and means an empty input by it. */
static bool is_dev_null(void)
{
    struct stat input;
    struct stat null;
    return fstat(STDIN_FILENO, &input) == 0 && stat("/dev/null", &null) == 0 &&
           S_ISCHR(input.st_mode) && input.st_rdev == null.st_rdev;
}

static void on_wake(void *self, struct run *run)
{
    struct input *input = self;
    run_wake_at(run, pump_tick(input->pump));
    int failure = input->pump ? pump_failure(input->pump) : 0;
    if (failure)
        stop_copying(input, run);
    if (failure && !is_dev_null())
        run_fail(run, EXIT_INTERNAL,
                 "cannot read stdin: %s\n  if the job needs none, add </dev/null",
                 strerror(failure));
}

const struct observer stdin_observer = {sizeof(struct input), .begin = begin, .on_event = on_event,
                                        .on_wake = on_wake};
