/* The layers of neural networks: products, convolution, pooling and normalisation. */
#include "ops/product.h"
#include "tf/ops/families.h"

static fx_value *matmul(fx_builder *b, fx_tf_node *n) {
    return op_matmul(b, op_ensure_rank(b, n->in[0], 2), op_ensure_rank(b, n->in[1], 2), fx_tf_bool(n, "transpose_a"),
                     fx_tf_bool(n, "transpose_b"));
}

static fx_value *batch_matmul(fx_builder *b, fx_tf_node *n) {
    fx_dtype dtype = fx_tf_has(n, "Tout") ? fx_tf_dtype(n, "Tout") : n->in[0]->dtype;
    bool adjoint_x = fx_tf_bool(n, "adj_x"), adjoint_y = fx_tf_bool(n, "adj_y");
    fx_value *x = op_cast(b, n->in[0], dtype), *y = op_cast(b, n->in[1], dtype);
    return op_matmul(b, adjoint_x ? op_conjugate(b, x) : x, adjoint_y ? op_conjugate(b, y) : y, adjoint_x, adjoint_y);
}

static fx_value *einsum(fx_builder *b, fx_tf_node *n) {
    return op_einsum(b, fx_tf_text(n, "equation"), n->input_count, n->in);
}

/* A vector of one value for each channel, shaped to broadcast over x. */
static fx_value *per_channel(fx_builder *b, fx_value *vector, fx_value *x, bool channels_first) {
    for (int axis = 2; channels_first && axis < fx_rank(b, x); axis++)
        vector = op_expand_dims(b, vector, -1);
    return vector;
}

static fx_value *with_channels_of(fx_builder *b, fx_value *x, fx_value *vector, bool channels_first) {
    return op_ensure_size(b, x, channels_first ? 1 : -1, op_size(b, op_ensure_rank(b, vector, 1), 0));
}

static fx_value *bias_add(fx_builder *b, fx_tf_node *n) {
    bool first = fx_tf_channels_first(n);
    fx_value *x = with_channels_of(b, n->in[0], n->in[1], first);
    return op_add(b, x, per_channel(b, n->in[1], x, first));
}

/* Reads an attribute that has one entry for each axis of the image, and keeps the spatial ones. */
static void read_spatial(fx_builder *b, const fx_tf_node *n, const char *name, int64_t axes, int64_t *spatial) {
    fx_axes all = fx_tf_attribute_axes(b, n, name);
    int first = fx_tf_channels_first(n) ? 2 : 1;
    if (all.count != axes + 2)
        fx_build_fail(b, FX_INVALID_MODEL, "its %s must have %d entries", name, (int)axes + 2);
    if (all.at[0] != 1 || all.at[first == 2 ? 1 : axes + 1] != 1)
        fx_build_fail(b, FX_UNSUPPORTED, "its %s must be 1 for the batch and the channels", name);
    memcpy(spatial, all.at + first, (size_t)axes * sizeof *spatial);
}

/* The variant is the number of spatial axes. */
static fx_sliding read_sliding(fx_builder *b, const fx_tf_node *n) {
    enum { VALID, SAME, EXPLICIT };
    int padding = fx_tf_choice(n, "padding", "VALID SAME EXPLICIT");
    fx_sliding sliding = {n->op->variant, padding == SAME ? FX_PADDING_SAME : FX_PADDING_EXPLICIT,
                          .dilations = {1, 1, 1}};
    read_spatial(b, n, "strides", sliding.axes, sliding.strides);
    if (fx_tf_has(n, "dilations"))
        read_spatial(b, n, "dilations", sliding.axes, sliding.dilations);
    if (padding == EXPLICIT) {
        fx_axes amounts = fx_tf_attribute_axes(b, n, "explicit_paddings");
        const int64_t *pairs = amounts.at + (fx_tf_channels_first(n) ? 4 : 2);
        if (amounts.count != 2 * (sliding.axes + 2))
            fx_build_fail(b, FX_INVALID_MODEL, "its explicit_paddings must have two entries for each axis");
        for (int i = 0; i < sliding.axes; i++, pairs += 2) {
            sliding.before[i] = pairs[0];
            sliding.after[i] = pairs[1];
        }
    }
    return sliding;
}

static fx_value *image_input(fx_builder *b, const fx_tf_node *n) {
    fx_value *x = op_ensure_rank(b, n->in[0], n->op->variant + 2);
    return fx_tf_channels_first(n) ? op_channels_last(b, x) : x;
}

static fx_value *image_output(fx_builder *b, const fx_tf_node *n, fx_value *y) {
    return fx_tf_channels_first(n) ? op_channels_first(b, y) : y;
}

static fx_value *convolution(fx_builder *b, fx_tf_node *n) {
    fx_sliding sliding = read_sliding(b, n);
    return image_output(b, n, op_convolution(b, image_input(b, n), n->in[1], &sliding));
}

static fx_value *max_pool(fx_builder *b, fx_tf_node *n) {
    fx_sliding sliding = read_sliding(b, n);
    read_spatial(b, n, "ksize", sliding.axes, sliding.taps);
    return image_output(b, n, op_pool(b, FX_MAX, image_input(b, n), &sliding));
}

