/* A launcher plugin knows one flavour of mpirun: how to recognise it and what to tell it. */
#pragma once

#include <sys/types.h>

#include "layout/layout.h"
#include "libraries/library.h"
#include "schedulers/scheduler.h"

/* A launcher program that was found and recognised. */
struct launcher {
    const struct flavour *flavour;
    char *path;
    char *version; /* "4.1.4" */
    int major;
};

/* What the launcher is asked to start. */
struct launch_request {
    const struct launcher *launcher;
    const struct job *job;
    const struct inventory *inventory;
    const struct allocation *allocation;
    /* The rank-to-host map to force. NULL asks for the launcher's own, by the job's policies. */
    const struct layout *layout;
    const struct host_set *hosts; /* with slots: the layout's nodes, or those to choose from */
    int rank_count;
    const struct mpi_library *library; /* what the command is linked to */
    const struct strlist *exports; /* variables that must reach every shim; values are in `env` */
    const char *shim;
    const char *interface;    /* what network.interface is called on this host, or NULL */
    const char *address;      /* this host's there */
    const char *program;      /* the first of a user's line */
    bool launcher_has_output; /* the ranks' output passes through the launcher */
};

struct rank_range {
    int first, count;
};

/* The launcher's command line, up to the user's launcher.args and the shim. */
struct launch_command {
    struct strlist argv;
    struct strlist env; /* arrives holding the caller's */
    struct launch_file {
        int fd;
        char *path;
    } * files;
    int file_count;
    const struct flavour *flavour;
    bool blocks_term; /* the launcher is not to hear a scheduler's TERM; INT ends it */
    bool may_spawn;   /* the program has a call of MPI_Comm_spawn */
    bool is_users_line;
    bool has_ranks_output; /* so the launcher gets dlaunch's own stdout */
};

/* Makes a file that lasts as long as `command`, and returns its path. Frees `content`. */
const char *launch_command_add_file(struct launch_command *command, char *content);
void launch_command_clear(struct launch_command *command);

/* Sets a variable for the launcher alone, unless the caller has. */
void launch_command_set_private(struct launch_command *command, const char *name,
                                const char *value);

/* Adds the list of those variables to `exports`, so that shims on other hosts can drop them. */
void launch_command_export_private(const struct launch_command *command, struct strlist *exports);

/* Renames the `exports` so that the flavour's launcher carries them to every rank unasked. */
void launch_command_carry(struct launch_command *command, const struct strlist *exports);

/* In a shim: gives those variables their own names back. */
void launcher_restore_carried_variables(void);

/* In a shim: takes the launcher's private variables out of the environment again. */
void launcher_drop_private_variables(void);

/* Repeats an `option` of launcher.args that holds for only one program. Call this for each program
 * but the first. */
void launch_command_repeat_option(struct launch_command *command,
                                  const struct launch_request *request, const char *option,
                                  int value_count);

/* Says that this launcher has no spelling for the value of a placement key. Returns -1. */
int launch_request_refuse(const struct launch_request *request, const char *key,
                          struct error *error);

/* The CPUs for each rank that a launcher's own placement is to give; 0 when unstated. */
int launch_request_cpus(const struct launch_request *request);

/* Whether the request's hosts are in the order in which the scheduler numbers them. */
bool launch_request_in_allocation_order(const struct launch_request *request);

/* Puts the request's hosts in that order. Returns each one's position; the caller frees those. */
int *launch_request_order_hosts(const struct launch_request *request, struct host_set *ordered);

/* The first of the request's hosts that is not this one, or NULL. */
const char *launch_request_other_host(const struct launch_request *request);

/* Tells the shims why no MPI program can run in this launch, should one turn up after all. */
#define MPI_OBSTACLE_VARIABLE "DLAUNCH_MPI_OBSTACLE"

/* What ssh prints when it will not reach a host. */
#define SSH_FAILURES                                                                               \
    "ssh: connect to host", "ssh: Could not resolve hostname", "Host key verification failed",     \
        ": Permission denied (publickey", ": Permission denied (password",                         \
        ": Permission denied (keyboard", ": Permission denied (gssapi",                            \
        ": Permission denied (hostbased", ": Permission denied ()"

/* What the srun under an mpirun prints when it refuses its options, or when a host has left the
 * allocation or its slurmd is dead. */
#define SRUN_FAILURES                                                                              \
    "srun: fatal: ", "srun: error: Invalid ", "srun: error: Unable to confirm allocation",         \
        "srun: error: Only allocated", "srun: error: Unable to create step",                       \
        "srun: error: Task launch for"

/* What srun prints, also where it starts the daemons of another launcher. */
#define SRUN_END_NOTICES                                                                           \
    "srun: error: *: task*", "*error: \\*\\*\\* STEP * CANCELLED AT *[0-9] \\**"
#define SRUN_NOISE                                                                                 \
    "srun: got SIGCONT*", "srun: forcing job termination*", "srun: Job step aborted*",             \
        "srun: *Terminating *", "srun: cluster configuration lacks support for cpu binding*"

/* `dlaunch-shim OPTION PROGRAM...` becomes that program, with a scheduler's signals blocked. */
#define BLOCK_SIGNALS_OPTION "--block-signals"

/* Why an option of a user's line cannot work. Each follows the option's name in a message. */
#define NEEDS_TERMINAL "needs your terminal, which dlaunch does not give to the launcher"
#define ACTS_ON_PROGRAM                                                                            \
    "would act on dlaunch-shim, which the launcher starts in place of your program"
#define STARTS_NO_RANKS "starts no ranks, so there is nothing for dlaunch to do"

