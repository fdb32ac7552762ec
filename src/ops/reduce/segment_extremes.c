/* What is built on each segment's min or max: where that lies, and exponentials that do not overflow. */
#include <math.h>

#include "ops/index.h"
#include "ops/layout.h"
#include "ops/map.h"
#include "ops/reduce/primitives.h"
#include "ops/shape.h"

static fx_status position_shape(fx_call *call) {
    return fx_set_output(call, 0, fx_input_shape(call, FX_POSITION_EXTREMES));
}

const fx_op fx_op_segment_position = {.name = "segment_position", .shape = position_shape};

/* One value for each id, with the axes that let it broadcast over the id's row. */
static fx_value *for_rows(fx_builder *b, fx_value *x, const fx_value *rows) {
    while (fx_rank(b, x) < fx_rank(b, rows))
        x = op_expand_dims(b, x, -1);
    return x;
}

/* The same, once they are checked to be shaped as the ids and then as a prefix of a row. */
static fx_value *weights_for(fx_builder *b, fx_value *weights, fx_value *ids, fx_value *rows) {
    const int rank = fx_rank(b, weights);
    if (rank < fx_rank(b, ids) || rank > fx_rank(b, rows))
        fx_build_fail(
            b, FX_INVALID_ARGUMENT,
            "weights has the rank %d, but must have the shape of segment_ids and then any leading axes of a row", rank);
    weights = for_rows(b, weights, rows);
    for (int axis = 0; axis < rank; axis++)
        weights = op_ensure_size(b, weights, axis, op_size(b, rows, axis));
    return weights;
}

/* With one widened row of data for each id, and nothing left to gather or scale. */
static fx_segments plain(fx_builder *b, fx_segments segments, fx_reduction reduction) {
    fx_value *ids = op_index(b, segments.ids), *data = segments.data;
    data = op_widen(b, segments.indices ? op_gather(b, data, segments.indices, 0, 0) : data);
    if (segments.weights)
        data = op_mul(b, data, weights_for(b, op_cast(b, segments.weights, data->dtype), ids, data));
    return (fx_segments){reduction, .data = data, .ids = ids, .count = segments.count, .as_sorted = true};
}

fx_value *op_segment_position(fx_builder *b, fx_segments segments) {
    segments = plain(b, segments, segments.reduction);
    return fx_emit(b, &fx_op_segment_position, NULL, FX_INT64,
                   FX_VALUES(segments.data, segments.ids, op_segment_reduce(b, segments)));
}

fx_value *op_segment_spread(fx_builder *b, fx_value *table, fx_value *ids) {
    int64_t paddings[FX_MAX_RANK][2] = {{1, 0}};
    fx_value *padded = op_pad(b, table, fx_constant_data(b, FX_INT64, &(fx_shape){2, {fx_rank(b, table), 2}}, paddings),
                              FX_PAD_CONSTANT, NULL);
    ids = op_index(b, ids);
    return op_gather(b, padded, op_add(b, op_maximum(b, ids, op_like(b, ids, -1)), op_like(b, ids, 1)), 0, 0);
}

/* The sum of the exponentials of each segment's rows less its max. An infinite max is not taken off. */
static fx_segments exponentials(fx_builder *b, fx_segments segments, fx_value **shift) {
    if (!fx_is_float(segments.data->dtype))
        fx_refuse_dtype(b, segments.data->dtype);
    segments = plain(b, segments, FX_MAX);
    fx_value *greatest = op_segment_reduce(b, segments);
    fx_value *finite = op_less(b, op_unary(b, FX_ABS, greatest), op_like(b, greatest, INFINITY));
    *shift = op_select(b, finite, greatest, op_like(b, greatest, 0));
    segments.data = op_unary(b, FX_EXP, op_sub(b, segments.data, op_segment_spread(b, *shift, segments.ids)));
    segments.reduction = FX_SUM;
    return segments;
}

fx_value *op_segment_logsumexp(fx_builder *b, fx_segments segments) {
    fx_value *shift;
    fx_segments sums = exponentials(b, segments, &shift);
    /* No sum is negative, so that marks the empty ones. */
    sums.fill = segments.fill ? op_like(b, shift, -1) : NULL;
    fx_value *sum = op_segment_reduce(b, sums), *empty = op_less(b, sum, op_like(b, sum, 0));
    fx_value *result = op_add(b, op_unary(b, FX_LOG, segments.fill ? op_unary(b, FX_ABS, sum) : sum), shift);
    if (segments.fill)
        result = op_select(b, empty, op_cast(b, op_ensure_rank(b, segments.fill, 0), sum->dtype), result);
    return op_cast(b, result, segments.data->dtype);
}

fx_value *op_segment_softmax(fx_builder *b, fx_segments segments) {
    fx_value *shift;
    fx_segments sums = exponentials(b, segments, &shift);
    fx_value *dropped = for_rows(b, op_less(b, sums.ids, op_like(b, sums.ids, 0)), sums.data);
    fx_value *totals = op_segment_spread(b, op_segment_reduce(b, sums), sums.ids);
    fx_value *shares = op_div(b, op_select(b, dropped, op_like(b, totals, 0), sums.data),
                              op_select(b, dropped, op_like(b, totals, 1), totals));
    return op_cast(b, shares, segments.data->dtype);
}
