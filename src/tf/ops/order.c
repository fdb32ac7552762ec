/* Running totals, sorting and searching. */
#include "ops/order.h"

#include "tf/ops/families.h"

static fx_value *scan(fx_builder *b, fx_tf_node *n) {
    if (!n->in[1]->constant)
        return fx_tf_lower_for_each_axis(b, n, 1, op_rank(b, n->in[0]));
    return op_scan(b, n->op->variant, n->in[0], fx_known_integer(b, n->in[1], "axis"), fx_tf_bool(n, "exclusive"),
                   fx_tf_bool(n, "reverse"));
}

static fx_value *as_index_type(fx_builder *b, const fx_tf_node *n, fx_value *positions, const char *attribute) {
    fx_dtype dtype = fx_tf_dtype(n, attribute);
    if (!fx_is_integer(dtype))
        fx_refuse_dtype(b, dtype);
    return op_cast(b, positions, dtype);
}

static fx_value *extreme_position(fx_builder *b, fx_tf_node *n) {
    if (!n->in[1]->constant)
        return fx_tf_lower_for_each_axis(b, n, 1, op_rank(b, n->in[0]));
    int64_t axis = fx_known_integer(b, n->in[1], "axis");
    return as_index_type(b, n, op_extreme_position(b, n->in[0], axis, n->op->variant), "output_type");
}

/* k is the last input, or an attribute in the older version. */
static fx_value *k_of(fx_builder *b, const fx_tf_node *n, int input) {
    return n->input_count > input ? op_int64(b, op_ensure_rank(b, n->in[input], 0)) : fx_integer(b, fx_tf_int(n, "k"));
}

static fx_value *top(fx_builder *b, fx_tf_node *n) {
    fx_value **found = op_top(b, n->in[0], k_of(b, n, 1));
    fx_value *positions =
        n->input_count > 1 ? as_index_type(b, n, found[1], "index_type") : op_cast(b, found[1], FX_INT32);
    return fx_tf_give(n, FX_VALUES(found[0], positions));
}

static fx_value *nth_element(fx_builder *b, fx_tf_node *n) {
    fx_value *place = k_of(b, n, 1);
    fx_value *k =
        fx_tf_bool(n, "reverse") ? op_add(b, place, fx_integer(b, 1)) : op_sub(b, op_size(b, n->in[0], -1), place);
    return op_take(b, op_top(b, n->in[0], k)[0], -1, fx_integer(b, -1));
}

/* The answer is false for a target that is out of range, and for a row that is not all finite. */
static fx_value *in_top(fx_builder *b, fx_tf_node *n) {
    fx_value *scores = op_ensure_rank(b, n->in[0], 2), *zero = fx_integer(b, 0);
    fx_value *targets = op_ensure_size(b, op_ensure_rank(b, op_int64(b, n->in[1]), 1), 0, op_size(b, scores, 0));
    fx_value *chosen = op_equal(b, op_expand_dims(b, targets, 1), op_positions(b, op_size(b, scores, 1)));
    fx_value *own = op_reduce(b, FX_SUM, op_select(b, chosen, scores, op_like(b, scores, 0)), fx_one_axis(1), true);
    fx_value *ahead = op_reduce(b, FX_SUM, op_cast(b, op_less(b, own, scores), FX_INT64), fx_one_axis(1), false);
    fx_value *finite = op_equal(b, op_sub(b, scores, scores), op_like(b, scores, 0));
    fx_value *inside =
        op_minimum(b, op_binary(b, FX_LESS_EQUAL, zero, targets), op_less(b, targets, op_size(b, scores, 1)));
    return op_minimum(b, op_minimum(b, inside, op_reduce(b, FX_MIN, finite, fx_one_axis(1), false)),
                      op_less(b, ahead, k_of(b, n, 2)));
}

static fx_value *bound(fx_builder *b, fx_tf_node *n) {
    fx_value *found = op_search(b, op_ensure_rank(b, n->in[0], 2), op_ensure_rank(b, n->in[1], 2), n->op->variant);
    return as_index_type(b, n, found, "out_type");
}

