/* Everything that a rank needs before its program starts, and all that can go wrong there. */
#pragma once

#include "environment/world.h"
#include "jobmaps/jobmap.h"
#include "protocol/briefing.h"
#include "protocol/messages.h"
#include "shim/command.h"

struct preparation {
    const struct briefing *briefing;
    int rank;
    const struct role *role;
    struct strlist env;
    char *scratch;
    struct jobmap *job_map;
    int held_ports[2]; /* descriptors */
    struct rank_command command;
};

void preparation_init(struct preparation *preparation, const struct briefing *briefing, int rank);

/* Reserves the ports, reads the launcher's job map if asked to, and notes both in `report`. */
int preparation_check_in(struct preparation *preparation, struct report *report,
                         struct error *error);

/* Binds this process, enters the working directory, and works out the variables and the command. */
int preparation_complete(struct preparation *preparation, const struct host_settings *settings,
                         const struct world *world, const struct seat *seat, struct error *error);

/* The two steps that the standalone shim takes too. A master port in `report` is left alone. */
int preparation_reserve_ports(struct preparation *preparation, struct report *report,
                              struct error *error);
int preparation_set_variables(struct preparation *preparation, const struct host_settings *settings,
                              const struct world *world, const struct seat *seat,
                              struct error *error);

int enter_workdir(const struct role *role, struct error *error);
