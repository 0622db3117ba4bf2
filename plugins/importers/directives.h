/* What a batch script asks of its scheduler: its #SBATCH, #PBS, #$ and #BSUB lines. They go to the
 * scheduler as they are, under batch.extra. They are read only to learn what the launcher finds. */
#pragma once

#include "importers/importer.h"
#include "spec/source.h"

/* Fills `request`, whose dialect stays NULL if the script has no directives. The marks "shell" and
 * "starts-here" tell how the scheduler would start the script. */
int directives_read(const struct source *script, struct import *request, struct error *error);

/* Adds the variables that the scheduler will give the script, as far as its directives tell. */
void directives_predict_variables(const struct import *request, struct strlist *variables);

/* Before the launch line is read: srun inherits the counts, and every launcher gets the marks
 * "allocated-nodes", "allocated-ranks", "allocated-ranks-per-node" and "allocated-cpus". */
void directives_describe_allocation(const struct import *request, struct import *import);

/* After the launch line is read: the directives replace whatever that line would ask for. */
void directives_make_request(const struct import *request, struct import *import);
