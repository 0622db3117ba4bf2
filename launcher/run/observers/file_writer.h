/* Writes files beside the logs in a process of its own. A write to a file server that hangs may
 * never return, and must hold up neither the job nor dlaunch's exit. */
#pragma once

#include "protocol/channel.h"
#include "run/run.h"
#include "util/child.h"

/* Runs in the new process. What is sent on the writer's `channel` arrives at `socket`. */
typedef void file_writing(const struct run *run, const void *subject, int socket,
                          struct error *failure);

struct file_writer {
    struct run *run;
    file_writing *write;
    const void *subject;
    struct child child;
    struct channel *channel; /* NULL once the process has ended */
    bool has_answered;
    struct error failure;
};

void file_writer_start(struct file_writer *writer, struct run *run, file_writing *write,
                       const void *subject);

/* Waits for the process, and adds any failure to `result`. `what` names the files in a message. The
 * process is given up on once the run is interrupted or out of time. */
void file_writer_finish(struct file_writer *writer, const char *what, struct error *result);
