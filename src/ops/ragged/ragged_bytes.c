/* Pieces of tensors as strings, which lists and loops can carry like any other. */
#include "ops/index.h"
#include "ops/ragged/primitives.h"
#include "ops/shape.h"

/* The inputs are pairs of a tensor and the splits that cut it. */
static fx_status encode_shape(fx_call *call) {
    fx_shape splits = fx_shape_of_rank(1);
    splits.dims[0] = fx_input_shape(call, 1)->dims[0];
    for (int input = 0; input < call->input_count; input += 2) {
        FX_TRY(fx_require_min_rank(call, input, 1, "the values"));
        if (!fx_merge_axes(call, &splits, 0, fx_input_shape(call, input + 1), 0, 1) ||
            !fx_require_at_least(call, splits.dims[0], 1))
            return fx_reject("it has row splits of %s and of %s", FX_SHAPE(&splits),
                             FX_SHAPE(fx_input_shape(call, input + 1)));
    }
    return fx_set_output(call, 0, &(fx_shape){1, {fx_dim_sub(splits.dims[0], 1)}});
}

const fx_op fx_op_encode_pieces = {.name = "encode_pieces", .flags = FX_ANY_RANK, .shape = encode_shape};

fx_value *op_encode_pieces(fx_builder *b, int count, fx_value *const *tensors, fx_value *const *splits) {
    fx_values inputs = {0};
    for (int i = 0; i < count; i++) {
        fx_expect_dense(b, tensors[i]);
        FX_PUSH(b->arena, inputs, tensors[i]);
        FX_PUSH(b->arena, inputs, op_ensure_rank(b, op_index(b, splits[i]), 1));
    }
    return fx_emit(b, &fx_op_encode_pieces, NULL, FX_STRING, inputs.count, inputs.items);
}

static fx_status decode_shape(fx_call *call) {
    fx_shape shape = fx_pieces_shape(call->attributes);
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] == FX_DIM_NONE)
            shape.dims[axis] = fx_data_size(call, 0, axis, axis ? "width" : "total", 0, FX_DIM_NONE);
    FX_TRY(fx_set_output(call, 0, &shape));
    return fx_set_output(call, 1, fx_input_shape(call, 0));
}

const fx_op fx_op_decode_pieces = {.name = "decode_pieces",
                                   .flags = FX_DATA_SIZED,
                                   .attribute_size = sizeof(fx_pieces_attributes),
                                   .shape = decode_shape};

fx_value **op_decode_pieces(fx_builder *b, fx_value *strings, int index, int count, fx_dtype dtype,
                            const fx_shape *shape) {
    fx_expect_dtype(b, strings, FX_STRING);
    if (!fx_is_dense(dtype))
        fx_refuse_dtype(b, dtype);
    fx_pieces_attributes attributes = {index, count, shape->rank < 1 ? FX_UNKNOWN_RANK : shape->rank};
    for (int axis = 0; axis < shape->rank; axis++)
        attributes.dims[axis] = axis ? shape->dims[axis] : FX_DIM_NONE;
    return fx_emit_many(b, &fx_op_decode_pieces, &attributes, 2, (fx_dtype[]){dtype, FX_INT64},
                        FX_VALUES(op_flatten(b, strings)));
}
