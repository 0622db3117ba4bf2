/* What a program is linked to. */
#pragma once

#include "util/strlist.h"

/* Adds the path of every shared library that the program would load under `env`, or its bare name
 * if it cannot be found; none for a script, or a program that needs only libc. The program is not
 * run. */
void linkage_list_libraries(const char *program, char *const *env, struct strlist *libraries);

/* Adds the program's own dynamic symbols that start with `prefix`, in either letter case. */
void linkage_list_symbols(const char *program, const char *prefix, struct strlist *symbols);
