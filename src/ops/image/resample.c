/* Resizing, cropping and projecting images. */
#include "ops/gradient/backward.h"
#include "ops/image/primitives.h"
#include "ops/index.h"
#include "ops/product.h"

static bool sides_fit(fx_call *call, const fx_shape *shape, fx_dim least) {
    for (int axis = 1; axis <= 2; axis++)
        if (!fx_require_at_least(call, shape->dims[axis], least) ||
            (fx_dim_is_number(shape->dims[axis]) && shape->dims[axis] > INT32_MAX))
            return false;
    return true;
}

/* `least` is the smallest height or width that the input may have. */
static fx_status resampled_shape(fx_call *call, fx_dim least, fx_shape *shape) {
    *shape = *fx_input_shape(call, 0);
    if (!sides_fit(call, shape, least))
        return fx_reject("it cannot sample images of %s", FX_SHAPE(shape));
    FX_TRY(fx_input_vector(call, 1, 2, "the size", shape->dims + 1));
    if (!sides_fit(call, shape, 1))
        return fx_reject("it cannot make images of %s by %s", FX_DIM(shape->dims[1]), FX_DIM(shape->dims[2]));
    return FX_OK;
}

static fx_value *image_input(fx_builder *b, fx_value *x, bool only_moved) {
    if (!fx_is_integer(x->dtype) && !fx_is_float(x->dtype))
        fx_refuse_dtype(b, x->dtype);
    return op_cast(b, op_ensure_rank(b, x, 4), only_moved ? x->dtype : FX_FLOAT32);
}

static fx_value *floats_of_shape(fx_builder *b, fx_value *x, fx_shape shape) {
    fx_expect_dtype(b, x, FX_FLOAT32);
    return op_ensure_shape(b, x, &shape);
}

static fx_value *size_input(fx_builder *b, fx_value *size) {
    fx_expect_index(b, size);
    return op_ensure_rank(b, size, 1);
}

static fx_status resize_shape(fx_call *call) {
    fx_shape shape;
    FX_TRY(resampled_shape(call, 1, &shape));
    return fx_set_output(call, 0, &shape);
}

/* Resizing an identity matrix gives the matrix for one axis. `scale` and `shift` are NULL unless it is filtered. */
static fx_value *transposed_resize(fx_builder *b, fx_value *y, fx_value *size, const fx_resizing *how, fx_value *scale,
                                   fx_value *shift) {
    fx_value **sides = op_unstack(b, op_int64(b, size_input(b, size)), 0, 2), *one = fx_integer(b, 1);
    fx_value *x = op_cast(b, image_input(b, y, true), y->dtype == FX_FLOAT32 ? FX_FLOAT32 : FX_FLOAT64);
    for (int i = 0; i < 2; i++) {
        fx_value *pixels = op_positions(b, sides[i]), *resized = op_size(b, x, i + 1);
        fx_value *identity = op_equal(b, op_reshape(b, pixels, FX_VALUES(one, sides[i], one, one)), pixels);
        fx_value *inputs[4] = {op_cast(b, identity, FX_FLOAT32),
                               size_input(b, op_stack(b, 0, FX_VALUES(resized, one)))};
        if (scale) {
            inputs[2] = op_stack(b, 0, FX_VALUES(op_take(b, scale, 0, fx_integer(b, i)), op_like(b, scale, 1)));
            inputs[3] = op_stack(b, 0, FX_VALUES(op_take(b, shift, 0, fx_integer(b, i)), op_like(b, shift, 0)));
        }
        fx_value *matrix = fx_emit(b, &fx_op_resize, how, FX_FLOAT32, scale ? 4 : 2, inputs);
        matrix = op_cast(b, op_reshape(b, matrix, FX_VALUES(resized, sides[i])), x->dtype);
        x = op_einsum(b, i ? "nhwc,wx->nhxc" : "nhwc,hy->nywc", FX_VALUES(x, matrix));
    }
    return op_cast(b, x, y->dtype);
}

static fx_value *resize_gradient(fx_builder *b, fx_backward *back, int input) {
    const bool filtered = back->node->input_count > 2;
    if (input)
        fx_refuse_gradient(b, "the scale or shift of a resize");
    fx_value *size = op_stack(b, 0, FX_VALUES(fx_recall_size(back, 0, 1), fx_recall_size(back, 0, 2)));
    return transposed_resize(b, back->given[0], size, back->node->attributes,
                             filtered ? fx_recall_input(back, 2) : NULL, filtered ? fx_recall_input(back, 3) : NULL);
}

