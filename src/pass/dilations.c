/* TensorFlow writes a dilated convolution as a plain one between a space-to-batch and a batch-to-space. Each of those
 * is a transposition between reshapes: from [images, rows, block, ..., channels] to [blocks..., images, rows...,
 * channels] and back. */
#include "ops/layout/primitives.h"
#include "ops/shape.h"
#include "pass/convolutions.h"

/* The value that this one comes from through views alone, none of which has another use. */
static fx_value *behind_views(fx_value *value) {
    while (FX_MATCH(value, .sole_use = true, .where = fx_is_reshaped))
        value = value->node->inputs[0];
    return value;
}

static void retire_views(fx_value *value) {
    for (const fx_value *end = behind_views(value); value != end; value = value->node->inputs[0])
        fx_retire(value->node);
}

/* Whether a transposition takes `count` block axes out from between the others, or with `back` puts them in again. */
static bool moves_blocks(const fx_node *transposition, int count, bool back) {
    const fx_tensor *order = transposition->inputs[1]->constant;
    bool moves = order && order->count == 2 * count + 2 && transposition->inputs[0]->shape.rank == order->count;
    for (int mixed = 0; moves && mixed < order->count; mixed++) {
        int apart = !mixed ? count : mixed % 2 ? count + 1 + mixed / 2 : mixed / 2 - 1;
        moves = fx_tensor_integer(order, back ? mixed : apart) == (back ? apart : mixed);
    }
    return moves;
}

/* From the shape with its axes mixed: that of the batch of blocks, and that of the image. Both have `axes` spatial
 * ones, of which any extra come first and have the size 1. */
static void join_blocks(const fx_shape *mixed, int axes, fx_shape *batch, fx_shape *image) {
    const int count = mixed->rank / 2 - 1;
    *image = (fx_shape){axes + 2, {mixed->dims[0], 1, 1, 1}};
    image->dims[axes + 1] = mixed->dims[mixed->rank - 1];
    *batch = *image;
    for (int i = 0, axis = axes - count + 1; i < count; i++, axis++) {
        batch->dims[0] = fx_dim_mul(batch->dims[0], mixed->dims[2 * i + 2]);
        batch->dims[axis] = mixed->dims[2 * i + 1];
        image->dims[axis] = fx_dim_mul(mixed->dims[2 * i + 1], mixed->dims[2 * i + 2]);
    }
}

static bool dilate_by_blocks(fx_sliding *sliding, const fx_shape *in, const fx_shape *out) {
    const int count = in->rank / 2 - 1;
    bool plain = sliding->padding == FX_PADDING_EXPLICIT && count <= sliding->axes && in->dims[0] == out->dims[0];
    for (int axis = 0; axis < sliding->axes; axis++)
        plain &= sliding->strides[axis] == 1 && sliding->dilations[axis] == 1 && !sliding->before[axis] &&
                 !sliding->after[axis];
    for (int i = 0; plain && i < count; i++) {
        fx_dim block = in->dims[2 * i + 2];
        plain = fx_dim_is_number(block) && block >= 1 && block <= INT16_MAX && block == out->dims[2 * i + 2];
        sliding->dilations[sliding->axes - count + i] = block;
    }
    return plain;
}

fx_value *fx_rule_dilations(fx_builder *b, fx_node *node) {
    const fx_shape *out = &node->outputs[0]->shape;
    const int count = out->rank / 2 - 1;
    if (node->op != &fx_op_transpose || count < 1 || !moves_blocks(node, count, true))
        return NULL;
    fx_pixel_maps maps;
    fx_node *convolution =
        fx_sole_maker(fx_before_pixel_maps(behind_views(node->inputs[0]), &maps), &fx_op_convolution);
    fx_node *first = convolution ? fx_sole_maker(behind_views(convolution->inputs[0]), &fx_op_transpose) : NULL;
    if (!first || first->region != node->region || !moves_blocks(first, count, false))
        return NULL;
    fx_sliding sliding = *(const fx_sliding *)convolution->attributes;
    const fx_shape *in = &first->inputs[0]->shape;
    if (!dilate_by_blocks(&sliding, in, out))
        return NULL;
    fx_shape batch_in, batch_out, image_in, image_out;
    join_blocks(in, (int)sliding.axes, &batch_in, &image_in);
    join_blocks(out, (int)sliding.axes, &batch_out, &image_out);
    if (!fx_shape_same(&batch_in, &convolution->inputs[0]->shape) ||
        !fx_shape_same(&batch_out, &convolution->outputs[0]->shape))
        return NULL;
    fx_value *in_sizes = fx_emit_sizes(b, &image_in), *out_sizes = fx_emit_sizes(b, out);
    if (!in_sizes || !out_sizes)
        return NULL;
    b->origin = convolution->origin;
    fx_value *x = op_reshape(b, first->inputs[0], 1, &in_sizes);
    x = fx_emit_pixel_maps(b, &maps, fx_emit_convolution_for(b, convolution, &sliding, x));
    fx_retire(first);
    retire_views(convolution->inputs[0]);
    retire_views(node->inputs[0]);
    return op_reshape(b, x, 1, &out_sizes);
}
