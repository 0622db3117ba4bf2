/* The features of a run. run/observer.h says how to write one. Both tables end in NULL. */
#pragma once

#include "run/observer.h"

extern const struct observer *const job_observers[];

/* For a run that only looks at the hosts. */
extern const struct observer *const survey_observers[];
