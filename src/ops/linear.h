/* Linear algebra on the last two axes. The factors and the solver take float64 or complex128. */
#pragma once

#include "graph/builder.h"

/* Any floats or complex numbers in double precision. */
fx_value *op_double(fx_builder *b, fx_value *x);

/* The conjugate transpose. */
fx_value *op_adjoint(fx_builder *b, fx_value *x);

/* The lower factor, from the lower triangle. It is NaN for a matrix that is not positive definite. */
fx_value *op_cholesky(fx_builder *b, fx_value *x);

/* Three outputs: L below the diagonal with U on and above it; the row of x that each row of L U is, as int64; and the
 * sign of that permutation, in x's dtype. */
fx_value **op_lu(fx_builder *b, fx_value *x, bool must_be_invertible);

typedef enum fx_triangle { FX_UPPER_TRIANGLE, FX_LOWER_TRIANGLE, FX_UNIT_LOWER_TRIANGLE } fx_triangle;

/* The x for which matrix x = sides. Leading axes broadcast. */
fx_value *op_triangular_solve(fx_builder *b, fx_value *matrix, fx_triangle triangle, fx_value *sides);
