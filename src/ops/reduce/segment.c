#include "ops/gradient/backward.h"
#include "ops/index.h"
#include "ops/index/ranges.h"
#include "ops/reduce/primitives.h"

static fx_dim last_id_plus_one(fx_call *call) {
    const fx_tensor *ids = call->inputs[FX_SEGMENT_IDS];
    if (!call->node)
        return ids->count ? fx_dim_add(fx_input_element(call, FX_SEGMENT_IDS, ids->count - 1), 1) : 0;
    if (!fx_assume_at_least(call, ids->shape.dims[0], 1))
        return ids->shape.dims[0] == 0 ? 0 : FX_DIM_NONE;
    return fx_dim_add(fx_infer_measure(call, FX_SEGMENT_IDS, FX_ASPECT_MAX), 1);
}

static fx_status count_by_last_id(fx_call *call, fx_dim *count) {
    const fx_tensor *ids = call->inputs[FX_SEGMENT_IDS];
    if (!ids->device || !ids->count) {
        *count = last_id_plus_one(call);
        return FX_OK;
    }
    int64_t last;
    FX_TRY(fx_read_back_integer(call, FX_SEGMENT_IDS, ids->count - 1, &last));
    *count = fx_dim_add(fx_dim_of(last), 1);
    return FX_OK;
}

/* A row is the data's axes from row_axis on. */
static fx_status check_weights(fx_call *call, int input, int row_axis) {
    const fx_shape *data = fx_input_shape(call, FX_SEGMENT_DATA), *ids = fx_input_shape(call, FX_SEGMENT_IDS);
    fx_shape weights = *fx_input_shape(call, input), row = {0};
    fx_shape_extend(&row, data, row_axis, data->rank);
    const int head_axes = weights.rank - ids->rank;
    if (head_axes >= 0 && head_axes <= row.rank && fx_merge_axes(call, &weights, 0, ids, 0, ids->rank) &&
        fx_merge_axes(call, &weights, ids->rank, &row, 0, head_axes))
        return FX_OK;
    return fx_reject("weights has the shape %s, but must have that of segment_ids, %s, and then any leading axes of "
                     "a row, %s",
                     FX_SHAPE(&weights), FX_SHAPE(ids), FX_SHAPE(&row));
}

/* out[i] reduces the rows of data whose id is i. */
static fx_status segment_shape(fx_call *call) {
    const fx_segment_attributes *attributes = call->attributes;
    const fx_shape *data = fx_input_shape(call, FX_SEGMENT_DATA), *ids = fx_input_shape(call, FX_SEGMENT_IDS);
    if (attributes->sorted)
        FX_TRY(fx_require_rank(call, FX_SEGMENT_IDS, 1, "segment_ids"));
    fx_shape rows = *fx_input_shape(call, attributes->indices_input);
    if (attributes->indices_input) {
        FX_TRY(fx_require_rank(call, attributes->indices_input, ids->rank, "indices"));
        FX_TRY(fx_require_min_rank(call, FX_SEGMENT_DATA, 1, "the data"));
    }
    if (!fx_merge_axes(call, &rows, 0, ids, 0, ids->rank))
        return fx_reject("segment_ids has the shape %s, but %s shape %s does not start with that", FX_SHAPE(ids),
                         attributes->indices_input ? "the indices'" : "the data's", FX_SHAPE(&rows));
    FX_TRY(fx_require_rank(call, FX_SEGMENT_FILL, 0, "fill"));
    const int row_axis = attributes->indices_input ? 1 : ids->rank;
    if (attributes->weights_input)
        FX_TRY(check_weights(call, attributes->weights_input, row_axis));
    if (attributes->count_input)
        FX_TRY(fx_require_rank(call, attributes->count_input, 0, "num_segments"));
    fx_shape shape = {1};
    if (attributes->count_input)
        shape.dims[0] = fx_input_element(call, attributes->count_input, 0);
    else
        FX_TRY(count_by_last_id(call, &shape.dims[0]));
    if (call->node && call->builder->reports && !attributes->count_input)
        fx_learn(fx_dim_at_least(shape.dims[0], 0)); /* which follows from what the ids must be */
    if (!fx_require_at_least(call, shape.dims[0], attributes->count_input || ids->dims[0] == 0 || call->node ? 0 : 1))
        return attributes->count_input
                   ? fx_reject("num_segments is %s, and must not be negative", FX_DIM(shape.dims[0]))
                   : fx_reject("segment_ids ends with %s, which is out of range", FX_DIM(fx_dim_sub(shape.dims[0], 1)));
    if (call->node)
        fx_require_indices(call, FX_SEGMENT_IDS,
                           (fx_index_range){attributes->all_rows ? 0 : FX_DIM_NONE,
                                            attributes->count_input ? shape.dims[0] : FX_DIM_NONE});
    if (call->node && attributes->indices_input && !attributes->indices_drop)
        fx_require_indices(call, attributes->indices_input, (fx_index_range){0, data->dims[0]});
    fx_shape_extend(&shape, data, row_axis, data->rank);
    return fx_set_output(call, 0, &shape);
}

