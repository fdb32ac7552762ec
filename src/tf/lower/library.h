/* The functions of a graph. All of it may raise. */
#pragma once

#include "tf/lower/graph.h"

/* Adds all the functions and their gradients, or none. One whose name is taken must equal the one that has it, and is
 * then left out. The definition must outlive the graph. */
void fx_tf_library_add(fx_arena *arena, fx_tf_graph *graph, const FxPb__Library *definition);

/* Parses the function on first use. NULL if there is none of that name. */
const FxPb__Function *fx_tf_function(const fx_tf_graph *graph, const char *name);

/* The name of the function that the library gives as this one's gradient, or NULL. */
const char *fx_tf_gradient_of(const fx_tf_graph *graph, const char *name);

/* An attribute of ours, on a SymbolicGradient whose function repeats nodes of the graph: how many of its first
 * arguments get gradients. TensorFlow ignores it. */
#define FX_TF_SOURCE_COUNT "_source_count"

/* A function's nodes, for a call that gives it these attributes. Raises if there is none of that name. */
const fx_tf_body *fx_tf_function_body(fx_arena *arena, const fx_tf_graph *graph, const char *name,
                                      fx_tf_attributes given);

/* ---- Parts of the above ---- */

/* Whether a function's body depends on the attributes of a call. */
bool fx_tf_is_generic(const FxPb__Function *function);

/* The body, in which each placeholder such as $T has its value. It borrows from the function and the attributes. */
const fx_tf_body *fx_tf_instantiate(fx_arena *arena, const FxPb__Function *function, fx_tf_attributes given);

/* As TensorFlow compares them: the order of nodes, control edges and map entries does not count, nor does an attribute
 * that starts with an underscore. It rewrites both. */
bool fx_tf_same_function(fx_arena *arena, FxPb__Function *a, FxPb__Function *b);
