/* All that looks into a run from the inside:
 *
 *   listing.c    lists the run in the registry; setup_service.c answers for it until its launch
 *   inspector.c  lets its owner's commands in from then on
 *   service.c    answers them, in the words of overview.c, status.c and stacks.c
 *   stall.c      ends a try that makes no progress
 *   sampling.c   asks the relays, for all of these, and makes a snapshot.c of their answers */
#pragma once

#include "inspect/listing.h"
#include "run/launch/host_links.h"

/* Never fails: a run that cannot be listed or reached goes on without. */
struct inspector *inspector_create(struct run *run, struct listing *listing);

/* Lists the run as ended, and tells the batch script whether it may run again. `failure` is NULL if
 * it has succeeded. */
void inspector_close(struct inspector *inspector, const struct error *failure);

/* Lists the run as past its set-up, unless it is already. Accepts NULL. */
void inspector_list_job(struct inspector *inspector);

/* These two accept NULL. Call the first for every event. */
void inspector_notice(struct inspector *inspector, const struct event *event);
struct recent_output *inspector_feed(const struct inspector *inspector);

/* Takes a MESSAGE_SAMPLES. */
bool inspector_receive(struct inspector *inspector, const struct host_link *host,
                       struct wire *body);

/* For SIGQUIT: has the ranks' whereabouts printed, once they are known. */
void inspector_report(struct inspector *inspector);

/* For a timeout: serves the loop until it can record them as EVENT_STACKS. */
void inspector_record_stacks(struct inspector *inspector);
