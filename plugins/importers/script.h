/* A batch script as a job: the directives are its request, the lines before the launch its setup,
 * and the launch line its command. A script that would do anything else is declined. */
#pragma once

#include "importers/importer.h"

struct job_script;

struct job_script *job_script_read(const char *path, struct error *error);
void job_script_destroy(struct job_script *script);
DEFINE_AUTO(job_script)

/* Its words, which end in NULL. */
char *const *job_script_launch_line(const struct job_script *script);

/* Comes between import_start() and import_read(). What the script exports for the launcher is put
 * before `assignments`. */
void job_script_begin(struct job_script *script, struct import *import,
                      struct strlist *assignments);

/* Comes after import_read(), and in the place of import_make_exact(). */
int job_script_finish(const struct job_script *script, struct import *import, const char *topology,
                      struct error *error);

/* Makes an error about the launch line name that line, and show how to run the script as it is. */
int job_script_decline(const struct job_script *script, struct error *error);
