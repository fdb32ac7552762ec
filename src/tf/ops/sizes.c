/* Arithmetic on shapes that are given as vectors. */
#include "ops/check.h"
#include "ops/order.h"
#include "tf/ops/families.h"

/* The node's two shapes, made equally long and checked. */
static void align_shapes(fx_builder *b, const fx_tf_node *n, fx_value **shapes) {
    fx_value *rank = op_maximum(b, op_size(b, n->in[0], 0), op_size(b, n->in[1], 0));
    for (int i = 0; i < 2; i++)
        shapes[i] = op_with_leading_ones(b, op_ensure_rank(b, n->in[i], 1), rank);
    fx_value *one = op_like(b, shapes[0], 1);
    fx_value *fits = op_maximum(b, op_equal(b, shapes[0], shapes[1]),
                                op_maximum(b, op_equal(b, shapes[0], one), op_equal(b, shapes[1], one)));
    fx_value *both = op_concat(b, 0, 2, n->in);
    for (int i = 0; i < 2; i++)
        shapes[i] = op_checked(b, shapes[i], fits, "the sizes of the two shapes must broadcast", both);
}

static fx_value *broadcast_shape(fx_builder *b, fx_tf_node *n) {
    fx_value *shapes[2];
    align_shapes(b, n, shapes);
    return op_select(b, op_equal(b, shapes[0], op_like(b, shapes[0], 1)), shapes[1], shapes[0]);
}

/* The axes of size 1 in each shape; or none at all if the shapes are the same. */
static fx_value *broadcast_axes(fx_builder *b, fx_tf_node *n) {
    fx_value *shapes[2];
    align_shapes(b, n, shapes);
    fx_value *differ = op_reduce(b, FX_MAX, op_binary(b, FX_NOT_EQUAL, shapes[0], shapes[1]), fx_one_axis(0), false);
    differ = op_maximum(b, differ, op_binary(b, FX_NOT_EQUAL, op_size(b, n->in[0], 0), op_size(b, n->in[1], 0)));
    for (int i = 0; i < 2; i++) {
        fx_value *spread = op_minimum(b, op_equal(b, shapes[i], op_like(b, shapes[i], 1)), differ);
        fx_tf_give(n, FX_VALUES(op_cast(b, op_flatten(b, op_nonzero(b, spread)), shapes[i]->dtype)));
    }
    return NULL;
}

static fx_value *concat_offsets(fx_builder *b, fx_tf_node *n) {
    fx_value *first = op_ensure_rank(b, n->in[1], 1), *rank = op_size(b, first, 0);
    fx_value *joined = op_equal(b, op_positions(b, rank), fx_tf_resolve_axes(b, op_ensure_rank(b, n->in[0], 0), rank));
    fx_value *shapes = op_stack(b, 0, n->input_count - 1, n->in + 1);
    shapes = op_checked(b, shapes, op_maximum(b, joined, op_equal(b, shapes, first)),
                        "the shapes must agree on the other axes", shapes);
    fx_value *offsets = op_scan(b, FX_SCAN_SUM, op_select(b, joined, shapes, op_like(b, shapes, 0)), 0, true, false);
    return fx_tf_give(n, n->input_count - 1, op_unstack(b, offsets, 0, n->input_count - 1));
}

static fx_value *unravel_index(fx_builder *b, fx_tf_node *n) {
    fx_value *sizes = op_ensure_rank(b, op_int64(b, n->in[1]), 1), *flat = op_flatten(b, op_int64(b, n->in[0]));
    sizes = op_checked(b, sizes, op_less(b, fx_integer(b, 0), sizes), "each size must be positive", sizes);
    flat = op_checked(b, flat, op_less(b, fx_integer(b, -1), flat), "no index may be negative", flat);
    flat = op_checked(b, flat, op_less(b, flat, op_reduce(b, FX_PRODUCT, sizes, fx_one_axis(0), false)),
                      "each index must be less than the number of elements", flat);
    sizes = op_expand_dims(b, sizes, 1);
    fx_value *strides = op_scan(b, FX_SCAN_PRODUCT, sizes, 0, true, true);
    fx_value *positions = op_binary(b, FX_MOD, op_div(b, flat, strides), sizes);
    return op_reshape(b, op_cast(b, positions, n->in[0]->dtype),
                      FX_VALUES(op_size(b, sizes, 0), op_shape(b, n->in[0], FX_INT64)));
}

const fx_tf_op fx_tf_sizes_ops[] = {
    {"BroadcastArgs", broadcast_shape, 2, .port = "r0"},
    {"BroadcastGradientArgs", broadcast_axes, 2, .ports = PORTS({"r0"}, {"r1"})},
    {"ConcatOffset", concat_offsets, FX_TF_AT_LEAST(2), .ports = PORTS({"offset", "N"})},
    {"UnravelIndex", unravel_index, 2},
    {0},
};
