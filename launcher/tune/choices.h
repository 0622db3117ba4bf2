/* Derives the candidates from the hardware, and from what the job leaves open. */
#pragma once

#include "tune/candidate.h"

/* The first candidate is the job as written, and this fails if that does not fit the hosts. No two
 * give the ranks the same CPUs and threads. A parent comes before its variations. */
int choices_list(struct candidates *candidates, const struct tuning_site *site,
                 struct error *error);
