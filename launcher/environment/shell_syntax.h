/* A command given as shell syntax: as much understanding of it as starting it well needs. */
#pragma once

#include "util/strlist.h"

struct script {
    struct strlist words; /* the words that need no expansion, unquoted: candidates for programs */
    char *program;        /* what it runs first and cannot do without, if that is plain to see */
    char *overwrites;     /* a file that it sends a program's output to with >, whatever the rank */
    bool simple;          /* one program and its arguments, so the shell can exec it */
    bool needs_bash;      /* it uses `source`, which /bin/sh may lack */
    bool takes_arguments; /* words put after its end would be arguments of its last command */
};

void script_read(struct script *script, const char *text);
void script_clear(struct script *script);

/* Adds the argv that runs `text` with `arguments` appended. */
void script_command_line(const char *text, const struct strlist *arguments, struct strlist *argv);
