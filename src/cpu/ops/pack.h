/* The CPU's own primitives that put a weight in the order that a product reads it.
 *
 * Each has the weight as its one input. Its output has the weight's dtype and shape, but the elements lie in packed
 * order in a buffer that may be longer, so only the fused products and fx_op_gather_packed may read it. */
#pragma once

#include "cpu/kernel/convolution.h"
#include "graph/backend.h"

extern const fx_op fx_op_pack_matrices; /* its attribute is an fx_matrices */
extern const fx_op fx_op_pack_filter;   /* for fx_convolve; its attribute is a bool, the filter's `dilated` */
extern const fx_op fx_op_filter_points; /* for Winograd's method */

/* Gathers rows of a table of two axes, from the table as it is packed for a matmul that transposes it. */
extern const fx_op fx_op_gather_packed;

/* The second operand of a matmul. */
static inline fx_matrices fx_matrices_of(const fx_shape *y, bool transposed) {
    const int64_t rows = y->dims[y->rank - 2], columns = y->dims[y->rank - 1];
    return (fx_matrices){.count = fx_shape_product(y, 0, y->rank - 2),
                         .k = transposed ? columns : rows,
                         .n = transposed ? rows : columns,
                         .matrix_stride = rows * columns,
                         .row_stride = transposed ? 1 : columns,
                         .column_stride = transposed ? columns : 1};
}

/* The sizes of a filter over one or two axes. */
static inline fx_filter fx_filter_of(const fx_shape *shape, bool dilated) {
    const fx_dim *end = shape->dims + shape->rank;
    return (fx_filter){.lines = shape->rank > 3 ? end[-4] : 1,
                       .columns = end[-3],
                       .channels = end[-2],
                       .outputs = end[-1],
                       .dilated = dilated};
}
