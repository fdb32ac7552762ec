/* Whether the rows of a batch affect one another, as fx_signature_batch_obstacle describes. */
#pragma once

#include "graph/builder.h"

/* Whether a node writes state or prints. */
bool fx_changes_state(const fx_node *node);

/* What keeps calls from being joined, or NULL. The graph is strict, marked, and built as `is_one_batch`, and the text
 * is in its arena. May raise. */
const char *fx_find_batch_obstacle(fx_graph *graph, const char *const *output_names);
