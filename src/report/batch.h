/* Whether the rows of a batch affect one another, as fx_signature_batch_obstacle describes. */
#pragma once

#include "graph/builder.h"

/* Whether a node writes state or prints. */
bool fx_changes_state(const fx_node *node);

/* What keeps calls of a marked, strict graph from being joined, or NULL. The text is in its arena. May raise. */
const char *fx_find_batch_obstacle(fx_graph *graph, const char *const *output_names);
