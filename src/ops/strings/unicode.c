#include "ops/strings/primitives.h"

static fx_status decode_shape(fx_call *call) {
    FX_TRY(fx_set_row_outputs(call, fx_shape_count(fx_input_shape(call, 0)), "characters"));
    return call->output_count > 2 ? fx_set_output(call, 2, &call->outputs[0]->shape) : FX_OK;
}

const fx_op fx_op_decode_unicode = {.name = "decode_unicode",
                                    .flags = FX_DATA_SIZED,
                                    .attribute_size = sizeof(fx_coding),
                                    .shape = decode_shape,
                                    .measure = fx_measure_of_rows};

fx_rows op_decode_unicode(fx_builder *b, fx_value *x, fx_coding coding, fx_value **starts) {
    fx_expect_dtype(b, x, FX_STRING);
    fx_value **outputs = fx_emit_many(b, &fx_op_decode_unicode, &coding, starts ? 3 : 2,
                                      (fx_dtype[]){FX_INT32, FX_INT64, FX_INT64}, FX_VALUES(x));
    if (starts)
        *starts = outputs[2];
    return (fx_rows){outputs[0], outputs[1]};
}

static fx_status encode_shape(fx_call *call) {
    FX_TRY(fx_require_rank(call, 0, 1, "the code points"));
    return fx_set_output(call, 0, fx_input_shape(call, 1));
}

const fx_op fx_op_encode_unicode = {
    .name = "encode_unicode", .attribute_size = sizeof(fx_coding), .shape = encode_shape};

fx_value *op_encode_unicode(fx_builder *b, fx_rows codes, fx_coding coding) {
    fx_expect_dtype(b, codes.values, FX_INT32);
    fx_expect_dtype(b, codes.lengths, FX_INT64);
    return fx_emit(b, &fx_op_encode_unicode, &coding, FX_STRING, FX_VALUES(codes.values, codes.lengths));
}
