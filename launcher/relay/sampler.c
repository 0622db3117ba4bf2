#include "relay/sampler.h"

#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "relay/stack.h"
#include "relay/usage.h"
#include "util/child.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/process.h"
#include "util/siphash.h"

/* Each debugger can take a gigabyte of memory, and the job may have left little. */
enum { STACKS_AT_ONCE = 8 };
enum { TURN_CHECK_MS = 20 };

/* A worker that is this many seconds past its time limit is taken to hang. */
static const double OVERDUE = 1;

/* A child that answers through its socket, and what it has written so far. */
struct worker {
    struct child child;
    struct loop *loop;
    struct watch watch;
    struct buffer answer;
    void (*finished)(void *owner); /* called when the child has closed its socket */
    void *owner;
};

/* A request of dlaunch, until its worker has ended. */
struct request {
    struct sampler *sampler;
    struct sample_request asked;
    struct worker worker;
    bool was_killed;
    LIST_ENTRY(request) link;
};

struct sampler {
    struct loop *loop;
    const struct briefing *briefing;
    struct collector *collector;
    struct channel *const *front_end;
    struct sample *programs; /* those that run */
    int count;
    LIST_HEAD(, request) requests; /* the newest first */
};

struct sampler *sampler_create(struct loop *loop, const struct briefing *briefing,
                               struct collector *collector, struct channel *const *front_end)
{
    return NEW(sampler, loop, briefing, collector, .front_end = front_end);
}

void sampler_note(struct sampler *sampler, const struct report *report)
{
    if (report->kind == REPORT_STARTED) {
        *ARRAY_ADD(sampler->programs, sampler->count) =
            (struct sample){.rank = report->rank, .pid = report->number, .state = STATE_RUNNING};
        collector_note_start(sampler->collector, report->rank);
    }
    for (int i = 0; report->kind == REPORT_EXITED && i < sampler->count; i++)
        if (sampler->programs[i].rank == report->rank)
            sampler->programs[i] = sampler->programs[--sampler->count];
}

/* A number that changes when one of the files does. Their times are never compared with this host's
 * clock, since a file server has a clock of its own. */
static uint64_t fingerprint(const struct strlist *patterns)
{
    uint64_t sum = 0;
    for (int i = 0; i < patterns->count; i++) {
        glob_t found = {0};
        glob(patterns->items[i], GLOB_NOCHECK, NULL, &found);
        for (size_t j = 0; j < found.gl_pathc; j++) {
            struct stat file;
            if (stat(found.gl_pathv[j], &file) < 0)
                continue;
            /* Opening a file makes NFS ask its server. A named pipe is not opened, since that would
             * release a writer that waits for a reader. */
            if (S_ISREG(file.st_mode) || S_ISDIR(file.st_mode)) {
                AUTO_CLOSE int fd = open(found.gl_pathv[j], O_RDONLY);
                fstat(fd, &file);
            }
            int64_t marks[] = {file.st_mtim.tv_sec, file.st_mtim.tv_nsec, file.st_size};
            sum += siphash((uint64_t[2]){0}, marks, sizeof(marks));
        }
        globfree(&found);
    }
    return sum;
}

static void on_worker_output(void *owner)
{
    struct worker *worker = owner;
    if (read_into(worker->watch.fd, &worker->answer) > 0)
        return;
    loop_close(worker->loop, &worker->watch);
    worker->finished(worker->owner);
}

/* The worker's `loop`, `finished` and `owner` must be set. Returns whether it has started. */
static bool worker_start(struct worker *worker, struct child_spec spec)
{
    spec.name = "a worker";
    spec.socket_type = SOCK_STREAM;
    if (child_start(&worker->child, &spec, &(struct error){0}) < 0)
        return false;
    loop_add(worker->loop, &worker->watch, take_fd(&worker->child.socket), on_worker_output,
             worker);
    return true;
}

struct stack_request {
    struct sample sample;
    double deadline;
};

static int write_stack(const void *context, int fd)
{
    const struct stack_request *request = context;
    /* If this blocks on the rank's memory or files, the other ranks' stacks still get through. */
    process_drop_descriptors(fd);
    struct sample sample = request->sample;
    stack_take(&sample, request->deadline);
    struct buffer out = {0};
    sample_transfer(WIRE_TO(&out), &sample, RANK_LIMIT);
    return write_fully(fd, out.data, out.length) < 0;
}

static void on_stack_taken(void *running)
{
    --*(int *)running;
}

static void add_stacks(struct buffer *out, struct sample *samples, int count, double deadline)
{
    AUTO(loop) *loop = loop_create();
    AUTO_FREE struct worker *workers = xcalloc((size_t)count, sizeof(*workers));
    int running = 0;
    for (int next = 0; (next < count || running > 0) && clock_now() < deadline;) {
        if (next == count || running == STACKS_AT_ONCE) {
            loop_turn(loop, deadline);
            continue;
        }
        workers[next] =
            (struct worker){.loop = loop, .finished = on_stack_taken, .owner = &running};
        struct stack_request request = {samples[next], deadline - 1};
        running += worker_start(&workers[next++],
                                (struct child_spec){.function = write_stack, .context = &request});
    }
    for (int i = 0; i < count; i++) {
        samples[i].obstacle = "reading the stacks on that host took too long";
        if (workers[i].watch.fd < 0 && workers[i].answer.length > 0)
            buffer_add(out, workers[i].answer.data, workers[i].answer.length);
        else
            sample_transfer(WIRE_TO(out), &samples[i], RANK_LIMIT);
        buffer_clear(&workers[i].answer);
    }
}

