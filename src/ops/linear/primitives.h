/* The primitives behind ops/linear.h and fourier.h, for kernels, passes and save rules. */
#pragma once

#include "graph/memo.h"
#include "ops/fourier.h"
#include "ops/linear.h"

/* Their attributes are their builders' settings. */
extern const fx_op fx_op_cholesky, fx_op_lu, fx_op_triangular_solve;

fx_value *fx_cholesky_gradient(fx_builder *b, fx_backward *back, int input);
fx_value *fx_lu_gradient(fx_builder *b, fx_backward *back, int input);
fx_value *fx_solve_gradient(fx_builder *b, fx_backward *back, int input);

extern const fx_op fx_op_fourier; /* its plan is the resolved axis, as an int */
typedef struct fx_fourier_attributes {
    fx_memo *memo;
    int64_t axis, kind;
} fx_fourier_attributes;
