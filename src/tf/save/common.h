/* TensorFlow's ops that many rules write. Sizes, positions and axes are int64. */
#pragma once

#include "graph/function.h"
#include "tf/save/wire.h"

fx_wire *put_cast(fx_saver *s, fx_wire *x, fx_dtype dtype);

/* uint64 as int64, for sums of products: they wrap alike, and TensorFlow has kernels only for the second. */
fx_wire *put_signed(fx_saver *s, fx_wire *x);

fx_wire *put_identity(fx_saver *s, fx_wire *x);

/* Whether TensorFlow may take a gradient through it. */
static inline bool fx_may_be_tracked(const fx_saver *s, const fx_wire *x) {
    return s->embedded && fx_is_float(fx_part_dtype(x->dtype));
}

/* By the op's name, for those such as "AddV2" and "Less" that take two operands. */
fx_wire *put_binary(fx_saver *s, const char *op, fx_wire *x, fx_wire *y);
fx_wire *put_compare(fx_saver *s, const char *op, fx_wire *x, fx_wire *y);
fx_wire *put_and(fx_saver *s, fx_wire *x, fx_wire *y);
fx_wire *put_select(fx_saver *s, fx_wire *condition, fx_wire *then, fx_wire *otherwise);

static inline fx_wire *put_like(fx_saver *s, const fx_wire *x, double value) {
    return put_number(s, x->dtype, value);
}

/* ---- Shapes ---- */

fx_wire *put_shape(fx_saver *s, fx_wire *x);
fx_wire *put_rank(fx_saver *s, fx_wire *x);
fx_wire *put_count(fx_saver *s, fx_wire *x);

/* x[index], and x[begin:end] in which an end of 0 is left out. Both may count from the end. */
fx_wire *put_take(fx_saver *s, fx_wire *x, int64_t index);
fx_wire *put_slice(fx_saver *s, fx_wire *x, int64_t begin, int64_t end);

static inline fx_wire *put_size(fx_saver *s, fx_wire *x, int64_t axis) {
    return put_take(s, put_shape(s, x), axis);
}

/* ---- Moving ---- */

fx_wire *put_concat(fx_saver *s, int64_t axis, int count, fx_wire *const *parts);
fx_wire *put_stack(fx_saver *s, int64_t axis, int count, fx_wire *const *parts);

static inline fx_wire *put_vector(fx_saver *s, int count, fx_wire *const *scalars) {
    return put_stack(s, 0, count, scalars);
}

fx_wire *put_reshape(fx_saver *s, fx_wire *x, fx_wire *shape);
fx_wire *put_flatten(fx_saver *s, fx_wire *x);
fx_wire *put_expand_dims(fx_saver *s, fx_wire *x, int64_t axis);
fx_wire *put_transpose(fx_saver *s, fx_wire *x, int rank, const int64_t *order);
fx_wire *put_gather(fx_saver *s, fx_wire *x, fx_wire *indices, int64_t axis);
fx_wire *put_fill(fx_saver *s, fx_wire *shape, fx_wire *scalar);

/* x, as the input of an op whose gradient TensorFlow gives as IndexedSlices, or the output of one whose tangent. */
fx_wire *with_dense_gradient(fx_saver *s, fx_wire *x);

/* 0 to count - 1. */
fx_wire *put_positions(fx_saver *s, fx_wire *count);

/* ---- Reducing ---- */

fx_wire *put_reduce(fx_saver *s, fx_reduction reduction, fx_wire *x, fx_wire *axes);
fx_wire *put_reduce_all(fx_saver *s, fx_reduction reduction, fx_wire *x);

/* By unsorted ids, of which a negative one drops its row. */
fx_wire *put_segments(fx_saver *s, fx_reduction reduction, fx_wire *data, fx_wire *ids, fx_wire *count);

/* How often each of `count` ids occurs. */
fx_wire *put_tally(fx_saver *s, fx_wire *ids, fx_wire *count);

/* ---- Checks ---- */

/* A node that fails unless all of a boolean tensor is true; and x, once such a node has run. */
fx_wire *put_assertion(fx_saver *s, fx_wire *holds, const char *message);
fx_wire *put_checked(fx_saver *s, fx_wire *x, fx_wire *holds, const char *message);

/* A vector of ids, once it is known that they rise, and start at 0 or later. */
fx_wire *put_checked_ids(fx_saver *s, fx_wire *ids);
