/* A report, for people. The document may come from a file, so any part of it may be missing. */
#pragma once

#include <jansson.h>
#include <stdio.h>

void report_render_text(FILE *out, const json_t *report);
void report_render_svg(FILE *out, const json_t *report);

/* "train (3f9c2a71b0d4): 8 ranks on 2 hosts, for 5 min 3 s". The caller frees it. */
char *report_heading(const json_t *report);

/* These give 0 and "" for what is missing. */
double report_number(const json_t *object, const char *key);
const char *report_text(const json_t *object, const char *key);
