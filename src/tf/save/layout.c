/* Shapes, checks on them, and ops that move elements by their position alone. */
#include "ops/layout.h"
#include "ops/layout/primitives.h"

#include "ops/gradient/backward.h"
#include "ops/shape/primitives.h"
#include "tf/save/rules.h"

static fx_wire *shape(fx_saver *s, const fx_node *n, fx_wire **in) {
    return put_cast(s, put_shape(s, in[0]), n->outputs[0]->dtype);
}

static fx_wire *ensure_shape(fx_saver *s, const fx_node *n, fx_wire **in) {
    if (n->input_count > 1) {
        /* With their ranks in front, shapes of different ranks cannot pass by broadcasting. */
        fx_wire *both[2];
        for (int i = 0; i < 2; i++)
            both[i] = put_concat(s, 0, FX_WIRES(put_vector(s, FX_WIRES(put_rank(s, in[i]))), put_shape(s, in[i])));
        return put_checked(s, in[0], put_compare(s, "Equal", both[0], both[1]), "two shapes must be equal");
    }
    const fx_wanted_shape *wanted = n->attributes;
    fx_shape sizes = {(int)wanted->rank};
    memcpy(sizes.dims, wanted->dims, sizeof sizes.dims);
    return with_shape(s, put(s, "EnsureShape(T) output", 1, in), "shape", &sizes);
}

static fx_wire *ensure_size(fx_saver *s, const fx_node *n, fx_wire **in) {
    const int64_t axis = ((const fx_wanted_size *)n->attributes)->axis;
    return put_checked(s, in[0], put_compare(s, "Equal", put_size(s, in[0], axis), put_cast(s, in[1], FX_INT64)),
                       fx_arena_format(s->arena, "axis %d has the wrong size", (int)axis));
}

static fx_wire *checked(fx_saver *s, const fx_node *n, fx_wire **in) {
    return put_checked(s, in[0], in[1], *(const char *const *)n->attributes);
}

/* The inputs after the first, each a scalar or a vector, as one shape. */
static fx_wire *joined_sizes(fx_saver *s, const fx_node *n, fx_wire **in) {
    for (int i = 1; i < n->input_count; i++) {
        const int rank = n->inputs[i]->shape.rank;
        in[i] = put_cast(s, in[i], FX_INT64);
        in[i] = rank == 1 ? in[i] : rank == 0 ? put_vector(s, 1, &in[i]) : put_flatten(s, in[i]);
    }
    return n->input_count > 1 ? put_concat(s, 0, n->input_count - 1, in + 1) : put_ints(s, 0, NULL);
}

static fx_wire *reshape(fx_saver *s, const fx_node *n, fx_wire **in) {
    return put_reshape(s, in[0], joined_sizes(s, n, in));
}

static fx_wire *broadcast(fx_saver *s, const fx_node *n, fx_wire **in) {
    fx_wire *sizes = joined_sizes(s, n, in);
    return n->inputs[0]->shape.rank ? put(s, "BroadcastTo(T Tidx) output", FX_WIRES(in[0], sizes))
                                    : put_fill(s, sizes, in[0]);
}

static fx_wire *expand_dims(fx_saver *s, const fx_node *n, fx_wire **in) {
    return put_expand_dims(s, in[0], *(const int64_t *)n->attributes);
}

static fx_wire *squeeze(fx_saver *s, const fx_node *n, fx_wire **in) {
    const fx_axes *axes = n->attributes;
    if (!axes->count)
        return in[0];
    return with_ints(s, put(s, "Squeeze(T) output", 1, in), "squeeze_dims", (int)fx_max(axes->count, 0), axes->at);
}

/* TensorFlow may abort on an axis that counts from the end. */
static fx_wire *transpose(fx_saver *s, const fx_node *n, fx_wire **in) {
    const fx_tensor *order = n->inputs[1]->constant;
    bool plain = order;
    for (int64_t i = 0; plain && i < order->count; i++)
        plain = fx_tensor_integer(order, i) >= 0;
    if (!plain) {
        fx_wire *from_end = put_compare(s, "Less", in[1], put_int(s, 0));
        in[1] = put_select(s, from_end, put_binary(s, "AddV2", in[1], put_count(s, in[1])), in[1]);
    }
    return put(s, "Transpose(T Tperm) y", 2, in);
}

static fx_wire *concat(fx_saver *s, const fx_node *n, fx_wire **in) {
    const fx_join_attributes *attributes = n->attributes;
    return (attributes->stacked ? put_stack : put_concat)(s, attributes->axis, n->input_count, in);
}

static fx_wire *split(fx_saver *s, const fx_node *n, fx_wire **in) {
    const fx_join_attributes *attributes = n->attributes;
    if (attributes->stacked) {
        fx_wire *parts = with_int(s, put_for(s, n, "Unpack(T) output", 1, in), "axis", attributes->axis);
        return with_int(s, parts, "num", n->output_count);
    }
    fx_wire *axis = put_number(s, FX_INT32, (double)attributes->axis);
    fx_wire *parts = n->input_count > 1 ? put_for(s, n, "SplitV(T Tlen -) output", FX_WIRES(in[0], in[1], axis))
                                        : put_for(s, n, "Split(- T) output", FX_WIRES(axis, in[0]));
    return with_int(s, parts, "num_split", n->output_count);
}

