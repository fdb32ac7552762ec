/* What is built on each segment's min or max: where that lies, and exponentials that do not overflow. */
#include <math.h>

#include "ops/gradient/backward.h"
#include "ops/index.h"
#include "ops/reduce/primitives.h"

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

static fx_segments plain_floats(fx_builder *b, fx_segments segments) {
    if (!fx_is_float(segments.data->dtype))
        fx_refuse_dtype(b, segments.data->dtype);
    return plain(b, segments, FX_MAX);
}

/* Each segment's max is taken off, unless it is infinite. The result does not depend on it, so it needs no gradient. */
fx_value *op_segment_logsumexp(fx_builder *b, fx_segments segments) {
    fx_segments sums = plain_floats(b, segments);
    fx_value *greatest = op_stop_gradient(b, op_segment_reduce(b, sums));
    fx_value *finite = op_less(b, op_unary(b, FX_ABS, greatest), op_like(b, greatest, INFINITY));
    fx_value *shift = op_select(b, finite, greatest, op_like(b, greatest, 0));
    sums.data = op_unary(b, FX_EXP, op_sub(b, sums.data, op_segment_spread(b, shift, sums.ids)));
    sums.reduction = FX_SUM;
    /* No sum is negative, so that marks the empty ones. A sum of 0 would also give their derivatives NaN. */
    sums.fill = op_like(b, shift, -1);
    fx_value *sum = op_segment_reduce(b, sums), *empty = op_less(b, sum, op_like(b, sum, 0));
    fx_value *fill =
        segments.fill ? op_cast(b, op_ensure_rank(b, segments.fill, 0), sum->dtype) : op_like(b, sum, -INFINITY);
    fx_value *result = op_add(b, op_unary(b, FX_LOG, op_unary(b, FX_ABS, sum)), shift);
    return op_cast(b, op_select(b, empty, fill, result), segments.data->dtype);
}

static fx_status softmax_shape(fx_call *call) {
    const fx_shape *ids = fx_input_shape(call, FX_SEGMENT_IDS);
    fx_shape shape = *fx_input_shape(call, FX_SEGMENT_DATA);
    if (!fx_merge_axes(call, &shape, 0, ids, 0, ids->rank))
        return fx_reject("segment_ids has the shape %s, but the data's shape %s does not start with that",
                         FX_SHAPE(ids), FX_SHAPE(&shape));
    FX_TRY(fx_require_rank(call, FX_SOFTMAX_COUNT, 0, "num_segments"));
    const fx_dim count = fx_input_element(call, FX_SOFTMAX_COUNT, 0);
    if (!fx_require_at_least(call, count, 0))
        return fx_reject("num_segments is %s, and must not be negative", FX_DIM(count));
    return fx_set_output(call, 0, &shape);
}

static fx_value *softmax_gradient(fx_builder *b, fx_backward *back, int input) {
    fx_value *shares = fx_recall_output(back, 0), *ids = fx_recall_input(back, FX_SEGMENT_IDS), *given = back->given[0];
    fx_value *totals = op_segment_reduce(b, (fx_segments){FX_SUM, .data = op_mul(b, given, shares), .ids = ids,
                                                          .count = fx_recall_input(back, FX_SOFTMAX_COUNT)});
    fx_value *spread = op_segment_spread(b, totals, ids);
    fx_match_formulas(b, spread, back->node->outputs[0]);
    return op_mul(b, shares, op_sub(b, given, spread));
}

const fx_op fx_op_segment_softmax = {.name = "segment_softmax", .shape = softmax_shape, .gradient = softmax_gradient};

fx_value *op_segment_softmax(fx_builder *b, fx_segments segments) {
    const fx_segments rows = plain_floats(b, segments);
    fx_value *count = rows.count ? op_ensure_rank(b, op_index(b, rows.count), 0) : op_segments_needed(b, rows.ids);
    return op_cast(b, fx_emit(b, &fx_op_segment_softmax, NULL, rows.data->dtype, FX_VALUES(rows.data, rows.ids, count)),
                   segments.data->dtype);
}
