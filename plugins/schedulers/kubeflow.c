/* The launcher pod of an MPIJob under Kubeflow's MPI operator, or of Trainer's TrainJob. */
#include <string.h>

#include "schedulers/scheduler.h"
#include "spec/host_reader.h"
#include "util/env.h"
#include "util/text.h"

/* The operator names its hostfile in one of these, by the job's mpiImplementation. */
static const char *const hostfile_variables[] = {"OMPI_MCA_orte_default_hostfile",
                                                 "I_MPI_HYDRA_HOST_FILE", "HYDRA_HOST_FILE", NULL};

static bool is_present(const struct strlist *env)
{
    const char *role = env_get(env, "K_MPI_JOB_ROLE");
    if (role)
        return strcmp(role, "launcher") == 0;
    /* Trainer gives its launcher no variable but Open MPI's. */
    return env_get(env, "KUBERNETES_SERVICE_HOST") && env_get(env, hostfile_variables[0]);
}

static int read_allocation(struct allocation *allocation, const struct strlist *env,
                           struct error *error)
{
    const char *path = NULL;
    for (const char *const *name = hostfile_variables; *name && !path; name++)
        path = env_get(env, *name);
    return host_set_read(&allocation->hosts, path ? path : "/etc/mpi/hostfile", error);
}

const struct scheduler kubeflow_scheduler = {
    .name = "kubeflow",
    .title = "Kubeflow",
    .is_present = is_present,
    .read = read_allocation,
    /* The operator empties NVIDIA's in the launcher pod, to keep that off the GPUs. */
    .host_variables =
        NAMES("K_MPI_JOB_ROLE", "NVIDIA_VISIBLE_DEVICES", "NVIDIA_DRIVER_CAPABILITIES"),
    /* This would compete with the map that the launcher is given. */
    .launcher_must_not_see = NAMES("I_MPI_PERHOST"),
};
