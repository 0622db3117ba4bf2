/* An exporter knows how to get a layout from one bare launcher. */
#pragma once

#include "layout/layout.h"

/* What some ranks run. */
struct export_program {
    int ranks;
    struct strlist env;      /* NAME=VALUE */
    struct strlist command;  /* may be empty in the only program, for the user to add one */
    char *workdir;           /* NULL for the caller's */
    bool states_own_threads; /* so it gets no thread count */
};

struct bare_line {
    const struct exporter *exporter;
    const struct layout *layout;
    char *stem; /* what the files' paths begin with */
    struct export_program *programs;
    int program_count;
    bool is_planned; /* the seats are a job's, whose ranks get a thread count and a GPU mask */
    bool inherits_threads;      /* the job wants no thread count */
    const char *input, *output; /* files for the line's stdin and stdout; or NULL */
    /* The exporter fills in the rest. */
    struct strlist line;
    struct strlist paths, contents;  /* of the files that the line needs */
    bool binds;                      /* the launcher binds; otherwise taskset does */
    bool confines;                   /* it narrows CPUs: unbound ranks need taskset */
    const char *local_rank_variable; /* NULL if none tells a rank's place on its host */
    const char *warning;
};

struct exporter {
    const char *name; /* as --to takes it */
    const char *rank_variable;
    const char *variable_option; /* takes NAME=VALUE for every rank; may be NULL */
    /* Adds the launcher and its options to the line. */
    int (*build)(struct bare_line *bare, struct error *error);
};

/* Ends in NULL. */
extern const struct exporter *const exporters[];

/* Makes the whole line and the contents of its files anew, but writes nothing. */
int export_build(struct bare_line *bare, struct error *error);
void bare_line_clear(struct bare_line *bare);

/* Refuses a job whose programs would do something else without dlaunch. Adds to `left_out` every
 * other key that the job sets and the line does not carry. `with_commands` is false when the line
 * is to run another command than the job's. */
int export_check_keys(const struct job *job, bool with_commands, struct strlist *left_out,
                      struct error *error);

/* The rest is for exporters. */

/* Adds a file that the line needs, and returns its path. Takes over `content`. */
const char *export_add_file(struct bare_line *bare, const char *kind, char *content);

/* If all ranks are bound, and alike on every host, adds the CPUs of each local rank. */
bool export_list_local_cpus(const struct bare_line *bare, struct strlist *cpus);

/* Adds to the line what gives each rank all that the launcher does not, and then the program. */
int export_add_programs(struct bare_line *bare, struct error *error);