const fx_op fx_op_resize = {
    .name = "resize", .attribute_size = sizeof(fx_resizing), .shape = resize_shape, .gradient = resize_gradient};

fx_value *op_resize(fx_builder *b, fx_value *x, fx_value *size, fx_resize_method method, fx_corners corners) {
    x = image_input(b, x, method == FX_RESIZE_NEAREST);
    return fx_emit(b, &fx_op_resize, &(fx_resizing){method, corners}, x->dtype, FX_VALUES(x, size_input(b, size)));
}

fx_value *op_transposed_resize(fx_builder *b, fx_value *y, fx_value *size, fx_resize_method method,
                               fx_corners corners) {
    return transposed_resize(b, y, size, &(fx_resizing){method, corners}, NULL, NULL);
}

fx_value *op_filtered_resize(fx_builder *b, fx_value *x, fx_value *size, fx_value *scale, fx_value *shift,
                             fx_resize_filter filter, bool antialias) {
    const fx_shape pair = {1, {2}};
    x = image_input(b, x, false);
    scale = floats_of_shape(b, scale, pair);
    shift = floats_of_shape(b, shift, pair);
    return fx_emit(b, &fx_op_resize, &(fx_resizing){FX_RESIZE_FILTERED, FX_CORNERS_HALF_PIXEL, filter, antialias},
                   FX_FLOAT32, FX_VALUES(x, size_input(b, size), scale, shift));
}

static fx_status crop_shape(fx_call *call) {
    const fx_shape *boxes = fx_input_shape(call, 2), *sources = fx_input_shape(call, 3);
    fx_shape shape;
    FX_TRY(resampled_shape(call, 1, &shape));
    shape.dims[0] = boxes->dims[0];
    if (!fx_merge_size(call, &shape.dims[0], sources->dims[0]))
        return fx_reject("it has %s boxes, but %s box indices", FX_DIM(boxes->dims[0]), FX_DIM(sources->dims[0]));
    return fx_set_output(call, 0, &shape);
}

const fx_op fx_op_crop_and_resize = {.name = "crop_and_resize",
                                     .attribute_size = sizeof(fx_crop_attributes),
                                     .shape = crop_shape,
                                     .gradient = fx_crop_gradient};

fx_value *op_crop_and_resize(fx_builder *b, fx_value *x, fx_value *boxes, fx_value *images, fx_value *size,
                             bool nearest, float fill) {
    fx_expect_dtype(b, images, FX_INT32);
    x = image_input(b, x, false);
    boxes = floats_of_shape(b, boxes, (fx_shape){2, {FX_DIM_NONE, 4}});
    images = op_ensure_rank(b, images, 1);
    return fx_emit(b, &fx_op_crop_and_resize, &(fx_crop_attributes){nearest, fill}, FX_FLOAT32,
                   FX_VALUES(x, size_input(b, size), boxes, images));
}

static fx_status projection_shape(fx_call *call) {
    fx_dim transforms = fx_input_shape(call, 2)->dims[0];
    fx_shape shape;
    FX_TRY(resampled_shape(call, 0, &shape));
    if (transforms != 1 && transforms != shape.dims[0] &&
        !fx_require_at_least(call, fx_dim_add(fx_dim_equal(transforms, 1), fx_dim_equal(transforms, shape.dims[0])), 1))
        return fx_reject("it has %s transforms for %s images", FX_DIM(transforms), FX_DIM(shape.dims[0]));
    return fx_set_output(call, 0, &shape);
}

const fx_op fx_op_project = {
    .name = "project", .attribute_size = sizeof(fx_projection_attributes), .shape = projection_shape};

fx_value *op_project(fx_builder *b, fx_value *x, fx_value *transforms, fx_value *size, bool nearest, fx_border border,
                     fx_value *fill) {
    fx_value *images = image_input(b, x, nearest);
    transforms = floats_of_shape(b, transforms, (fx_shape){2, {FX_DIM_NONE, FX_TRANSFORM_LENGTH}});
    fill = op_cast(b, op_cast(b, op_ensure_rank(b, fill, 0), x->dtype), images->dtype);
    images = fx_emit(b, &fx_op_project, &(fx_projection_attributes){nearest, border}, images->dtype,
                     FX_VALUES(images, size_input(b, size), transforms, fill));
    return op_cast(b, images, x->dtype);
}
