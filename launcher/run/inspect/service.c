#include "run/inspect/service.h"

#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <unistd.h>

#include "hardware/bitmap.h"
#include "inspect/request.h"
#include "run/inspect/overview.h"
#include "run/inspect/stacks.h"
#include "run/inspect/status.h"
#include "run/launch.h"
#include "run/output/input.h"
#include "util/clock.h"

enum { TEXT_PIECE = 1 << 20, NO_RANK = -1 };

static const double PARTING_TIME = 1;

struct guest {
    struct service *service;
    struct channel *channel;
    enum view view;
    struct follower *follower;
    bool wants_more;
    int attached_rank;
    LIST_ENTRY(guest) link;
};

struct service {
    struct run *run;
    struct sampling *sampling;
    struct feed *feed;
    atomic_bool *told_to_end;
    struct watch feed_news;
    LIST_HEAD(, guest) guests;
};

#define FOR_EACH_GUEST(guest, service)                                                             \
    for (struct guest *guest = LIST_FIRST(&(service)->guests); guest;                              \
         guest = LIST_NEXT(guest, link))

/* `refusal` may be NULL. */
static void send_done(struct guest *guest, const struct error *refusal)
{
    SCOPED(buffer) message = {0};
    wire_put_int(&message, refusal ? refusal->exit_code : 0);
    buffer_add_text(&message, refusal ? refusal->text : "");
    channel_send(guest->channel, REPLY_DONE, &message);
}

static void send_text(struct guest *guest, const struct buffer *text)
{
    for (size_t done = 0; done < text->length; done += TEXT_PIECE) {
        size_t left = text->length - done;
        channel_pass_on(guest->channel, REPLY_TEXT,
                        &(struct wire){.data = text->data + done,
                                       .length = left < TEXT_PIECE ? left : TEXT_PIECE});
    }
    send_done(guest, NULL);
}

static void on_usage(void *owner, const struct snapshot *snapshot)
{
    struct guest *guest = owner;
    SCOPED(buffer) text = {0};
    if (guest->view == VIEW_JSON) {
        buffer_add_text(&text, "{");
        overview_write_json(&text, guest->service->run);
        buffer_add_text(&text, ",\n \"ranks\": ");
        status_write_json(&text, snapshot);
        buffer_add_text(&text, "}\n");
    } else {
        overview_write_text(&text, guest->service->run);
        if (snapshot->rank_count > 0)
            status_write_table(&text, snapshot, guest->view == VIEW_MERGED);
    }
    send_text(guest, &text);
}

static void on_stacks(void *owner, const struct snapshot *snapshot)
{
    struct guest *guest = owner;
    SCOPED(buffer) text = {0};
    if (guest->view == VIEW_JSON) {
        buffer_add_text(&text, "{\"groups\": ");
        stacks_write_json(&text, snapshot);
        buffer_add_text(&text, "}\n");
    } else if (snapshot->rank_count > 0) {
        stacks_write_text(&text, snapshot);
    } else {
        buffer_add_text(&text, "no rank is running at the moment\n");
    }
    send_text(guest, &text);
}

static void send_frames(struct guest *guest)
{
    SCOPED(buffer) frames = {0};
    if (guest->follower && guest->wants_more)
        feed_take(guest->service->feed, guest->follower, &frames);
    if (frames.length > 0) {
        channel_send(guest->channel, REPLY_FRAMES, &frames);
        guest->wants_more = false;
    }
}

static void on_feed_news(void *owner)
{
    struct service *service = owner;
    eventfd_read(service->feed_news.fd, &(eventfd_t){0});
    FOR_EACH_GUEST(guest, service)
    send_frames(guest);
}

static void follow(struct guest *guest, hwloc_bitmap_t ranks)
{
    feed_unfollow(guest->service->feed, guest->follower);
    guest->follower = feed_follow(guest->service->feed, ranks);
}

static void answer_logs(struct guest *guest, struct wire *request)
{
    const char *list;
    bool goes_on;
    wire_borrowed_text(request, &list);
    wire_bool(request, &goes_on);
    hwloc_bitmap_t ranks = hwloc_bitmap_alloc();
    hwloc_bitmap_list_sscanf(ranks, list ? list : "");
    follow(guest, ranks);
    guest->wants_more = true;
    send_frames(guest);
    if (goes_on)
        return;
    feed_unfollow(guest->service->feed, TAKE(guest->follower));
    send_done(guest, NULL);
}