static void kill_group(int signal)
{
    (void)signal;
    kill(0, SIGKILL);
}

/* A worker that takes stacks gets ALRM in place of KILL when the relay ends, so that it can end the
 * tools that it has started. */
static void kill_group_on_alarm(void)
{
    signal(SIGALRM, kill_group);
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigprocmask(SIG_UNBLOCK, &alarm, NULL);
}

/* A process can have only one tracer. A second would be refused, or would take the first for a
 * user's debugger. So a worker waits until the previous one that takes stacks has ended. */
static void await_previous_tracer(const struct sampler *sampler, double deadline)
{
    const struct request *previous = LIST_FIRST(&sampler->requests);
    while (previous && previous->asked.depth != SAMPLE_STACKS)
        previous = LIST_NEXT(previous, link);
    while (previous && usage_state_of(previous->worker.child.pid) != STATE_EXITED &&
           clock_now() < deadline)
        poll(NULL, 0, TURN_CHECK_MS);
}

static int write_samples(const void *context, int fd)
{
    const struct request *request = context;
    const struct sampler *sampler = request->sampler;
    enum sample_depth depth = request->asked.depth;
    /* If this process blocks for good, it must not hold the relay's connections open. */
    process_drop_descriptors(fd);
    prctl(PR_SET_NAME, "dlaunch-sampler");
    double deadline = clock_now() + request->asked.time_limit;
    if (depth == SAMPLE_STACKS) {
        kill_group_on_alarm();
        await_previous_tracer(sampler, deadline);
    }
    struct samples_header header = {.id = request->asked.id};
    if (depth == SAMPLE_ACTIVITY)
        header.files = fingerprint(&sampler->briefing->progress_files);
    else
        usage_measure(sampler->programs, sampler->count, depth == SAMPLE_USAGE);
    struct buffer out = {0};
    samples_header_transfer(WIRE_TO(&out), &header);
    if (depth == SAMPLE_STACKS)
        add_stacks(&out, sampler->programs, sampler->count, deadline);
    else
        for (int i = 0; i < sampler->count; i++)
            sample_transfer(WIRE_TO(&out), &sampler->programs[i], RANK_LIMIT);
    return write_fully(fd, out.data, out.length) < 0;
}

static void on_request_finished(void *owner)
{
    AUTO_FREE struct request *request = owner;
    struct worker *worker = &request->worker;
    child_kill(&worker->child);
    if (worker->child.ended && worker->child.status == 0)
        channel_send(*request->sampler->front_end, MESSAGE_SAMPLES, &worker->answer);
    buffer_clear(&worker->answer);
    LIST_REMOVE(request, link);
}

/* Kills the workers of this depth that hang, as they do on a dead file server. Returns whether one
 * has outlived an earlier KILL. A new worker would then only get stuck beside it. */
static bool kill_hung_workers(struct sampler *sampler, enum sample_depth depth)
{
    bool is_stuck = false;
    for (struct request *request = LIST_FIRST(&sampler->requests); request;
         request = LIST_NEXT(request, link)) {
        const struct child *child = &request->worker.child;
        if (request->asked.depth != depth || clock_now() < child->deadline + OVERDUE)
            continue;
        is_stuck |= request->was_killed;
        request->was_killed = true;
        kill(-child->pid, SIGKILL);
    }
    return is_stuck;
}

/* The shims have sent their readings already, so no worker is needed. */
static void send_figures(const struct sampler *sampler, const struct tally *tally, int id)
{
    tally_send(tally, *sampler->front_end);
    SCOPED(buffer) answer = {0};
    samples_header_transfer(WIRE_TO(&answer), &(struct samples_header){.id = id});
    channel_send(*sampler->front_end, MESSAGE_SAMPLES, &answer);
}

void sampler_answer(struct sampler *sampler, const struct tally *tally, struct wire *message)
{
    AUTO_FREE struct request *request = NEW(request, .sampler = sampler);
    request->worker =
        (struct worker){.loop = sampler->loop, .finished = on_request_finished, .owner = request};
    sample_request_transfer(message, &request->asked);
    if (request->asked.depth == SAMPLE_FIGURES) {
        send_figures(sampler, tally, request->asked.id);
        return;
    }
    if (kill_hung_workers(sampler, request->asked.depth))
        return;
    FOR_EACH (program, sampler->programs, sampler->count)
        program->silence = collector_silence(sampler->collector, program->rank);
    struct child_spec spec = {.function = write_samples,
                              .context = request,
                              .grouping = CHILD_IN_NEW_GROUP,
                              .death_signal =
                                  request->asked.depth == SAMPLE_STACKS ? SIGALRM : SIGKILL,
                              .time_limit = request->asked.time_limit};
    if (!worker_start(&request->worker, spec))
        return;
    struct request *started = TAKE(request);
    LIST_INSERT_HEAD(&sampler->requests, started, link);
}
