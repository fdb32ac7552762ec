/* Sparse tensors, as int64 indices of [entries, rank], values of [entries], and an int64 shape of [rank]. */
#pragma once

#include "graph/builder.h"

/* The shape as an int64 vector with a size for each column of the indices, which may tell its length. */
fx_value *op_sparse_sizes(fx_builder *b, fx_value *indices, fx_value *shape);

/* Two outputs: the indices, and the shape with its -1 filled in. */
fx_value **op_sparse_reshape(fx_builder *b, fx_value *indices, fx_value *shape, fx_value *new_shape);

/* Gives each row that has no entry one of `fill`, and orders the entries by row. Four outputs: the indices, the values,
 * which rows were empty, and where each entry went. */
fx_value **op_sparse_fill_empty_rows(fx_builder *b, fx_value *indices, fx_value *values, fx_value *shape,
                                     fx_value *fill);

/* Returns the indices once each is known to lie within the shape. With `ordered`, each must also come after the last.
 */
fx_value *op_sparse_check(fx_builder *b, fx_value *indices, fx_value *shape, bool ordered);

/* Checks as op_sparse_check does. `values` may be one scalar for all. Of entries with equal indices, the last wins. */
fx_value *op_sparse_to_dense(fx_builder *b, fx_value *indices, fx_value *values, fx_value *shape, fx_value *fill,
                             bool ordered);

/* For runs: whether one entry's indices come before (< 0) or after (> 0) another's, in row-major order. */
static inline int fx_compare_entries(const int64_t *a, const int64_t *b, int64_t rank) {
    for (int64_t axis = 0; axis < rank; axis++)
        if (a[axis] != b[axis])
            return a[axis] < b[axis] ? -1 : 1;
    return 0;
}
