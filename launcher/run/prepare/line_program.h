/* Finds the program among the words of a launch line. */
#pragma once

#include "importers/importer.h"
#include "run/prepare/line.h"

enum { NO_PROGRAM = -1 };

/* Positions among the words of one program of a line. Both may be NO_PROGRAM. */
struct program_place {
    int command;       /* the first word after the launcher's options */
    int shim;          /* the word before which the shim goes; later if wrappers come first */
    bool may_redirect; /* one of those wrappers could give the program other streams */
};

/* Where the program is in doubt, this fails and asks the user. */
int program_place_find(struct program_place *place, const struct dialect *dialect,
                       const struct strlist *words, struct line_wishes wishes, struct error *error);
