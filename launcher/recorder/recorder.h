/* Runs somebody's launch line, and writes down where its ranks were. */
#pragma once

#include "recorder/line.h"

struct recording {
    const struct launcher *launcher;
    const struct dialect *dialect;
    char *const *words;        /* after the launcher's name */
    const struct strlist *env; /* the launcher's */
    const char *program;       /* the word that the user says is the program, or NULL */
    bool run;                  /* the programs too */
    const char *output;
};

/* Returns the launcher's exit code, or -1. The file is written once every rank has reported. */
int recorder_run(const struct recording *recording, struct error *error);
