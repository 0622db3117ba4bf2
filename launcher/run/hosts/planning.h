/* Step two of a run: a layout, from as little knowledge of the hosts as will do. */
#pragma once

#include "run/run.h"
#include "sharing/claims.h"

/* What a run plans from. */
struct planning {
    struct run *run;
    struct inventory *inventory; /* the hosts in use, without the spares */
    bool guessed;                /* their hardware is yet to be seen */
    bool has_seen_hosts;         /* before the launch, so nothing is to be guessed */
    struct layout *kept;         /* the last try's, which the next is to repeat; or NULL */
};

/* Whether this host is the only one, and needs no launcher to be reached. An allocation of one host
 * does need one, since a scheduler gives its tasks other CPUs than the shell that dlaunch runs in.
 */
bool plan_is_only_here(const struct inventory *inventory, const struct allocation *allocation);

/* For the next launch: reads this host if it is the only one, guesses the others where that can
 * save a launch, and surveys them only if it must. */
struct layout *plan_for_launch(struct planning *planning, struct error *error);

/* The same with no guess. `surveys` asks for a survey even if the job could do without. */
struct layout *plan_without_guess(struct planning *planning, bool surveys, struct error *error);

/* From what is known of the hosts by now. */
struct layout *plan_as_known(const struct planning *planning, struct error *error);

/* Whether the launcher is told each rank's CPUs, and so must be started again if they change. */
bool plan_binds_through_launcher(const struct run_context *context);

/* For a launch that only looks at the hosts. */
struct layout *plan_one_per_host(const struct inventory *inventory);

/* Fills in the hardware of every machine, and adds the claims that other hosts report. */
int plan_see_hosts(struct run *run, struct inventory *inventory, struct claims *reported,
                   struct error *error);

/* Fills in the hardware of every machine: directly for this host alone, else through the launcher.
 * No user program runs. */
int survey_inventory(const struct job *job, const struct allocation *allocation,
                     struct inventory *inventory, const struct observer *const *observers,
                     struct error *error);
