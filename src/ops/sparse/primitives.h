/* The primitives behind ops/sparse.h, for kernels, passes and save rules. */
#pragma once

#include "ops/sparse.h"

/* The attribute of sparse_check and sparse_to_dense is the bool `ordered`. */
extern const fx_op fx_op_sparse_reshape, fx_op_same_sizes, fx_op_sparse_fill_empty_rows, fx_op_sparse_check,
    fx_op_sparse_to_dense, fx_op_sparse_order, fx_op_sparse_groups;
typedef struct fx_sparse_reshape_plan {
    fx_shape from, to;
} fx_sparse_reshape_plan;
