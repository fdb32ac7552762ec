/* Convolutions, pools and patches. Where TensorFlow has no CPU kernel for one, it is written as a gather of windows. */
#include <float.h>

#include "ops/window/primitives.h"
#include "tf/save/rules.h"

/* ---- Any window ---- */

typedef struct {
    fx_wire *places; /* [windows, taps]: which pixel of the flat image each tap reads, or -1 for the padding */
    fx_wire *counts; /* a vector of the number of windows along each axis */
} windows;

/* The same along one axis, whose size and taps are scalars. */
static windows windows_along(fx_saver *s, const fx_sliding *sliding, int axis, fx_wire *size, fx_wire *taps) {
    fx_wire *zero = put_int(s, 0), *one = put_int(s, 1), *stride = put_int(s, sliding->strides[axis]);
    fx_wire *dilation = put_int(s, sliding->dilations[axis]), *before = put_int(s, sliding->before[axis]), *count;
    fx_wire *reach = put_binary(s, "AddV2", put_binary(s, "Mul", put_binary(s, "Sub", taps, one), dilation), one);
    fx_wire *spare = put_binary(s, "Sub", size, reach);
    if (sliding->padding == FX_PADDING_SAME) {
        fx_wire *last = put_binary(s, "FloorDiv", put_binary(s, "Sub", size, one), stride);
        fx_wire *missing = put_binary(s, "Sub", put_binary(s, "Mul", last, stride), spare);
        count = put_binary(s, "AddV2", last, one);
        before = put_binary(s, "FloorDiv", put_binary(s, "Maximum", missing, zero), put_int(s, 2));
    } else {
        fx_wire *added = put_int(s, sliding->before[axis] + sliding->after[axis] + sliding->strides[axis]);
        count = put_binary(s, "FloorDiv", put_binary(s, "Maximum", put_binary(s, "AddV2", spare, added), zero), stride);
    }
    fx_wire *starts = put_binary(s, "Sub", put_binary(s, "Mul", put_positions(s, count), stride), before);
    fx_wire *places =
        put_binary(s, "AddV2", put_expand_dims(s, starts, 1), put_binary(s, "Mul", put_positions(s, taps), dilation));
    fx_wire *inside = put_and(s, put_compare(s, "LessEqual", zero, places), put_compare(s, "Less", places, size));
    return (windows){put_select(s, inside, places, put_int(s, -1)), put_vector(s, FX_WIRES(count))};
}

/* `image` is its whole shape, and `taps` a vector that starts with the window's size. */
static windows windows_of(fx_saver *s, const fx_sliding *sliding, fx_wire *image, fx_wire *taps) {
    windows all = windows_along(s, sliding, 0, put_take(s, image, 1), put_take(s, taps, 0));
    for (int axis = 1; axis < sliding->axes; axis++) {
        fx_wire *size = put_take(s, image, axis + 1);
        windows next = windows_along(s, sliding, axis, size, put_take(s, taps, axis));
        fx_wire *outer = put_expand_dims(s, put_expand_dims(s, all.places, 1), 3);
        fx_wire *inner = put_expand_dims(s, next.places, 1);
        fx_wire *least = put_binary(s, "Minimum", outer, inner);
        fx_wire *places = put_select(s, put_compare(s, "Less", least, put_int(s, 0)), least,
                                     put_binary(s, "AddV2", put_binary(s, "Mul", outer, size), inner));
        all.places = put_reshape(s, places, put_binary(s, "Mul", put_shape(s, all.places), put_shape(s, next.places)));
        all.counts = put_concat(s, 0, FX_WIRES(all.counts, next.counts));
    }
    return all;
}

static fx_wire *pixel_count(fx_saver *s, fx_wire *image) {
    return put_reduce_all(s, FX_PRODUCT, put_slice(s, image, 1, -1));
}

/* [count, windows, taps, channels], with zeros for the padding. */
static fx_wire *gather_windows(fx_saver *s, fx_wire *x, windows from) {
    fx_wire *image = put_shape(s, x), *count = put_take(s, image, 0), *channels = put_take(s, image, -1);
    fx_wire *flat = put_reshape(s, x, put_vector(s, FX_WIRES(count, pixel_count(s, image), channels)));
    fx_wire *zeros = put_fill(s, put_vector(s, FX_WIRES(count, put_int(s, 1), channels)), put_like(s, x, 0));
    return put_gather(s, put_concat(s, 1, FX_WIRES(zeros, flat)), put_binary(s, "AddV2", from.places, put_int(s, 1)),
                      1);
}

/* Gives the windows their axes again. `rest` is the sizes that follow those. */
static fx_wire *unflatten_windows(fx_saver *s, fx_wire *x, windows from, fx_wire *rest) {
    return put_reshape(s, x, put_concat(s, 0, FX_WIRES(put_slice(s, put_shape(s, x), 0, 1), from.counts, rest)));
}

