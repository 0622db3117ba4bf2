/* Step one of a run: the hosts are the job's, else the batch allocation's, else the launcher's
 * default hosts, else this machine. */
#pragma once

#include "schedulers/scheduler.h"
#include "spec/job.h"

/* Leaves the hosts to use in job->hosts, and after them the spares; where there are any, job->nodes
 * counts the rest. Takes from the allocation what the job does not state (ranks, CPUs a rank, the
 * interface). A job that asks for more than its allocation is refused. Outside of one,
 * allocation->scheduler stays NULL. */
int hosts_resolve(struct job *job, const struct strlist *env, struct allocation *allocation,
                  struct error *error);

/* For a job that names no hosts, outside of an allocation: gives it those that its launcher would
 * take from a setting such as HYDRA_HOST_FILE, if any. hosts_resolve() calls this itself. */
int hosts_take_default(struct job *job, const struct strlist *env, struct error *error);

/* For a run outside any batch job. */
void hosts_warn_of_unused_setup(const struct job *job, const struct allocation *allocation);
