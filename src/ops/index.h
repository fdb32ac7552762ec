/* Ops that make indices, or pick elements by them. */
#pragma once

#include "graph/builder.h"

/* Any integers as int32 or int64, and as int64. */
fx_value *op_index(fx_builder *b, fx_value *x);
fx_value *op_int64(fx_builder *b, fx_value *x);

/* Scalars of one dtype. */
fx_value *op_range(fx_builder *b, fx_value *start, fx_value *limit, fx_value *delta);

/* Picks along an axis. The first batch_axes axes of x and of the indices go together. */
fx_value *op_gather(fx_builder *b, fx_value *x, fx_value *indices, int64_t axis, int64_t batch_axes);

/* The last axis of the indices holds positions in x's leading axes. */
fx_value *op_gather_nd(fx_builder *b, fx_value *x, fx_value *indices);

/* The positions of the elements that are not zero: int64, [count, rank]. */
fx_value *op_nonzero(fx_builder *b, fx_value *x);

/* Three outputs: the distinct slices along axis 0 in the order that they first appear, which of them each slice is,
 * and how often each appears. */
fx_value **op_unique(fx_builder *b, fx_value *x, fx_dtype index_dtype);

/* For runs: fails, naming the first that is outside [low, end). */
fx_status fx_check_indices(const fx_tensor *indices, const char *name, int64_t low, int64_t end);
