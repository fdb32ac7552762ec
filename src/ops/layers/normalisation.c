#include "ops/layers.h"
#include "ops/layout.h"
#include "ops/map.h"
#include "ops/shape.h"
#include "ops/window.h"

fx_axes fx_all_but_channels(int rank, bool channels_first) {
    fx_axes others = {0};
    for (int axis = 0; axis < rank; axis++)
        if (axis != (channels_first ? 1 : rank - 1))
            others.at[others.count++] = axis;
    return others;
}

/* A vector of one value for each channel, shaped to broadcast over x. */
static fx_value *per_channel(fx_builder *b, fx_value *vector, fx_value *x, bool channels_first) {
    vector = op_ensure_rank(b, vector, 1);
    for (int axis = 2; channels_first && axis < fx_rank(b, x); axis++)
        vector = op_expand_dims(b, vector, -1);
    return vector;
}

static fx_value *with_channels_of(fx_builder *b, fx_value *x, bool channels_first, int count, fx_value **vectors) {
    for (int i = 0; i < count; i++)
        x = op_ensure_size(b, x, channels_first ? 1 : -1, op_size(b, op_ensure_rank(b, vectors[i], 1), 0));
    return x;
}

fx_value *op_bias_add(fx_builder *b, fx_value *x, fx_value *bias, bool channels_first) {
    x = with_channels_of(b, x, channels_first, FX_VALUES(bias));
    return op_add(b, x, per_channel(b, bias, x, channels_first));
}

static fx_value *batch_input(fx_builder *b, fx_value *x, const fx_batch_norm *norm) {
    return op_cast(b, op_ensure_rank(b, x, norm->rank), norm->scale->dtype);
}

static fx_value *inverse_deviation(fx_builder *b, const fx_batch_norm *norm) {
    return op_unary(b, FX_RSQRT, op_add(b, norm->variance, op_like(b, norm->scale, norm->epsilon)));
}

fx_value *op_batch_norm(fx_builder *b, fx_value *x, const fx_batch_norm *norm) {
    const bool first = norm->channels_first;
    fx_value *y = with_channels_of(b, batch_input(b, x, norm), first,
                                   FX_VALUES(norm->scale, norm->offset, norm->mean, norm->variance));
    fx_value *scale = op_mul(b, norm->scale, inverse_deviation(b, norm));
    y = op_mul(b, op_sub(b, y, per_channel(b, norm->mean, y, first)), per_channel(b, scale, y, first));
    return op_cast(b, op_add(b, y, per_channel(b, norm->offset, y, first)), x->dtype);
}

fx_value *op_batch_moments(fx_builder *b, fx_value *x, fx_batch_norm *norm) {
    const fx_axes others = fx_all_but_channels(norm->rank, norm->channels_first);
    x = batch_input(b, x, norm);
    norm->mean = op_mean(b, x, others, false);
    fx_value *deviation = op_sub(b, x, per_channel(b, norm->mean, x, norm->channels_first)), *one = op_like(b, x, 1);
    norm->variance = op_mean(b, op_mul(b, deviation, deviation), others, false);
    fx_value *count = op_cast(b, op_count(b, x, others, FX_INT64), x->dtype);
    return op_mul(b, norm->variance, op_div(b, count, op_maximum(b, op_sub(b, count, one), one)));
}

fx_batch_norm_gradients op_batch_norm_gradients(fx_builder *b, fx_value *gradient, fx_value *x,
                                                const fx_batch_norm *norm, bool training) {
    const bool first = norm->channels_first;
    const fx_axes others = fx_all_but_channels(norm->rank, first);
    x = with_channels_of(b, batch_input(b, x, norm), first, FX_VALUES(norm->scale, norm->mean, norm->variance));
    fx_value *of_x = op_cast(b, op_ensure_same_shape(b, gradient, x), x->dtype), *inverse = inverse_deviation(b, norm);
    x = op_mul(b, op_sub(b, x, per_channel(b, norm->mean, x, first)), per_channel(b, inverse, x, first));
    fx_value *of_scale = op_reduce(b, FX_SUM, op_mul(b, of_x, x), others, false);
    fx_value *of_offset = op_reduce(b, FX_SUM, of_x, others, false);
    if (training) {
        fx_value *count = op_cast(b, op_count(b, x, others, FX_INT64), x->dtype);
        of_x = op_sub(b, of_x, per_channel(b, op_div(b, of_offset, count), x, first));
        of_x = op_sub(b, of_x, op_mul(b, x, per_channel(b, op_div(b, of_scale, count), x, first)));
    }
    of_x = op_mul(b, of_x, per_channel(b, op_mul(b, norm->scale, inverse), x, first));
    return (fx_batch_norm_gradients){op_cast(b, of_x, gradient->dtype), of_scale, of_offset};
}

