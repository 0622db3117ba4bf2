/* What the front-end, the relays and the shims say to each other. None of it is a command or a
 * variable: those travel in the briefing. Unpacked texts point into the message unless noted. */
#pragma once

#include "layout/layout.h"
#include "protocol/channel.h"
#include "util/address.h"

/* Goes up with each release that changes a message or the briefing. */
#define PROTOCOL_VERSION "7"

/* With this option the shim starts no rank. For each of these signals that it gets, it prints these
 * words and the signal's number. */
#define REPORT_SIGNALS_OPTION "--report-signals"
#define REPORTED_SIGNALS SIGTERM, SIGINT, SIGUSR1, SIGUSR2
#define SIGNAL_REPORT "dlaunch-shim got signal"

/* How a shim that cannot report opens its complaint, on the launcher's stderr. */
#define SHIM_COMPLAINT "dlaunch-shim on "

/* What a shim says there if the launcher has not passed its briefing on. */
#define SHIM_LACKS_COMMAND "the shim was given no command"

enum message_type {
    /* Towards the front-end. */
    MESSAGE_HOST,     /* struct host_report */
    MESSAGE_HARDWARE, /* struct hardware */
    MESSAGE_REPORT,   /* struct report */
    MESSAGE_PROBED,   /* struct probed_rank: the first message of a shim in a launcher's own line */
    MESSAGE_READING,  /* struct reading, from a shim to its relay */
    MESSAGE_FIGURES,  /* struct host_figures: before a relay's last REPORT_GONE, and when asked */

    /* Towards the shims. */
    MESSAGE_SEND_HARDWARE,
    MESSAGE_WORLD,           /* struct host_settings, then struct world */
    MESSAGE_SEAT,            /* a rank, then its struct seat */
    MESSAGE_CHECKUP,         /* in place of those two: struct endpoints, one for each host */
    MESSAGE_START,           /* from a relay: its process, whose children may trace the program */
    MESSAGE_SIGNAL,          /* a signal to pass on, as a warning */
    MESSAGE_STOP,            /* the ranks are to stop: a signal to pass on, or 0 for none yet */
    MESSAGE_PROGRAMS_MISSED, /* a scheduler's signal to a shim may have missed its program */
    MESSAGE_RELEASE,         /* the shim may exit */
    /* Between the front-end and a relay. */
    MESSAGE_KEEPALIVE, /* the only one on a keepalive connection: the host's name */
    MESSAGE_SAMPLE,    /* struct sample_request */
    MESSAGE_SAMPLES,   /* the answer: see samples.h */
    MESSAGE_CLAIMS,    /* from a relay, those of other jobs on its host; to it, that of this job */
    MESSAGE_TYPED,     /* struct typing */
    /* From a relay: nothing of host_setup or host_cleanup is running any more. */
    MESSAGE_HOST_CLEAN,
    /* From a relay to its shims only. */
    MESSAGE_SCRATCH, /* the folder, as text */
    MESSAGE_DISMISS, /* there is no front-end: why, as text */
};

/* A checkup is answered by REPORT_READY. Its text has one of these marks for each host, then after
 * a tab each obstacle to taking stacks, and on a new line whatever else is wrong. */
enum { CHECKUP_CONNECTED = '.', CHECKUP_REFUSED = 'x', CHECKUP_SILENT = '?' };

enum report_kind {
    REPORT_CHECKED_IN, /* text: its CPUs; number: 1 if the launcher has bound it; the ports
                        * and master_addr */
    REPORT_READY,   /* it is bound, and has found its command; number: its OMP_NUM_THREADS, or 0 */
    REPORT_REFUSED, /* text: why it cannot start; number: the exit code for that */
    REPORT_STARTED, /* number: the program's process; only the relay hears this */
    REPORT_EXITED,  /* number: the wait status; the flags and peak_memory */
    REPORT_GONE,    /* no process of the rank is left; text: the end of its stderr;
                     * number: 1 if some had to be ended after the program had exited */
    REPORT_SIGNALLED,      /* number: a signal that the shim got from outside; text: the scheduler's
                            * daemon, if that sent it */
    REPORT_ORPHANED,       /* the launcher's process above the shim has ended */
    REPORT_LOST,           /* from the relay: the shim has died */
    REPORT_CLEANUP_FAILED, /* from the relay; text and number as for REPORT_REFUSED */
    REPORT_KIND_COUNT,
};

/* News of one rank. */
struct report {
    enum report_kind kind;
    int rank;
    int number;
    const char *text; /* never NULL once unpacked */
    int port;
    int master_port;
    const char *master_addr; /* the one that the user has set for rank 0, or NULL */
    bool stopped;            /* it had been told to stop */
    bool out_of_memory;
    uint64_t peak_memory;
    double silence; /* of a rank that has gone: the seconds since it wrote `text` */
};

void report_transfer(struct wire *wire, struct report *report, int rank_count);
void report_send(struct channel *channel, struct report report);

/* What a relay knows of its host. Owns its texts. */
struct host_report {
    char *name;
    char *address; /* on the chosen interface, else towards the front-end; NULL beside that */
    struct interfaces interfaces;
    bool name_is_unusable;  /* it resolves to loopback, or not at all */
    uint64_t hardware_hash; /* 0 when the hardware was not asked for */
    char *allowed_gpus;     /* a list, or NULL */
    char *problem;          /* why this host cannot take part, or NULL */
    struct strlist warnings;
};

void host_report_transfer(struct wire *wire, struct host_report *host);
void host_report_clear(struct host_report *host);

/* What the front-end has settled for all the ranks of a host. */
struct host_settings {
    int node_rank;
    const char *interface; /* by which the other hosts reach it */
    bool shared_address;   /* some address belongs to several hosts */
    bool name_is_unusable;
    bool crowded; /* its ranks outnumber its CPUs */
};

void host_settings_transfer(struct wire *wire, struct host_settings *settings);
void seat_transfer(struct wire *wire, int *rank, struct seat *seat);

/* Keys for a rank's terminal, and the size of the one that they were typed on. */
struct typing {
    int rank;
    int rows, columns;
    const char *keys;
    size_t key_count;
};

void typing_transfer(struct wire *wire, struct typing *typing);

struct endpoints {
    struct endpoint {
        const char *address;
        int port;
    } * items;
    int count;
};

void endpoints_transfer(struct wire *wire, struct endpoints *endpoints);
void endpoints_clear(struct endpoints *endpoints);

/* The output connection carries frames: this header, then the bytes. After a rank's STREAM_END, the
 * front-end answers with the rank's number once it has written everything. */
enum stream { STREAM_OUT, STREAM_ERR, STREAM_END };
enum { FRAME_HEADER_SIZE = 16, FRAME_LIMIT = 4 << 20 };

struct frame {
    int rank;
    enum stream stream;
    const char *data;
    size_t length;
    bool missed_launcher; /* the launcher was to show these bytes, but has never got them */
};

void frame_pack_header(const struct frame *frame, struct buffer *out);

/* Takes a frame off `in` if a whole one is there. */
bool frame_unpack(struct frame *frame, struct wire *in, int rank_count);
