/* How each variant of a sweep stands, and the folder in output.dir that keeps this:
 *
 *   sweep.yaml       the whole sweep, as a job file
 *   sweep.json       which run of dlaunch has last worked on it
 *   variants.jsonl   a line for each variant that has ended; the last line of a variant counts
 *   N/               the logs of variant N; those of an earlier run of it are in N.1, N.2... */
#pragma once

#include "run/run.h"
#include "sharing/room.h"
#include "spec/sweep.h"
#include "util/buffer.h"

#define SAVED_SWEEP "sweep.yaml"

enum variant_state {
    VARIANT_WAITING,
    VARIANT_RUNNING,
    VARIANT_SUCCEEDED,
    VARIANT_FAILED,
    VARIANT_STOPPED, /* by a signal or a warning, so it may be unfinished whatever its exit code */
    VARIANT_STATE_COUNT,
};

extern const char *const variant_state_names[VARIANT_STATE_COUNT];

struct variant {
    enum variant_state state;
    int exit_code;
    int ranks;
    int hosts_lost;
    double seconds;               /* while it runs, the time by clock_now() at which it began */
    char *hosts, *result, *cause; /* each may be NULL */
};

struct sweep_record {
    const struct sweep *sweep;
    struct variant *variants;
    int counts[VARIANT_STATE_COUNT];
    char *folder; /* NULL if nothing is kept */
    int journal;
    struct buffer unwritten;
};

/* Every variant is waiting, and nothing is kept. */
struct sweep_record *record_create(const struct sweep *sweep);
void sweep_record_destroy(struct sweep_record *record);
DEFINE_AUTO(sweep_record)

void record_set_state(struct sweep_record *record, int variant, enum variant_state state);

/* The variant waits again, with nothing left of its last run. */
void record_reset(struct sweep_record *record, int variant);

/* From now on the record is of `sweep`, which has the same variants and more after them. */
void record_extend(struct sweep_record *record, const struct sweep *sweep);

/* The second also appends the variant to the folder's record. */
void record_note_start(struct sweep_record *record, int variant, const struct share *share);
void record_note_end(struct sweep_record *record, int variant,
                     const struct variant_outcome *outcome);

/* Keeps the record in that folder from now on. Fails if another dlaunch is doing so. */
int record_open(struct sweep_record *record, const char *folder, struct error *error);

/* Saves the sweep's text there. */
int record_save_sweep(const struct sweep_record *record, const char *text, struct error *error);

/* Writes what could not be appended earlier, and fails if some is still left. */
int record_flush(struct sweep_record *record, struct error *error);

/* The sweep that a folder holds, and how its variants have ended. */
struct sweep *record_load_sweep(const char *folder, struct error *error);
void record_load_variants(struct sweep_record *record, const char *folder);

/* The caller frees it. */
char *record_folder_of_variant(const char *folder, int variant);
