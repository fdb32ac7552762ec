/* Matrix products. */
#pragma once

#include "ops/map.h"

/* Leading axes broadcast. A transposition swaps the last two axes. */
fx_value *op_matmul(fx_builder *b, fx_value *x, fx_value *y, bool transpose_x, bool transpose_y);

/* One or two operands, and an equation with "->". */
fx_value *op_einsum(fx_builder *b, const char *equation, int count, fx_value *const *operands);

/* NumPy's form: any number of operands, a result that may be left out, and axes of size 1 that broadcast. */
fx_value *op_numpy_einsum(fx_builder *b, const char *equation, int count, fx_value *const *operands);