const fx_op fx_op_segment_reduce = {.name = "segment_reduce",
                                    .attribute_size = sizeof(fx_segment_attributes),
                                    .shape = segment_shape,
                                    .gradient = fx_segment_gradient};

fx_value *op_segments_needed(fx_builder *b, fx_value *ids) {
    fx_value *greatest = op_int64(b, op_reduce(b, FX_MAX, ids, (fx_axes){FX_EVERY_AXIS}, false));
    return op_add(b, op_maximum(b, greatest, fx_integer(b, -1)), fx_integer(b, 1));
}

fx_value *op_segment_reduce(fx_builder *b, fx_segments segments) {
    fx_dtype dtype = segments.data->dtype, compute = fx_compute_dtype(dtype);
    fx_segment_attributes attributes = {.reduction = segments.reduction,
                                        .scaling = segments.scaling,
                                        .sorted = segments.sorted,
                                        .all_rows = segments.sorted || segments.all_rows,
                                        .indices_drop = segments.indices_drop};
    if (!fx_reduction_takes(segments.reduction, compute) ||
        (segments.scaling == FX_BY_ROOT_OF_COUNT && fx_is_integer(dtype)))
        fx_refuse_dtype(b, dtype);
    bool from_extreme = fx_is_min_or_max(segments.reduction) && !segments.sorted && !segments.as_sorted;
    fx_reduction_identity(segments.reduction, compute, attributes.initial);
    if (from_extreme) {
        double extreme;
        fx_dtype_extreme(dtype, segments.reduction == FX_MIN, &extreme);
        fx_convert_element(b, attributes.initial, compute, &extreme, dtype);
    }
    fx_value *fill = segments.fill  ? op_cast(b, segments.fill, compute)
                     : from_extreme ? fx_constant_data(b, compute, &(fx_shape){0}, attributes.initial)
                                    : fx_scalar(b, compute, segments.reduction == FX_PRODUCT);
    fx_value *ids = op_index(b, segments.ids);
    fx_value *inputs[FX_SEGMENT_MOST_INPUTS] = {op_widen(b, segments.data),
                                                segments.sorted ? op_ensure_rank(b, ids, 1) : ids, fill};
    int count = FX_SEGMENT_FILL + 1;
    if (segments.count || !segments.sorted)
        inputs[attributes.count_input = count++] =
            segments.count ? op_ensure_rank(b, op_index(b, segments.count), 0) : op_segments_needed(b, ids);
    if (segments.indices)
        inputs[attributes.indices_input = count++] = op_index(b, segments.indices);
    if (segments.weights)
        inputs[attributes.weights_input = count++] = op_cast(b, segments.weights, compute);
    return op_cast(b, fx_emit(b, &fx_op_segment_reduce, &attributes, compute, count, inputs), dtype);
}

static fx_status spread_shape(fx_call *call) {
    const fx_shape *table = fx_input_shape(call, 0);
    FX_TRY(fx_require_min_rank(call, 0, 1, "the table"));
    fx_shape shape = *fx_input_shape(call, 1);
    fx_shape_extend(&shape, table, 1, table->rank);
    return fx_set_output(call, 0, &shape);
}

static fx_value *spread_gradient(fx_builder *b, fx_backward *back, int input) {
    return op_segment_reduce(b, (fx_segments){FX_SUM, .data = back->given[0], .ids = fx_recall_input(back, 1),
                                              .count = fx_recall_size(back, 0, 0)});
}

const fx_op fx_op_segment_spread = {.name = "segment_spread", .shape = spread_shape, .gradient = spread_gradient};

fx_value *op_segment_spread(fx_builder *b, fx_value *table, fx_value *ids) {
    fx_expect_dense(b, table);
    return fx_emit(b, &fx_op_segment_spread, NULL, table->dtype, FX_VALUES(table, op_index(b, ids)));
}
