/* The relay's handling of output: it reads the ranks' pipes, cuts what it reads at line ends, and
 * sends it on. While the front-end is behind, it reads nothing, so the ranks wait. */
#pragma once

#include "protocol/briefing.h"
#include "util/loop.h"

struct collector_handlers {
    void (*delivered)(void *owner, int rank); /* the front-end has written its last byte */
    void (*broken)(void *owner);              /* the connection has ended */
};

/* Lasts as long as the relay. Takes over `fd`. */
struct collector *collector_create(struct loop *loop, int fd, const struct briefing *briefing,
                                   const struct collector_handlers *handlers, void *owner);

/* From now on, output is read and dropped. */
void collector_disconnect(struct collector *collector);

/* The reading ends of a program's stdout and stderr. Where the launcher has the output, the shim
 * reads them and makes copies. The relay then reads from `own` only what a killed shim has left. */
struct rank_streams {
    int own[2];
    int copied[2];
};

/* Takes over the streams. */
void collector_add(struct collector *collector, int rank, const struct rank_streams *streams);

/* The seconds since a rank last wrote, or since its program started. */
void collector_note_start(struct collector *collector, int rank);
double collector_silence(const struct collector *collector, int rank);

/* Takes a MESSAGE_TYPED. */
void collector_type(struct collector *collector, struct wire *message);

/* Sends what is left of a rank's output. Returns its last output, which the caller frees, and in
 * `silence` the seconds since that was written. `stopped`: the rank was told to stop. */
char *collector_end_rank(struct collector *collector, int rank, bool stopped, double *silence);

/* Sends the unfinished lines that have waited long enough; returns when to call it again. */
double collector_tick(struct collector *collector);
