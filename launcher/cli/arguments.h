/* A command's arguments, from words to an invocation. */
#pragma once

#include "cli/command.h"

/* A flag that shapes a job. Most are another way to set one key. */
struct job_flag {
    const char *name;     /* without dashes */
    const char *brief;    /* after a single dash, or NULL */
    const char *argument; /* its name in --help; NULL if it takes none */
    const char *key;      /* NULL for those with a `help` of their own */
    const char *value;    /* for the key, if it takes no argument */
    const char *help;     /* NULL for the key's */
};

/* Ends with an empty one. */
extern const struct job_flag job_flags[];

/* Loads the job too, for a command that takes one. It stops at a flag that asks for help. */
int invocation_parse(struct invocation *invocation, const struct command *command,
                     char *const *arguments, struct error *error);
void invocation_clear(struct invocation *invocation);
