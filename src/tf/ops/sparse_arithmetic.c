/* Arithmetic on sparse tensors. */
#include <math.h>

#include "ops/product.h"
#include "tf/ops/sparse.h"

/* Two tensors of one shape, over the indices that either has. */
typedef struct {
    fx_value *indices, *shape;
    fx_value *values[2]; /* 0 where that tensor has no entry */
    fx_groups groups;    /* of the entries of both */
} aligned_pair;

static aligned_pair align(fx_builder *b, const fx_tf_node *n) {
    const fx_sparse sides[2] = {fx_tf_sparse_input(b, n, 0), fx_tf_sparse_input(b, n, 3)};
    fx_value *indices = op_concat(b, 0, FX_VALUES(sides[0].indices, sides[1].indices));
    fx_value *middle = op_size(b, sides[0].indices, 0);
    const fx_groups groups = op_sparse_groups(b, indices, NULL);
    aligned_pair pair = {op_gather(b, indices, groups.firsts, 0, 0), op_same_sizes(b, sides[0].shape, sides[1].shape),
                         .groups = groups};
    for (int side = 0; side < 2; side++) {
        fx_value *ids = op_slice_axis(b, groups.ids, 0, side ? middle : NULL, side ? NULL : middle);
        pair.values[side] = op_reduce_groups(b, FX_SUM, sides[side].values, (fx_groups){groups.firsts, ids});
    }
    return pair;
}

static fx_value *magnitude(fx_builder *b, fx_value *x) {
    return fx_is_complex(x->dtype) ? op_binary(b, FX_HYPOT, op_real(b, x), op_imaginary(b, x)) : op_unary(b, FX_ABS, x);
}

/* The threshold applies only where both tensors have an entry. */
static fx_value *add(fx_builder *b, fx_tf_node *n) {
    const aligned_pair pair = align(b, n);
    fx_sparse sum = {pair.indices, op_add(b, pair.values[0], pair.values[1]), pair.shape};
    fx_value *threshold = op_ensure_rank(b, n->in[6], 0), *size = magnitude(b, sum.values);
    fx_value *terms = op_reduce_groups(b, FX_SUM, op_filled_like(b, pair.groups.ids, 1), pair.groups);
    fx_value *keep = op_maximum(b, op_equal(b, terms, fx_integer(b, 1)), op_binary(b, FX_LESS_EQUAL, threshold, size));
    return fx_tf_give_sparse(n, op_sparse_retain(b, sum, keep));
}

static fx_value *extreme(fx_builder *b, fx_tf_node *n) {
    const aligned_pair pair = align(b, n);
    fx_value *indices = op_sparse_check(b, pair.indices, pair.shape, false);
    return fx_tf_give(n, FX_VALUES(indices, op_map(b, n->op->variant, 2, pair.values)));
}

static fx_value *add_dense(fx_builder *b, fx_tf_node *n) {
    fx_value *shape = op_same_sizes(b, op_shape(b, n->in[3], FX_INT64), n->in[2]);
    return op_add(b, n->in[3], op_sparse_accumulate(b, op_sparse(b, n->in[0], n->in[1], shape)));
}

/* Only the dense operand is broadcast. */
static fx_value *with_dense(fx_builder *b, fx_tf_node *n) {
    const fx_sparse x = fx_tf_sparse_input(b, n, 0);
    fx_value *dense = n->in[3], *indices = op_sparse_check(b, x.indices, x.shape, false);
    if (fx_rank(b, dense) > 0) {
        fx_value *begin = fx_integer(b, -dense->shape.rank), *sizes = op_shape(b, dense, FX_INT64);
        fx_value *last = op_ensure_size(b, op_slice_axis(b, x.shape, 0, begin, NULL), 0, op_size(b, sizes, 0));
        fx_value *spread = op_equal(b, sizes, fx_integer(b, 1));
        indices = op_select(b, spread, fx_integer(b, 0), op_slice_axis(b, indices, 1, begin, NULL));
        sizes = op_same_sizes(b, sizes, op_select(b, spread, sizes, last));
        dense = op_gather_nd(b, dense, op_sparse_check(b, indices, sizes, false));
    }
    return op_binary(b, n->op->variant, op_ensure_size(b, x.values, 0, op_size(b, indices, 0)), dense);
}

static fx_value *multiply_dense(fx_builder *b, fx_tf_node *n) {
    const fx_sparse x = fx_tf_sparse_input(b, n, 0);
    const bool adjoint = fx_tf_bool(n, "adjoint_a");
    const int outer = adjoint ? 1 : 0, inner = 1 - outer;
    fx_value **sizes = op_unstack(b, x.shape, 0, 2),
             **places = op_unstack(b, op_sparse_check(b, x.indices, x.shape, false), 1, 2);
    fx_value *weights = adjoint ? op_conjugate(b, x.values) : x.values, *dense = op_ensure_rank(b, n->in[3], 2);
    if (fx_tf_bool(n, "adjoint_b"))
        dense = op_conjugate(b, op_transpose(b, dense, (fx_axes){2, {1, 0}}));
    return op_segment_reduce(b, (fx_segments){FX_SUM, .data = op_ensure_size(b, dense, 0, sizes[inner]),
                                              .indices = places[inner], .weights = weights, .ids = places[outer],
                                              .count = sizes[outer]});
}

/* Both operands are dense, and only expected to be mostly zeros. */
static fx_value *multiply_mostly_zeros(fx_builder *b, fx_tf_node *n) {
    fx_value *x = op_widen(b, op_ensure_rank(b, n->in[0], 2)), *y = op_widen(b, op_ensure_rank(b, n->in[1], 2));
    return op_matmul(b, x, y, fx_tf_bool(n, "transpose_a"), fx_tf_bool(n, "transpose_b"));
}

