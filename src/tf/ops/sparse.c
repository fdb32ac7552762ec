/* Ops that move the entries of sparse tensors. None needs to know a tensor's rank before the run. */
#include "tf/ops/sparse.h"

#include <inttypes.h>

fx_sparse fx_tf_sparse_input(fx_builder *b, const fx_tf_node *n, int first) {
    return op_sparse(b, n->in[first], n->in[first + 1], n->in[first + 2]);
}

fx_value *fx_tf_give_sparse(fx_tf_node *n, fx_sparse x) {
    return fx_tf_give(n, FX_VALUES(x.indices, x.values, x.shape));
}

fx_sparse fx_tf_sparse_min_rank(fx_builder *b, fx_sparse x, int least) {
    fx_value *rank = op_size(b, x.shape, 0), *holds = op_less(b, fx_integer(b, least - 1), rank);
    x.indices = op_checked(b, x.indices, holds,
                           least == 1 ? "the rank must be at least 1" : "the rank must be at least 2", rank);
    return x;
}

fx_value *fx_tf_sparse_axes(fx_builder *b, fx_value *shape, fx_value *axes) {
    fx_value *rank = op_size(b, shape, 0), *each = op_range(b, fx_integer(b, 0), rank, fx_integer(b, 1));
    axes = op_flatten(b, op_int64(b, axes));
    axes = op_gather(b, each, op_select(b, op_less(b, axes, fx_integer(b, 0)), op_add(b, axes, rank), axes), 0, 0);
    return op_reduce(b, FX_MAX, op_equal(b, op_expand_dims(b, each, 1), axes), fx_one_axis(1), false);
}

static fx_value *reshape(fx_builder *b, fx_tf_node *n) {
    return fx_tf_give(n, 2, op_sparse_reshape(b, n->in[0], n->in[1], n->in[2]));
}

static fx_value *fill_empty_rows(fx_builder *b, fx_tf_node *n) {
    return fx_tf_give(n, 4, op_sparse_fill_empty_rows(b, n->in[0], n->in[1], n->in[2], n->in[3]));
}

/* Indices into a vector may come as a vector, and a single one as a scalar. */
static fx_value *to_dense(fx_builder *b, fx_tf_node *n) {
    fx_value *indices = n->in[0];
    if (fx_rank(b, indices) < 2)
        indices = op_expand_dims(b, op_flatten(b, indices), 1);
    return op_sparse_to_dense(b, indices, n->in[2], n->in[1], n->in[3], fx_tf_bool(n, "validate_indices"));
}

static fx_value *reorder(fx_builder *b, fx_tf_node *n) {
    fx_sparse x = op_sparse_reorder(b, fx_tf_sparse_input(b, n, 0));
    return fx_tf_give(n, FX_VALUES(x.indices, x.values));
}

/* The inputs are all the indices, then all the values, then all the shapes. */
static fx_value *concat(fx_builder *b, fx_tf_node *n) {
    const int count = n->input_count / 3;
    fx_value **indices = FX_NEW(b->arena, fx_value *, 2 * count), **values = indices + count;
    fx_value *axis = fx_integer(b, fx_tf_int(n, "concat_dim")), *zero = fx_integer(b, 0), *total = zero;
    fx_value *along = NULL, *shape = NULL;
    for (int i = 0; i < count; i++) {
        fx_sparse part = op_sparse(b, n->in[i], n->in[count + i], n->in[2 * count + i]);
        along = i ? along : fx_tf_sparse_axes(b, part.shape, axis);
        shape = i ? op_same_sizes(b, op_select(b, along, part.shape, shape), part.shape) : part.shape;
        indices[i] = i ? op_add(b, part.indices, op_select(b, along, total, zero)) : part.indices;
        values[i] = part.values;
        total = op_add(b, total, op_take(b, shape, 0, axis));
    }
    fx_sparse all = {op_concat(b, 0, count, indices), op_concat(b, 0, count, values),
                     op_select(b, along, total, shape)};
    return fx_tf_give_sparse(n, op_sparse_reorder(b, all));
}

