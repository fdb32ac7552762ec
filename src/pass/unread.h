/* Work that a derivative can do without: much of the forward pass matters to it only for its shapes. */
#pragma once

#include "graph/graph.h"

/* Has each node whose floats nothing reads run only its shape rule, so that it no longer checks its inputs' elements.
 * It follows all other passes. Returns whether the elements of each value are read, by its id. May raise. */
const bool *fx_skip_unread(fx_graph *graph);

/* The same for just the nodes that check no elements, such as copies that a pass has left only their checks. */
void fx_skip_unread_copies(fx_graph *graph);
