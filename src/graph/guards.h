/* A strict graph must hold for empty inputs, for a mask of one row that is stretched over a batch, and for sizes that
 * overflow int32. After a few reshapes it then knows too little of its sizes for passes to follow rows and heads.
 *
 * A guarded graph leaves those cases out. Its guards are conditions on the sizes of its inputs alone, so they are
 * tested before a run, and inputs that fail one go to a program without guards. */
#pragma once

#include "graph/builder.h"

/* Each is false unless the graph is guarded, and the condition or the sizes are ones that a guard can test. */

/* Makes a guard of a condition, and learns it. */
bool fx_guard_condition(fx_builder *b, fx_dim condition);

/* The same for two sizes that are equal, where one could also have been stretched from 1. */
bool fx_guard_tie(fx_builder *b, fx_dim a, fx_dim c);

bool fx_guard_range(fx_builder *b, fx_dim dim, fx_range range);

/* Once a graph is built: has the values that came before a guard know it too. */
void fx_apply_guards(fx_graph *graph);

/* Inputs fit the parameters' shapes, and those that are not needed may be NULL. */
bool fx_guards_hold(const fx_graph *graph, fx_tensor *const *inputs);