static fx_wire *patches(fx_saver *s, const fx_node *n, fx_wire **in) {
    const windows from = windows_of(s, n->attributes, put_shape(s, in[0]), put_cast(s, in[1], FX_INT64));
    fx_wire *gathered = gather_windows(s, in[0], from);
    return unflatten_windows(s, gathered, from, put_slice(s, put_shape(s, gathered), 2, 0));
}

static fx_wire *add_patches(fx_saver *s, const fx_node *n, fx_wire **in) {
    const fx_sliding *sliding = n->attributes;
    const int64_t swapped[] = {1, 0, 2};
    fx_wire *image = put_cast(s, in[1], FX_INT64);
    fx_wire *places =
        put_flatten(s, windows_of(s, sliding, image, put_slice(s, put_shape(s, in[0]), sliding->axes + 1, 0)).places);
    fx_wire *flat = put_vector(s, FX_WIRES(put_take(s, image, 0), put_count(s, places), put_take(s, image, -1)));
    fx_wire *taps = put_transpose(s, put_reshape(s, in[0], flat), 3, swapped);
    return put_reshape(s, put_transpose(s, put_segments(s, FX_SUM, taps, places, pixel_count(s, image)), 3, swapped),
                       image);
}

static fx_wire *convolve_windows(fx_saver *s, const fx_sliding *sliding, fx_wire *x, fx_wire *filter) {
    const windows from = windows_of(s, sliding, put_shape(s, x), put_shape(s, filter));
    fx_wire *gathered = gather_windows(s, x, from), *group = put_size(s, filter, -2),
            *outputs = put_size(s, filter, -1);
    fx_wire *groups = put_binary(s, "FloorDiv", put_size(s, x, -1), group);
    fx_wire *grouped =
        put_concat(s, 0, FX_WIRES(put_slice(s, put_shape(s, gathered), 0, 3), put_vector(s, FX_WIRES(groups, group))));
    fx_wire *matrices =
        put_vector(s, FX_WIRES(put_size(s, gathered, 2), group, groups, put_binary(s, "FloorDiv", outputs, groups)));
    fx_wire *sums =
        put(s, "Einsum(T *) output", FX_WIRES(put_reshape(s, gathered, grouped), put_reshape(s, filter, matrices)));
    with_text(s, with_int(s, sums, "N", 2), "equation", "nwtgc,tcgo->nwgo");
    return unflatten_windows(s, sums, from, put_vector(s, FX_WIRES(outputs)));
}

/* Marks the first greatest tap of each window, which gets all its gradient, and any NaN. */
static fx_wire *put_winners(fx_saver *s, fx_wire *taps) {
    fx_wire *first = put_as(s, FX_INT64, "ArgMax(T Tidx) output:output_type", FX_WIRES(taps, put_int(s, 2)));
    fx_wire *places = put_expand_dims(s, put_positions(s, put_size(s, taps, 2)), 1);
    return put(s, "LogicalOr(*) z",
               FX_WIRES(put_compare(s, "Equal", places, put_expand_dims(s, first, 2)),
                        put_compare(s, "NotEqual", taps, taps)));
}

static fx_wire *pool_windows(fx_saver *s, const fx_pool_attributes *attributes, fx_wire *x, fx_wire *filter) {
    const fx_sliding *sliding = &attributes->sliding;
    const windows from = windows_of(s, sliding, put_shape(s, x),
                                    filter ? put_shape(s, filter) : put_ints(s, (int)sliding->axes, sliding->taps));
    fx_wire *taps = gather_windows(s, x, from), *across = put_int(s, -2), *result;
    fx_wire *inside = put_expand_dims(s, put_compare(s, "LessEqual", put_int(s, 0), from.places), -1);
    if (filter)
        taps = put_binary(s, "AddV2", taps, put_reshape(s, filter, put_slice(s, put_shape(s, taps), 2, 0)));
    if (attributes->operation == FX_WINDOW_MEAN) {
        result = put_binary(s, "RealDiv", put_reduce(s, FX_SUM, taps, across),
                            put_reduce(s, FX_SUM, put_cast(s, inside, x->dtype), across));
    } else {
        fx_wire *least = put_element(s, x->dtype, &attributes->initial);
        taps = put_select(s, inside, taps, least);
        if (fx_may_be_tracked(s, taps))
            taps = put_select(s, put_winners(s, taps), taps, least);
        result = put_binary(s, "Maximum", put_reduce(s, FX_MAX, taps, across), least);
    }
    return unflatten_windows(s, result, from, put_slice(s, put_shape(s, x), -1, 0));
}

/* ---- TensorFlow's own ops, to which a sequence is an image of one row ---- */

static bool all_are(const fx_sliding *sliding, const int64_t *amounts, int64_t value) {
    for (int axis = 0; axis < sliding->axes; axis++)
        if (amounts[axis] != value)
            return false;
    return true;
}

static bool has_margins(const fx_sliding *sliding) {
    return sliding->padding == FX_PADDING_EXPLICIT &&
           !(all_are(sliding, sliding->before, 0) && all_are(sliding, sliding->after, 0));
}

