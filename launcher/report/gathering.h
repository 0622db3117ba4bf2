/* Gathers what the relays say of their ranks' use, for the latest try of a run. */
#pragma once

#include <jansson.h>

#include "report/job_usage.h"
#include "run/observer.h"

/* A run must have this observer for the functions below. They give NULL if no program has started,
 * or the job has `report: false`. What they give is good until the run next waits. */
extern const struct observer gathering_observer;

const struct job_usage *gathering_usage(const struct run *run);
const struct measures *gathering_measures(const struct run *run);
json_t *gathering_report(const struct run *run);
