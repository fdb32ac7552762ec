/* Cutting an image into the patches under a window, and adding patches back up, which transposes a convolution. */
#include "ops/gradient/backward.h"
#include "ops/image.h"
#include "ops/index.h"
#include "ops/product.h"
#include "ops/window/primitives.h"

/* The second input is the window's size. */
static fx_status patches_shape(fx_call *call) {
    const fx_sliding *sliding = call->attributes;
    fx_shape shape, window = {(int)sliding->axes};
    FX_TRY(fx_input_vector(call, 1, window.rank, "the window's size", window.dims));
    FX_TRY(fx_slide(call, sliding, fx_input_shape(call, 0), window.dims, &shape));
    fx_dim channels = shape.dims[--shape.rank], taps = fx_shape_count(&window);
    if (!call->node && taps == FX_DIM_NONE)
        return fx_reject("its window has too many taps");
    fx_shape_append(&shape, taps);
    fx_shape_append(&shape, channels);
    return fx_set_output(call, 0, &shape);
}

static fx_value *patches_gradient(fx_builder *b, fx_backward *back, int input) {
    fx_value *given = back->given[0];
    given = op_reshape(b, given,
                       FX_VALUES(op_leading_sizes(b, given, -2), fx_recall_input(back, 1), op_size(b, given, -1)));
    fx_value *sums = op_add_patches(b, op_widen(b, given), fx_recall_shape(back, 0), back->node->attributes);
    return op_cast(b, sums, given->dtype);
}

const fx_op fx_op_patches = {.name = "patches",
                             .attribute_size = sizeof(fx_sliding),
                             .plan_size = sizeof(fx_window),
                             .shape = patches_shape,
                             .gradient = patches_gradient};

fx_value *op_patches(fx_builder *b, fx_value *x, const fx_sliding *sliding) {
    if (!fx_is_numeric(x->dtype))
        fx_refuse_dtype(b, x->dtype);
    fx_check_sliding(b, sliding, true);
    x = op_ensure_rank(b, x, (int)sliding->axes + 2);
    return fx_emit(b, &fx_op_patches, sliding, x->dtype,
                   FX_VALUES(x, fx_integers(b, (int)sliding->axes, sliding->taps)));
}

/* The patches are [count, spatial axes..., the window's axes..., channels]. The second input is the image's shape. */
static fx_status add_patches_shape(fx_call *call) {
    const fx_sliding *sliding = call->attributes;
    const fx_shape *given = fx_input_shape(call, 0);
    const int axes = (int)sliding->axes;
    fx_shape image = {axes + 2}, expected;
    FX_TRY(fx_input_vector(call, 1, image.rank, "the output's shape", image.dims));
    for (int axis = 0; axis < image.rank; axis++)
        if (!fx_require_at_least(call, image.dims[axis], 0) ||
            (fx_dim_is_number(image.dims[axis]) && image.dims[axis] > FX_MAX_AXIS))
            return fx_reject("the output cannot have the shape %s", FX_SHAPE(&image));
    FX_TRY(fx_slide(call, sliding, &image, given->dims + axes + 1, &expected));
    fx_shape input = {0};
    fx_shape_extend(&input, given, 0, axes + 1);
    expected.rank--;
    if (!fx_merge_axes(call, &expected, 0, &input, 0, input.rank))
        return fx_reject("an output of %s needs an input that begins %s, not %s", FX_SHAPE(&image), FX_SHAPE(&expected),
                         FX_SHAPE(&input));
    if (!fx_merge_size(call, &image.dims[axes + 1], given->dims[given->rank - 1]))
        return fx_reject("the filter gives %s channels, but the output is %s", FX_DIM(given->dims[given->rank - 1]),
                         FX_SHAPE(&image));
    image.dims[0] = input.dims[0];
    return fx_set_output(call, 0, &image);
}

static fx_value *add_patches_gradient(fx_builder *b, fx_backward *back, int input) {
    const fx_sliding *sliding = back->node->attributes;
    fx_value *given = back->given[0], *shape = fx_recall_shape(back, 0);
    fx_value *window = op_slice_axis(b, shape, 0, fx_integer(b, sliding->axes + 1), fx_integer(b, -1));
    return op_reshape(b, fx_emit(b, &fx_op_patches, sliding, given->dtype, FX_VALUES(given, window)), FX_VALUES(shape));
}

