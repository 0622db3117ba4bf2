/* A layout, for people. All but the table need its inventory, with all of the hardware known. */
#pragma once

#include "layout/layout.h"

void layout_render_table(FILE *out, const struct layout *layout, const struct job *job);
void layout_render_map(FILE *out, const struct layout *layout, const struct inventory *inventory,
                       bool in_colour);
void layout_render_svg(FILE *out, const struct layout *layout, const struct job *job,
                       const struct inventory *inventory);

/* Why a rank is where it is. */
void layout_explain(FILE *out, const struct layout *layout, const struct job *job,
                    const struct inventory *inventory, int rank);

/* Sums up how two layouts differ, in host names too if `with_hosts`. Returns whether they do. */
bool layout_render_differences(FILE *out, const struct layout *a, const struct layout *b,
                               bool with_hosts);
