/* A job while its layers are laid over each other: the defaults, the job file, the command line. */
#pragma once

#include "spec/draft_fields.h"
#include "spec/keys.h"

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

/* If the job has a launcher.line, or one was `typed`: appends `args` to it, refuses the keys that
 * it leaves no room for, and forgets their defaults. */
int draft_take_line(struct draft *draft, const struct strlist *typed, const struct strlist *args,
                    struct error *error);

/* Under a line, some keys default to leaving things to the launcher. */
void draft_default_for_line(struct draft *draft);

/* Of keys that contradict each other, the later layer's stays; within one layer it is an error. */
int draft_reconcile(struct draft *draft, struct error *error);

/* Fills in job.roles, having added `args` to the job's command. */
int draft_make_roles(struct draft *draft, const struct strlist *args, struct error *error);

/* The rest of the reconciling, which needs the roles and their ranks. */
int draft_reconcile_roles(struct draft *draft, struct error *error);
