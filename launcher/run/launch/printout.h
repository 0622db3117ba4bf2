/* Sorts what a launcher prints. The lines of processes that MPI_Comm_spawn has started go straight
 * to the user. Its own reports are kept for a message, and the rest is left for the owner to show:
 * Open MPI's library sends its errors and warnings that way. */
#pragma once

#include "launchers/launcher.h"
#include "util/loop.h"

/* Starts as `{0}`, and must stay where it is once it is open. */
struct printout {
    struct buffer
        printed; /* the launcher's reports, and all that it printed before the ranks ran */
    struct buffer for_user; /* its other notices, until the owner takes them */
    bool has_children;      /* MPI_Comm_spawn has started processes, or is likely to */

    /* The owner sets these. */
    bool echo; /* copy all notices to stderr as they come */
    bool
        shows_start; /* until the ranks run, each notice goes to the stream that it was meant for */
    bool has_ranks_output; /* so every line goes to the user, as it is */
    bool ranks_run;        /* before that, nothing can have been spawned */
    bool terminated;       /* dlaunch has told the launcher to end, so its words no longer count */

    struct loop *loop;
    const struct flavour *flavour;
    struct printout_stream {
        struct printout *printout;
        struct watch source;
        struct watch user;     /* dlaunch's own stream, watched while it is full */
        struct buffer partial; /* a line that has not ended yet */
        struct buffer pending; /* for the user */
        struct buffer notice;  /* the launcher's own lines, while more of them belong together */
        bool in_notice;
    } streams[2];
};

/* Takes over the two descriptors. Without a flavour, every line counts as the launcher's own. */
void printout_open(struct printout *printout, struct loop *loop, const struct flavour *flavour,
                   int out, int err);

/* Reads what an ended launcher has left in the pipes. Both accept an unopened printout. */
void printout_drain(struct printout *printout);
void printout_close(struct printout *printout);

/* Whether `printed` has a whole line with one of the phrases, which end in NULL or may be NULL. */
bool printout_has_line_with(const struct printout *printout, const char *const *phrases);
