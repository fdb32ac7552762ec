/* What a marked graph needs and could not be built. Both may raise. */
#pragma once

#include "graph/graph.h"

/* Raises with a list of all unsupported op types, or else the first other fault that dooms the whole graph.
 * With `only_unknown_ops`, other faults pass. */
void fx_refuse_faults(const fx_graph *graph, bool only_unknown_ops);

/* Before marking: drops each side effect that depends on something unsupported. `tell` sees each effect in order, with
 * the fault that it is dropped for, or NULL. One inside a branch or loop may be seen as kept, and then as dropped. */
typedef void fx_effect_listener(const fx_node *effect, const fx_node *cause, void *context);
void fx_drop_unsupported_effects(fx_graph *graph, fx_effect_listener *tell, void *context);
