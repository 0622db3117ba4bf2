/* What a run leaves beside its logs, so that it can be identified and repeated: summary.json,
 * events.jsonl, layout.json and job.yaml. */
#pragma once

#include <jansson.h>

#include "run/launch/launch.h"

struct records {
    const struct launch *launch; /* the last one of the job */
    const char *job_file;        /* or NULL */
    const char *job_yaml;        /* from records_describe_job() */
    const struct error *failure; /* NULL if the run succeeded */
};

/* Gives up on a folder that blocks once the run's time is up, or it is interrupted. */
int records_write(struct run *run, const struct records *records, struct error *error);

/* The rest is for this folder. These two take a `struct records`. */
void records_write_summary(FILE *out, const void *records);
void records_write_events(FILE *out, const void *records);

/* Takes over `value`. */
void records_write_json(FILE *out, const char *before, json_t *value, size_t flags);

/* null for NULL. */
json_t *json_of_text(const char *text);
json_t *json_of_time(double moment);