static void with_amounts(fx_saver *s, fx_wire *wire, const char *key, const fx_sliding *sliding,
                         const int64_t *amounts) {
    int64_t all[FX_WINDOW_AXES + 2] = {1, 1, 1, 1, 1};
    const int first = sliding->axes == 1 ? 2 : 1;
    memcpy(all + first, amounts, (size_t)sliding->axes * sizeof *all);
    with_ints(s, wire, key, first + (int)sliding->axes + 1, all);
}

static fx_wire *as_image(fx_saver *s, const fx_sliding *sliding, fx_wire *x, int64_t axis) {
    return sliding->axes == 1 ? put_expand_dims(s, x, axis) : x;
}

static fx_wire *finish_sliding(fx_saver *s, const fx_sliding *sliding, fx_wire *result) {
    with_amounts(s, result, "strides", sliding, sliding->strides);
    with_text(s, result, "padding", sliding->padding == FX_PADDING_SAME ? "SAME" : "VALID");
    if (sliding->axes > 1)
        return result;
    return with_ints(s, put(s, "Squeeze(T) output", FX_WIRES(result)), "squeeze_dims", 1, (int64_t[]){1});
}

static fx_wire *with_margins(fx_saver *s, const fx_sliding *sliding, fx_wire *x) {
    int64_t(*margins)[2] = fx_arena_array(s->arena, (size_t)sliding->axes + 2, sizeof *margins);
    for (int axis = 0; axis < sliding->axes; axis++) {
        margins[axis + 1][0] = sliding->before[axis];
        margins[axis + 1][1] = sliding->after[axis];
    }
    const fx_tensor tensor = {margins, .count = 2 * (sliding->axes + 2), .dtype = FX_INT64,
                              .shape = {2, {sliding->axes + 2, 2}}};
    return put(s, "Pad(T Tpaddings) output", FX_WIRES(x, put_tensor(s, &tensor)));
}

static fx_wire *convolution(fx_saver *s, const fx_node *n, fx_wire **in) {
    const fx_sliding *sliding = n->attributes;
    const int last = (int)sliding->axes + 1;
    const fx_dim channels = n->inputs[0]->shape.dims[last], *filter = n->inputs[1]->shape.dims;
    const bool dilated = !all_are(sliding, sliding->dilations, 1), solid = sliding->axes == 3;
    const bool depthwise = filter[last - 1] == 1 && filter[last] == channels && channels != 1 && !solid && !dilated &&
                           all_are(sliding, sliding->strides, sliding->axes == 1 ? 1 : sliding->strides[0]);
    /* Not every build of TensorFlow has a CPU kernel for the gradient of such a one, or for a solid one itself. */
    const bool unusual =
        dilated || (filter[last - 1] != channels && !depthwise && (solid || fx_dim_is_number(channels)));
    if (!fx_is_float(in[0]->dtype) || (unusual && (solid || s->embedded)))
        return put_cast(s, convolve_windows(s, sliding, put_signed(s, in[0]), put_signed(s, in[1])), in[0]->dtype);
    fx_wire *x = as_image(s, sliding, has_margins(sliding) ? with_margins(s, sliding, in[0]) : in[0], 1);
    fx_wire *weights = as_image(s, sliding, in[1], 0);
    if (depthwise)
        weights = put_transpose(s, weights, 4, (int64_t[]){0, 1, 3, 2});
    fx_wire *result = put(s,
                          depthwise ? "DepthwiseConv2dNative(T T) output"
                          : solid   ? "Conv3D(T T) output"
                                    : "Conv2D(T T) output",
                          FX_WIRES(x, weights));
    with_amounts(s, result, "dilations", sliding, sliding->dilations);
    return finish_sliding(s, sliding, result);
}

static fx_wire *pool(fx_saver *s, const fx_node *n, fx_wire **in) {
    const fx_pool_attributes *attributes = n->attributes;
    const fx_sliding *sliding = &attributes->sliding;
    const bool mean = attributes->operation == FX_WINDOW_MEAN;
    float least;
    memcpy(&least, &attributes->initial, sizeof least);
    if (n->input_count > 1 || in[0]->dtype != FX_FLOAT32 || has_margins(sliding) ||
        !all_are(sliding, sliding->dilations, 1) || !(mean || least == -FLT_MAX))
        return pool_windows(s, attributes, in[0], n->input_count > 1 ? in[1] : NULL);
    const char *prototype =
        fx_arena_format(s->arena, "%sPool%s(T) output", mean ? "Avg" : "Max", sliding->axes == 3 ? "3D" : "");
    fx_wire *result = put(s, prototype, FX_WIRES(as_image(s, sliding, in[0], 1)));
    with_amounts(s, result, "ksize", sliding, sliding->taps);
    return finish_sliding(s, sliding, result);
}

const fx_save_rule fx_save_window_rules[] = {
    {&fx_op_convolution, convolution},
    {&fx_op_pool, pool},
    {&fx_op_patches, patches},
    {&fx_op_add_patches, add_patches},
    {0},
};
