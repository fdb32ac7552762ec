/* Reductions that rescale their terms, so that they overflow only where the result does. */
#pragma once

#include "ops/reduce.h"

/* Of floats or complex numbers, with a real result: the sum of |x|^order, to the power 1 / order. An infinite order
 * gives the greatest or least magnitude, and 0 counts what is not zero. Where the norm is 0, so is its gradient. */
fx_value *op_vector_norm(fx_builder *b, fx_value *x, double order, fx_axes axes, bool keep);

/* The greatest or least sum of magnitudes along one axis, over another. */
fx_value *op_extreme_sum(fx_builder *b, fx_value *x, bool greatest, int summed, int over, bool keep);

/* Of floats. It is -inf, with a gradient of 0, where there are no terms or all are -inf. */
fx_value *op_logsumexp(fx_builder *b, fx_value *x, fx_axes axes, bool keep);
