/* Constants, shapes, and ops that move elements by their position. */
#include "ops/state.h"
#include "tf/ops/families.h"

static fx_value *constant(fx_builder *b, fx_tf_node *n) {
    const FxPb__Tensor *tensor = fx_tf_attribute(n, "value")->tensor;
    if (!tensor)
        fx_build_fail(b, FX_INVALID_MODEL, "it has no value");
    return fx_constant(b, fx_pb_tensor(b->arena, tensor));
}

static fx_value *placeholder(fx_builder *b, fx_tf_node *n) {
    fx_shape shape = fx_tf_recorded_shape(b->arena, n->lowering->session->graph, n->def, 0);
    if (n->lowering->placeholders_free)
        return fx_parameter(b, n->def->name, fx_tf_dtype(n, "dtype"), &shape);
    fx_fault fault = {"the outputs need it, but it is not among the inputs", FX_INVALID_ARGUMENT};
    return op_fault(b, &fault, fx_tf_dtype(n, "dtype"), &shape, 0, NULL);
}

static fx_value *identity(fx_builder *b, fx_tf_node *n) {
    return fx_tf_give(n, n->input_count, n->in);
}

static fx_value *ensure_shape(fx_builder *b, fx_tf_node *n) {
    fx_shape shape = fx_tf_shape(n, "shape");
    return op_ensure_shape(b, n->in[0], &shape);
}

static fx_value *shape(fx_builder *b, fx_tf_node *n) {
    for (int i = 0; i < n->input_count; i++)
        fx_tf_give(n, FX_VALUES(op_shape(b, n->in[i], fx_tf_dtype(n, "out_type"))));
    return NULL;
}

static fx_value *size(fx_builder *b, fx_tf_node *n) {
    return op_count(b, n->in[0], (fx_axes){FX_EVERY_AXIS}, fx_tf_dtype(n, "out_type"));
}

static fx_value *rank(fx_builder *b, fx_tf_node *n) {
    return op_rank(b, n->in[0]);
}

static fx_value *reshape(fx_builder *b, fx_tf_node *n) {
    return op_reshape(b, n->in[0], FX_VALUES(n->in[1]));
}

static fx_value *expand_dims(fx_builder *b, fx_tf_node *n) {
    return op_expand_dims(b, n->in[0], fx_known_integer(b, n->in[1], "axis"));
}

static fx_value *squeeze(fx_builder *b, fx_tf_node *n) {
    fx_axes axes = fx_tf_attribute_axes(b, n, "squeeze_dims");
    return op_squeeze(b, n->in[0], axes.count ? axes : (fx_axes){FX_EVERY_AXIS});
}

static fx_value *fill(fx_builder *b, fx_tf_node *n) {
    return op_broadcast(b, n->in[1]->shape.rank ? op_reshape(b, n->in[1], 0, NULL) : n->in[1], n->in[0]);
}

static fx_value *filled_like(fx_builder *b, fx_tf_node *n) {
    return op_filled_like(b, n->in[0], n->op->variant);
}

static fx_value *broadcast_to(fx_builder *b, fx_tf_node *n) {
    return op_broadcast(b, n->in[0], n->in[1]);
}

static fx_value *tile(fx_builder *b, fx_tf_node *n) {
    return op_tile(b, n->in[0], n->in[1]);
}

static fx_value *transpose(fx_builder *b, fx_tf_node *n) {
    return op_transpose(b, n->in[0], fx_tf_input_axes(b, n->in[1]));
}

/* The variant says whether the axis is the first input, or the last. */
static fx_value *concat(fx_builder *b, fx_tf_node *n) {
    int count = n->input_count - 1;
    return op_concat(b, fx_known_integer(b, n->in[n->op->variant ? 0 : count], "axis"), count, n->in + n->op->variant);
}

static fx_value *pack(fx_builder *b, fx_tf_node *n) {
    return op_stack(b, fx_tf_int(n, "axis"), n->input_count, n->in);
}

static fx_value *unpack(fx_builder *b, fx_tf_node *n) {
    int count = fx_tf_part_count(n, "num");
    return fx_tf_give(n, count, op_unstack(b, n->in[0], fx_tf_int(n, "axis"), count));
}

static fx_value *split(fx_builder *b, fx_tf_node *n) {
    int count = fx_tf_part_count(n, "num_split");
    return fx_tf_give(n, count, op_split(b, n->in[1], fx_known_integer(b, n->in[0], "axis"), count, NULL));
}

