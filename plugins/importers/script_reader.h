/* Finds a script's launch line, and what the lines before it certainly do to its variables. Those
 * lines are never rewritten, since the job gives them to the script's own shell. */
#pragma once

#include "importers/shell.h"
#include "spec/source.h"

/* Each names the file that lists an allocation's hosts. */
#define HOST_FILE_VARIABLES "PBS_NODEFILE", "PE_HOSTFILE", "LSB_DJOB_HOSTFILE"

struct script_reading {
    struct strlist variables; /* NAME=VALUE at the launch, where a value may hold UNKNOWN */
    struct strlist exported;  /* names that the script has exported, or may have */
    const char *first;        /* its first command, in the text */
    struct shell_command launch;
    int launcher;     /* the index of that word in `launch` */
    bool has_dlaunch; /* in front of the launcher; `launch` is without it */
    bool moves;       /* the script may go to another folder than the one it was submitted in */
    bool returns;     /* it certainly goes to that one */
    const char *first_move; /* the first command that may change the folder, in the text; or NULL */

    /* Only while it is read. */
    struct strlist frozen; /* names whose assignments no longer tell their values */
    bool is_blind;         /* the same for all names */
    bool has_functions;
    bool is_joined; /* the next command follows &&, || or | */
    int depth;      /* of compound commands */
};

/* `variables` may be filled before. `launch` is also filled if the script is declined. */
int script_read_to_launch(struct script_reading *reading, const struct source *script,
                          struct error *error);
void script_reading_clear(struct script_reading *reading);