/* The entries that a mask keeps, as a tensor of `shape` that begins at `start`. */
static fx_sparse cut(fx_builder *b, fx_sparse x, fx_value *mask, fx_value *start, fx_value *shape) {
    x = op_sparse_retain(b, x, mask);
    return (fx_sparse){op_sub(b, x.indices, start), x.values, shape};
}

static fx_value *is_within(fx_builder *b, fx_value *indices, fx_value *start, fx_value *size) {
    return op_minimum(b, op_binary(b, FX_LESS_EQUAL, start, indices), op_less(b, op_sub(b, indices, start), size));
}

static fx_value *slice(fx_builder *b, fx_tf_node *n) {
    fx_sparse x = fx_tf_sparse_input(b, n, 0);
    fx_value *start = op_sparse_sizes(b, x.indices, n->in[3]), *size = op_sparse_sizes(b, x.indices, n->in[4]);
    fx_value *zero = fx_integer(b, 0);
    size = op_checked(b, size, op_binary(b, FX_LESS_EQUAL, zero, size), "a slice's size must not be negative", size);
    fx_value *shape = op_minimum(b, size, op_maximum(b, op_sub(b, x.shape, start), zero));
    fx_value *inside = op_reduce(b, FX_MIN, is_within(b, x.indices, start, size), fx_one_axis(1), false);
    return fx_tf_give_sparse(n, cut(b, x, inside, start, shape));
}

/* What does not divide evenly goes to the first parts. */
static fx_value *split(fx_builder *b, fx_tf_node *n) {
    const int64_t count = fx_tf_int(n, "num_split");
    if (count < 1 || count > FX_MAX_OUTPUTS / 3)
        fx_build_fail(b, FX_INVALID_MODEL, "it cannot make %" PRId64 " parts", count);
    fx_sparse x = fx_tf_sparse_input(b, n, 1), *parts = FX_NEW(b->arena, fx_sparse, count);
    fx_value *axis = op_ensure_rank(b, n->in[0], 0), *along = fx_tf_sparse_axes(b, x.shape, axis);
    fx_value *total = op_take(b, x.shape, 0, axis), *column = op_take(b, x.indices, 1, axis);
    fx_value *zero = fx_integer(b, 0), *start = zero;
    total = op_checked(b, total, op_less(b, fx_integer(b, count - 1), total),
                       "the axis must be at least as long as num_split", total);
    for (int64_t i = 0; i < count; i++) {
        fx_value *rest = op_binary(b, FX_FLOOR_DIV, op_sub(b, total, fx_integer(b, i + 1)), fx_integer(b, count));
        fx_value *size = op_add(b, rest, fx_integer(b, 1));
        parts[i] = cut(b, x, is_within(b, column, start, size), op_select(b, along, start, zero),
                       op_select(b, along, size, x.shape));
        start = op_add(b, start, size);
    }
    for (int64_t i = 0; i < count; i++)
        fx_tf_give(n, 1, &parts[i].indices);
    for (int64_t i = 0; i < count; i++)
        fx_tf_give(n, 1, &parts[i].values);
    for (int64_t i = 0; i < count; i++)
        fx_tf_give(n, 1, &parts[i].shape);
    return NULL;
}

static fx_tf_ports parts = {{"output_indices"}, {"output_values"}, {"output_shape"}, {0}};

const fx_tf_op fx_tf_sparse_ops[] = {
    {"SparseConcat", concat, FX_TF_AT_LEAST(6), .ports = parts},
    {"SparseFillEmptyRows", fill_empty_rows, 4,
     .ports = PORTS({"output_indices"}, {"output_values"}, {"empty_row_indicator"}, {"reverse_index_map"})},
    {"SparseReorder", reorder, 3, .ports = PORTS({"output_indices"}, {"output_values"})},
    {"SparseReshape", reshape, 3, .ports = PORTS({"output_indices"}, {"output_shape"})},
    {"SparseSlice", slice, 5, .ports = parts},
    {"SparseSplit", split, 4,
     .ports = PORTS({"output_indices", "num_split"}, {"output_values", "num_split"}, {"output_shape", "num_split"})},
    {"SparseToDense", to_dense, 4, .defaults = DEFAULTS(BOOL("validate_indices", true)), .port = "dense"},
    {0},
};