/* The input with its reduced axes taken out, so that the entries to be combined have equal indices. */
static fx_sparse collapsed(fx_builder *b, const fx_tf_node *n) {
    const fx_sparse x = fx_tf_sparse_input(b, n, 0);
    fx_value *reduced = fx_tf_sparse_axes(b, x.shape, n->in[3]);
    if (fx_tf_bool(n, "keep_dims"))
        return (fx_sparse){op_select(b, reduced, fx_integer(b, 0), x.indices), x.values,
                           op_select(b, reduced, fx_integer(b, 1), x.shape)};
    fx_value *kept = op_flatten(b, op_nonzero(b, op_unary(b, FX_NOT, reduced)));
    return (fx_sparse){op_gather(b, x.indices, kept, 1, 0), x.values, op_gather(b, x.shape, kept, 0, 0)};
}

/* A segment's max starts from the lowest finite value, so a group of nothing but -inf is told apart. */
static fx_value *greatest_of_groups(fx_builder *b, fx_value *values, fx_groups groups) {
    fx_value *greatest = op_reduce_groups(b, FX_MAX, values, groups);
    if (!fx_is_float(values->dtype))
        return greatest;
    fx_value *least = op_like(b, values, -INFINITY);
    fx_value *others = op_cast(b, op_binary(b, FX_NOT_EQUAL, values, least), FX_INT32);
    return op_select(b, op_cast(b, op_reduce_groups(b, FX_MAX, others, groups), FX_BOOL), greatest, least);
}

static fx_sparse reduced_entries(fx_builder *b, const fx_tf_node *n) {
    const fx_sparse x = collapsed(b, n);
    const fx_groups groups = op_sparse_groups(b, x.indices, NULL);
    fx_value *values = n->op->variant == FX_MAX ? greatest_of_groups(b, x.values, groups)
                                                : op_reduce_groups(b, FX_SUM, x.values, groups);
    return (fx_sparse){op_gather(b, x.indices, groups.firsts, 0, 0), values, x.shape};
}

static fx_value *reduce_to_sparse(fx_builder *b, fx_tf_node *n) {
    return fx_tf_give_sparse(n, reduced_entries(b, n));
}

static fx_value *sum_to_dense(fx_builder *b, fx_tf_node *n) {
    return op_sparse_accumulate(b, collapsed(b, n));
}

static fx_value *max_to_dense(fx_builder *b, fx_tf_node *n) {
    const fx_sparse x = reduced_entries(b, n);
    return op_sparse_to_dense(b, x.indices, x.values, x.shape, op_like(b, x.values, 0), false);
}

/* Over the entries of each innermost row. The result is in row-major order, whatever the input's was. */
static fx_value *softmax(fx_builder *b, fx_tf_node *n) {
    const fx_sparse x = op_sparse_reorder(b, fx_tf_sparse_min_rank(b, fx_tf_sparse_input(b, n, 0), 2));
    const fx_groups rows = op_sparse_groups(b, op_slice_axis(b, x.indices, 1, NULL, fx_integer(b, -1)), NULL);
    fx_value *values = op_widen(b, x.values), *greatest = op_reduce_groups(b, FX_MAX, values, rows);
    fx_value *powers = op_unary(b, FX_EXP, op_sub(b, values, op_gather(b, greatest, rows.ids, 0, 0)));
    fx_value *sums = op_gather(b, op_reduce_groups(b, FX_SUM, powers, rows), rows.ids, 0, 0);
    return op_cast(b, op_div(b, powers, sums), x.values->dtype);
}

static fx_tf_defaults drop_axes = {BOOL("keep_dims", false), {0}};
static fx_tf_ports parts = {{"output_indices"}, {"output_values"}, {"output_shape"}, {0}};
static fx_tf_ports entries = {{"output_indices"}, {"output_values"}, {0}};

const fx_tf_op fx_tf_sparse_arithmetic_ops[] = {
    {"SparseAdd", add, 7, .ports = PORTS({"sum_indices"}, {"sum_values"}, {"sum_shape"})},
    {"SparseDenseCwiseAdd", with_dense, 4, FX_ADD},
    {"SparseDenseCwiseDiv", with_dense, 4, FX_DIV},
    {"SparseDenseCwiseMul", with_dense, 4, FX_MUL},
    {"SparseMatMul", multiply_mostly_zeros, 2,
     .defaults = DEFAULTS(BOOL("transpose_a", false), BOOL("transpose_b", false)), .port = "product"},
    {"SparseReduceMax", max_to_dense, 4, FX_MAX, .defaults = drop_axes},
    {"SparseReduceMaxSparse", reduce_to_sparse, 4, FX_MAX, .defaults = drop_axes, .ports = parts},
    {"SparseReduceSum", sum_to_dense, 4, FX_SUM, .defaults = drop_axes},
    {"SparseReduceSumSparse", reduce_to_sparse, 4, FX_SUM, .defaults = drop_axes, .ports = parts},
    {"SparseSoftmax", softmax, 3},
    {"SparseSparseMaximum", extreme, 6, FX_MAXIMUM, .ports = entries},
    {"SparseSparseMinimum", extreme, 6, FX_MINIMUM, .ports = entries},
    {"SparseTensorDenseAdd", add_dense, 4},
    {"SparseTensorDenseMatMul", multiply_dense, 4,
     .defaults = DEFAULTS(BOOL("adjoint_a", false), BOOL("adjoint_b", false)), .port = "product"},
    {0},
};
