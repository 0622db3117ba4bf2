/* The report as JSON. It is small at any size of job. This is what a run answers and stores, and
 * the text and the picture are made from it. docs/report.md describes it. */
#pragma once

#include <jansson.h>

#include "report/job_usage.h"

#define REPORT_FORMAT "dlaunch-report"

json_t *document_of(const struct measures *measures, const char *name, const char *id,
                    bool is_running);

/* Adds one rank's measures to a JSON object. */
void document_add_rank(json_t *object, const struct measures *measures, int rank);
