/* Non-max suppression. */
#include "ops/image/primitives.h"

static fx_status suppress_shape(fx_call *call) {
    const fx_shape *boxes = fx_input_shape(call, FX_NMS_BOXES), *scores = fx_input_shape(call, FX_NMS_SCORES);
    fx_dim count = boxes->dims[0], most = fx_input_element(call, FX_NMS_MOST, 0);
    if (!fx_merge_size(call, &count, scores->dims[0]) ||
        !fx_require_equal(call, boxes->dims[1], *(const bool *)call->attributes ? count : 4))
        return fx_reject("the boxes %s do not suit the scores %s", FX_SHAPE(boxes), FX_SHAPE(scores));
    if (!fx_require_at_least(call, most, 0))
        return fx_reject("it cannot keep %s boxes", FX_DIM(most));
    const fx_shape kept = {1, {fx_data_size(call, 0, 0, "kept", 0, fx_dim_min(count, most))}};
    FX_TRY(fx_set_output(call, 0, &kept));
    return fx_set_output(call, 1, &kept);
}

const fx_op fx_op_suppress = {
    .name = "suppress", .flags = FX_DATA_SIZED, .attribute_size = sizeof(bool), .shape = suppress_shape};

static fx_value *float_operand(fx_builder *b, fx_value *x, int rank) {
    if (!fx_is_float(x->dtype))
        fx_refuse_dtype(b, x->dtype);
    return op_cast(b, op_ensure_rank(b, x, rank), FX_FLOAT32);
}

static fx_value *count_operand(fx_builder *b, fx_value *x) {
    fx_expect_dtype(b, x, FX_INT32);
    return op_ensure_rank(b, x, 0);
}

static void gather_inputs(fx_builder *b, const fx_suppression *given, int box_rank, fx_value **inputs) {
    inputs[FX_NMS_BOXES] = float_operand(b, given->boxes, box_rank);
    inputs[FX_NMS_SCORES] = float_operand(b, given->scores, box_rank - 1);
    inputs[FX_NMS_MOST] = count_operand(b, given->most);
    inputs[FX_NMS_MOST_OVERLAP] = float_operand(b, given->most_overlap, 0);
    inputs[FX_NMS_LEAST_SCORE] = float_operand(b, given->least_score, 0);
}

fx_value **op_suppress(fx_builder *b, fx_suppression suppression, fx_value *sigma, bool pairwise) {
    fx_value *inputs[FX_NMS_INPUTS] = {[FX_NMS_SIGMA] = float_operand(b, sigma, 0)};
    gather_inputs(b, &suppression, 2, inputs);
    return fx_emit_many(b, &fx_op_suppress, &pairwise, 2, (fx_dtype[]){FX_INT32, FX_FLOAT32}, FX_NMS_INPUTS, inputs);
}

static fx_status by_class_shape(fx_call *call) {
    const fx_shape *boxes = fx_input_shape(call, FX_NMS_BOXES);
    fx_shape shape = *fx_input_shape(call, FX_NMS_SCORES);
    const fx_dim classes = shape.dims[2], each = fx_input_element(call, FX_NMS_MOST, 0),
                 total = fx_input_element(call, FX_NMS_TOTAL, 0);
    if (!fx_merge_axes(call, &shape, 0, boxes, 0, 2) || !fx_require_equal(call, boxes->dims[3], 4) ||
        (boxes->dims[2] != 1 &&
         !fx_require_at_least(call, fx_dim_add(fx_dim_equal(boxes->dims[2], 1), fx_dim_equal(boxes->dims[2], classes)),
                              1)))
        return fx_reject("the boxes %s do not suit the scores %s", FX_SHAPE(boxes), FX_SHAPE(&shape));
    if (!fx_require_at_least(call, each, 1) || !fx_require_at_least(call, total, 1))
        return fx_reject("it cannot keep %s boxes of each class and %s in all", FX_DIM(each), FX_DIM(total));
    shape.dims[1] =
        *(const bool *)call->attributes ? fx_dim_min(total, fx_dim_mul(each, fx_dim_min(classes, INT32_MAX))) : total;
    shape.dims[2] = 4;
    for (int output = 0; output < 4; output++) {
        shape.rank = (int[]){3, 2, 2, 1}[output];
        FX_TRY(fx_set_output(call, output, &shape));
    }
    return FX_OK;
}

const fx_op fx_op_suppress_by_class = {
    .name = "suppress_by_class", .attribute_size = sizeof(bool), .shape = by_class_shape};

fx_value **op_suppress_by_class(fx_builder *b, fx_suppression suppression, fx_value *total, bool at_most_per_class) {
    static const fx_dtype dtypes[] = {FX_FLOAT32, FX_FLOAT32, FX_FLOAT32, FX_INT32};
    fx_value *inputs[FX_NMS_INPUTS] = {[FX_NMS_TOTAL] = count_operand(b, total)};
    gather_inputs(b, &suppression, 4, inputs);
    return fx_emit_many(b, &fx_op_suppress_by_class, &at_most_per_class, 4, dtypes, FX_NMS_INPUTS, inputs);
}
