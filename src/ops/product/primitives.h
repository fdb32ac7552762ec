/* The primitive behind ops/product.h, for kernels, passes and save rules. */
#pragma once

#include "graph/builder.h"

extern const fx_op fx_op_matmul;
typedef struct fx_matmul_attributes {
    int transpose_x, transpose_y;
} fx_matmul_attributes;

/* For shape rules: the shape of a matmul of two operands that have two or more axes. */
fx_status fx_matmul_shape(fx_call *call, const fx_matmul_attributes *attributes, const fx_shape *x, const fx_shape *y,
                          fx_shape *shape);

/* A matmul or convolution of real numbers, in their compute dtype. */
fx_value *fx_emit_product(fx_builder *b, const fx_op *op, const void *attributes, fx_value *x, fx_value *y);
