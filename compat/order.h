/* The order in which operations can run. */
#pragma once

#include "graph.h"
#include "tf/lower/row.h"

fx_tf_route fx_compat_route(const TF_Operation *operation);

/* Whether an edge closes a loop. */
bool fx_compat_is_back_edge(const TF_Operation *source, const TF_Operation *consumer);

/* The operations from index `first` on, each after its sources but for back edges. No earlier one may consume them.
 * Raises if there is any other cycle. Needs the graph's lock. */
TF_Operation **fx_compat_order(fx_arena *arena, const TF_Graph *graph, int first);

/* From a whole graph's order, by an operation's index: how many old-style loops and branches its outputs are in. */
int *fx_compat_depths(fx_arena *arena, TF_Operation *const *order, int count);

/* Raises if edits have left a cycle. Needs the graph's lock. */
void fx_compat_expect_no_cycle(const TF_Graph *graph);
