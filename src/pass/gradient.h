/* Reverse-mode differentiation, from a graph that is being built to more of the same graph. */
#pragma once

#include "graph/builder.h"

/* For each source, the gradient of the sum of the results times their weights; zeros if they do not depend on it.
 * A weight is NULL for ones, and else has its result's dtype and shape. A source is a value from op_watch, a parameter,
 * or a read of a variable, which then stands for all of its reads. The graph must be strict. May raise. */
fx_values fx_differentiate(fx_builder *b, fx_values results, fx_value *const *weights, fx_values sources);
