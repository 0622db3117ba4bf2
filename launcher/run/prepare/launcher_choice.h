/* Which launcher starts a job, and which flavour and version a launcher program is. */
#pragma once

#include "launchers/launcher.h"

/* Asks the program, or remembers what it said while it had the same path, size and time. */
struct launcher *launcher_identify(const char *path, struct error *error);
void launcher_destroy(struct launcher *launcher);
DEFINE_AUTO(launcher)

/* The launcher that the job names; for `auto`, the one that belongs to `library`, else the first on
 * PATH, else the local one. One that cannot start programs linked to `library` is refused; if that
 * was only guessed, it is forgotten instead, and the shims will see. */
struct launcher *launcher_choose(const struct launcher_spec *spec, struct mpi_library *library,
                                 const struct allocation *allocation, struct error *error);

/* Adds the path of every program on PATH that has a launcher's name, in the order of preference. */
void launcher_list_candidates(struct strlist *paths);
