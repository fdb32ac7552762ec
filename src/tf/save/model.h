/* Writing a graph as a SavedModel. */
#pragma once

#include "graph/graph.h"

/* The graph is strict, and neither marked nor compiled. Its signature is "serving_default", with the names of its
 * parameters, and these for its results. */
fx_status fx_save_graph(fx_graph *graph, const char *const *output_names, const char *folder);
