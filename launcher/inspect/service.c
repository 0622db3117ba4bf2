#include "inspect/service.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <unistd.h>

#include "hardware/bitmap.h"
#include "inspect/format.h"
#include "inspect/overview.h"
#include "inspect/reply.h"
#include "inspect/request.h"
#include "inspect/sampling.h"
#include "inspect/stacks.h"
#include "inspect/status.h"
#include "run/launch/launch.h"
#include "run/output/recent_output.h"
#include "run/output/redirection.h"
#include "util/clock.h"

enum { NO_RANK = -1 };

static const double PARTING_TIME = 1;

struct caller {
    struct service *service;
    struct channel *channel;
    enum view view;
    struct follower *follower;
    bool wants_more;
    int attached_rank;
    LIST_ENTRY(caller) link;
};

struct service {
    struct run *run;
    atomic_bool *told_to_end;
    report_source *report_of;
    double parting_ends;
    struct watch output_news;
    LIST_HEAD(, caller) callers;
};

#define FOR_EACH_CALLER(caller, service)                                                           \
    for (struct caller *caller = LIST_FIRST(&(service)->callers); caller;                          \
         caller = LIST_NEXT(caller, link))

static void on_usage(void *owner, const struct snapshot *snapshot)
{
    struct caller *caller = owner;
    SCOPED(buffer) text = {0};
    if (caller->view == VIEW_JSON) {
        buffer_add_text(&text, "{");
        overview_write_json(&text, caller->service->run);
        buffer_add_text(&text, ",\n \"ranks\": ");
        status_write_json(&text, snapshot);
        buffer_add_text(&text, "}\n");
    } else {
        overview_write_text(&text, caller->service->run);
        if (snapshot->rank_count > 0)
            status_write_table(&text, snapshot, caller->view == VIEW_MERGED);
    }
    reply_with_text(caller->channel, &text);
}

static void on_stacks(void *owner, const struct snapshot *snapshot)
{
    struct caller *caller = owner;
    SCOPED(buffer) text = {0};
    if (caller->view == VIEW_JSON) {
        buffer_add_text(&text, "{\"groups\": ");
        stacks_write_json(&text, snapshot);
        buffer_add_text(&text, "}\n");
    } else if (snapshot->rank_count > 0) {
        stacks_write_text(&text, snapshot);
    } else {
        buffer_add_text(&text, "no rank is running at the moment\n");
    }
    reply_with_text(caller->channel, &text);
}

static void on_figures(void *owner, const struct snapshot *snapshot)
{
    (void)snapshot;
    const struct caller *caller = owner;
    const struct run *run = caller->service->run;
    json_t *report = caller->service->report_of(run);
    SCOPED(buffer) text = {0};
    struct error refusal;
    if (report) {
        format_json(&text, json_incref(report), 0);
        reply_with_text(caller->channel, &text);
    } else {
        fail(
            &refusal, EXIT_USAGE, "%s (%s) has no report: %s", run->job->name, run->context->job_id,
            run->job->report ? "its programs have not started yet" : "the job has `report: false`");
        reply_done(caller->channel, &refusal);
    }
}

static void send_frames(struct caller *caller)
{
    SCOPED(buffer) frames = {0};
    if (caller->follower && caller->wants_more)
        recent_output_take(caller->service->run->recent_output, caller->follower, &frames);
    if (frames.length > 0) {
        channel_send(caller->channel, REPLY_FRAMES, &frames);
        caller->wants_more = false;
    }
}

static void on_output_news(void *owner)
{
    struct service *service = owner;
    eventfd_read(service->output_news.fd, &(eventfd_t){0});
    FOR_EACH_CALLER (caller, service)
        send_frames(caller);
}

static void follow(struct caller *caller, hwloc_bitmap_t ranks)
{
    recent_output_unfollow(caller->service->run->recent_output, caller->follower);
    caller->follower = recent_output_follow(caller->service->run->recent_output, ranks);
}

static void answer_logs(struct caller *caller, struct wire *request)
{
    const char *list;
    bool goes_on;
    wire_borrowed_text(request, &list);
    wire_bool(request, &goes_on);
    hwloc_bitmap_t ranks = hwloc_bitmap_alloc();
    hwloc_bitmap_list_sscanf(ranks, list ? list : "");
    follow(caller, ranks);
    caller->wants_more = true;
    send_frames(caller);
    if (goes_on)
        return;
    recent_output_unfollow(caller->service->run->recent_output, TAKE(caller->follower));
    reply_done(caller->channel, NULL);
}

/* NULL unless the rank's program is running. */
static struct host_link *host_of(const struct run *run, int rank)
{
    const struct progress *progress = &run->progress;
    bool runs = run->launch && progress->seen[EVENT_STARTED] && rank >= 0 &&
                rank < progress->rank_count && !progress->ranks[rank].gone;
    return runs ? run->launch->links.ranks[rank].host : NULL;
}

