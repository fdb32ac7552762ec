#include "ops/segment_statistics.h"

#include <math.h>

#include "ops/check.h"
#include "ops/gradient/backward.h"
#include "ops/index.h"
#include "ops/ragged.h"

fx_value *op_ids_of_splits(fx_builder *b, fx_value *splits, fx_value *rows) {
    fx_value *lengths = op_lengths_of_splits(b, splits, rows);
    fx_value *segments = op_positions(b, op_count(b, lengths, fx_one_axis(0), FX_INT32));
    return op_ranges(b, segments, op_like(b, segments, 0), lengths);
}

/* x with the trailing axes that let it broadcast over `rows`. */
static fx_value *for_rows(fx_builder *b, fx_value *x, const fx_value *rows) {
    while (fx_rank(b, x) < fx_rank(b, rows))
        x = op_expand_dims(b, x, -1);
    return x;
}

static fx_value *is_negative(fx_builder *b, fx_value *x) {
    return op_less(b, x, op_like(b, x, 0));
}

/* With one row of data for each id. */
static fx_segments gathered(fx_builder *b, fx_segments segments) {
    if (segments.indices)
        segments.data = op_gather(b, segments.data, segments.indices, 0, 0);
    segments.indices = NULL;
    segments.ids = op_index(b, segments.ids);
    return segments;
}

/* Of gathered segments, in the compute dtype. */
static fx_value *weighted_rows(fx_builder *b, const fx_segments *segments) {
    fx_value *rows = op_widen(b, segments->data);
    return segments->weights ? op_mul(b, rows, for_rows(b, op_cast(b, segments->weights, rows->dtype), rows)) : rows;
}

/* Of gathered segments: the shape of `count` of their rows. */
static fx_value *shape_of_rows(fx_builder *b, const fx_segments *segments, fx_value *count) {
    fx_value *sizes[FX_MAX_RANK + 1] = {op_int64(b, count)};
    int rank = 1;
    for (int axis = fx_rank(b, segments->ids); axis < fx_rank(b, segments->data); axis++)
        sizes[rank++] = op_size(b, segments->data, axis);
    return op_stack(b, 0, rank, sizes);
}

/* `rows` has a shape that starts with that of the ids. Taking it from there keeps the checks on rows that nothing
 * reads. */
static fx_value *sizes_of_segments(fx_builder *b, const fx_segments *segments, fx_value *rows) {
    fx_value *shape = op_slice_axis(b, op_shape(b, rows, FX_INT64), 0, NULL, op_rank(b, segments->ids));
    fx_value *ones = op_broadcast(b, fx_integer(b, 1), shape);
    return op_segment_reduce(b, (fx_segments){FX_SUM, .data = ones, .ids = segments->ids, .count = segments->count});
}

fx_value *op_segment_count(fx_builder *b, fx_segments segments) {
    if (!segments.data)
        return sizes_of_segments(b, &segments, segments.ids);
    segments = gathered(b, segments);
    fx_value *sizes = sizes_of_segments(b, &segments, segments.weights ? weighted_rows(b, &segments) : segments.data);
    for (int axis = fx_rank(b, segments.ids); axis < fx_rank(b, segments.data); axis++)
        sizes = op_expand_dims(b, sizes, -1);
    return op_broadcast(b, sizes, shape_of_rows(b, &segments, op_size(b, sizes, 0)));
}

fx_value *op_segment_variance(fx_builder *b, fx_segments segments, int64_t ddof, bool root) {
    segments = gathered(b, segments);
    fx_value *rows = weighted_rows(b, &segments), *ids = segments.ids, *sizes = sizes_of_segments(b, &segments, ids);
    fx_segments by = {FX_SUM, FX_BY_COUNT, .data = rows, .ids = ids, .count = op_size(b, sizes, 0)};
    /* A large mean is rounded by more than the deviations can bear, so the mean of what is left is taken off too. The
     * result does not depend on the first. */
    rows = op_sub(b, rows, op_segment_spread(b, op_stop_gradient(b, op_segment_reduce(b, by)), ids));
    by.data = rows = op_select(b, for_rows(b, is_negative(b, ids), rows), op_like(b, rows, 0), rows);
    rows = op_sub(b, rows, op_segment_spread(b, op_segment_reduce(b, by), ids));
    by.data = op_real(b, op_mul(b, rows, op_conjugate(b, rows)));
    by.scaling = FX_UNSCALED;
    fx_value *squares = op_segment_reduce(b, by), *zero = op_like(b, squares, 0), *one = op_like(b, squares, 1);

    sizes = for_rows(b, sizes, squares);
    fx_value *freedom = op_cast(b, op_sub(b, sizes, fx_integer(b, ddof)), squares->dtype);
    fx_value *result = op_div(b, squares, op_maximum(b, freedom, one));
    if (root) { /* whose slope is infinite at 0 */
        fx_value *flat = op_equal(b, result, zero);
        result = op_select(b, flat, zero, op_unary(b, FX_SQRT, op_select(b, flat, one, result)));
    }
    if (ddof)
        result = op_select(b, op_less(b, freedom, one), op_like(b, result, NAN), result);
    if (ddof || segments.fill)
        result = op_select(b, op_equal(b, sizes, fx_integer(b, 0)),
                           segments.fill ? op_cast(b, segments.fill, result->dtype) : zero, result);
    return op_cast(b, result, fx_part_dtype(segments.data->dtype));
}

