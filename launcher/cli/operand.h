/* What the first word that is no flag of dlaunch's stands for. */
#pragma once

#include "util/error.h"
#include "util/strlist.h"

/* Whether the words open with torchrun, `python -m torch.distributed.run`, or its older form. */
bool words_name_torchrun(char *const *words);

/* Where the launcher's name is, if the words are a launch line such as `A=1 mpirun ...`; or NULL.
 * A job file may have a launcher's name, and is then no launch line. */
char *const *operand_find_launcher(char *const *words);

/* Gives effect to the words of a launch line that come before the launcher's name. */
int operand_apply_prefix(char *const *words, char *const *launcher, struct error *error);

bool is_named_as_yaml(const char *path);

/* The first word of a command that runs `word`; NULL if that is a job file, or no program that is
 * found here. `workdir` may be NULL. The caller frees the result. */
char *operand_as_program(const char *word, const char *workdir);

/* The first word of a command that names a launcher of any kind, or NULL. */
const char *command_find_launcher(char *const *words);
