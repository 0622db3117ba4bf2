/* What MPICH's Hydra and Intel's, which began as a copy of it, still have in common. */
#pragma once

#include "launchers/launcher.h"

/* When MPICH's Hydra is given a list of variables, it overlooks the last one in its environment. So
 * this dummy is put last. The ranks on Hydra's own host inherit it, and a job that they start must
 * drop it, or it would no longer be last there. */
#define HYDRA_LAST_VARIABLE "DLAUNCH_LAST_VARIABLE"

#define HYDRA_IDENTITY_VARIABLES                                                                   \
    "PMI_RANK", "PMI_SIZE", "PMI_FD", "PMI_PORT", "PMI_ID", "PMI_JOBID", "MPI_LOCALRANKID",        \
        "MPI_LOCALNRANKS", HYDRA_LAST_VARIABLE

/* The options of every launch, and of each of its programs. */
void hydra_add_basics(const struct launch_request *request, struct launch_command *command);
void hydra_add_program(const struct launch_request *request, struct rank_range ranks,
                       struct launch_command *command);

/* For the launcher's own placement: the hosts, each with the number of ranks that it gets before
 * the next one's turn. Refuses the policies that such a list cannot express. */
int hydra_host_turns(const struct launch_request *request, struct host_set *turns,
                     struct error *error);

void hydra_adapt_line(const struct launch_request *request, struct launch_command *command);
bool hydra_read_line(struct launcher_line *line);
bool hydra_can_start(const struct launcher *launcher, const struct mpi_library *library);
extern const char *const hydra_start_failures[];
extern const struct line_obstacle hydra_obstacles[];

/* The fields of `struct flavour` that both have. Neither passes on any words of the MPI library. */
#define HYDRA_FLAVOUR                                                                              \
    .can_start = hydra_can_start, .add_program = hydra_add_program,                                \
    .start_failures = hydra_start_failures,                                                        \
    .end_notices = NAMES("\\[mpiexec@*", "\\[proxy:*", "=   *", "YOUR APPLICATION TERMINATED *",   \
                         SRUN_END_NOTICES),                                                        \
    .noise = NAMES("=====*", "This typically refers to *", "Please see the FAQ *", SRUN_NOISE),    \
    .read_line = hydra_read_line, .adapt_line = hydra_adapt_line,                                  \
    .output_settings =                                                                             \
        NAMES("-l", "--l", "-*prepend-*", "-*outfile*", "-*errfile*", "HYDRA_PREPEND_*"),          \
    .input_settings = NAMES("-s", "--s"), .obstacles = hydra_obstacles,                            \
    .keep_going_options = NAMES("-*disable-auto-cleanup"),                                         \
    .rank_variables = NAMES("PMI_RANK", "PMI_ID"), .size_variable = "PMI_SIZE"
