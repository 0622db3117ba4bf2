/* What both Hydras print as they end a job. They pass on no words of the MPI library. */
#pragma once

#define HYDRA_REPORTS                                                                              \
    NAMES("\\[mpiexec@*", "\\[proxy:*", "=   *", "YOUR APPLICATION TERMINATED *", SRUN_REPORTS)
#define HYDRA_NOISE                                                                                \
    NAMES("=====*", "This typically refers to *", "Please see the FAQ *", SRUN_NOISE)
