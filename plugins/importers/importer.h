/* An importer knows one launcher's command line, and what each option is in a job file.
 *
 *   script.c                 makes a job of what script_reader.c and directives.c find in a script
 *   importer.c, options.c    read a line by its dialect's tables
 *   settings.c, job_text.c   gather the job's keys, and write the file
 *   exactness.c              holds that job against a forecast of the launcher's own layout, and
 *                            spells the layout out where no policy gives it, or warns
 */
#pragma once

#include "spec/policy.h"
#include "util/strlist.h"

/* One program of a command line. Its settings are KEY=VALUE entries, by the job file's keys. */
struct imported_program {
    struct strlist settings;
    struct strlist env;
    struct strlist command;
};

struct import {
    const struct dialect *dialect;
    const struct dialect *outer; /* what starts the launcher on each host, as in srun torchrun */
    struct imported_program job; /* what holds for every program */
    struct imported_program *programs;
    int program_count;
    char *script;            /* the batch script's name, or NULL */
    char *interpreter;       /* the Python that the line names, or NULL */
    struct strlist setup;    /* lines for bash */
    struct strlist rows;     /* HOST=CPUS for each rank, for placement.per_rank */
    struct strlist requests; /* for batch.extra */
    struct strlist notes;    /* what was not carried over, and why */
    struct strlist remarks;  /* what is good to know, but no difference */
    bool in_doubt;           /* a note says that the layout may differ */
    struct strlist marks;    /* NAME=VALUE: what a dialect remembers for its finish() */
    char *option;            /* the one being read, with its arguments */
    struct strlist option_words;
    const char *variant; /* that option's `value` in the table */
};

/* An option has at most one of `key`, `mark`, `variable`, `apply`, `remark`, `refusal` and
 * `doubt`. It has none if dlaunch does the same anyway. */
struct import_option {
    const char *names; /* without dashes, between spaces; they may be shell patterns */
    int arity;
    const char *key;
    /* For a key, a mark or a variable, `value` takes the place of an argument. An `apply` that
     * serves several options finds it in the import's `variant`. */
    const char *value;
    const char *mark;
    const char *variable;
    void (*apply)(struct import *import, char *const *arguments);
    const char *remark; /* why it is left out, where that changes nothing for the ranks */
    const char *refusal;
    const char *doubt; /* a refusal that bears on the layout */

    /* It has the launcher read the programs from a file: its argument, or else the command. */
    bool lists_programs;
};

enum option_style {
    STYLE_MPI,      /* one dash or two, and ":" between programs */
    STYLE_GNU,      /* -n4 is -n 4, and a long name may be cut short */
    STYLE_ARGPARSE, /* as well, "_" is "-" */
};

struct forecast;

struct dialect {
    const char *name;  /* as --from takes it */
    const char *title; /* as in messages */
    const char *flavour;
    int least_major;
    /* Words that name only this launcher. "-m MODULE" follows a Python interpreter. */
    const char *const *invocations;
    enum option_style style;
    bool one_host;          /* told of no hosts, and outside an allocation, it uses this one */
    bool runs_on_each_host; /* so that another launcher may start it */
    /* Searched in turn. Each ends with an empty option. */
    const struct import_option *options, *more_options;
    /* The launcher's own variables, as options of one argument. */
    const struct import_option *variables, *more_variables;
    /* Writes out the launcher's defaults where they are not dlaunch's. */
    void (*finish)(struct import *import);
    /* Stands in for finish() where the launcher only starts another on each host. May be NULL. */
    void (*host_for)(struct import *import);
    /* Where the launcher itself puts the ranks. NULL if finish() is exact on any machine. */
    void (*forecast)(const struct import *import, struct forecast *forecast);
};

/* Every dialect, a flavour's newest first, ending in NULL. */
extern const struct dialect *const dialects[];

/* The dialect that `words` open by naming, with the number of those words; or NULL. */
const struct dialect *dialect_invoked(char *const *words, int *length);

struct launcher;
const struct dialect *dialect_of_launcher(const struct launcher *launcher);

/* The table's entry for an option, or NULL if `word` is no option that the dialect knows. */
const struct import_option *dialect_option(const struct dialect *dialect, const char *word);

/* How many words the option at words[0] takes up, itself included; 0 if it is unknown. */
int dialect_option_length(const struct dialect *dialect, char *const *words);

/* Whether a program is called as the launchers of MPI are, whose name does not tell the flavour. */
bool is_called_mpirun(const char *program);

/* Whether the words open with mpirun, mpiexec, srun or `flux run`, by name or path. */
bool words_name_launcher(char *const *words);

