/* What a marked graph needs and could not be built. Both may raise. */
#pragma once

#include "graph/graph.h"

/* Raises with a list of all unsupported op types, or else the first other fault that dooms the whole graph.
 * With `only_unknown_ops`, other faults pass. */
void fx_refuse_faults(fx_graph *graph, bool only_unknown_ops);

/* Before marking: drops each side effect that depends on something unsupported. */
void fx_drop_unsupported_effects(fx_graph *graph);
