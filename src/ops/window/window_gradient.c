/* Where a max pool finds its maxima, and how pools pass gradients back. All are composites over patches. */
#include <math.h>

#include "ops/gradient/backward.h"
#include "ops/image.h"
#include "ops/index.h"
#include "ops/order.h"
#include "ops/window/primitives.h"

/* Positions count from 1 at first, so that the padding, which patches fill with 0, can be told apart. */
fx_value *op_max_pool_positions(fx_builder *b, fx_value *x, const fx_sliding *sliding, bool across_images) {
    const fx_axes across_taps = fx_one_axis(-2), within_image = {sliding->axes + 1, {1, 2, 3, 4}};
    if (!fx_is_integer(x->dtype) && !fx_is_float(x->dtype))
        fx_refuse_dtype(b, x->dtype);
    x = op_widen(b, op_ensure_rank(b, x, (int)sliding->axes + 2));
    fx_value *one = fx_integer(b, 1), *images = across_images ? op_size(b, x, 0) : one;
    fx_value *end = op_add(b, op_mul(b, images, op_count(b, x, within_image, FX_INT64)), one);
    fx_value *positions = op_reshape(b, op_range(b, one, end, one), FX_VALUES(images, op_trailing_sizes(b, x, 1)));
    positions = op_patches(b, positions, sliding);

    int64_t least;
    fx_reduction_identity(FX_MAX, x->dtype, &least);
    fx_value *inside = op_less(b, fx_integer(b, 0), positions);
    fx_value *taps =
        op_select(b, inside, op_patches(b, x, sliding), fx_constant_data(b, x->dtype, &(fx_shape){0}, &least));
    fx_value *peaks = op_reduce(b, FX_MAX, taps, across_taps, true);
    fx_value *at_peak = op_maximum(b, op_equal(b, taps, peaks), op_binary(b, FX_NOT_EQUAL, taps, taps));
    positions = op_select(b, op_minimum(b, inside, at_peak), positions, end);
    return op_sub(b, op_reduce(b, FX_MIN, positions, across_taps, false), one);
}

fx_value *op_unpool(fx_builder *b, fx_value *x, fx_value *positions, fx_value *y) {
    fx_value *count = op_count(b, x, (fx_axes){FX_EVERY_AXIS}, FX_INT64);
    fx_value *data = op_flatten(b, op_ensure_same_shape(b, y, positions));
    fx_value *sums =
        op_segment_reduce(b, (fx_segments){FX_SUM, .data = data, .ids = op_flatten(b, positions), .count = count});
    return op_reshape(b, sums, FX_VALUES(op_shape(b, x, FX_INT64)));
}

fx_value *op_transposed_mean_pool(fx_builder *b, fx_value *y, fx_value *sizes, const fx_sliding *sliding) {
    const int axes = (int)sliding->axes;
    const fx_dtype dtype = y->dtype;
    if (!fx_is_float(dtype))
        fx_refuse_dtype(b, dtype);
    y = op_widen(b, op_ensure_rank(b, y, axes + 2));
    sizes = op_ensure_shape(b, op_int64(b, sizes), &(fx_shape){1, {axes + 2}});
    fx_value *one = fx_integer(b, 1), *single = fx_integers(b, 1, (int64_t[]){1});
    fx_value *plane = op_concat(b, 0, FX_VALUES(single, op_slice_axis(b, sizes, 0, one, fx_integer(b, -1)), single));
    fx_value *counts = op_patches(b, op_broadcast(b, op_like(b, y, 1), plane), sliding);
    fx_value *shares = op_div(b, y, op_reduce(b, FX_SUM, counts, fx_one_axis(-2), false));

    fx_value *pixels = op_leading_sizes(b, y, -1), *channels = op_trailing_sizes(b, y, -1);
    shares = op_reshape(b, shares, FX_VALUES(pixels, fx_integers(b, axes, (int64_t[]){1, 1, 1}), channels));
    shares = op_broadcast(b, shares, op_concat(b, 0, FX_VALUES(pixels, fx_integers(b, axes, sliding->taps), channels)));
    return op_cast(b, op_add_patches(b, shares, sizes, sliding), dtype);
}

/* Each window's gradient goes to the first tap that has its maximum. */
fx_value *fx_dilation_gradient(fx_builder *b, fx_backward *back, int input) {
    const fx_sliding *sliding = &((const fx_pool_attributes *)back->node->attributes)->sliding;
    fx_value *x = fx_recall_input(back, 0), *filter = fx_recall_input(back, 1), *given = back->given[0];
    fx_value *window = op_leading_sizes(b, filter, -1), *zero = op_like(b, x, 0);
    fx_value *taps = fx_emit(b, &fx_op_patches, sliding, x->dtype, FX_VALUES(x, window));
    fx_value *inside = fx_emit(b, &fx_op_patches, sliding, x->dtype, FX_VALUES(op_filled_like(b, x, 1), window));
    taps = op_add(b, taps, op_reshape(b, filter, FX_VALUES(op_trailing_sizes(b, taps, -2))));
    taps = op_select(b, op_less(b, zero, inside), taps, op_like(b, x, -INFINITY));
    fx_value *first = op_equal(b, op_expand_dims(b, op_extreme_position(b, taps, -2, true), -2),
                               op_expand_dims(b, op_positions(b, op_size(b, taps, -2)), 1));
    fx_value *windows = op_reshape(b, op_select(b, first, op_expand_dims(b, given, -2), zero),
                                   FX_VALUES(op_leading_sizes(b, given, -1), op_shape(b, filter, FX_INT64)));
    return input ? op_reduce(b, FX_SUM, windows, (fx_axes){sliding->axes + 1, {0, 1, 2, 3}}, false)
                 : op_add_patches(b, windows, fx_recall_shape(back, 0), sliding);
}
