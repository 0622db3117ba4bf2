/* What a command such as `dlaunch status` may ask of a running dlaunch, on a channel. The set is
 * fixed, and none of it is a program to run. The running one does the wording. */
#pragma once

#include <signal.h>

#include "util/wire.h"

enum inspect_message {
    /* From the command. */
    ASK_STATUS, /* an enum view */
    ASK_STACKS, /* the same */
    ASK_SIGNAL, /* a signal; the channel stays open until the run ends */
    ASK_LOGS,   /* the ranks as a list, or ""; then whether to follow */
    ASK_ATTACH, /* a rank */
    ASK_MORE,   /* the last output has been taken: a slow reader must not fill dlaunch's memory */
    ASK_TYPE,   /* struct typing, which goes to the attached rank whatever it names */
    /* To it. */
    REPLY_TEXT,   /* for its stdout */
    REPLY_FRAMES, /* the ranks' output */
    REPLY_DONE,   /* an exit code, and unless that is 0 a message */
    /* From the command to a sweep. */
    ASK_VARIANT_STATUS, /* an enum view, then a variant */
    ASK_VARIANT_STOP,   /* a variant */

    /* From the command. The answer is the report as JSON. */
    ASK_REPORT,
};

enum view { VIEW_MERGED, VIEW_EACH, VIEW_JSON };

static inline bool ends_run(int signal)
{
    return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGKILL;
}

static inline bool may_be_asked_for(int signal)
{
    return ends_run(signal) || signal == SIGUSR1 || signal == SIGUSR2 || signal == SIGQUIT;
}
