/* A launcher's own line, as the user typed it, with the shim before each of its programs. The
 * launcher then places the ranks, and each shim reports where it has come to stand. */
#pragma once

#include "launchers/launcher.h"
#include "run/prepare/line_program.h"

struct line {
    struct launch_command command; /* its `argv` holds the words after the launcher's name */
    char *program;                 /* the first */
    int stated_ranks;              /* the sum of its -n options; 0 unless each program has one */
    /* The line says where the ranks' output goes, or where their input comes from. Those streams
     * then pass through the launcher, as they would without dlaunch. */
    bool launcher_has_output, launcher_has_input;
    bool keeps_going; /* the line asks that a rank's failure stop no other rank */
};

/* Reads the job's launcher.line. */
struct line *line_read(const struct job *job, const struct launcher *launcher, const char *shim,
                       struct line_wishes wishes, struct error *error);
void line_destroy(struct line *line);
DEFINE_AUTO(line)
