/* The functions of a graph. All of it may raise. */
#pragma once

#include "tf/lower/graph.h"

/* Adds all the functions, or none. One whose name is taken must equal the one that has it, and is then left out. The
 * definition must outlive the graph. */
void fx_tf_library_add(fx_arena *arena, fx_tf_graph *graph, const FxPb__Library *definition);

/* Parses the function on first use. NULL if there is none of that name. */
const FxPb__Function *fx_tf_function(fx_arena *arena, const fx_tf_graph *graph, const char *name);

/* A function's nodes, for a call that gives it these attributes. Raises if there is none of that name. */
const fx_tf_body *fx_tf_function_body(fx_arena *arena, const fx_tf_graph *graph, const char *name,
                                      fx_tf_attributes given);
