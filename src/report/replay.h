/* Runs a marked graph node by node on real inputs, with no passes, to hold its formulas against what happens.
 *
 * A replay changes nothing: it leaves out side effects and what depends on them, and takes random values and lookups
 * as zeros. It only reads the graph, so any number of threads may replay one at once. */
#pragma once

#include "graph/graph.h"

/* Fails if a formula differs from a real size or element. It stops at the first assumption that does not hold. */
fx_status fx_check_formulas(const fx_graph *graph, fx_tensor *const *inputs, int threads);

/* Adds to the failure of a run the requirement that these inputs break, with its numbers, if there is one. */
fx_status fx_add_broken_requirement(fx_status failure, const fx_graph *graph, fx_tensor *const *inputs, int threads);
