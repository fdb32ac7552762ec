/* Sparse tensors, as int64 indices of [entries, rank], values of [entries], and an int64 shape of [rank]. */
#pragma once

#include "ops/reduce.h"

typedef struct fx_sparse {
    fx_value *indices, *values, *shape;
} fx_sparse;

/* Checks that the parts suit one another. The indices themselves are not looked at. */
fx_sparse op_sparse(fx_builder *b, fx_value *indices, fx_value *values, fx_value *shape);

/* With an entry for every element, zeros too. */
fx_sparse op_sparse_of_dense(fx_builder *b, fx_value *x);

/* Returns one dense shape once it is known to equal another. */
fx_value *op_same_sizes(fx_builder *b, fx_value *shape, fx_value *other);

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

/* A dense tensor in which entries with equal indices add up. Checks that each lies within the shape. */
fx_value *op_sparse_accumulate(fx_builder *b, fx_sparse x);

/* ---- Order. `strings`, unless it is NULL, is one more coordinate after the indices. ---- */

/* The positions of the entries, in row-major order. Equal ones stay in their order. */
fx_value *op_sparse_order(fx_builder *b, fx_value *indices, fx_value *strings);

/* Groups of entries with equal indices, numbered in row-major order. */
typedef struct fx_groups {
    fx_value *firsts; /* the first entry of each group */
    fx_value *ids;    /* the group of each entry */
} fx_groups;

fx_groups op_sparse_groups(fx_builder *b, fx_value *indices, fx_value *strings);

/* Reduces values, one for each entry, to one for each group. */
fx_value *op_reduce_groups(fx_builder *b, fx_reduction reduction, fx_value *values, fx_groups groups);

/* The entries at some positions, and those that a mask keeps. */
fx_sparse op_sparse_pick(fx_builder *b, fx_sparse x, fx_value *positions);
fx_sparse op_sparse_retain(fx_builder *b, fx_sparse x, fx_value *mask);

static inline fx_sparse op_sparse_reorder(fx_builder *b, fx_sparse x) {
    return op_sparse_pick(b, x, op_sparse_order(b, x.indices, NULL));
}