static int check_attach(const struct run *run, int rank, struct error *error)
{
    if (!run->job->attach)
        return fail(error, EXIT_USAGE,
                    "this job's ranks have no terminals\n  start it with --set attach=true");
    int reader = input_reader(run->job);
    if (reader == rank || reader == STDIN_ALL)
        return fail(error, EXIT_USAGE,
                    "rank %d reads the file or pipe that is dlaunch's stdin, and no terminal\n"
                    "  start the job with --stdin none",
                    rank);
    return host_of(run, rank) ? 0 : fail(error, EXIT_USAGE, "rank %d is not running", rank);
}

static void answer_attach(struct caller *caller, int rank)
{
    struct error refusal;
    if (check_attach(caller->service->run, rank, &refusal) < 0) {
        reply_done(caller->channel, &refusal);
        return;
    }
    hwloc_bitmap_t ranks = hwloc_bitmap_alloc();
    hwloc_bitmap_only(ranks, (unsigned)rank);
    follow(caller, ranks);
    caller->attached_rank = rank;
    reply_done(caller->channel, NULL);
}

static void pass_on_keys(const struct caller *caller, struct wire *request)
{
    const struct host_link *host = host_of(caller->service->run, caller->attached_rank);
    struct typing typing = {0};
    typing_transfer(request, &typing);
    typing.rank = caller->attached_rank;
    SCOPED(buffer) message = {0};
    typing_transfer(WIRE_TO(&message), &typing);
    channel_send(host && !request->failed ? host->channel : NULL, MESSAGE_TYPED, &message);
}

static bool on_request(void *owner, int type, struct wire *body)
{
    struct caller *caller = owner;
    struct run *run = caller->service->run;
    if (type == ASK_STATUS || type == ASK_STACKS)
        WIRE_ENUM(body, &caller->view, VIEW_MERGED, VIEW_JSON);
    switch (type) {
    case ASK_STATUS:
        sampling_begin(run, SAMPLE_USAGE, USAGE_SECONDS, on_usage, caller);
        return true;
    case ASK_STACKS:
        sampling_begin(run, SAMPLE_STACKS, STACKS_SECONDS, on_stacks, caller);
        return true;
    case ASK_REPORT:
        sampling_begin(run, SAMPLE_FIGURES, USAGE_SECONDS, on_figures, caller);
        return true;
    case ASK_SIGNAL:
        return reply_to_signal(caller->channel, body, caller->service->told_to_end);
    case ASK_LOGS:
        answer_logs(caller, body);
        return true;
    case ASK_ATTACH:
        answer_attach(caller, wire_get_int(body, 0, RANK_LIMIT));
        return true;
    case ASK_MORE:
        caller->wants_more = true;
        send_frames(caller);
        return true;
    case ASK_TYPE:
        pass_on_keys(caller, body);
        return true;
    default:
        return false;
    }
}

static void on_caller_left(void *owner, int reason)
{
    (void)reason;
    struct caller *caller = owner;
    sampling_cancel(caller->service->run, caller);
    recent_output_unfollow(caller->service->run->recent_output, caller->follower);
    channel_destroy(caller->channel);
    LIST_REMOVE(caller, link);
    free(caller);
}

void service_admit(struct service *service, int fd)
{
    static const struct channel_handlers handlers = {on_request, on_caller_left};
    struct caller *caller = NEW(caller, .service = service, .attached_rank = NO_RANK);
    caller->channel = channel_create(service->run->loop, fd, &handlers, caller);
    LIST_INSERT_HEAD(&service->callers, caller, link);
}

struct service *service_create(struct run *run, atomic_bool *told_to_end, report_source *report_of)
{
    struct service *service =
        NEW(service, .run = run, .told_to_end = told_to_end, .report_of = report_of);
    loop_add(run->loop, &service->output_news, recent_output_news(run->recent_output),
             on_output_news, service);
    return service;
}

static double end_of_parting(void *owner)
{
    const struct service *service = owner;
    return LIST_EMPTY(&service->callers) ? AT_ONCE : service->parting_ends;
}

void service_destroy(struct service *service)
{
    FOR_EACH_CALLER (caller, service) {
        caller->wants_more = true;
        send_frames(caller);
        channel_finish(caller->channel);
    }
    service->parting_ends = clock_now() + PARTING_TIME;
    run_wait(service->run, end_of_parting, service);
    for (struct caller *next, *caller = LIST_FIRST(&service->callers); caller; caller = next) {
        next = LIST_NEXT(caller, link);
        on_caller_left(caller, 0);
    }
    loop_watch(service->run->loop, &service->output_news, 0);
    free(service);
}
