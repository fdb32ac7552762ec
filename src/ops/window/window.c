/* Convolution and pooling. */
#include <inttypes.h>

#include "ops/gradient/backward.h"
#include "ops/index.h"
#include "ops/product/primitives.h"
#include "ops/window/primitives.h"

fx_status fx_slide(fx_call *call, const fx_sliding *sliding, const fx_shape *image, const fx_dim *taps,
                   fx_shape *shape) {
    static const fx_window_axis single = {1, 1, 1, 1, 1, 0};
    fx_window *window = call->plan;
    *shape = *image;
    *window = (fx_window){image->dims[0], image->dims[sliding->axes + 1], {single, single, single}};
    for (int i = 0; i < sliding->axes; i++) {
        fx_dim size = image->dims[i + 1], stride = sliding->strides[i], before = sliding->before[i], output;
        fx_dim reach = fx_dim_add(fx_dim_mul(fx_dim_sub(taps[i], 1), sliding->dilations[i]), 1);
        bool fits = fx_require_at_least(call, taps[i], 1) && (call->node || reach != FX_DIM_NONE);
        if (sliding->padding == FX_PADDING_SAME) {
            output = fx_dim_ceil_div(size, stride);
            if (!call->node && fits)
                before = fx_max(0, (output - 1) * stride + reach - size) / 2;
        } else {
            /* TensorFlow's division truncates, so an image that is a little too small gives an empty result. */
            fx_dim room = fx_dim_add(fx_dim_sub(size, reach), before + sliding->after[i] + stride);
            fits = fits && fx_require_at_least(call, room, 1 - stride);
            output = fx_dim_div(fx_assume_at_least(call, room, 0) ? room : fx_dim_max(room, 0), stride);
        }
        if (!fits)
            return fx_reject("a window of %s does not fit on axis %d of %s", FX_DIM(reach), i + 1, FX_SHAPE(image));
        shape->dims[i + 1] = output;
        if (size == 1 && output == 1 && taps[i] == 1 && !before)
            continue; /* so that the innermost axis, which the kernels run along, is a long one */
        memmove(window->axes, window->axes + 1, (FX_WINDOW_AXES - 1) * sizeof single);
        window->axes[FX_WINDOW_AXES - 1] =
            (fx_window_axis){size, output, taps[i], stride, sliding->dilations[i], before};
    }
    return FX_OK;
}

static void check_amount(fx_builder *b, const char *what, int64_t amount, int64_t least) {
    if (amount < least || amount > INT32_MAX)
        fx_build_fail(b, FX_INVALID_MODEL, "the %s %" PRId64 " is out of range", what, amount);
}

void fx_check_sliding(fx_builder *b, const fx_sliding *sliding, bool has_taps) {
    for (int i = 0; i < sliding->axes; i++) {
        check_amount(b, "window size", has_taps ? sliding->taps[i] : 1, 1);
        check_amount(b, "stride", sliding->strides[i], 1);
        check_amount(b, "dilation", sliding->dilations[i], 1);
        check_amount(b, "padding", sliding->before[i], 0);
        check_amount(b, "padding", sliding->after[i], 0);
    }
}

fx_status fx_convolution_shape(fx_call *call, const fx_sliding *sliding, const fx_shape *image, const fx_shape *filter,
                               fx_shape *shape) {
    int last = image->rank - 1;
    fx_dim channels = image->dims[last], group = filter->dims[last - 1], outputs = filter->dims[last];
    /* People read a known filter on unknown channels as one group. */
    bool single = call->node && !fx_dim_is_number(channels) && fx_dims_are_numbers(group, outputs) &&
                  fx_infer_assume(call, fx_dim_equal(channels, group));
    fx_dim groups = single ? 1 : fx_dim_div(channels, group);
    if (!fx_require_at_least(call, group, 1) || !fx_require_equal(call, channels, fx_dim_mul(groups, group)) ||
        !fx_require_at_least(call, groups, 1) || !fx_require_equal(call, fx_dim_mod(outputs, groups), 0))
        return fx_reject("the channels of the input %s do not suit the filter %s", FX_SHAPE(image), FX_SHAPE(filter));
    FX_TRY(fx_slide(call, sliding, image, filter->dims, shape));
    shape->dims[last] = outputs;
    return FX_OK;
}

static fx_status convolution_shape(fx_call *call) {
    fx_shape shape;
    FX_TRY(fx_convolution_shape(call, call->attributes, fx_input_shape(call, 0), fx_input_shape(call, 1), &shape));
    return fx_set_output(call, 0, &shape);
}

bool fx_is_pointwise(const fx_sliding *sliding, const fx_shape *filter) {
    bool pointwise = filter->rank == sliding->axes + 2;
    for (int axis = 0; pointwise && axis < sliding->axes; axis++)
        pointwise =
            filter->dims[axis] == 1 && sliding->strides[axis] == 1 && !sliding->before[axis] && !sliding->after[axis];
    return pointwise;
}

bool fx_has_narrow_margins(const fx_sliding *sliding, const fx_shape *filter) {
    enum { LARGEST_MARGINS = 1 << 14 };
    double margins = 1;
    for (int i = 0; i < sliding->axes; i++)
        margins *=
            1 + (sliding->padding == FX_PADDING_SAME ? (double)(filter->dims[i] - 1) * (double)sliding->dilations[i]
                                                     : (double)(sliding->before[i] + sliding->after[i]));
    return margins <= LARGEST_MARGINS;
}

