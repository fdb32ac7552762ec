/* Ops that make indices, or pick elements by them. */
#include "ops/check.h"
#include "tf/ops/families.h"

static fx_value *range(fx_builder *b, fx_tf_node *n) {
    return op_range(b, n->in[0], n->in[1], n->in[2]);
}

/* The last element is the stop itself, unless it is also the first. */
static fx_value *linear_space(fx_builder *b, fx_tf_node *n) {
    fx_value *start = op_ensure_rank(b, n->in[0], 0), *stop = op_ensure_rank(b, n->in[1], 0), *one = fx_integer(b, 1);
    fx_value *count = op_ensure_rank(b, op_int64(b, n->in[2]), 0);
    count =
        op_checked(b, count, op_binary(b, FX_LESS_EQUAL, one, count), "the number of values must be positive", count);
    fx_value *places = op_positions(b, count), *steps = op_maximum(b, op_sub(b, count, one), one);
    fx_value *step = op_div(b, op_sub(b, stop, start), op_cast(b, steps, start->dtype));
    fx_value *values = op_add(b, start, op_mul(b, step, op_cast(b, places, start->dtype)));
    return op_select(b, op_less(b, places, one), start, op_select(b, op_equal(b, places, steps), stop, values));
}

static fx_value *gather(fx_builder *b, fx_tf_node *n) {
    if (n->input_count == 2)
        return op_gather(b, n->in[0], n->in[1], 0, 0);
    if (!n->in[2]->constant)
        return fx_tf_lower_for_each_axis(b, n, 2, op_rank(b, n->in[0]));
    int64_t axis = fx_known_integer(b, n->in[2], "axis"), batch_axes = fx_tf_axis_count(n, "batch_dims");
    return op_gather(b, n->in[0], n->in[1], axis, batch_axes);
}

static fx_value *gather_nd(fx_builder *b, fx_tf_node *n) {
    return (fx_tf_ignores_bad_indices(n) ? op_gather_nd_or_zero : op_gather_nd)(b, n->in[0], n->in[1]);
}

static fx_value *where(fx_builder *b, fx_tf_node *n) {
    return op_nonzero(b, n->in[0]);
}

/* The variant is the number of outputs. */
static fx_value *unique(fx_builder *b, fx_tf_node *n) {
    fx_value *x = n->in[0], *zero = fx_integer(b, 0);
    const fx_dtype dtype = fx_tf_dtype(n, "out_idx");
    if (n->input_count == 1)
        return fx_tf_give(n, n->op->variant, op_unique(b, op_ensure_rank(b, x, 1), dtype));
    /* The second input is the axis, or is empty for a vector. */
    fx_value *given = op_size(b, op_ensure_rank(b, n->in[1], 1), 0), *rank = op_int64(b, op_rank(b, x));
    fx_value *one = fx_integer(b, 1);
    fx_value *axis = op_reduce(b, FX_SUM, fx_tf_resolve_axes(b, n->in[1], rank), fx_one_axis(0), false);
    axis = op_checked(b, axis, op_equal(b, one, op_select(b, op_equal(b, given, zero), rank, given)),
                      "it needs one axis, or none for a vector", given);
    fx_value *axes = op_positions(b, rank);
    fx_value *swap = op_select(b, op_equal(b, axes, zero), axis, op_select(b, op_equal(b, axes, axis), zero, axes));
    fx_value **outputs = op_unique(b, op_permute(b, x, swap), dtype);
    outputs[0] = op_permute(b, outputs[0], swap);
    return fx_tf_give(n, n->op->variant, outputs);
}

static fx_value *one_hot(fx_builder *b, fx_tf_node *n) {
    int64_t axis = fx_tf_int(n, "axis");
    fx_value *indices = op_index(b, n->in[0]), *depth = op_cast(b, op_index(b, n->in[1]), indices->dtype);
    fx_value *classes = op_positions(b, depth);
    for (int after = axis == -1 ? 0 : fx_rank(b, indices) - fx_axis(b, axis, indices->shape.rank + 1); after > 0;
         after--)
        classes = op_expand_dims(b, classes, -1);
    return op_select(b, op_equal(b, op_expand_dims(b, indices, axis), classes), op_ensure_rank(b, n->in[2], 0),
                     op_ensure_rank(b, n->in[3], 0));
}

static fx_tf_defaults int32_indices = {DTYPE("out_idx", FX_INT32), {0}};
static fx_tf_ports unique_ports = {{"y"}, {"idx"}, {0}};
static fx_tf_ports counted_ports = {{"y"}, {"idx"}, {"count"}, {0}};

const fx_tf_op fx_tf_index_ops[] = {
    {"Gather", gather, 2},
    {"GatherNd", gather_nd, 2, .defaults = DEFAULTS(STRING("bad_indices_policy", ""))},
    {"GatherV2", gather, 3, .defaults = DEFAULTS(INT("batch_dims", 0))},
    {"LinSpace", linear_space, 3},
    {"OneHot", one_hot, 4, .defaults = DEFAULTS(INT("axis", -1))},
    {"Range", range, 3},
    {"Unique", unique, 1, 2, .defaults = int32_indices, .ports = unique_ports},
    {"UniqueV2", unique, 2, 2, .defaults = int32_indices, .ports = unique_ports},
    {"UniqueWithCounts", unique, 1, 3, .defaults = int32_indices, .ports = counted_ports},
    {"UniqueWithCountsV2", unique, 2, 3, .defaults = int32_indices, .ports = counted_ports},
    {"Where", where, 1, .port = "index"},
    {0},
};
