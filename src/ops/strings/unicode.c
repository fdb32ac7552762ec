#include "ops/unicode.h"

#include <inttypes.h>

#include "ops/strings/string_run.h"

static fx_status decode_shape(fx_call *call) {
    FX_TRY(fx_set_row_outputs(call, fx_shape_count(fx_input_shape(call, 0)), "characters"));
    return call->output_count > 2 ? fx_set_output(call, 2, &call->outputs[0]->shape) : FX_OK;
}

static fx_status decode_string(const fx_call *call, fx_string text, fx_spool *codes, fx_spool *starts) {
    const fx_coding *how = call->attributes;
    fx_encoding encoding = how->encoding;
    int64_t start = 0; /* a byte-order mark counts as part of the first character */
    for (size_t at = fx_settle_encoding(&encoding, text); at < text.size; start = (int64_t)at) {
        int32_t code = fx_decode_character(encoding, text, &at);
        if (code == FX_MALFORMED || (how->picky && code < ' ')) {
            if (how->on_error == FX_REFUSE_CONTROLS_TOO || (code == FX_MALFORMED && how->on_error == FX_REFUSE_ERRORS))
                return fx_reject("it %s at byte %" PRId64, code < 0 ? "is malformed" : "has a control character",
                                 start);
            if (how->on_error == FX_SKIP_ERRORS)
                continue;
            code = how->replacement;
        }
        fx_spool_add(codes, &code, sizeof code);
        if (call->output_count > 2)
            fx_spool_add(starts, &start, sizeof start);
    }
    return FX_OK;
}

static fx_status decode_all(fx_call *call, fx_spool *codes, fx_spool *starts) {
    FX_TRY(fx_create_output(call, 1, &(fx_shape){1, {call->inputs[0]->count}}));
    for (int64_t row = 0; row < call->inputs[0]->count; row++) {
        FX_TRY(fx_poll_string(call, row));
        size_t before = codes->size;
        fx_status status = decode_string(call, fx_input_string(call, 0, row), codes, starts);
        if (status)
            return fx_in_context(status, "string %" PRId64, row);
        ((int64_t *)call->outputs[1]->data)[row] = (int64_t)((codes->size - before) / sizeof(int32_t));
    }
    FX_TRY(fx_output_spool(call, 0, codes));
    return call->output_count > 2 ? fx_output_spool(call, 2, starts) : FX_OK;
}

static fx_status decode_run(fx_call *call) {
    fx_spool codes = {0}, starts = {0};
    fx_status status = decode_all(call, &codes, &starts);
    fx_spool_free(&codes);
    fx_spool_free(&starts);
    return status;
}

static const fx_op decode = {
    "decode_unicode", FX_DATA_SIZED, sizeof(fx_coding), 0, decode_shape, decode_run, .measure = fx_measure_of_rows};

fx_rows op_decode_unicode(fx_builder *b, fx_value *x, fx_coding coding, fx_value **starts) {
    fx_expect_dtype(b, x, FX_STRING);
    fx_value **outputs =
        fx_emit_many(b, &decode, &coding, starts ? 3 : 2, (fx_dtype[]){FX_INT32, FX_INT64, FX_INT64}, FX_VALUES(x));
    if (starts)
        *starts = outputs[2];
    return (fx_rows){outputs[0], outputs[1]};
}

static fx_status encode_shape(fx_call *call) {
    FX_TRY(fx_require_rank(call, 0, 1, "the code points"));
    return fx_set_output(call, 0, fx_input_shape(call, 1));
}

static bool is_character(int32_t code) {
    return code >= 0 && code <= FX_LAST_CODE_POINT && !fx_is_surrogate(code);
}

static fx_status write_encoded(const fx_call *call, int64_t row, fx_spool *out, void *context) {
    const fx_coding *how = call->attributes;
    const int32_t **next = context;
    for (int64_t left = fx_tensor_integer(call->inputs[1], row); left--;) {
        int32_t code = *(*next)++;
        if (how->picky && !is_character(code)) {
            if (how->on_error == FX_REFUSE_ERRORS)
                return fx_reject("%" PRId32 " is not the code point of a character", code);
            if (how->on_error == FX_SKIP_ERRORS)
                continue;
            code = how->replacement;
        }
        if (code >= 0 && code <= FX_LAST_CODE_POINT)
            fx_encode_character(how->encoding, code, out);
    }
    return FX_OK;
}

static fx_status encode_run(fx_call *call) {
    const int32_t *next = call->inputs[0]->data;
    FX_TRY(fx_check_lengths(call->inputs[1], call->inputs[0]->count));
    return fx_write_strings(call, 0, write_encoded, &next);
}

static const fx_op encode = {"encode_unicode", 0, sizeof(fx_coding), 0, encode_shape, encode_run};

fx_value *op_encode_unicode(fx_builder *b, fx_rows codes, fx_coding coding) {
    fx_expect_dtype(b, codes.values, FX_INT32);
    fx_expect_dtype(b, codes.lengths, FX_INT64);
    return fx_emit(b, &encode, &coding, FX_STRING, FX_VALUES(codes.values, codes.lengths));
}
