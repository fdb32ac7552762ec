/* Ragged tensors: values whose first axis is cut into rows, which may in turn be cut into rows. A cut is given by the
 * lengths of its rows, or by its splits: where each row starts, and then where the last one ends. */
#pragma once

#include "graph/builder.h"

/* ---- Cuts. Lengths are int64 vectors, and `count` and `rows` are scalars. ---- */

/* Fails unless the splits rise from 0 to the count of what they cut. */
fx_value *op_lengths_of_splits(fx_builder *b, fx_value *splits, fx_value *count);

/* From the row of each value. Fails unless the ids are sorted and in range. */
fx_value *op_lengths_of_ids(fx_builder *b, fx_value *ids, fx_value *rows);

fx_value *op_splits_of_lengths(fx_builder *b, fx_value *lengths, fx_dtype dtype);

/* The greatest length, or 0 if there are no rows. */
fx_value *op_longest(fx_builder *b, fx_value *lengths);

/* ---- A range for each row. Starts, limits and deltas are scalars or vectors, of one dtype. ---- */

fx_value *op_range_lengths(fx_builder *b, fx_value *starts, fx_value *limits, fx_value *deltas);

/* The ranges, one after another. */
fx_value *op_ranges(fx_builder *b, fx_value *starts, fx_value *deltas, fx_value *lengths);

/* For each value: its row, and its place in that row. */
fx_value *op_row_ids(fx_builder *b, fx_value *lengths);
fx_value *op_column_ids(fx_builder *b, fx_value *lengths);

/* ---- Whole tensors ---- */

typedef struct fx_ragged {
    int depth;
    fx_value *splits[FX_MAX_RANK]; /* outermost first */
    fx_value *values;
} fx_ragged;

/* The checked lengths of one of the cuts. */
fx_value *op_ragged_lengths(fx_builder *b, const fx_ragged *x, int level);

/* Pads or cuts the first depth + 1 axes to `sizes`. `fill` broadcasts to the shape of one value. */
fx_value *op_ragged_to_dense(fx_builder *b, const fx_ragged *x, fx_value *sizes, fx_value *fill);

/* A vector of strings: string i holds row i of each tensor, as its splits cut it. */
fx_value *op_encode_pieces(fx_builder *b, int count, fx_value *const *tensors, fx_value *const *splits);

/* Two outputs: the rows that the strings hold of one of `count` tensors, joined, and the length of each. `shape` is
 * what is known of the first, but for its first size. */
fx_value **op_decode_pieces(fx_builder *b, fx_value *strings, int index, int count, fx_dtype dtype,
                            const fx_shape *shape);