/* Padding does not count, so each sum is divided by that of an image of ones. */
static fx_value *average_pool(fx_builder *b, fx_tf_node *n) {
    fx_sliding sliding = read_sliding(b, n);
    read_spatial(b, n, "ksize", sliding.axes, sliding.taps);
    fx_value *x = op_widen(b, image_input(b, n)), *sizes[FX_WINDOW_AXES + 2];
    int rank = n->op->variant + 2;
    for (int axis = 0; axis < rank; axis++)
        sizes[axis] = axis == 0 || axis == rank - 1 ? fx_integer(b, 1) : op_size(b, x, axis);
    fx_value *counts = op_pool(b, FX_SUM, op_broadcast(b, op_like(b, x, 1), op_stack(b, 0, rank, sizes)), &sliding);
    return image_output(b, n, op_cast(b, op_div(b, op_pool(b, FX_SUM, x, &sliding), counts), n->in[0]->dtype));
}

static fx_value *blend(fx_builder *b, fx_value *before, fx_value *now, float share) {
    if (share == 1)
        return now;
    return op_add(b, op_mul(b, before, op_like(b, now, 1 - share)), op_mul(b, now, op_like(b, now, share)));
}

static fx_value *batch_norm(fx_builder *b, fx_tf_node *n) {
    bool first = fx_tf_channels_first(n);
    int rank = (int)strlen(fx_tf_text(n, "data_format"));
    fx_value *x = op_cast(b, op_ensure_rank(b, n->in[0], rank), n->in[1]->dtype);
    fx_value *mean = n->in[3], *variance = n->in[4], *running_mean = mean, *running_variance = variance;
    if (fx_tf_bool(n, "is_training")) {
        fx_axes others = {0};
        for (int axis = 0; axis < rank; axis++)
            if (axis != (first ? 1 : rank - 1))
                others.at[others.count++] = axis;
        mean = op_mean(b, x, others, false);
        fx_value *deviation = op_sub(b, x, per_channel(b, mean, x, first)), *one = op_like(b, x, 1);
        variance = op_mean(b, op_mul(b, deviation, deviation), others, false);
        fx_value *count = op_cast(b, op_count(b, x, others, FX_INT64), x->dtype);
        fx_value *unbiased = op_mul(b, variance, op_div(b, count, op_maximum(b, op_sub(b, count, one), one)));
        running_mean = blend(b, running_mean, mean, fx_tf_float(n, "exponential_avg_factor"));
        running_variance = blend(b, running_variance, unbiased, fx_tf_float(n, "exponential_avg_factor"));
    }
    fx_value *vectors[] = {n->in[1], n->in[2], mean, variance};
    for (size_t i = 0; i < FX_COUNT(vectors); i++)
        x = with_channels_of(b, x, vectors[i], first);
    fx_value *scale =
        op_mul(b, n->in[1], op_unary(b, FX_RSQRT, op_add(b, variance, op_like(b, x, fx_tf_float(n, "epsilon")))));
    fx_value *y = op_mul(b, op_sub(b, x, per_channel(b, mean, x, first)), per_channel(b, scale, x, first));
    y = op_cast(b, op_add(b, y, per_channel(b, n->in[2], x, first)), n->in[0]->dtype);
    return fx_tf_give(n, FX_VALUES(y, running_mean, running_variance, mean, variance, op_like(b, x, 0)));
}

#define BATCH_NORM_DEFAULTS "epsilon=0.0001 exponential_avg_factor=1 data_format='NHWC' is_training=true"
#define BATCH_NORM_OUTPUTS "y batch_mean batch_variance reserve_space_1 reserve_space_2"

const fx_tf_op fx_tf_network_ops[] = {
    {"AvgPool", average_pool, 1, 2, "data_format='NHWC'"},
    {"AvgPool3D", average_pool, 1, 3, "data_format='NDHWC'"},
    {"BatchMatMul", batch_matmul, 2, 0, "adj_x=false adj_y=false"},
    {"BatchMatMulV2", batch_matmul, 2, 0, "adj_x=false adj_y=false"},
    {"BatchMatMulV3", batch_matmul, 2, 0, "adj_x=false adj_y=false"},
    {"BiasAdd", bias_add, 2, 0, "data_format='NHWC'"},
    {"Conv2D", convolution, 2, 2, "data_format='NHWC' dilations=[1,1,1,1] explicit_paddings=[]"},
    {"Conv3D", convolution, 2, 3, "data_format='NDHWC' dilations=[1,1,1,1,1]"},
    {"Einsum", einsum, FX_TF_AT_LEAST(1)},
    {"FusedBatchNorm", batch_norm, 5, 0, BATCH_NORM_DEFAULTS, BATCH_NORM_OUTPUTS},
    {"FusedBatchNormV2", batch_norm, 5, 0, BATCH_NORM_DEFAULTS, BATCH_NORM_OUTPUTS},
    {"FusedBatchNormV3", batch_norm, 5, 0, BATCH_NORM_DEFAULTS, BATCH_NORM_OUTPUTS " reserve_space_3"},
    {"MatMul", matmul, 2, 0, "transpose_a=false transpose_b=false"},
    {"MaxPool", max_pool, 1, 2, "data_format='NHWC' explicit_paddings=[]"},
    {"MaxPool3D", max_pool, 1, 3, "data_format='NDHWC'"},
    {0},
};
