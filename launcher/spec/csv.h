/* A CSV file as spreadsheets save it. */
#pragma once

#include "spec/node.h"

/* A list of rows, each a list of as many texts as the first has. Blank rows are left out, and so
 * are the spaces around a cell. The source must outlive the tree. */
struct node *node_from_csv(const struct source *source, struct error *error);