static fx_value *convolution_gradient(fx_builder *b, fx_backward *back, int input) {
    const fx_sliding *sliding = back->node->attributes;
    fx_value *other = fx_recall_input(back, !input), *sizes = fx_recall_shape(back, input);
    return input ? op_convolution_filter(b, other, back->given[0], sizes, sliding)
                 : op_transposed_convolution(b, back->given[0], other, sizes, sliding);
}

const fx_op fx_op_convolution = {.name = "convolution",
                                 .attribute_size = sizeof(fx_sliding),
                                 .plan_size = sizeof(fx_window),
                                 .shape = convolution_shape,
                                 .gradient = convolution_gradient};

/* Where each channel has a few outputs of its own, as many copies of it make the convolution depthwise. */
static fx_value *repeat_channels(fx_builder *b, fx_value *x, const fx_shape *filter) {
    enum { WIDE_ENOUGH_FOR_A_PRODUCT = 16 };
    if (x->shape.rank < 0 || filter->rank < 0)
        return x;
    int last = filter->rank - 1;
    fx_dim channels = x->shape.dims[last], outputs = filter->dims[last];
    if (filter->dims[last - 1] != 1 || !fx_dims_are_numbers(channels, outputs) || channels < 2 || outputs <= channels ||
        outputs % channels || outputs / channels >= WIDE_ENOUGH_FOR_A_PRODUCT)
        return x;
    fx_value *each_output = op_positions(b, fx_integer(b, outputs));
    return op_gather(b, x, op_div(b, each_output, fx_integer(b, outputs / channels)), last, 0);
}

fx_value *op_convolution(fx_builder *b, fx_value *x, fx_value *filter, const fx_sliding *sliding) {
    int rank = (int)sliding->axes + 2;
    fx_check_sliding(b, sliding, false);
    if (fx_is_complex(x->dtype))
        fx_refuse_dtype(b, x->dtype);
    filter = op_ensure_rank(b, filter, rank);
    x = repeat_channels(b, op_ensure_rank(b, x, rank), &filter->shape);
    return fx_emit_product(b, &fx_op_convolution, sliding, x, filter);
}

static fx_status pool_shape(fx_call *call) {
    const fx_sliding *sliding = &((const fx_pool_attributes *)call->attributes)->sliding;
    const fx_shape *input = fx_input_shape(call, 0), *filter = call->input_count > 1 ? fx_input_shape(call, 1) : NULL;
    fx_shape shape;
    FX_TRY(fx_slide(call, sliding, input, filter ? filter->dims : sliding->taps, &shape));
    if (filter && !fx_merge_size(call, &shape.dims[shape.rank - 1], filter->dims[filter->rank - 1]))
        return fx_reject("the input %s and the filter %s differ in their channels", FX_SHAPE(input), FX_SHAPE(filter));
    return fx_set_output(call, 0, &shape);
}

static fx_value *pool_gradient(fx_builder *b, fx_backward *back, int input) {
    const fx_pool_attributes *attributes = back->node->attributes;
    if (attributes->operation == FX_WINDOW_MEAN)
        return op_transposed_mean_pool(b, back->given[0], fx_recall_shape(back, 0), &attributes->sliding);
    if (attributes->operation == FX_WINDOW_MAX_PLUS)
        return fx_dilation_gradient(b, back, input);
    fx_value *x = fx_recall_input(back, 0);
    return op_unpool(b, x, op_max_pool_positions(b, x, &attributes->sliding, true), back->given[0]);
}

const fx_op fx_op_pool = {.name = "pool",
                          .attribute_size = sizeof(fx_pool_attributes),
                          .plan_size = sizeof(fx_window),
                          .shape = pool_shape,
                          .gradient = pool_gradient};

static fx_value *emit_pool(fx_builder *b, fx_window_operation operation, fx_value *x, fx_value *filter,
                           const fx_sliding *sliding) {
    fx_dtype compute = fx_compute_dtype(x->dtype);
    if (!fx_is_float(x->dtype) && (!fx_is_integer(x->dtype) || operation == FX_WINDOW_MEAN))
        fx_refuse_dtype(b, x->dtype);
    fx_check_sliding(b, sliding, !filter);
    fx_pool_attributes attributes = {*sliding, operation, 0};
    if (operation != FX_WINDOW_MEAN) {
        int64_t lowest;
        fx_dtype_extreme(x->dtype, false, &lowest);
        fx_convert_element(b, &attributes.initial, compute, &lowest, x->dtype);
    }
    fx_value *inputs[2] = {op_widen(b, op_ensure_rank(b, x, (int)sliding->axes + 2))};
    if (filter)
        inputs[1] = op_widen(b, op_ensure_rank(b, filter, (int)sliding->axes + 1));
    return op_cast(b, fx_emit(b, &fx_op_pool, &attributes, compute, filter ? 2 : 1, inputs), x->dtype);
}

fx_value *op_mean_pool(fx_builder *b, fx_value *x, const fx_sliding *sliding) {
    return emit_pool(b, FX_WINDOW_MEAN, x, NULL, sliding);
}

fx_value *op_max_pool(fx_builder *b, fx_value *x, const fx_sliding *sliding) {
    return emit_pool(b, FX_WINDOW_MAX, x, NULL, sliding);
}

fx_value *op_dilate(fx_builder *b, fx_value *x, fx_value *filter, const fx_sliding *sliding) {
    fx_expect_dtype(b, filter, x->dtype);
    return emit_pool(b, FX_WINDOW_MAX_PLUS, x, filter, sliding);
}
