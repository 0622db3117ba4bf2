/* What the shims are told through the launcher, in variables: all that is secret or could make a
 * host run something, and the way back to the front-end. */
#pragma once

#include "environment/forwarding.h"
#include "launchers/launcher.h"
#include "protocol/dial.h"

#define BRIEFING_PREFIX "DLAUNCH_BRIEFING_"

/* In a launcher's own line, `dlaunch-shim OPTION PROGRAM...` stands in the place of each program.
 */
#define LINE_OPTION "--in-line"

enum launch_kind {
    LAUNCH_JOB,
    LAUNCH_SURVEY,  /* the shims describe their hosts, and leave */
    LAUNCH_CHECKUP, /* they also try what the job would need */
};

/* Jobs keep apart from those of the same scope: all on a workstation, or those of an allocation. */
struct sharing_scope {
    uint64_t id;
    bool is_one_users;
};

struct briefing {
    enum launch_kind kind;
    struct front_end_address front_end;
    const struct flavour *flavour;  /* of the launcher */
    const struct mpi_kind *library; /* of the MPI that the command is linked to, or NULL */
    bool uses_mpi;
    bool guard_mpi; /* stop a program whose MPI library cannot join the job */
    char *job_id;
    char *job_name;
    struct sharing_scope scope;
    bool may_take_anything; /* on its hosts: the job has yet to see what is free */
    int restart_count;
    int rank_count; /* for a line, 0 until the shim has looked */
    struct role *roles;
    int role_count;
    struct forwarding forwarding;
    struct strlist origin_gpu_lists; /* NAME=VALUE; see origin_gpus.h */
    struct network_spec network;
    struct strlist host_setup, host_cleanup;
    double host_setup_timeout;
    bool inherits_tmpdir; /* env.TMPDIR is the caller's own, as -x TMPDIR makes it */
    struct health_check_spec health_check; /* with no command, unless this launch is to run it */
    struct container_spec container;
    uint64_t limits[LIMIT_COUNT];
    bool may_restart;  /* another try could follow this one */
    bool shed_binding; /* the launcher has bound the shims by a guess at the hardware */

    bool read_hardware; /* for a line: each shim probes its rank */
    bool read_devices;
    bool port_for_each_rank;
    bool bind_memory;
    bool terminal[2]; /* whether dlaunch's stdout and stderr are terminals */
    bool flush_lines; /* each rank's stdout is a terminal even where dlaunch's is none */
    int stdin_rank;   /* as in the job */
    bool attach;
    bool watch; /* measure the ranks, for the report */
    struct wrap_spec wrap;
    struct strlist progress_files;
    int window_rows, window_columns;
    int file_mask; /* the caller's umask */
    double grace;
    /* For a launcher's own line. */
    bool follows_line; /* the program is in the shim's arguments, and the rank keeps what it has */
    bool launcher_has_output, launcher_has_input;
};

/* Adds the variables to `env`, and their names to `names`. */
void briefing_export(struct briefing *briefing, struct strlist *env, struct strlist *names);

/* Whether this process was given one. */
bool briefing_is_present(void);

/* Reads the briefing, and wipes it from this process's environment. It is never freed. */
int briefing_import(struct briefing *briefing, struct error *error);
