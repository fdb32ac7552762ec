/* Sizes that are worked out in floating point, such as ceil(x.1 / 4.0) or x.1 * 0.5. */
#pragma once

#include "graph/builder.h"

/* An element of a float value with its fraction cut off, or FX_DIM_NONE. It takes it that the sizes involved are small
 * enough for their floats to be exact, so only a graph for people gets an answer. */
fx_dim fx_truncated_element(fx_builder *b, fx_value *value, int64_t index);

/* Which element of an operand goes with one of an elementwise result. */
int64_t fx_operand_index(const fx_shape *result, const fx_shape *operand, int64_t index);
