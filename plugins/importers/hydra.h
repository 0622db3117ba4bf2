/* What the mpiexecs of MPICH, Intel MPI and PALS have in common. */
#pragma once

#include "importers/forecast.h"

extern const struct import_option hydra_options[];

/* Whether the command line names hosts, or a count for each. */
bool hydra_names_hosts(const struct import *import);

/* Gives each of the forecast's mentions in turn its count of ranks, and starts over until all of
 * the line's are placed. */
void hydra_deal(const struct import *import, struct forecast *forecast);