static fx_value *split_sizes(fx_builder *b, fx_tf_node *n) {
    int count = fx_tf_part_count(n, "num_split");
    return fx_tf_give(n, count, op_split(b, n->in[0], fx_known_integer(b, n->in[2], "axis"), count, n->in[1]));
}

static fx_value *slice(fx_builder *b, fx_tf_node *n) {
    return op_box(b, n->in[0], n->in[1], n->in[2]);
}

static fx_value *strided_slice(fx_builder *b, fx_tf_node *n) {
    fx_slice_masks masks = {fx_tf_int(n, "begin_mask"), fx_tf_int(n, "end_mask"), fx_tf_int(n, "ellipsis_mask"),
                            fx_tf_int(n, "new_axis_mask"), fx_tf_int(n, "shrink_axis_mask")};
    return op_strided_slice(b, n->in[0], n->in[1], n->in[2], n->in[3], masks);
}

static fx_value *pad(fx_builder *b, fx_tf_node *n) {
    return op_pad(b, n->in[0], n->in[1], FX_PAD_CONSTANT, n->input_count > 2 ? n->in[2] : NULL);
}

static fx_value *mirror_pad(fx_builder *b, fx_tf_node *n) {
    return op_pad(b, n->in[0], n->in[1],
                  fx_tf_choice(n, "mode", "REFLECT SYMMETRIC") ? FX_PAD_SYMMETRIC : FX_PAD_REFLECT, NULL);
}

static fx_value *batch_blocks(fx_builder *b, fx_tf_node *n) {
    int64_t block[FX_MAX_RANK];
    int count = fx_known_integers(b, n->in[1], "block shape", FX_MAX_RANK, block);
    return (n->op->variant ? op_batch_to_space : op_space_to_batch)(b, n->in[0], count, block, n->in[2]);
}

static fx_value *depth_blocks(fx_builder *b, fx_tf_node *n) {
    bool first = fx_tf_channels_first(n);
    fx_value *x = first ? op_channels_last(b, op_ensure_rank(b, n->in[0], 4)) : n->in[0];
    x = (n->op->variant ? op_depth_to_space : op_space_to_depth)(b, x, fx_tf_int(n, "block_size"));
    return first ? op_channels_first(b, x) : x;
}

const fx_tf_op fx_tf_array_ops[] = {
    {"BatchToSpaceND", batch_blocks, 3, true},
    {"BroadcastTo", broadcast_to, 2},
    {"Concat", concat, FX_TF_AT_LEAST(2), true},
    {"ConcatV2", concat, FX_TF_AT_LEAST(2), false},
    {"Const", constant, 0},
    {"DeepCopy", identity, 1},
    {"DepthToSpace", depth_blocks, 1, true, "data_format='NHWC'"},
    {"EnsureShape", ensure_shape, 1},
    {"ExpandDims", expand_dims, 2},
    {"Fill", fill, 2},
    {"Identity", identity, 1},
    {"IdentityN", identity, FX_TF_AT_LEAST(1)},
    {"MirrorPad", mirror_pad, 2},
    {"OnesLike", filled_like, 1, 1},
    {"Pack", pack, FX_TF_AT_LEAST(1), 0, "axis=0"},
    {"Pad", pad, 2},
    {"PadV2", pad, 3},
    {"Placeholder", placeholder, 0},
    {"PlaceholderWithDefault", identity, 1},
    {"PreventGradient", identity, 1},
    {"Rank", rank, 1},
    {"Reshape", reshape, 2},
    {"Shape", shape, 1, 0, "out_type=int32"},
    {"ShapeN", shape, FX_TF_AT_LEAST(1), 0, "out_type=int32"},
    {"Size", size, 1, 0, "out_type=int32"},
    {"Slice", slice, 3},
    {"Snapshot", identity, 1},
    {"SpaceToBatchND", batch_blocks, 3, false},
    {"SpaceToDepth", depth_blocks, 1, false, "data_format='NHWC'"},
    {"Split", split, 2},
    {"SplitV", split_sizes, 3},
    {"Squeeze", squeeze, 1, 0, "squeeze_dims=[]"},
    {"StopGradient", identity, 1},
    {"StridedSlice", strided_slice, 4, 0, "begin_mask=0 end_mask=0 ellipsis_mask=0 new_axis_mask=0 shrink_axis_mask=0"},
    {"Tile", tile, 2},
    {"Transpose", transpose, 2},
    {"Unpack", unpack, 1, 0, "axis=0"},
    {"ZerosLike", filled_like, 1, 0},
    {0},
};
