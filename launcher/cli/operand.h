/* What the first word that is no flag of dlaunch's stands for. */
#pragma once

#include "util/error.h"
#include "util/strlist.h"

/* Whether the words open with mpirun, mpiexec, srun or `flux run`, by name or path. */
bool words_name_launcher(char *const *words);

/* Where the launcher's name is, if the words are a launch line such as `A=1 mpirun ...`; or NULL.
 * A job file may have a launcher's name, and is then no launch line. */
char *const *operand_find_launcher(char *const *words);

/* Gives effect to the words of a launch line that come before the launcher's name. */
int operand_apply_prefix(char *const *words, char *const *launcher, struct error *error);
