/* What both Hydras print as they end a job. They pass on no words of the MPI library. */
#pragma once

#define HYDRA_END_NOTICES                                                                          \
    NAMES("\\[mpiexec@*", "\\[proxy:*", "=   *", "YOUR APPLICATION TERMINATED *", SRUN_END_NOTICES)
#define HYDRA_NOISE                                                                                \
    NAMES("=====*", "This typically refers to *", "Please see the FAQ *", SRUN_NOISE)
