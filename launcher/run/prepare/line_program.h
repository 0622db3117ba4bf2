/* Finds the program among the words of a launch line. */
#pragma once

#include "util/error.h"
#include "util/strlist.h"

struct dialect;

/* A wrapper such as taskset changes what a rank has, so a record needs the shim after it. But a
 * wrapper before the shim does not get dlaunch's variables. */
enum wrappers_before_shim {
    WRAPPERS_NONE,
    WRAPPERS_HARMLESS, /* those that only bind, or set the program's own variables */
    WRAPPERS_ALL,      /* also `time`, and a shell that runs "$@" */
};

struct line_wishes {
    const char *program; /* the word that the user says is the program, or NULL */
    enum wrappers_before_shim wrappers;
    bool starts_programs;
};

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
