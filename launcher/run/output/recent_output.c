#include "run/output/recent_output.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/queue.h>

#include "util/clock.h"

enum {
    RECENT_FOR_ALL = 4 << 20,
    RECENT_FOR_ONE = 16 << 10,
    RECENT_AT_LEAST = 128,
    BACKLOG_LIMIT = 16 << 20, /* a follower that is further behind misses output */
};

/* The end of one stream. */
struct stream_end {
    struct buffer text;
    bool cut;
    double written_at;
};

struct follower {
    hwloc_bitmap_t ranks;
    struct buffer frames;
    bool missed;
    LIST_ENTRY(follower) link;
};

struct recent_output {
    pthread_mutex_t lock;
    struct stream_end (*ranks)[2];
    int rank_count;
    double latest;
    LIST_HEAD(, follower) followers;
    int news;
};

struct recent_output *recent_output_create(void)
{
    return NEW(recent_output, .lock = PTHREAD_MUTEX_INITIALIZER,
               .news = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
}

void recent_output_destroy(struct recent_output *recent)
{
    if (!recent)
        return;
    for (int rank = 0; rank < recent->rank_count; rank++)
        for (int stream = STREAM_OUT; stream <= STREAM_ERR; stream++)
            buffer_clear(&recent->ranks[rank][stream].text);
    free(recent->ranks);
    close_on_return(&recent->news);
    free(recent);
}

int recent_output_news(const struct recent_output *recent)
{
    return recent->news;
}

double recent_output_latest(struct recent_output *recent)
{
    pthread_mutex_lock(&recent->lock);
    double latest = recent->latest;
    pthread_mutex_unlock(&recent->lock);
    return latest;
}

static void remember(struct stream_end *end, const struct frame *frame, size_t room)
{
    size_t kept = frame->length < room ? frame->length : room;
    /* Twice the room, so that short lines do not each move all the rest. */
    if (kept < frame->length || end->text.length + kept > 2 * room) {
        buffer_consume(&end->text, end->text.length - (kept < frame->length ? 0 : room - kept));
        end->cut = true;
    }
    buffer_add(&end->text, frame->data + frame->length - kept, kept);
}

static void pass(struct follower *follower, const struct frame *frame)
{
    frame_pack_header(frame, &follower->frames);
    buffer_add(&follower->frames, frame->data, frame->length);
}

static void offer(struct follower *follower, const struct frame *frame)
{
    static const char notice[] =
        "\n[dlaunch: output came faster than it was read; some is left out]\n";
    if (follower->frames.length < BACKLOG_LIMIT || frame->stream == STREAM_END) {
        pass(follower, frame);
    } else if (!follower->missed) {
        pass(follower, &(struct frame){frame->rank, STREAM_ERR, notice, .length = strlen(notice)});
        follower->missed = true;
    }
}

void recent_output_add(struct recent_output *recent, const struct frame *frame, int rank_count)
{
    pthread_mutex_lock(&recent->lock);
    while (frame->length > 0 && recent->rank_count <= frame->rank)
        (void)ARRAY_ADD(recent->ranks, recent->rank_count);
    if (frame->length > 0 && frame->stream != STREAM_END) {
        size_t share = (size_t)(RECENT_FOR_ALL / rank_count) + RECENT_AT_LEAST;
        struct stream_end *end = &recent->ranks[frame->rank][frame->stream];
        remember(end, frame, share < RECENT_FOR_ONE ? share : RECENT_FOR_ONE);
        end->written_at = recent->latest = clock_now();
    }
    for (struct follower *follower = LIST_FIRST(&recent->followers); follower;
         follower = LIST_NEXT(follower, link)) {
        if (!hwloc_bitmap_isset(follower->ranks, (unsigned)frame->rank))
            continue;
        if (follower->frames.length == 0)
            eventfd_write(recent->news, 1);
        offer(follower, frame);
    }
    pthread_mutex_unlock(&recent->lock);
}

static void recall(struct follower *follower, const struct stream_end *end, struct frame frame)
{
    const struct buffer *text = &end->text;
    const char *cut_end = end->cut ? memchr(text->data, '\n', text->length - 1) : NULL;
    frame.data = cut_end ? cut_end + 1 : buffer_text(text);
    frame.length = text->length - (size_t)(frame.data - buffer_text(text));
    if (frame.length > 0)
        pass(follower, &frame);
}

struct follower *recent_output_follow(struct recent_output *recent, hwloc_bitmap_t ranks)
{
    struct follower *follower = NEW(follower, .ranks = ranks);
    pthread_mutex_lock(&recent->lock);
    for (int rank = 0; rank < recent->rank_count; rank++) {
        if (!hwloc_bitmap_isset(ranks, (unsigned)rank))
            continue;
        /* The stream that was written last comes last: it may end in a prompt. */
        const struct stream_end *streams = recent->ranks[rank];
        enum stream last = streams[STREAM_ERR].written_at > streams[STREAM_OUT].written_at;
        recall(follower, &streams[!last], (struct frame){.rank = rank, .stream = !last});
        recall(follower, &streams[last], (struct frame){.rank = rank, .stream = last});
    }
    LIST_INSERT_HEAD(&recent->followers, follower, link);
    pthread_mutex_unlock(&recent->lock);
    return follower;
}

void recent_output_unfollow(struct recent_output *recent, struct follower *follower)
{
    if (!follower)
        return;
    pthread_mutex_lock(&recent->lock);
    LIST_REMOVE(follower, link);
    pthread_mutex_unlock(&recent->lock);
    hwloc_bitmap_free(follower->ranks);
    buffer_clear(&follower->frames);
    free(follower);
}

void recent_output_take(struct recent_output *recent, struct follower *follower,
                        struct buffer *frames)
{
    pthread_mutex_lock(&recent->lock);
    *frames = follower->frames;
    follower->frames = (struct buffer){0};
    follower->missed = false;
    pthread_mutex_unlock(&recent->lock);
}