const fx_op fx_op_add_patches = {.name = "add_patches",
                                 .attribute_size = sizeof(fx_sliding),
                                 .plan_size = sizeof(fx_window),
                                 .shape = add_patches_shape,
                                 .gradient = add_patches_gradient};

fx_value *op_add_patches(fx_builder *b, fx_value *windows, fx_value *sizes, const fx_sliding *sliding) {
    fx_check_sliding(b, sliding, false);
    if (!fx_is_float(windows->dtype) && !fx_is_integer(windows->dtype))
        fx_refuse_dtype(b, windows->dtype);
    windows = op_ensure_rank(b, windows, 2 * (int)sliding->axes + 2);
    return fx_emit(b, &fx_op_add_patches, sliding, windows->dtype, FX_VALUES(windows, sizes));
}

static fx_value *leading_count(fx_builder *b, fx_value *x, int end) {
    return op_count(b, x, (fx_axes){end, {0, 1, 2, 3}}, FX_INT64);
}

static fx_value *swap_leading(fx_builder *b, fx_value *x, fx_value *first, fx_value *second, fx_value *third) {
    return op_transpose(b, op_reshape(b, x, FX_VALUES(first, second, third)), (fx_axes){3, {1, 0, 2}});
}

/* Each pixel of y times the filter, flat. With no groups given, there is one. */
static fx_value *weigh_pixels(fx_builder *b, fx_value *y, fx_value *filter, int axes, fx_value *groups) {
    fx_value *rows = leading_count(b, filter, axes + 1), *outputs = op_size(b, filter, -1);
    if (!groups)
        return op_matmul(b, y, op_reshape(b, filter, FX_VALUES(rows, outputs)), false, true);
    fx_value *pixels = leading_count(b, y, axes + 1), *each = op_div(b, outputs, groups);
    fx_value *products = op_matmul(b, swap_leading(b, y, pixels, groups, each),
                                   swap_leading(b, filter, rows, groups, each), false, true);
    return swap_leading(b, products, groups, op_mul(b, pixels, leading_count(b, filter, axes)),
                        op_size(b, filter, axes));
}

/* With no strides, the transpose is a convolution by the mirrored filter, which needs no memory for patches. False if
 * it is not. */
static bool mirror_sliding(const fx_sliding *sliding, const fx_shape *filter, fx_sliding *mirrored) {
    *mirrored = *sliding;
    mirrored->padding = FX_PADDING_EXPLICIT;
    for (int i = 0; i < sliding->axes; i++) {
        if (sliding->strides[i] != 1 || filter->rank < 0 || filter->dims[i] > INT32_MAX)
            return false;
        int64_t overlap = (filter->dims[i] - 1) * sliding->dilations[i];
        bool same = sliding->padding == FX_PADDING_SAME;
        mirrored->before[i] = overlap - (same ? overlap / 2 : sliding->before[i]);
        mirrored->after[i] = same ? overlap / 2 : overlap - sliding->after[i];
        if (mirrored->before[i] < 0 || mirrored->after[i] < 0 || overlap > INT32_MAX)
            return false;
    }
    return true;
}

static fx_value *mirror_filter(fx_builder *b, fx_value *filter, int axes) {
    fx_value *taps = leading_count(b, filter, axes), *inputs = op_size(b, filter, -2),
             *outputs = op_size(b, filter, -1);
    fx_value *back = fx_integer(b, -1), *flat = op_reshape(b, filter, FX_VALUES(taps, inputs, outputs));
    flat = op_transpose(b, op_gather(b, flat, op_range(b, op_add(b, taps, back), back, back), 0, 0),
                        (fx_axes){3, {0, 2, 1}});
    return op_reshape(b, flat, FX_VALUES(op_leading_sizes(b, filter, axes), outputs, inputs));
}