static fx_value *bucketize(fx_builder *b, fx_tf_node *n) {
    const FxPb__List *list = fx_tf_list(n, "boundaries", FX_TF_FLOAT);
    for (size_t i = 1; i < list->n_f; i++)
        if (list->f[i] < list->f[i - 1])
            fx_build_fail(b, FX_INVALID_ARGUMENT, "its boundaries must be sorted, but %g comes after %g",
                          (double)list->f[i], (double)list->f[i - 1]);
    /* TensorFlow compares integers as float32. */
    fx_value *x = n->in[0]->dtype == FX_FLOAT64 ? n->in[0] : op_cast(b, n->in[0], FX_FLOAT32);
    fx_value *boundaries = fx_constant_data(b, FX_FLOAT32, &(fx_shape){1, {(int64_t)list->n_f}}, list->f);
    return op_cast(b, op_search(b, op_cast(b, boundaries, x->dtype), x, true), FX_INT32);
}

/* Numbered by first appearance with y in front, the elements that y lacks get higher numbers than any of y's. */
static fx_value *list_difference(fx_builder *b, fx_tf_node *n) {
    fx_value *x = op_ensure_rank(b, n->in[0], 1), *y = op_ensure_rank(b, n->in[1], 1);
    fx_value *numbers = op_unique(b, op_concat(b, 0, FX_VALUES(y, x)), FX_INT64)[1];
    fx_value **parts = op_split(b, numbers, 0, 2, op_stack(b, 0, FX_VALUES(op_size(b, y, 0), op_size(b, x, 0))));
    fx_value *missing = op_less(b, op_reduce(b, FX_MAX, parts[0], fx_one_axis(0), false), parts[1]);
    fx_value *kept = op_flatten(b, op_nonzero(b, missing));
    return fx_tf_give(n, FX_VALUES(op_gather(b, x, kept, 0, 0), as_index_type(b, n, kept, "out_idx")));
}

static fx_tf_defaults int64_positions = {DTYPE("output_type", FX_INT64), {0}};
static fx_tf_defaults scan_defaults = {BOOL("exclusive", false), BOOL("reverse", false), {0}};
static fx_tf_defaults int32_bounds = {DTYPE("out_type", FX_INT32), {0}};
static fx_tf_ports top_ports = {{"values"}, {"indices"}, {0}};

const fx_tf_op fx_tf_order_ops[] = {
    {"ArgMax", extreme_position, 2, true, .defaults = int64_positions},
    {"ArgMin", extreme_position, 2, false, .defaults = int64_positions},
    {"Bucketize", bucketize, 1},
    {"Cumprod", scan, 2, FX_SCAN_PRODUCT, .defaults = scan_defaults, .port = "out"},
    {"Cumsum", scan, 2, FX_SCAN_SUM, .defaults = scan_defaults, .port = "out", .ranks = FX_TF_DATA_ALIKE},
    {"CumulativeLogsumexp", scan, 2, FX_SCAN_LOG_SUM_EXP, .defaults = scan_defaults, .port = "out"},
    {"InTopK", in_top, 2, .port = "precision"},
    {"InTopKV2", in_top, 3, .port = "precision"},
    {"ListDiff", list_difference, 2, .defaults = DEFAULTS(DTYPE("out_idx", FX_INT32)),
     .ports = PORTS({"out"}, {"idx"})},
    {"LowerBound", bound, 2, false, .defaults = int32_bounds},
    {"NthElement", nth_element, 2, .defaults = DEFAULTS(BOOL("reverse", false)), .port = "values"},
    {"TopK", top, 1, .ports = top_ports},
    {"TopKV2", top, 2, .defaults = DEFAULTS(DTYPE("index_type", FX_INT32)), .ports = top_ports},
    {"UpperBound", bound, 2, true, .defaults = int32_bounds},
    {0},
};
