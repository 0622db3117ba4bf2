/* A job while its layers are laid over each other: the defaults, the job file, the command line. */
#pragma once

#include "spec/draft_fields.h"
#include "spec/keys.h"

enum {
    ROLE_LIMIT = 256,
    PROGRAMS_SIZE_LIMIT = 16 << 20, /* the commands and variables of all roles together */
};

/* Every key at its default. */
struct draft draft_start(void);
void draft_clear(struct draft *draft);

/* Lays a document over the draft. It must outlive the draft. */
int draft_apply(struct draft *draft, const struct node *document, int layer, struct error *error);
int draft_apply_role(struct role *role, const struct node *entry, struct error *error);

/* Puts a key back to its default. */
void draft_forget(struct draft *draft, const char *name);
const struct origin *draft_origin(const struct draft *draft, const char *name);

/* `role` holds the keys that are not the job's alone. */
struct field draft_field(struct draft *draft, struct role *role, const struct key *key);

/* Of keys that contradict each other, the later layer's stays; within one layer it is an error. */
int draft_reconcile(struct draft *draft, struct error *error);

/* If both keys are stated, the earlier gives way. Within one layer, `problem` is reported. */
int draft_keep_later(struct draft *draft, const char *a, const char *b, const char *problem,
                     struct error *error);

/* The steps that explicit placement adds: one within draft_reconcile(), one after the roles. */
int draft_reconcile_explicit(struct draft *draft, struct error *error);
int draft_complete_explicit(struct draft *draft, struct error *error);

/* Fills in job.roles, having added `args` to the job's command. */
int draft_make_roles(struct draft *draft, const struct strlist *args, struct error *error);

/* Call it once the roles are made. Only a job whose size follows its hosts can shrink. */
int draft_check_min_nodes(struct draft *draft, struct error *error);