/* x[i] = value, for which XLA's strided update needs a constant i, and its scatter does not. */
static fx_wire *put_row(fx_saver *s, fx_wire *x, fx_wire *index, fx_wire *value) {
    fx_wire *from_end = put_compare(s, "Less", index, put_int(s, 0));
    index = put_select(s, from_end, put_binary(s, "AddV2", index, put_size(s, x, 0)), index);
    fx_wire *row = put_reshape(s, value, put_slice(s, put_shape(s, x), 1, 0));
    return put(s, "TensorScatterUpdate(T Tindices T) output",
               FX_WIRES(x, put_expand_dims(s, index, 0), put_expand_dims(s, row, 0)));
}

static fx_wire *strided(fx_saver *s, const fx_node *n, fx_wire **in) {
    const fx_slice_masks *masks = n->attributes;
    for (int i = 1; i <= 3; i++)
        in[i] = put_cast(s, in[i], FX_INT64);
    const fx_value *begin = n->inputs[1];
    if (n->op == &fx_op_strided_update && fx_may_be_tracked(s, in[0]) && !begin->constant && masks->shrink == 1 &&
        !((masks->ellipsis | masks->new_axis | masks->whole_begin) & 1) && fx_shape_count(&begin->shape) == 1)
        return put_row(s, in[0], in[1], in[4]);
    const char *op = n->op == &fx_op_strided_slice ? "StridedSlice" : "TensorStridedSliceUpdate";
    fx_wire *result = put(s, fx_arena_format(s->arena, "%s(T Index *) output", op), n->input_count, in);
    with_int(s, result, "begin_mask", masks->whole_begin & INT32_MAX);
    with_int(s, result, "end_mask", masks->whole_end & INT32_MAX);
    with_int(s, result, "ellipsis_mask", masks->ellipsis & INT32_MAX);
    with_int(s, result, "new_axis_mask", masks->new_axis & INT32_MAX);
    return with_int(s, result, "shrink_axis_mask", masks->shrink & INT32_MAX);
}

static fx_wire *box(fx_saver *s, const fx_node *n, fx_wire **in) {
    return put(s, "Slice(T Index Index) output",
               FX_WIRES(in[0], put_cast(s, in[1], FX_INT64), put_cast(s, in[2], FX_INT64)));
}

static fx_wire *pad(fx_saver *s, const fx_node *n, fx_wire **in) {
    const fx_pad_mode mode = *(const fx_pad_mode *)n->attributes;
    if (mode == FX_PAD_CONSTANT && fx_may_be_tracked(s, in[2]) && !n->inputs[2]->constant) {
        /* TensorFlow gives the fill no gradient. */
        fx_wire *inside = put_fill(s, put_shape(s, in[0]), put_number(s, FX_BOOL, 1));
        return put_select(s, put(s, "Pad(T Tpaddings) output", FX_WIRES(inside, in[1])),
                          put(s, "Pad(T Tpaddings) output", 2, in), in[2]);
    }
    if (mode == FX_PAD_CONSTANT)
        return put(s, "PadV2(T Tpaddings T) output", 3, in);
    return with_text(s, put(s, "MirrorPad(T Tpaddings) output", 2, in), "mode",
                     mode == FX_PAD_REFLECT ? "REFLECT" : "SYMMETRIC");
}

/* TensorFlow has no kernel for uint16. */
static fx_wire *tile(fx_saver *s, const fx_node *n, fx_wire **in) {
    fx_wire *x = in[0]->dtype == FX_UINT16 ? put_cast(s, in[0], FX_INT16) : in[0];
    return put_cast(s, put(s, "Tile(T Tmultiples) output", FX_WIRES(x, in[1])), in[0]->dtype);
}

const fx_save_rule fx_save_layout_rules[] = {
    {&fx_op_shape, shape},
    {&fx_op_ensure_shape, ensure_shape},
    {&fx_op_ensure_size, ensure_size},
    {&fx_op_checked, checked},
    {&fx_op_reshape, reshape},
    {&fx_op_broadcast, broadcast},
    {&fx_op_expand_dims, expand_dims},
    {&fx_op_squeeze, squeeze},
    {&fx_op_concat, concat},
    {&fx_op_split, split},
    {&fx_op_strided_slice, strided},
    {&fx_op_strided_update, strided},
    {&fx_op_box, box},
    {&fx_op_pad, pad},
    {&fx_op_transpose, transpose},
    {&fx_op_tile, tile},
    {&fx_op_bitcast, NULL, "Bitcast(T) output:type"},
    {&fx_op_watch, NULL, "Identity(T) output"},
    {&fx_op_stop_gradient, NULL, "StopGradient(T) output"},
    {0},
};
