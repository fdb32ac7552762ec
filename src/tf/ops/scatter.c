/* Ops that put elements where indices say. */
#include "ops/scatter.h"

#include "ops/check.h"
#include "tf/ops/families.h"

static fx_value *tensor_scatter(fx_builder *b, fx_tf_node *n) {
    return op_scatter_nd(b, n->op->variant, n->in[0], n->in[1], n->in[2], fx_tf_ignores_bad_indices(n));
}

static fx_value *zeros(fx_builder *b, fx_dtype dtype, fx_value *shape) {
    return op_broadcast(b, fx_scalar(b, dtype, 0), op_ensure_rank(b, shape, 1));
}

static fx_value *scatter_nd(fx_builder *b, fx_tf_node *n) {
    return op_scatter_nd(b, FX_UPDATE_ADD, zeros(b, n->in[1]->dtype, n->in[2]), n->in[0], n->in[1],
                         fx_tf_ignores_bad_indices(n));
}

static fx_value *empty(fx_builder *b, fx_tf_node *n) {
    return zeros(b, fx_tf_dtype(n, "dtype"), n->in[0]);
}

/* Rows count modulo their number. */
static fx_value *inplace(fx_builder *b, fx_tf_node *n) {
    fx_value *x = n->in[0], *rows = op_ensure_rank(b, op_int64(b, n->in[1]), 1);
    rows = op_binary(b, FX_FLOOR_MOD, rows, op_maximum(b, op_size(b, x, 0), fx_integer(b, 1)));
    return op_scatter(b, n->op->variant, x, rows, op_ensure_size(b, n->in[2], 0, op_size(b, rows, 0)));
}

static fx_value *partition(fx_builder *b, fx_tf_node *n) {
    int count = fx_tf_part_count(n, "num_partitions");
    return fx_tf_give(n, count, op_partition(b, n->in[0], n->in[1], count));
}

static fx_value *stitch(fx_builder *b, fx_tf_node *n) {
    if (n->input_count % 2)
        fx_build_fail(b, FX_INVALID_MODEL, "it has %d inputs, and takes pairs", n->input_count);
    return op_stitch(b, n->input_count / 2, n->in, n->in + n->input_count / 2);
}

static fx_value *no_weights(fx_builder *b, fx_dtype dtype) {
    return zeros(b, dtype, fx_integers(b, 1, (int64_t[]){0}));
}

static fx_value *bincount(fx_builder *b, fx_tf_node *n) {
    return op_bincount(b, op_flatten(b, n->in[0]), n->in[1], op_flatten(b, n->in[2]));
}

static fx_value *dense_bincount(fx_builder *b, fx_tf_node *n) {
    if (!fx_tf_bool(n, "binary_output"))
        return op_bincount(b, n->in[0], n->in[1], n->in[2]);
    fx_value *counts = op_bincount(b, n->in[0], n->in[1], no_weights(b, n->in[2]->dtype));
    return op_minimum(b, counts, op_like(b, counts, 1));
}

/* Values beyond either end count towards the bin at that end. */
static fx_value *histogram(fx_builder *b, fx_tf_node *n) {
    fx_value *x = op_flatten(b, n->in[0]), *count = op_ensure_rank(b, op_int64(b, n->in[2]), 0);
    fx_value **ends = op_unstack(b, op_ensure_rank(b, n->in[1], 1), 0, 2);
    count = op_checked(b, count, op_less(b, ends[0], ends[1]), "the range must rise", n->in[1]);
    count = op_checked(b, count, op_less(b, fx_integer(b, 0), count), "the number of bins must be positive", count);
    x = op_checked(b, x, op_equal(b, x, x), "the values must be numbers", x);
    fx_value *low = op_cast(b, ends[0], FX_FLOAT64), *bins = op_cast(b, count, FX_FLOAT64);
    fx_value *step = op_sub(b, op_div(b, op_cast(b, ends[1], FX_FLOAT64), bins), op_div(b, low, bins));
    fx_value *place = op_div(b, op_sub(b, op_cast(b, op_maximum(b, x, ends[0]), FX_FLOAT64), low), step);
    place = op_minimum(b, place, op_sub(b, bins, op_like(b, bins, 1)));
    return op_bincount(b, op_cast(b, place, FX_INT64), count, no_weights(b, fx_tf_dtype(n, "dtype")));
}

static fx_tf_defaults policy = {STRING("bad_indices_policy", ""), {0}};

const fx_tf_op fx_tf_scatter_ops[] = {
    {"Bincount", bincount, 3, .port = "bins"},
    {"DenseBincount", dense_bincount, 3, .defaults = DEFAULTS(BOOL("binary_output", false))},
    {"DynamicPartition", partition, 2, .ports = PORTS({"outputs", "num_partitions"})},
    {"DynamicStitch", stitch, FX_TF_AT_LEAST(2), .port = "merged"},
    {"Empty", empty, 1},
    {"HistogramFixedWidth", histogram, 3, .defaults = DEFAULTS(DTYPE("dtype", FX_INT32)), .port = "out"},
    {"InplaceAdd", inplace, 3, FX_UPDATE_ADD, .port = "y"},
    {"InplaceSub", inplace, 3, FX_UPDATE_SUB, .port = "y"},
    {"InplaceUpdate", inplace, 3, FX_UPDATE_SET, .port = "y"},
    {"ParallelDynamicStitch", stitch, FX_TF_AT_LEAST(2), .port = "merged"},
    {"ScatterNd", scatter_nd, 3, .defaults = policy},
    {"ScatterNdNonAliasingAdd", tensor_scatter, 3, FX_UPDATE_ADD, .defaults = policy},
    {"TensorScatterAdd", tensor_scatter, 3, FX_UPDATE_ADD, .defaults = policy},
    {"TensorScatterMax", tensor_scatter, 3, FX_UPDATE_MAX, .defaults = policy},
    {"TensorScatterMin", tensor_scatter, 3, FX_UPDATE_MIN, .defaults = policy},
    {"TensorScatterSub", tensor_scatter, 3, FX_UPDATE_SUB, .defaults = policy},
    {"TensorScatterUpdate", tensor_scatter, 3, FX_UPDATE_SET, .defaults = policy},
    {0},
};
