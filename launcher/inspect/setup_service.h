/* Answers for a run until its launch, while the main thread waits for `setup` and has no loop. It
 * proves that the run is there, and takes the signals that end it. */
#pragma once

#include <stdatomic.h>

#include "inspect/registry.h"
#include "protocol/listener.h"

/* Puts its address and secret in `entry`, or returns NULL. Sets `*told_to_end` at a signal. */
struct setup_service *setup_service_create(struct job_entry *entry, const struct job *job,
                                           atomic_bool *told_to_end);
void setup_service_destroy(struct setup_service *service);

/* Lets other hosts reach the listener if it can, and puts its port and addresses into `entry`. */
void entry_open_to_network(struct listener *listener, const struct job *job,
                           struct job_entry *entry);