/* Moves what comes before a launcher's name, as in `time A=1 mpirun`, to `assignments`. */
char *const *import_skip_prefix(char *const *words, struct strlist *assignments);

/* `words` open with the launcher's name; they may be NULL. */
void import_start(struct import *import, const struct dialect *dialect, char *const *words);

/* `assignments` come before the launcher's name. `words` follow it, and end in NULL. */
int import_read(struct import *import, const struct strlist *assignments, char *const *words,
                struct error *error);

/* Reads the option that `words` open with, by the tables of `dialect`. Returns the words taken. */
int import_read_option(struct import *import, const struct dialect *dialect, char *const *words,
                       struct error *error);

/* Reads the launcher's own variables in the caller's environment, and then the `assignments`. */
void import_read_variables(struct import *import, const struct strlist *assignments);

void imported_program_clear(struct imported_program *program);
void import_clear(struct import *import);

/* The job file, opened by the notes as comments. The caller frees it. */
char *import_to_yaml(const struct import *import, struct error *error);

/* The rest is for dialects. */

/* Sets a key, of the current program if it is `ranks` or `workdir`. A value that the key does not
 * take becomes a note. */
void import_set(struct import *import, const char *key, const char *value);
void import_setf(struct import *import, const char *key, const char *format, ...) PRINTF_LIKE(3);
void import_set_default(struct import *import, const char *key, const char *value);
void import_set_lists(struct import *import, const char *key, const struct strlist *lists);
void import_unset(struct import *import, const char *key);

/* NULL when not set. */
const char *import_get(const struct import *import, const char *key);
const char *import_mark(const struct import *import, const char *name);

/* The value of the key or mark of that name, if it is a positive number; else 0. */
int import_count(const struct import *import, const char *name);

/* The sum over the programs; 0 when it is not stated. */
int import_rank_count(const struct import *import);
int import_program_ranks(const struct import *import, int program);

/* For CPU lists that the line itself gives, one for each local rank. Ranks past the last get
 * `filler`, or the lists over again if that is NULL. */
void import_state_cpus(struct import *import, const struct strlist *lists, const char *filler);

/* For every program, or only for the current one. The launcher's own variables are read as such. */
void import_set_variable(struct import *import, bool everywhere, const char *name,
                         const char *value);

/* The same for a variable that is known to be for the ranks. */
void import_put_variable(struct import *import, bool everywhere, const char *name,
                         const char *value);
const char *import_variable(const struct import *import, const char *name);

/* The entry for that name among the dialect's `variables`, or NULL. */
const struct import_option *import_launcher_variable(const struct import *import, const char *name);

/* For a launcher that gives OMP_NUM_THREADS a default: `count`, or NULL if it is dlaunch's. */
void import_default_threads(struct import *import, const char *count);

/* Names what the next notes are about. */
void import_consider(struct import *import, const char *format, ...) PRINTF_LIKE(2);

/* Both note why the current option is not carried over. With the second, the layout may differ. */
void import_refuse(struct import *import, const char *reason);
void import_doubt(struct import *import, const char *reason);

/* An `apply` for an option whose argument is a list of hosts. */
void import_add_hosts(struct import *import, char *const *arguments);

/* An `apply` for an option that asks something of the scheduler. */
void import_add_request(struct import *import, char *const *arguments);

/* Keys and reasons that most dialects use. */
#define MAP_BY "placement.map_by"
#define RANK_BY "placement.rank_by"
#define BIND_TO "placement.bind_to"
#define CPUS_PER_RANK "placement.cpus_per_rank"
#define GPUS_PER_RANK "placement.gpus_per_rank"
#define CPU_LISTS "placement.cpus"
#define GPU_LISTS "placement.gpus"
#define LAYOUT "placement.layout"
#define PER_RANK "placement.per_rank"
#define OMP_THREADS "placement.omp_threads"
#define OVERSUBSCRIBE "placement.oversubscribe"
#define FOR_THE_LAUNCHER "it configures the launcher; add it to launcher.args if it is still needed"
#define BEARS_ON_THE_LAUNCH                                                                        \
    "it affects the launcher itself; if it is still needed, set it before you start dlaunch"
#define NO_EQUIVALENT "a job file has no such setting"
#define NOT_MODELLED "dlaunch cannot tell where this puts the ranks"
#define USE_RECORD                                                                                 \
    "the layout may differ from the line's; to keep it, put dlaunch in front of your mpirun, "     \
    "mpiexec or srun, or see dlaunch record --help"
#define USE_ROLES "write the programs as roles"
#define USE_OUTPUT_DIR "output.dir keeps a log for each rank"
#define USE_REPORT "use dlaunch plan, or --report-bindings"
