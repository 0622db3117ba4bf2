/* Everything that a rank needs before its program starts, and all that can go wrong there. */
#pragma once

#include "environment/world.h"
#include "protocol/briefing.h"
#include "protocol/messages.h"
#include "shim/command.h"

struct preparation {
    const struct briefing *briefing;
    int rank;
    const struct role *role;
    struct strlist env;
    char *scratch;
    int held_ports[2]; /* descriptors */
    struct rank_command command;
};

void preparation_init(struct preparation *preparation, const struct briefing *briefing, int rank);

/* Reserves the ports, and notes them in `report`. Where the user has called the launcher, a
 * MASTER_ADDR or MASTER_PORT that rank 0 has already is noted instead. */
int preparation_check_in(struct preparation *preparation, struct report *report,
                         struct error *error);

/* Binds this process, enters the working directory, and works out the variables and the command. */
int preparation_complete(struct preparation *preparation, const struct host_settings *settings,
                         const struct world *world, const struct seat *seat, struct error *error);

/* The part of that which the standalone shim needs too. */
int preparation_set_variables(struct preparation *preparation, const struct host_settings *settings,
                              const struct world *world, const struct seat *seat,
                              struct error *error);

int enter_workdir(const struct role *role, struct error *error);