/* A line that the launcher has printed. */
struct launcher_line {
    const char *text;
    const char *following; /* what has arrived after it so far */
    bool on_stderr;
    bool children_expected;
    bool *in_notice; /* the plugin's, from one line to the next */
};

struct flavour {
    const char *name;                  /* as in the job file */
    const char *title;                 /* as in messages */
    const char *const *programs;       /* its usual names on PATH, best first */
    const char *fixed_program;         /* in place of `programs`; its version is never asked */
    const char *const *banners;        /* shell patterns for all that its --version prints */
    const char *const *version_labels; /* there, the version follows one of these */
    const struct mpi_kind *library;    /* that comes with it, or NULL */
    /* Whether programs linked to `library` form one job under `launcher`. NULL if all do. */
    bool (*can_start)(const struct launcher *launcher, const struct mpi_library *library);
    int (*build)(const struct launch_request *request, struct launch_command *command,
                 struct error *error);
    /* Optional: adds the options for one program of the colon form. If a flavour has this function,
     * `build` leaves those options out, and each role gets an MPI_APPNUM of its own. */
    void (*add_program)(const struct launch_request *request, struct rank_range ranks,
                        struct launch_command *command);
    /* Optional: the folder that the launcher `pid` leaves if killed. The caller frees it. */
    char *(*temporary_folder)(const struct strlist *env, pid_t pid);
    bool needs_kill_in_start_up; /* TERM does harm while it starts the ranks */
    /* Its MPI library learns of binding only from the launcher, so `build` passes on the seats that
     * are known. The launcher then binds the shims, and fails if a host lacks a seat's CPUs. */
    bool wants_seats;

    /* What the launcher prints. All of these are optional. */
    const char *const *start_failures; /* a host will never start, but the launcher waits on */
    const char *unnamed_host_failure;  /* the same, in words that do not name the host */
    const char *lost_daemon_text;
    /* The rank that left without MPI_Finalize, or a negative number. */
    int (*read_missing_finalize)(const char *output);
    /* What it prints is shown to the user, but for two kinds of notice, both given as shell
     * patterns. Notices of how ranks or daemons ended are kept for dlaunch's own message, since the
     * launcher sees only the shims. Noise is dropped. */
    const char *const *end_notices;
    const char *const *noise;
    /* Optional: the first rank to abort the job, as the end notices tell, or a negative number. */
    int (*read_aborter)(const char *notices);
    /* Optional: called once the programs run. */
    void (*adjust_process)(const struct launcher *launcher, pid_t pid);
    /* Optional: whether a line is from a process of MPI_Comm_spawn, which has no shim beside it.
     * It may move `text` past a tag. */
    bool (*read_line)(struct launcher_line *line);
    const char *const *spawn_failures; /* optional: printed when there is no room for one */
    /* For a line of the user's own. All of these are optional. */
    /* Adds what dlaunch needs of any launch, and nothing that could move a rank. The command has
     * the launcher's path and then the user's words. */
    void (*adapt_line)(const struct launch_request *request, struct launch_command *command);
    const char *carried_prefix; /* a variable whose name starts so reaches every rank */
    /* Shell patterns for the words of a line, and for the names of variables, by which the user has
     * the launcher redirect or mark the ranks' streams. */
    const char *const *output_settings, *const *input_settings;
    /* The options and variables that cannot work with dlaunch in front. Ends with an empty one. */
    const struct line_obstacle {
        const char *const *settings;
        const char *reason;
    } * obstacles;
    /* These let the other ranks go on when one fails. A word also counts as WORD=NEXT. Any other
     * form of `stop_options` takes that back. */
    const char *const *keep_going_options, *const *stop_options;
    bool shares_input; /* by default, every rank gets stdin */

    /* Where the shim finds its rank: in the first of these that is set. */
    const char *const *rank_variables;
    const char *size_variable; /* or NULL */
    const char *host_variable; /* NULL unless it has its own names for hosts */
    /* Shell patterns: what tells a process its rank, and all that the launcher sets for a rank. */
    const char *const *identity_variables;
    const char *const *own_variables;
    const char *scheduler;  /* the only allocation it works in, or NULL */
    bool is_preferred;      /* in that allocation, `auto` takes it wherever it can */
    bool takes_whole_hosts; /* so two launches cannot run on one host at once */
};

extern const struct flavour openmpi_flavour;
extern const struct flavour mpich_flavour;
extern const struct flavour intelmpi_flavour;
extern const struct flavour pals_flavour;
extern const struct flavour srun_flavour;
extern const struct flavour flux_flavour;
extern const struct flavour local_flavour;

/* Every flavour, ending in NULL. */
extern const struct flavour *const flavours[];

/* Where the version starts in what --version printed, or NULL if that is not this flavour's. */
const char *flavour_find_version(const struct flavour *flavour, const char *banner);

/* If a rank's `last_output` tells of a failed MPI_Comm_spawn, adds why to `error`, and returns
 * true. */
bool flavour_explain_spawn(const struct flavour *flavour, const char *last_output,
                           struct error *error);

/* A notice is one line that the launcher has printed, or several that belong together. */
enum notice_kind { NOTICE_FOR_USER, NOTICE_OF_END, NOTICE_NOISE };
enum notice_kind flavour_classify_notice(const struct flavour *flavour, const char *text);

/* Whether some launcher sets a variable of that name for its ranks. `entry` may have a value. */
bool launcher_may_set_variable(const char *entry);

/* NULL if no flavour has that name. */
const struct flavour *flavour_named(const char *name);
