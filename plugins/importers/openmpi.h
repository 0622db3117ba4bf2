/* What Open MPI's table of options and the forecast of version 4 share. */
#pragma once

#include "importers/forecast.h"

struct openmpi_policies {
    struct map_policy map;
    struct rank_policy rank;
    struct bind_policy bind;
    int width;         /* CPUs per rank, which settle the binding; or 0 */
    bool may_overflow; /* more ranks than slots are allowed */
    bool threads;      /* a CPU is a hardware thread */
    bool few;          /* two ranks or fewer have other defaults */
};

/* The policies that the command line states, before any default is written out. */
struct openmpi_policies openmpi_read_policies(const struct import *import);

void openmpi4_forecast(const struct import *import, struct forecast *forecast);