/* The fill follows the rows as one more, which the empty segments pick. */
fx_value *op_segment_end(fx_builder *b, fx_segments segments) {
    segments = gathered(b, segments);
    const fx_dtype dtype = segments.data->dtype;
    fx_value *count = op_count(b, segments.ids, (fx_axes){FX_EVERY_AXIS}, FX_INT64);
    fx_value *rows = segments.weights ? op_cast(b, weighted_rows(b, &segments), dtype) : segments.data;
    fx_value *fill = segments.fill ? op_cast(b, segments.fill, dtype) : fx_scalar(b, dtype, 0);
    rows = op_concat(b, 0,
                     FX_VALUES(op_reshape(b, rows, FX_VALUES(shape_of_rows(b, &segments, count))),
                               op_broadcast(b, fill, shape_of_rows(b, &segments, fx_integer(b, 1)))));
    fx_value *positions = op_reshape(b, op_positions(b, count), FX_VALUES(op_shape(b, segments.ids, FX_INT64)));
    fx_value *ends = op_segment_reduce(b, (fx_segments){segments.reduction, .data = positions, .ids = segments.ids,
                                                        .count = segments.count, .fill = count});
    return op_gather(b, rows, ends, 0, 0);
}

/* Gathers the rows, gives each element a weight of its own, and returns where their product is NaN. Both factors become
 * 0 there, since a gradient of 0 times a NaN would be NaN. */
static fx_value *clear_nans(fx_builder *b, fx_segments *segments) {
    *segments = gathered(b, *segments);
    fx_value *rows = weighted_rows(b, segments), *missing = op_binary(b, FX_NOT_EQUAL, rows, rows);
    fx_value *zero = op_like(b, segments->data, 0);
    segments->data = op_select(b, missing, zero, segments->data);
    if (segments->weights)
        segments->weights = op_select(b, missing, zero, for_rows(b, segments->weights, rows));
    return missing;
}

fx_segments op_segments_with_zeros_for_nans(fx_builder *b, fx_segments segments) {
    clear_nans(b, &segments);
    return segments;
}

fx_element_segments op_segments_without_nans(fx_builder *b, fx_segments segments) {
    fx_value *missing = clear_nans(b, &segments);
    fx_value *ids = segments.ids, *count = segments.count;
    if (count) { /* The primitive would see other numbers than the caller's, and no id of a NaN. */
        count = op_int64(b, count);
        count = op_checked(b, count, op_less(b, fx_integer(b, -1), count), "num_segments must not be negative", count);
        ids =
            op_checked(b, ids, op_less(b, op_int64(b, ids), count), "segment_ids must be less than num_segments", ids);
    } else {
        count = op_segments_needed(b, ids);
    }
    fx_element_segments flat = {segments, shape_of_rows(b, &segments, count), fx_integer(b, 1)};
    if (fx_rank(b, ids) < fx_rank(b, missing)) {
        fx_axes row = {0};
        fx_value *row_shape[FX_MAX_RANK];
        for (int axis = fx_rank(b, ids); axis < fx_rank(b, missing); axis++) {
            row_shape[row.count] = op_size(b, segments.data, axis);
            row.at[row.count++] = axis;
        }
        flat.width = op_count(b, segments.data, row, FX_INT64);
        fx_value *elements = op_mul(b, op_cast(b, count, FX_FLOAT64), op_cast(b, flat.width, FX_FLOAT64));
        ids = op_checked(b, ids, op_less(b, op_unary(b, FX_ABS, elements), op_like(b, elements, 0x1p62)),
                         "the segments must have fewer than 2^62 elements in all", elements);
        fx_value *starts = op_mul(b, op_maximum(b, op_int64(b, ids), fx_integer(b, -1)), flat.width);
        ids = op_add(b, for_rows(b, starts, missing),
                     op_reshape(b, op_positions(b, flat.width), (int)row.count, row_shape));
    }
    flat.segments.ids = op_select(b, missing, op_like(b, ids, -1), ids);
    flat.segments.count = op_mul(b, count, flat.width);
    return flat;
}
