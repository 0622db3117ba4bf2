/* Answers the commands of inspect/request.h. */
#pragma once

#include <jansson.h>
#include <stdatomic.h>

#include "run/run.h"

/* The run's report as it stands, or NULL. The run keeps it. */
typedef json_t *report_source(const struct run *run);

/* Sets `*told_to_end` when it is asked for a signal that ends the run. */
struct service *service_create(struct run *run, atomic_bool *told_to_end, report_source *report_of);

/* Takes over the connection of one who has proved the secret. */
void service_admit(struct service *service, int fd);

/* Gives those who follow the output a moment to take the last of it. */
void service_destroy(struct service *service);
