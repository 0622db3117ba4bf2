/* The table of candidates, before the runs and after them. */
#pragma once

#include <jansson.h>

#include "sweep/record.h"
#include "tune/search.h"

/* For `plan`: the JSON also has the keys that make each candidate. */
void standings_write_plan(struct buffer *out, const struct candidates *candidates);
json_t *standings_plan_to_json(const struct candidates *candidates);

/* From best to worst. The record has the causes of the failures. */
void standings_write_text(struct buffer *out, const struct search *search,
                          const struct sweep_record *record);
json_t *standings_to_json(const struct search *search, const struct sweep_record *record);

/* Lines that say who has won, what was gained, and which candidates tie. There must be a winner. */
void standings_list_findings(struct strlist *lines, const struct search *search);

/* "wall time", "the lowest result" or "the highest result". */
const char *judge_describe(enum judge judge);
