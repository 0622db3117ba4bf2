/* Somebody's launch line, with a probe before each of its programs. */
#pragma once

#include "importers/importer.h"
#include "launchers/launcher.h"

struct probing {
    const struct dialect *dialect;
    char *const *probe;  /* its words, ending in NULL */
    const char *program; /* the word that the user says is the program, or NULL */
    bool keep_programs;  /* else the probe takes their place */
};

/* `words` follow the launcher's name, and end in NULL. Adds them to the command's argv. */
int line_add_probed(struct launch_command *command, const struct probing *probing,
                    char *const *words, struct error *error);
