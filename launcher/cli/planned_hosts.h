/* The hosts on which plan and export lay a job out. */
#pragma once

#include "layout/layout.h"

/* The job's hosts with all their hardware: surveyed, unless `topology` stands for it. */
struct inventory *find_inventory(struct job *job, const char *topology, const struct strlist *env,
                                 struct error *error);
