/* mpiexec's form for several programs, `-n 1 ./a : -n 2 ./b`. Each program becomes a role. */
#pragma once

#include "spec/load.h"

#define COLON_ADVICE "to pass \":\" to the program as an argument, add the flag --one-program"

/* Start with `{.request = ...}`. */
struct colon_form {
    struct job_request *request;
    int program_count;
    int next_setting;  /* the first of the request's settings that belongs to the next program */
    int host_settings; /* how many of the programs after the first have named hosts */
};

/* Adds a program, whose flags are the settings that were made since the last call. */
int colon_form_add(struct colon_form *form, const struct strlist *command, struct error *error);

/* Call this after the last program. */
int colon_form_finish(struct colon_form *form, struct error *error);
