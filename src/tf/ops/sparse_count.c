/* Counting the integers in each row of a dense, sparse or ragged tensor. */
#include "ops/control.h"
#include "ops/ragged.h"
#include "tf/ops/sparse.h"

enum { DENSE, SPARSE, RAGGED };

/* The integers to count, with the indices and shape of their rows: one axis, or none for a vector. */
static fx_sparse counted_input(fx_builder *b, const fx_tf_node *n) {
    if (n->op->variant == RAGGED) {
        fx_value *values = op_flatten(b, n->in[1]), *lengths = op_lengths_of_splits(b, n->in[0], op_size(b, values, 0));
        return (fx_sparse){op_expand_dims(b, op_row_ids(b, lengths), 1), values, op_shape(b, lengths, FX_INT64)};
    }
    fx_sparse x = fx_tf_sparse_min_rank(
        b, n->op->variant == DENSE ? op_sparse_of_dense(b, n->in[0]) : fx_tf_sparse_input(b, n, 0), 1);
    fx_value *rank = op_size(b, x.shape, 0), *one = fx_integer(b, 1);
    if (n->op->variant == DENSE)
        x.indices = op_checked(b, x.indices, op_less(b, rank, fx_integer(b, 3)), "the rank must be 1 or 2", rank);
    fx_value *axes = op_minimum(b, op_sub(b, rank, one), one), *shape = op_slice_axis(b, x.shape, 0, NULL, axes);
    return (fx_sparse){op_sparse_check(b, op_slice_axis(b, x.indices, 1, NULL, axes), shape, false), x.values, shape};
}

/* The context is the weights, then the values. */
static fx_values weights_or_ones(fx_builder *b, bool empty, void *context) {
    fx_value *weights = ((fx_value **)context)[0], *values = ((fx_value **)context)[1];
    fx_values result = {0};
    weights = empty ? op_broadcast(b, op_like(b, weights, 1), op_shape(b, values, FX_INT64))
                    : op_ensure_same_shape(b, op_flatten(b, weights), values);
    FX_PUSH(b->arena, result, weights);
    return result;
}

/* An entry for each integer below `limit`, unless that is NULL. Its last coordinate is the integer, and its value the
 * weight. The shape lacks that axis. */
static fx_sparse weighted_entries(fx_builder *b, const fx_tf_node *n, fx_sparse x, fx_value *limit) {
    fx_value *weights = n->in[n->input_count - 1], *zero = fx_integer(b, 0), *values = op_int64(b, x.values);
    values = op_checked(b, values, op_binary(b, FX_LESS_EQUAL, zero, values), "values must not be negative", values);
    fx_value *empty = op_equal(b, op_count(b, weights, (fx_axes){FX_EVERY_AXIS}, FX_INT64), zero);
    x.indices = op_concat(b, 1, FX_VALUES(x.indices, op_expand_dims(b, values, 1)));
    x.values = op_if(b, empty, weights_or_ones, (fx_value *[]){weights, values}).items[0];
    return limit ? op_sparse_retain(b, x, op_less(b, values, limit)) : x;
}

static fx_value *with_bins(fx_builder *b, fx_value *shape, fx_value *bins) {
    return op_concat(b, 0, FX_VALUES(shape, op_expand_dims(b, bins, 0)));
}

static fx_value *count_to_dense(fx_builder *b, fx_tf_node *n) {
    fx_value *bins = op_ensure_rank(b, op_int64(b, n->in[n->input_count - 2]), 0);
    fx_sparse x = weighted_entries(b, n, counted_input(b, n), bins);
    x.shape = with_bins(b, x.shape, bins);
    if (fx_tf_bool(n, "binary_output"))
        return op_sparse_to_dense(b, x.indices, op_like(b, x.values, 1), x.shape, op_like(b, x.values, 0), false);
    return op_sparse_accumulate(b, x);
}

static fx_value *count_to_sparse(fx_builder *b, fx_tf_node *n) {
    const int64_t most = fx_tf_int(n, "maxlength"), least = fx_max(fx_tf_int(n, "minlength"), 0);
    const fx_sparse input = counted_input(b, n);
    fx_value *bins = fx_integer(b, most);
    const fx_sparse x = weighted_entries(b, n, input, most < 0 ? NULL : bins);
    if (most < 0)
        bins =
            op_maximum(b, op_add(b, op_longest(b, op_int64(b, input.values)), fx_integer(b, 1)), fx_integer(b, least));
    const fx_groups groups = op_sparse_groups(b, x.indices, NULL);
    fx_sparse counts = op_sparse_pick(b, x, groups.firsts);
    counts.values = fx_tf_bool(n, "binary_output") ? op_filled_like(b, counts.values, 1)
                                                   : op_reduce_groups(b, FX_SUM, x.values, groups);
    counts.shape = with_bins(b, x.shape, bins);
    return fx_tf_give_sparse(n, counts);
}

static fx_tf_defaults limits = {INT("minlength", -1), INT("maxlength", -1), {0}};
static fx_tf_defaults counting = {BOOL("binary_output", false), {0}};
static fx_tf_ports parts = {{"output_indices"}, {"output_values"}, {"output_dense_shape"}, {0}};

const fx_tf_op fx_tf_sparse_count_ops[] = {
    {"DenseCountSparseOutput", count_to_sparse, 2, DENSE, .defaults = limits, .ports = parts},
    {"RaggedBincount", count_to_dense, 4, RAGGED, .defaults = counting},
    {"RaggedCountSparseOutput", count_to_sparse, 3, RAGGED, .defaults = limits, .ports = parts},
    {"SparseBincount", count_to_dense, 5, SPARSE, .defaults = counting},
    {"SparseCountSparseOutput", count_to_sparse, 4, SPARSE, .defaults = limits, .ports = parts},
    {0},
};