/* NULL unless the rank's program is running. */
static struct relay_link *host_of(const struct run *run, int rank)
{
    const struct progress *progress = &run->progress;
    bool runs = run->launch && progress->seen[EVENT_STARTED] && rank >= 0 &&
                rank < progress->rank_count && !progress->ranks[rank].gone;
    return runs ? run->launch->relays.ranks[rank].host : NULL;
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

static void answer_attach(struct guest *guest, int rank)
{
    struct error refusal;
    if (check_attach(guest->service->run, rank, &refusal) < 0) {
        send_done(guest, &refusal);
        return;
    }
    hwloc_bitmap_t ranks = hwloc_bitmap_alloc();
    hwloc_bitmap_only(ranks, (unsigned)rank);
    follow(guest, ranks);
    guest->attached_rank = rank;
    send_done(guest, NULL);
}

static void pass_on_keys(const struct guest *guest, struct wire *request)
{
    const struct relay_link *host = host_of(guest->service->run, guest->attached_rank);
    struct typing typing = {0};
    typing_transfer(request, &typing);
    typing.rank = guest->attached_rank;
    SCOPED(buffer) message = {0};
    typing_transfer(WIRE_TO(&message), &typing);
    channel_send(host && !request->failed ? host->channel : NULL, MESSAGE_TYPED, &message);
}

static bool answer_signal(struct guest *guest, int signal)
{
    send_done(guest, NULL);
    if (ends_run(signal))
        *guest->service->told_to_end = true;
    return may_be_asked_for(signal) && kill(getpid(), signal) == 0;
}

static bool on_request(void *owner, int type, struct wire *body)
{
    struct guest *guest = owner;
    struct sampling *sampling = guest->service->sampling;
    if (type == ASK_STATUS || type == ASK_STACKS)
        WIRE_ENUM(body, &guest->view, VIEW_MERGED, VIEW_JSON);
    switch (type) {
    case ASK_STATUS:
        sampling_begin(sampling, SAMPLE_USAGE, USAGE_SECONDS, on_usage, guest);
        return true;
    case ASK_STACKS:
        sampling_begin(sampling, SAMPLE_STACKS, STACKS_SECONDS, on_stacks, guest);
        return true;
    case ASK_SIGNAL:
        return answer_signal(guest, wire_get_int(body, 0, NSIG));
    case ASK_LOGS:
        answer_logs(guest, body);
        return true;
    case ASK_ATTACH:
        answer_attach(guest, wire_get_int(body, 0, RANK_LIMIT));
        return true;
    case ASK_MORE:
        guest->wants_more = true;
        send_frames(guest);
        return true;
    case ASK_TYPE:
        pass_on_keys(guest, body);
        return true;
    default:
        return false;
    }
}

static void on_guest_left(void *owner, int reason)
{
    (void)reason;
    struct guest *guest = owner;
    sampling_cancel(guest->service->sampling, guest);
    feed_unfollow(guest->service->feed, guest->follower);
    channel_destroy(guest->channel);
    LIST_REMOVE(guest, link);
    free(guest);
}

void service_admit(struct service *service, int fd)
{
    static const struct channel_handlers handlers = {on_request, on_guest_left};
    struct guest *guest = xcalloc(1, sizeof(*guest));
    *guest = (struct guest){service, channel_create(service->run->loop, fd, &handlers, guest),
                            .attached_rank = NO_RANK};
    LIST_INSERT_HEAD(&service->guests, guest, link);
}

struct service *service_create(struct run *run, struct sampling *sampling, struct feed *feed,
                               atomic_bool *told_to_end)
{
    struct service *service = xcalloc(1, sizeof(*service));
    *service = (struct service){run, sampling, feed, told_to_end,
                                .feed_news = {feed_news(feed), on_feed_news, service, 0}};
    loop_watch(run->loop, &service->feed_news, EPOLLIN);
    return service;
}

void service_destroy(struct service *service)
{
    struct loop *loop = service->run->loop;
    FOR_EACH_GUEST(guest, service)
    {
        guest->wants_more = true;
        send_frames(guest);
        channel_finish(guest->channel);
    }
    for (double deadline = clock_now() + PARTING_TIME;
         !LIST_EMPTY(&service->guests) && clock_now() < deadline;)
        loop_turn(loop, deadline);
    for (struct guest *next, *guest = LIST_FIRST(&service->guests); guest; guest = next) {
        next = LIST_NEXT(guest, link);
        on_guest_left(guest, 0);
    }
    loop_watch(loop, &service->feed_news, 0);
    free(service);
}
