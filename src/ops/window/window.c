/* Convolution and pooling. */
#include <inttypes.h>

#include "ops/gradient/backward.h"
#include "ops/index.h"
#include "ops/product.h"
#include "ops/shape.h"

fx_status fx_slide(fx_call *call, const fx_sliding *sliding, const fx_shape *image, const fx_dim *taps, fx_shape *shape,
                   fx_window *window) {
    static const fx_window_axis single = {1, 1, 1, 1, 1, 0};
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

typedef struct {
    fx_product_plan common;
    fx_window window;
    bool depthwise, direct;
    fx_filter filter;
} convolution_plan;

/* Each channel is a group with one output. That is a window of its own kind, and no product of matrices. */
static bool is_depthwise(const fx_shape *input, const fx_shape *filter) {
    int last = input->rank - 1;
    return filter->dims[last - 1] == 1 && filter->dims[last] == input->dims[last] && input->dims[last] > 1;
}

static fx_weights weights_of(const fx_shape *filter, int64_t groups) {
    int64_t outputs = filter->dims[filter->rank - 1];
    return (fx_weights){
        NULL, groups, fx_shape_product(filter, 0, filter->rank - 1), outputs / groups, outputs / groups, outputs, 1};
}

bool fx_direct_filter(const fx_shape *input, const fx_tensor *weights, const fx_sliding *sliding, fx_filter *filter) {
    enum { LARGEST_MARGINS = 1 << 14 }; /* since the padding is written out */
    const int last = (int)sliding->axes + 1;
    const fx_dim *sizes = weights->shape.dims;
    if (weights->dtype != FX_FLOAT32 || sliding->axes > 2 || input->rank != last + 1 || !weights->count)
        return false;
    *filter = (fx_filter){weights->data,
                          last > 2 ? sizes[0] : 1,
                          sizes[last - 2],
                          sizes[last - 1],
                          sizes[last],
                          is_depthwise(input, &weights->shape),
                          sliding->dilations[last - 2] > 1,
                          true};
    double margins = 1;
    for (int i = 0; i < sliding->axes; i++) {
        filter->dense &= sliding->strides[i] == 1 && sliding->dilations[i] == 1;
        margins *= 1 + (sliding->padding == FX_PADDING_SAME ? (double)(sizes[i] - 1) * (double)sliding->dilations[i]
                                                            : (double)(sliding->before[i] + sliding->after[i]));
    }
    bool one_group = input->dims[last] == filter->channels || !fx_dim_is_number(input->dims[last]);
    return (one_group || filter->depthwise) && margins <= LARGEST_MARGINS;
}

bool fx_convolution_weights(const fx_node *node, fx_weights *weights) {
    const fx_shape *input = &node->inputs[0]->shape, *filter = &node->inputs[1]->constant->shape;
    const fx_convolution_attributes *attributes = node->attributes;
    if (node->outputs[0]->unreachable || attributes->layer || !fx_dim_is_number(input->dims[input->rank - 1]) ||
        is_depthwise(input, filter))
        return false;
    *weights = weights_of(filter, input->dims[input->rank - 1] / filter->dims[filter->rank - 2]);
    return true;
}

/* A layer that joins its input has the first part as the first input, and the others from the third on. */
static fx_status join_parts(fx_call *call, fx_shape *joined) {
    const int last = joined->rank - 1;
    for (int i = 2; i < call->input_count; i++) {
        const fx_shape *part = fx_input_shape(call, i);
        if (part->rank != joined->rank || !fx_merge_axes(call, joined, 0, part, 0, last))
            return fx_reject("cannot join %s and %s along axis %d", FX_SHAPE(fx_input_shape(call, 0)), FX_SHAPE(part),
                             last);
        joined->dims[last] = fx_dim_add(joined->dims[last], part->dims[last]);
    }
    if (!fx_require_equal(call, joined->dims[last], fx_input_shape(call, 1)->dims[last - 1]))
        return fx_reject("the channels of the input %s do not suit the filter %s", FX_SHAPE(joined),
                         FX_SHAPE(fx_input_shape(call, 1)));
    return FX_OK;
}

static fx_status convolution_shape(fx_call *call) {
    const fx_convolution_attributes *attributes = call->attributes;
    const fx_sliding *sliding = &attributes->sliding;
    fx_shape joined = *fx_input_shape(call, 0);
    if (attributes->layer && attributes->layer->joins)
        FX_TRY(join_parts(call, &joined));
    const fx_shape *input = &joined, *filter = fx_input_shape(call, 1);
    convolution_plan *plan = call->plan;
    int last = input->rank - 1;
    fx_dim channels = input->dims[last], group = filter->dims[last - 1], outputs = filter->dims[last];
    /* People read a known filter on unknown channels as one group. */
    bool single = call->node && !fx_dim_is_number(channels) && fx_dims_are_numbers(group, outputs) &&
                  fx_infer_assume(call, fx_dim_equal(channels, group));
    fx_dim groups = single ? 1 : fx_dim_div(channels, group);
    if (!fx_require_at_least(call, group, 1) || !fx_require_equal(call, channels, fx_dim_mul(groups, group)) ||
        !fx_require_at_least(call, groups, 1) || !fx_require_equal(call, fx_dim_mod(outputs, groups), 0))
        return fx_reject("the channels of the input %s do not suit the filter %s", FX_SHAPE(input), FX_SHAPE(filter));
    fx_shape shape;
    FX_TRY(fx_slide(call, sliding, input, filter->dims, &shape, &plan->window));
    shape.dims[last] = outputs;
    FX_TRY(fx_product_output(call, &shape));
    if (!call->node) {
        plan->common.product = (fx_product){.b = weights_of(filter, groups)};
        plan->depthwise = is_depthwise(input, filter);
        plan->direct = fx_direct_filter(input, call->inputs[1], sliding, &plan->filter) &&
                       (!attributes->layer || attributes->layer->channels == channels);
        fx_convolution_plan(&plan->common.product, &plan->window);
    }
    return FX_OK;
}

static fx_window_job job_of(const fx_call *call, const fx_window *window, const void *initial) {
    return (fx_window_job){window,
                           call->outputs[0]->dtype,
                           call->outputs[0]->data,
                           call->inputs[0]->data,
                           call->input_count > 1 ? call->inputs[1]->data : NULL,
                           initial};
}

/* For the dtypes, ranks and groups that fx_convolve does not take. */
static fx_status convolve_generally(fx_call *call, const fx_map_job *epilogue) {
    static const int64_t zero = 0;
    const convolution_plan *plan = call->plan;
    fx_window_job job = job_of(call, &plan->window, &zero);
    if (plan->depthwise) {
        job.epilogue = epilogue;
        fx_window_run(&job, FX_WINDOW_WEIGHTED_SUM, call->runtime->threads);
        return FX_OK;
    }
    fx_product product = plan->common.product;
    product.dtype = job.dtype;
    product.a = job.in;
    product.b.data = job.weights;
    product.packed = ((const fx_product_extras *)call->attributes)->packed;
    product.c = job.out;
    product.epilogue = epilogue;
    return fx_product_run(&product, call->runtime->threads, &call->runtime->pool);
}

static fx_status convolution_run(fx_call *call) {
    static const fx_layer plain = {0};
    const convolution_plan *plan = call->plan;
    const fx_convolution_attributes *attributes = call->attributes;
    const fx_fused *fused = attributes->extras.epilogue;
    const fx_layer *layer = attributes->layer;
    const fx_tensor *out = call->outputs[0];
    if (!out->count)
        return FX_OK;
    fx_map_job epilogue = {fused ? &fused->program : NULL, &plan->common.layout, {out->data}, out->data};
    for (int i = 2; fused && i < call->input_count; i++)
        epilogue.inputs[i - 1] = call->inputs[i]->data;
    if (plan->direct) {
        fx_convolution job = {&plan->window,         plan->filter, layer ? layer : &plain,
                              call->inputs[0]->data, out->data,    fused ? &epilogue : NULL};
        job.filter.data = call->inputs[1]->data;
        fx_input_part parts[FX_MOST_PARTS];
        for (int i = 0; i < (layer && layer->joins ? call->input_count - 1 : 1); i++) {
            const fx_tensor *part = call->inputs[i ? i + 1 : 0];
            parts[i] = (fx_input_part){part->data, part->shape.dims[part->shape.rank - 1]};
        }
        job.parts = parts;
        return fx_convolve(&job, call->runtime->threads, &call->runtime->pool);
    }
    FX_TRY(convolve_generally(call, fused && !layer ? &epilogue : NULL));
    if (layer) { /* which was made for one group, and the input has several */
        int64_t outputs = plan->filter.outputs;
        fx_chosen_kernels()->convolutions->finish(out->data, outputs, out->data, out->count / outputs, outputs,
                                                  &layer->after);
        if (fused)
            fx_map_run(&epilogue, out->count, call->runtime->threads);
    }
    return FX_OK;
}

static fx_value *convolution_gradient(fx_builder *b, fx_backward *back, int input) {
    const fx_sliding *sliding = &((const fx_convolution_attributes *)back->node->attributes)->sliding;
    fx_value *other = fx_recall_input(back, !input), *sizes = fx_recall_shape(back, input);
    return input ? op_convolution_filter(b, other, back->given[0], sizes, sliding)
                 : op_transposed_convolution(b, back->given[0], other, sizes, sliding);
}

const fx_op fx_op_convolution = {"convolution",
                                 0,
                                 sizeof(fx_convolution_attributes),
                                 sizeof(convolution_plan),
                                 convolution_shape,
                                 convolution_run,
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
    fx_value *each_output = op_range(b, fx_integer(b, 0), fx_integer(b, outputs), fx_integer(b, 1));
    return op_gather(b, x, op_div(b, each_output, fx_integer(b, outputs / channels)), last, 0);
}

fx_value *op_convolution(fx_builder *b, fx_value *x, fx_value *filter, const fx_sliding *sliding) {
    int rank = (int)sliding->axes + 2;
    fx_check_sliding(b, sliding, false);
    if (fx_is_complex(x->dtype))
        fx_refuse_dtype(b, x->dtype);
    filter = op_ensure_rank(b, filter, rank);
    x = repeat_channels(b, op_ensure_rank(b, x, rank), &filter->shape);
    return fx_emit_product(b, &fx_op_convolution, &(fx_convolution_attributes){{0}, *sliding}, x, filter);
}

static fx_status pool_shape(fx_call *call) {
    const fx_sliding *sliding = &((const fx_pool_attributes *)call->attributes)->sliding;
    const fx_shape *input = fx_input_shape(call, 0), *filter = call->input_count > 1 ? fx_input_shape(call, 1) : NULL;
    fx_shape shape;
    FX_TRY(fx_slide(call, sliding, input, filter ? filter->dims : sliding->taps, &shape, call->plan));
    if (filter && !fx_merge_size(call, &shape.dims[shape.rank - 1], filter->dims[filter->rank - 1]))
        return fx_reject("the input %s and the filter %s differ in their channels", FX_SHAPE(input), FX_SHAPE(filter));
    return fx_set_output(call, 0, &shape);
}

static fx_status pool_run(fx_call *call) {
    const fx_pool_attributes *attributes = call->attributes;
    fx_window_job job = job_of(call, call->plan, &attributes->initial);
    if (call->outputs[0]->count)
        fx_window_run(&job, (fx_window_operation)attributes->operation, call->runtime->threads);
    return FX_OK;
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

const fx_op fx_op_pool = {"pool",     0,        sizeof(fx_pool_attributes), sizeof(fx_window),
                          pool_shape, pool_run, .gradient = pool_gradient};

static fx_value *emit_pool(fx_builder *b, fx_window_operation operation, fx_value *x, fx_value *filter,
                           const fx_sliding *sliding) {
    fx_dtype compute = fx_compute_dtype(x->dtype);
    if (!fx_chosen_kernels()->images->window(operation, compute))
        fx_refuse_dtype(b, x->dtype);
    fx_check_sliding(b, sliding, !filter);
    fx_pool_attributes attributes = {*sliding, operation, 0};
    if (operation != FX_WINDOW_MEAN) {
        int64_t lowest;
        fx_dtype_extreme(x->dtype, false, &lowest);
        fx_convert(&attributes.initial, compute, &lowest, x->dtype, 1);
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
