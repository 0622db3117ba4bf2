/* A subcommand. Each has a file of its own, and a row in the table of commands. */
#pragma once

#include "spec/sweep.h"

struct flag {
    const char *name;     /* without dashes */
    const char *argument; /* its name in --help; NULL if it takes none */
    const char *help;
};

struct invocation {
    struct job *job;      /* NULL if the command takes none, or may take one and got none */
    struct sweep *sweep;  /* if the job has one; `job` is then its first variant */
    char *job_file;       /* its absolute path, or NULL */
    struct strlist words; /* the operands of a command that takes no job */
    struct strlist flags; /* the command's own that were given, as NAME=VALUE */
    bool wants_help;
};

/* The flag's argument, "" if it takes none, or NULL if it was not given. */
const char *invocation_flag(const struct invocation *invocation, const char *name);

struct command {
    const char *name;
    const char *synopsis; /* what follows the name in the usage line */
    const char *summary;  /* one line */
    const char *details;  /* the rest of its --help */
    /* A command that takes a job also takes every flag that shapes one, such as --set. */
    enum { TAKES_WORDS, TAKES_JOB, MAY_TAKE_JOB } operands;
    bool command_optional;    /* it runs no program, so the job need not name one */
    const struct flag *flags; /* ends with an empty one; may be NULL */
    /* Returns the exit code, or -1 to have `error` printed and its code used. */
    int (*run)(const struct invocation *invocation, struct error *error);
};

extern const struct command run_command;
extern const struct command plan_command;
extern const struct command diff_command;
extern const struct command init_command;
extern const struct command import_command;
extern const struct command record_command;
extern const struct command export_command;
extern const struct command submit_command;
extern const struct command tune_command;
extern const struct command doctor_command;
extern const struct command query_command;
extern const struct command ps_command;
extern const struct command status_command;
extern const struct command stacks_command;
extern const struct command report_command;
extern const struct command logs_command;
extern const struct command attach_command;
extern const struct command signal_command;
extern const struct command stop_command;
