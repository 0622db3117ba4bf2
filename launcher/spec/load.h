/* From files and flags to a validated job. Later wins: the site's defaults, the user's, the job
 * file, the command line. */
#pragma once

#include "spec/job.h"
#include "spec/node.h"

enum { JOB_FILE_SIZE_LIMIT = 4 << 20 };

struct document {
    struct source *source;
    struct node *root;
};

void document_clear(struct document *document);

/* The first key of a file from sweep_to_text(). Such a file may be larger than other job files. */
#define SAVED_SWEEP_KEY "saved_sweep"
enum { SAVED_SWEEP_SIZE_LIMIT = 4 * JOB_FILE_SIZE_LIMIT };

/* What a job is made from. Start with `{0}`. */
struct job_request {
    struct document file;     /* empty in the form with no file */
    struct document imported; /* a job that was made from a line; it lies under the file */
    struct document *settings;
    int setting_count;
    struct strlist args; /* added to the command; the command itself if there is none */
    struct strlist line; /* a launcher's own command line, from its name on; or empty */
    bool command_optional;

    /* job_request_settle() fills these in. */
    bool has_defaults;
    struct document site, user;
    char *folder; /* the current one */

    /* Of one variant of a sweep, and not the request's own: they lie below and above all others. */
    struct variant_layers {
        const struct node *below, *above;
    } variant;
};

void job_request_clear(struct job_request *request);
int job_request_read_file(struct job_request *request, const char *path, struct error *error);

/* The same for a file's content. */
int job_request_set_file(struct job_request *request, const char *name, const char *content,
                         size_t length, struct error *error);

/* The job file that stands for a line of `launcher`. No default changes where its ranks go. */
int job_request_set_imported(struct job_request *request, const char *launcher, const char *text,
                             struct error *error);

/* Sets a key such as "placement.map_by" to `value`, which it takes. Errors name `flag`. */
void job_request_set(struct job_request *request, const char *flag, const char *path,
                     struct node *value);

/* PATH=VALUE, as --set takes it. VALUE is text, or a YAML list or mapping in brackets or braces. */
int job_request_assign(struct job_request *request, const char *assignment, struct error *error);

/* NAME=TEXT for `env`, or a NAME whose value is this process's. */
int job_request_export(struct job_request *request, const char *flag, const char *entry,
                       struct error *error);

/* Reads the defaults and notes the folders, so that every later load gives the same job. */
int job_request_settle(struct job_request *request, struct error *error);

struct job *job_load(const struct job_request *request, struct error *error);

/* The job that this text describes, whatever the defaults are. */
struct job *job_from_yaml(const char *text, struct error *error);

/* As job_to_yaml(), but the file can be submitted too. The caller frees it. */
char *job_to_yaml_with_batch(const struct job *job, struct error *error);