/* A scale or an offset, shaped to broadcast over x. */
static fx_value *along_axes(fx_builder *b, fx_value *values, fx_value *x, uint32_t axes, const char *what) {
    const int rank = fx_rank(b, values);
    if (rank && rank != __builtin_popcount(axes))
        fx_build_fail(b, FX_INVALID_ARGUMENT, "its %s has rank %d, and must be a scalar or have rank %d", what, rank,
                      __builtin_popcount(axes));
    fx_value *sizes[FX_MAX_RANK];
    fx_shape shape = {0};
    for (int axis = 0, own = 0; rank && axis < x->shape.rank; axis++) {
        const bool spans = axes >> axis & 1;
        if (!spans && !own)
            continue;
        sizes[shape.rank] = spans ? op_size(b, x, axis) : fx_integer(b, 1);
        values = spans ? op_ensure_match(b, values, what, own++, sizes[shape.rank], "the input") : values;
        fx_shape_append(&shape, spans ? x->shape.dims[axis] : 1);
    }
    /* Even where this adds no axis, it gives the sizes x's formulas, so that no later broadcast has to be checked. */
    if (!fx_shape_same(&values->shape, &shape))
        values = op_reshape(b, values, shape.rank, sizes);
    return op_cast(b, values, x->dtype);
}

fx_value *op_layer_norm(fx_builder *b, fx_value *x, const fx_layer_norm *norm) {
    if (!fx_is_float(x->dtype))
        fx_refuse_dtype(b, x->dtype);
    uint32_t axes = 0;
    fx_check(fx_axes_mask(&norm->axes, fx_rank(b, x), &axes));
    fx_value *wide = op_widen(b, x), *y = norm->by_squares ? wide : op_sub(b, wide, op_mean(b, wide, norm->axes, true));
    fx_value *epsilon = op_cast(b, op_ensure_rank(b, norm->epsilon, 0), y->dtype);
    y = op_mul(b, y, op_unary(b, FX_RSQRT, op_add(b, op_mean(b, op_mul(b, y, y), norm->axes, true), epsilon)));
    y = norm->scale ? op_mul(b, y, along_axes(b, norm->scale, wide, axes, "scale")) : y;
    y = norm->offset ? op_add(b, y, along_axes(b, norm->offset, wide, axes, "offset")) : y;
    return op_cast(b, y, x->dtype);
}

/* alpha times the sum of each channel's neighbours. A pixel, padded with zeros, is pooled as a line of one channel. */
static fx_value *neighbourhood(fx_builder *b, fx_value *x, const fx_response_norm *norm) {
    int64_t radius = norm->radius;
    if (x->shape.rank > 0 && fx_dim_is_number(x->shape.dims[3]))
        radius = fx_min(radius, x->shape.dims[3]);
    fx_value *pixels = op_count(b, x, (fx_axes){3, {0, 1, 2}}, FX_INT64);
    fx_value *lines = op_reshape(b, x, FX_VALUES(pixels, op_size(b, x, 3), fx_integer(b, 1)));
    fx_value *around = fx_constant_data(b, FX_INT64, &(fx_shape){2, {3, 2}}, (int64_t[]){0, 0, radius, radius, 0, 0});
    fx_sliding window = {1, FX_PADDING_EXPLICIT, .taps = {2 * radius + 1}, .strides = {1}, .dilations = {1}};
    fx_value *means = op_mean_pool(b, op_pad(b, lines, around, FX_PAD_CONSTANT, NULL), &window);
    return op_mul(b, op_reshape(b, means, FX_VALUES(op_shape(b, x, FX_INT64))),
                  op_like(b, x, norm->alpha * (double)window.taps[0]));
}

static fx_value *response_base(fx_builder *b, fx_value *x, const fx_response_norm *norm) {
    return op_add(b, neighbourhood(b, op_mul(b, x, x), norm), op_like(b, x, norm->bias));
}

fx_value *op_local_response_norm(fx_builder *b, fx_value *x, const fx_response_norm *norm) {
    fx_value *wide = op_widen(b, op_ensure_rank(b, x, 4));
    fx_value *factor = op_binary(b, FX_POW, response_base(b, wide, norm), op_like(b, wide, -norm->beta));
    return op_cast(b, op_mul(b, wide, factor), x->dtype);
}

fx_value *op_local_response_norm_gradient(fx_builder *b, fx_value *gradient, fx_value *x, fx_value *y,
                                          const fx_response_norm *norm) {
    x = op_widen(b, op_ensure_rank(b, x, 4));
    fx_value *base = response_base(b, x, norm);
    fx_value *given = op_widen(b, op_ensure_same_shape(b, op_ensure_rank(b, gradient, 4), x));
    fx_value *direct = op_mul(b, given, op_binary(b, FX_POW, base, op_like(b, x, -norm->beta)));
    y = op_widen(b, op_ensure_same_shape(b, op_ensure_rank(b, y, 4), x));
    fx_value *through_base = op_mul(b, x, neighbourhood(b, op_div(b, op_mul(b, given, y), base), norm));
    return op_cast(b, op_sub(b, direct, op_mul(b, through_base, op_like(b, x, 2 * norm->beta))), gradient->dtype);
}
