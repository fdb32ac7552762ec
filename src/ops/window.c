/* Convolution and pooling. */
#include "kernel/reduce.h"
#include "ops/product.h"
#include "ops/shape.h"

/* Gives the shape its spatial sizes, and at run time fills in the window. */
static fx_status slide(fx_call *call, const fx_sliding *sliding, const fx_dim *taps, fx_shape *shape,
                       fx_window *window) {
    const fx_shape *input = fx_input_shape(call, 0);
    int count = (int)sliding->axes;
    *shape = *input;
    *window = (fx_window){input->dims[0], input->dims[count + 1], {{1, 1, 1, 1, 1, 0}, {1, 1, 1, 1, 1, 0}}};
    for (int i = 0; i < count; i++) {
        fx_dim size = input->dims[i + 1], stride = sliding->strides[i], before = sliding->before[i], output;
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
            return fx_reject("a window of %s does not fit on axis %d of %s", FX_DIM(reach), i + 1, FX_SHAPE(input));
        shape->dims[i + 1] = output;
        window->axes[FX_WINDOW_AXES - count + i] =
            (struct fx_window_axis){size, output, taps[i], stride, sliding->dilations[i], before};
    }
    return FX_OK;
}

static void check_sliding(fx_builder *b, const fx_sliding *sliding) {
    for (int i = 0; i < sliding->axes; i++) {
        int64_t amounts[] = {sliding->strides[i] - 1, sliding->dilations[i] - 1, sliding->before[i], sliding->after[i]};
        for (size_t k = 0; k < FX_COUNT(amounts); k++)
            if (amounts[k] < 0 || amounts[k] > INT32_MAX)
                fx_build_fail(b, FX_INVALID_MODEL, "a stride, dilation or padding is out of range");
    }
}

typedef struct {
    fx_product_extras extras;
    fx_sliding sliding;
} convolution_attributes;

typedef struct {
    fx_product_plan common;
    fx_window window;
} convolution_plan;

static fx_weights weights_of(const fx_shape *filter, int64_t groups) {
    int64_t outputs = filter->dims[filter->rank - 1];
    return (fx_weights){
        NULL, groups, fx_shape_product(filter, 0, filter->rank - 1), outputs / groups, outputs / groups, outputs, 1};
}

bool fx_convolution_weights(const fx_node *node, fx_weights *weights) {
    const fx_shape *input = &node->inputs[0]->shape, *filter = &node->inputs[1]->constant->shape;
    if (node->outputs[0]->unreachable || !fx_dim_is_number(input->dims[input->rank - 1]))
        return false;
    *weights = weights_of(filter, input->dims[input->rank - 1] / filter->dims[filter->rank - 2]);
    return true;
}

static fx_status convolution_shape(fx_call *call) {
    const fx_sliding *sliding = &((const convolution_attributes *)call->attributes)->sliding;
    const fx_shape *input = fx_input_shape(call, 0), *filter = fx_input_shape(call, 1);
    convolution_plan *plan = call->plan;
    int last = input->rank - 1;
    fx_dim channels = input->dims[last], group = filter->dims[last - 1], outputs = filter->dims[last];
    fx_dim groups = fx_dim_div(channels, group);
    if (!fx_require_at_least(call, group, 1) || !fx_require_equal(call, channels, fx_dim_mul(groups, group)) ||
        !fx_require_at_least(call, groups, 1) || !fx_require_equal(call, fx_dim_mod(outputs, groups), 0))
        return fx_reject("the channels of the input %s do not suit the filter %s", FX_SHAPE(input), FX_SHAPE(filter));
    fx_shape shape;
    FX_TRY(slide(call, sliding, filter->dims, &shape, &plan->window));
    shape.dims[last] = outputs;
    FX_TRY(fx_product_output(call, &shape));
    if (!call->node) {
        plan->common.product = (fx_product){.b = weights_of(filter, groups)};
        fx_convolution_plan(&plan->common.product, &plan->window);
    }
    return FX_OK;
}

const fx_op fx_op_convolution = {
    "convolution", 0, sizeof(convolution_attributes), sizeof(convolution_plan), convolution_shape, fx_product_op_run};

fx_value *op_convolution(fx_builder *b, fx_value *x, fx_value *filter, const fx_sliding *sliding) {
    int rank = (int)sliding->axes + 2;
    check_sliding(b, sliding);
    return fx_emit_product(b, &fx_op_convolution, &(convolution_attributes){{0}, *sliding}, op_ensure_rank(b, x, rank),
                           op_ensure_rank(b, filter, rank));
}

typedef struct {
    fx_sliding sliding;
    fx_loop combine;
    double initial;
} pool_attributes;

static fx_status pool_shape(fx_call *call) {
    const fx_sliding *sliding = &((const pool_attributes *)call->attributes)->sliding;
    fx_shape shape;
    FX_TRY(slide(call, sliding, sliding->taps, &shape, call->plan));
    return fx_set_output(call, 0, &shape);
}

static fx_status pool_run(fx_call *call) {
    const pool_attributes *attributes = call->attributes;
    fx_pool_run(call->plan, attributes->combine, fx_element_size(call->inputs[0]), &attributes->initial,
                call->outputs[0]->data, call->inputs[0]->data, call->runtime->threads);
    return FX_OK;
}

static const fx_op pool = {"pool", 0, sizeof(pool_attributes), sizeof(fx_window), pool_shape, pool_run};

fx_value *op_pool(fx_builder *b, fx_reduction reduction, fx_value *x, const fx_sliding *sliding) {
    fx_dtype compute = fx_compute_dtype(x->dtype);
    pool_attributes attributes = {*sliding,
                                  fx_chosen_kernels()->loop(reduction == FX_SUM ? FX_ADD : FX_MAXIMUM, compute), 0};
    if (!attributes.combine || fx_is_complex(compute))
        fx_refuse_dtype(b, x->dtype);
    check_sliding(b, sliding);
    for (int i = 0; i < sliding->axes; i++)
        if (sliding->taps[i] < 1 || sliding->taps[i] > INT32_MAX || sliding->dilations[i] != 1)
            fx_build_fail(b, FX_INVALID_MODEL, "its window's size is out of range");
    fx_reduction_identity(reduction, compute, &attributes.initial);
    return op_cast(
        b,
        fx_emit(b, &pool, &attributes, compute, FX_VALUES(op_widen(b, op_ensure_rank(b, x, (int)sliding->axes + 2)))),
        x->dtype);
}
