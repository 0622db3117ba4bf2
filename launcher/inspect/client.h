/* A command's way to a run: whether its dlaunch is there, and talking to it. */
#pragma once

#include "inspect/registry.h"
#include "inspect/request.h"
#include "protocol/messages.h"

/* Asks each run that has not ended whether it is still there. Submissions are left alone. */
void runs_find_states(struct job_entry *entries, int count);

/* Whether the entry is a run whose dlaunch answers. */
bool has_live_dlaunch(const struct job_entry *job);

/* Whether that dlaunch is also past its set-up, in which it takes only signals. */
bool answers_questions(const struct job_entry *job);

const char *job_state_name(const struct job_entry *job);

/* "train (3f9c2a71b0d4) has ended with exit code 1: ...". The caller frees it. */
char *job_describe(const struct job_entry *job);

/* Adds to `error` how to be rid of a job that gives no answer. Returns -1. */
int job_advise_forgetting(const struct job_entry *job, struct error *error);

/* Fails with the job's description. */
int job_refuse(const struct job_entry *job, struct error *error);

struct client {
    struct loop *loop;
    struct channel *channel; /* NULL once dlaunch has hung up */
    struct buffer text;      /* of the replies */
    void (*show)(void *owner, const struct frame *frame);
    void *owner;
    bool done;
    struct error outcome; /* of the request, once done */
};

/* Fails with what became of a job that does not run. */
int client_connect(struct client *client, const struct job_entry *job, struct error *error);
void client_clear(struct client *client);

/* Turns the loop until the request is done, or dlaunch hangs up, which fails if `answer_needed`. */
int client_wait(struct client *client, bool answer_needed, struct error *error);

/* Connects, asks one question and waits for the answer, which is then in `client->text`. */
int client_ask(struct client *client, const struct job_entry *job, int question,
               const struct buffer *body, struct error *error);
