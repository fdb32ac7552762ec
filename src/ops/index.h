/* Ops that make indices, or pick elements by them. */
#pragma once

#include "graph/builder.h"

/* Any integers as int32 or int64, and as int64. */
fx_value *op_index(fx_builder *b, fx_value *x);
fx_value *op_int64(fx_builder *b, fx_value *x);

/* Scalars of one dtype. */
fx_value *op_range(fx_builder *b, fx_value *start, fx_value *limit, fx_value *delta);

/* 0 to count - 1, in the dtype of count. */
fx_value *op_positions(fx_builder *b, fx_value *count);

/* Picks along an axis. The first batch_axes axes of x and of the indices go together. */
fx_value *op_gather(fx_builder *b, fx_value *x, fx_value *indices, int64_t axis, int64_t batch_axes);

/* The last axis of the indices holds positions in x's leading axes. */
fx_value *op_gather_nd(fx_builder *b, fx_value *x, fx_value *indices);

/* The same, with zeros for a position outside x. */
fx_value *op_gather_nd_or_zero(fx_builder *b, fx_value *x, fx_value *indices);

/* The positions of the elements that are not zero: int64, [count, rank]. */
fx_value *op_nonzero(fx_builder *b, fx_value *x);

/* Given sample inputs, takes a mask whose positions index an axis to be as long as that axis, which no run checks. */
void fx_assume_mask_fits(fx_builder *b, const fx_value *indices, fx_dim size);

/* Three outputs: the distinct slices along axis 0 in the order that they first appear, which of them each slice is,
 * and how often each appears. */
fx_value **op_unique(fx_builder *b, fx_value *x, fx_dtype index_dtype);

/* For gradient rules: the gradient of the first input, from that of what op_gather picked from it. */
fx_value *fx_ungather(fx_builder *b, fx_backward *back, fx_value *given, fx_value *indices, int64_t along,
                      int batch_axes);
