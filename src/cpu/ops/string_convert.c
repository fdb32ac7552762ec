/* Between strings and numbers or code points. */
#include <inttypes.h>
#include <stdio.h>

#include "cpu/kernel/unicode.h"
#include "cpu/ops/strings.h"

static fx_status read_run(fx_call *call) {
    const fx_tensor *out = call->outputs[0];
    for (int64_t i = 0; i < out->count; i++) {
        FX_TRY(fx_poll_string(call, i));
        FX_TRY(fx_read_number(fx_input_string(call, 0, i), out->dtype,
                              (char *)out->data + (size_t)i * fx_element_size(out)));
    }
    return FX_OK;
}

static bool is_single(fx_dtype dtype) {
    return dtype == FX_FLOAT32 || dtype == FX_COMPLEX64;
}

/* A complex number is two of these. */
static double real_at(const fx_tensor *x, int64_t index) {
    return is_single(x->dtype) ? ((const float *)x->data)[index] : ((const double *)x->data)[index];
}

static void add_repeated(fx_spool *out, char byte, int64_t count) {
    char *added = count > 0 ? fx_spool_extend(out, (size_t)count) : NULL;
    if (added)
        memset(added, byte, (size_t)count);
}

static void add_padded(fx_spool *out, fx_string text, const fx_number_style *style) {
    int64_t padding = style->width - (int64_t)text.size;
    add_repeated(out, ' ', style->flag == '-' ? 0 : padding);
    fx_spool_add_string(out, text);
    add_repeated(out, ' ', style->flag == '-' ? padding : 0);
}

/* `format` takes a width, a precision and the number. */
static fx_status write_number(const fx_call *call, int64_t index, fx_spool *out, void *format) {
    const fx_number_style *style = call->attributes;
    const fx_tensor *x = call->inputs[0];
    const int width = (int)fx_max(style->width, 0);
    if (x->dtype == FX_STRING) {
        add_padded(out, fx_input_string(call, 0, index), style);
    } else if (x->dtype == FX_BOOL) {
        fx_spool_add_string(out, fx_tensor_integer(x, index) ? (fx_string){"true", 4} : (fx_string){"false", 5});
    } else if (fx_is_integer(x->dtype) && !width && !style->flag) {
        fx_spool_add_integer(out, x->data, x->dtype, index);
    } else if (fx_is_integer(x->dtype)) {
        fx_spool_print(out, format, width, -1,
                       fx_integer_at(x->data, x->dtype == FX_UINT64 ? FX_INT64 : x->dtype, index));
    } else if (fx_is_float(x->dtype)) {
        fx_spool_print(out, format, width, style->precision, real_at(x, index));
    } else {
        for (int part = 0; part < 2; part++) {
            fx_spool_add_char(out, part ? ',' : '(');
            fx_spool_print(out, format, width, style->precision, real_at(x, 2 * index + part));
        }
        fx_spool_add_char(out, ')');
    }
    return FX_OK;
}

static fx_status write_run(fx_call *call) {
    const fx_number_style *style = call->attributes;
    const fx_dtype dtype = call->inputs[0]->dtype;
    const char flag[] = {(char)style->flag, 0}, notation[] = {(char)style->notation, 0};
    char format[16];
    snprintf(format, sizeof format, "%%%s*.*%s", flag,
             fx_is_signed(dtype)    ? PRId64
             : fx_is_integer(dtype) ? PRIu64
                                    : notation);
    return fx_write_strings(call, write_number, format);
}

/* ---- Summaries ---- */

/* With C's escapes, and bytes past ASCII as they are. */
static void add_quoted(fx_spool *out, fx_string text) {
    static const char escaped[] = "\n\r\t\"'\\", letters[] = "nrt\"'\\";
    fx_spool_add_char(out, '"');
    for (size_t i = 0; i < text.size; i++) {
        const uint8_t byte = (uint8_t)text.data[i];
        const char *found = memchr(escaped, byte, sizeof escaped - 1);
        if (found)
            fx_spool_print(out, "\\%c", letters[found - escaped]);
        else if (byte < ' ' || byte == 0x7f)
            fx_spool_print(out, "\\%03o", byte);
        else
            fx_spool_add_char(out, (char)byte);
    }
    fx_spool_add_char(out, '"');
}

static void add_element(fx_spool *out, const fx_tensor *x, int64_t index) {
    if (x->dtype == FX_STRING)
        add_quoted(out, fx_strings_of(x)[index]);
    else if (fx_is_float(x->dtype))
        fx_spool_add_real(out, real_at(x, index), is_single(x->dtype));
    else
        fx_spool_add_integer(out, x->data, x->dtype, index);
}

/* `position` counts the slices of this depth. */
static void add_slice(fx_spool *out, const fx_tensor *x, int axis, int64_t position, int64_t shown) {
    if (axis == x->shape.rank) {
        add_element(out, x, position);
        return;
    }
    const int64_t size = x->shape.dims[axis], inner_axes = x->shape.rank - axis - 1;
    fx_spool_add_char(out, '[');
    for (int64_t i = 0; i < size; i++) {
        bool left_out = i == shown && size > 2 * shown;
        if (i || left_out) {
            add_repeated(out, '\n', inner_axes);
            add_repeated(out, ' ', inner_axes ? axis + 1 : 1);
        }
        if (left_out) {
            add_repeated(out, '.', 3);
            i = size - shown - 1;
        } else {
            add_slice(out, x, axis + 1, position * size + i, shown);
        }
    }
    fx_spool_add_char(out, ']');
}

static fx_status write_summary(const fx_call *call, int64_t index, fx_spool *out, void *unused) {
    const int64_t shown = *(const int64_t *)call->attributes;
    const fx_tensor *x = call->inputs[0];
    if (x->shape.rank || shown)
        add_slice(out, x, 0, 0, shown < 0 ? x->count : fx_min(shown, x->count));
    else
        add_repeated(out, '.', 3);
    return FX_OK;
}

static fx_status summary_run(fx_call *call) {
    return fx_write_strings(call, write_summary, NULL);
}

/* ---- Code points ---- */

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
    return fx_write_strings(call, write_encoded, &next);
}

const fx_kernel fx_cpu_string_convert_kernels[] = {
    {&fx_op_read_numbers, read_run},     {&fx_op_write_numbers, write_run},   {&fx_op_summary, summary_run},
    {&fx_op_decode_unicode, decode_run}, {&fx_op_encode_unicode, encode_run}, {0},
};