fx_value *op_transposed_convolution(fx_builder *b, fx_value *y, fx_value *filter, fx_value *sizes,
                                    const fx_sliding *sliding) {
    const int axes = (int)sliding->axes, rank = axes + 2;
    const fx_dtype dtype = y->dtype;
    fx_check_sliding(b, sliding, false);
    fx_expect_dtype(b, filter, dtype);
    sizes = op_ensure_shape(b, op_int64(b, sizes), &(fx_shape){1, {rank}});
    filter = op_widen(b, op_ensure_rank(b, filter, rank));
    y = op_widen(b, op_ensure_size(b, op_ensure_rank(b, y, rank), -1, op_size(b, filter, -1)));

    fx_value *one = fx_integer(b, 1), *group = op_size(b, filter, axes);
    fx_value *groups =
        op_maximum(b, op_div(b, op_take(b, sizes, 0, fx_integer(b, -1)), op_maximum(b, group, one)), one);
    bool grouped = !groups->constant || fx_tensor_integer(groups->constant, 0) > 1;
    fx_sliding mirrored;
    if (!grouped && mirror_sliding(sliding, &filter->shape, &mirrored)) {
        fx_value *x = op_convolution(b, y, mirror_filter(b, filter, axes), &mirrored);
        for (int axis = 0; axis < rank; axis++)
            x = op_ensure_size(b, x, axis, op_take(b, sizes, 0, fx_integer(b, axis)));
        return op_cast(b, x, dtype);
    }
    fx_value *weighed = op_reshape(
        b, weigh_pixels(b, y, filter, axes, grouped ? groups : NULL),
        FX_VALUES(op_leading_sizes(b, y, axes + 1), op_leading_sizes(b, filter, axes), op_mul(b, groups, group)));
    return op_cast(b, op_add_patches(b, weighed, sizes, sliding), dtype);
}

fx_value *op_convolution_filter(fx_builder *b, fx_value *x, fx_value *y, fx_value *sizes, const fx_sliding *sliding) {
    const int axes = (int)sliding->axes, rank = axes + 2;
    const fx_dtype dtype = x->dtype;
    fx_check_sliding(b, sliding, false);
    fx_expect_dtype(b, y, dtype);
    if (!fx_is_float(dtype))
        fx_refuse_dtype(b, dtype);
    sizes = op_ensure_shape(b, op_int64(b, sizes), &(fx_shape){1, {rank}});
    fx_value *group = op_take(b, sizes, 0, fx_integer(b, -2)), *outputs = op_take(b, sizes, 0, fx_integer(b, -1));
    x = op_widen(b, op_ensure_rank(b, x, rank));
    x = fx_emit(b, &fx_op_patches, sliding, x->dtype,
                FX_VALUES(x, op_slice_axis(b, sizes, 0, NULL, fx_integer(b, axes))));
    y = op_widen(b, op_ensure_rank(b, y, rank));
    for (int axis = 0; axis < rank; axis++)
        y = op_ensure_size(b, y, axis, axis <= axes ? op_size(b, x, axis) : outputs);

    fx_value *one = fx_integer(b, 1),
             *groups = op_maximum(b, op_div(b, op_size(b, x, -1), op_maximum(b, group, one)), one);
    fx_value *pixels = leading_count(b, y, axes + 1), *taps = op_size(b, x, -2), *each = op_div(b, outputs, groups),
             *sums;
    x = op_reshape(b, x, FX_VALUES(pixels, taps, groups, group));
    if (x->shape.rank > 0 && x->shape.dims[3] == 1 && x->shape.dims[2] != 1) {
        /* Depthwise, where the matrices would be single columns. */
        y = op_reshape(b, y, FX_VALUES(pixels, one, groups, each));
        sums = op_reduce(b, FX_SUM, op_mul(b, x, y), fx_one_axis(0), false);
    } else {
        fx_value *rows = op_mul(b, taps, group);
        x = op_reshape(b, op_transpose(b, x, (fx_axes){4, {2, 0, 1, 3}}), FX_VALUES(groups, pixels, rows));
        sums =
            swap_leading(b, op_matmul(b, x, swap_leading(b, y, pixels, groups, each), true, false), groups, rows, each);
    }
    return op_cast(b, op_reshape(b, sums, FX_VALUES(sizes)), dtype);
}
