/* The exit codes that have a meaning of their own in dlaunch. */
#pragma once

enum exit_code {
    EXIT_USAGE = 2, /* the command line or the job is wrong */
    EXIT_TIMEOUT = 124,
    EXIT_INTERNAL = 125, /* the launcher, a host or dlaunch failed */
    EXIT_NOT_RUNNABLE = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128,
};
