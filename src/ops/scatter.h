/* Ops that put elements where indices say. */
#pragma once

#include "graph/builder.h"

/* How an element and its update make the new element. Updates apply in their order, so the last one set wins.
 * Adding appends to a string, and is a logical or of booleans. */
typedef enum fx_update {
    FX_UPDATE_SET,
    FX_UPDATE_ADD,
    FX_UPDATE_SUB,
    FX_UPDATE_MUL,
    FX_UPDATE_DIV,
    FX_UPDATE_MIN,
    FX_UPDATE_MAX
} fx_update;

/* x, with what op_gather along axis 0 would pick updated. `updates` has the shape of that, or is a scalar. The result
 * takes over x's memory where nothing else reads it. */
fx_value *op_scatter(fx_builder *b, fx_update how, fx_value *x, fx_value *indices, fx_value *updates);

/* The same for op_gather_nd. A position outside x is skipped with `lenient`, and fails the run without. */
fx_value *op_scatter_nd(fx_builder *b, fx_update how, fx_value *x, fx_value *indices, fx_value *updates, bool lenient);

/* `count` parts: part i has the slices of x whose id is i. The ids have a prefix of x's shape. */
fx_value **op_partition(fx_builder *b, fx_value *x, fx_value *ids, int count);

/* Slice j of parts[i] becomes row indices[i][j]. The greatest index is the last row, and rows not named are zero. */
fx_value *op_stitch(fx_builder *b, int count, fx_value *const *indices, fx_value *const *parts);

/* A vector of the elements of all the parts, in any order. */
fx_value *op_all_elements(fx_builder *b, int count, fx_value *const *parts);

/* For each row of x, which is its last axis, the sum of the weights of each integer in [0, size). Greater ones are left
 * out. Weights have x's shape, or else are empty and count as 1; they give the result its dtype. */
fx_value *op_bincount(fx_builder *b, fx_value *x, fx_value *size, fx_value *weights);

/* The same with no weights, as int64. */
fx_value *op_count_ids(fx_builder *b, fx_value *x, fx_value *size);
