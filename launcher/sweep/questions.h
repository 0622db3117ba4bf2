/* A running sweep's answers to `dlaunch status`, `stop` and `signal`. */
#pragma once

#include "inspect/listing.h"
#include "inspect/request.h"
#include "sweep/record.h"
#include "util/loop.h"

/* All of it must outlive the questions. */
struct questions_subject {
    const struct sweep_record *record;
    struct listing *listing;
    const struct job *job; /* whose network the callers may use */
    struct loop *loop;
    bool (*stop_variant)(void *owner, int variant); /* false if it has ended already */
    void *owner;
};

/* From now on the sweep's entry in the list of jobs leads here. */
struct questions *questions_create(struct questions_subject subject);
void questions_destroy(struct questions *questions);
DEFINE_AUTO(questions)

/* What `status` shows of a sweep, running or not. `variant` may be ALL_VARIANTS. */
void sweep_write_status(struct buffer *out, const struct sweep_record *record,
                        const struct job_entry *sweep, enum view view, int variant);
