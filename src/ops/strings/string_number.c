/* Between numbers and text. */
#include <inttypes.h>
#include <stdio.h>

#include "ops/map.h"
#include "ops/strings/string_run.h"

static fx_status read_run(fx_call *call) {
    const fx_tensor *out = call->outputs[0];
    for (int64_t i = 0; i < out->count; i++) {
        FX_TRY(fx_poll_string(call, i));
        FX_TRY(fx_read_number(fx_input_string(call, 0, i), out->dtype,
                              (char *)out->data + (size_t)i * fx_element_size(out)));
    }
    return FX_OK;
}

static const fx_op read_numbers = {"read_numbers", 0, 0, 0, fx_shape_as_input, read_run};

fx_value *op_read_numbers(fx_builder *b, fx_value *x, fx_dtype dtype) {
    if (!fx_can_read_number(dtype))
        fx_refuse_dtype(b, dtype);
    return fx_emit_on_strings(b, &read_numbers, NULL, dtype, FX_VALUES(x));
}

static bool is_single(fx_dtype dtype) {
    return dtype == FX_FLOAT32 || dtype == FX_COMPLEX64;
}

/* A complex number is two of these. */
static double real_at(const fx_tensor *x, int64_t index) {
    return is_single(x->dtype) ? ((const float *)x->data)[index] : ((const double *)x->data)[index];
}

static fx_value *without_short_floats(fx_builder *b, fx_value *x) {
    fx_expect_dense(b, x);
    return fx_is_float(x->dtype) ? op_widen(b, x) : x;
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
    return fx_write_strings(call, 0, write_number, format);
}

static const fx_op write_numbers = {"write_numbers", 0, sizeof(fx_number_style), 0, fx_shape_as_input, write_run};

fx_value *op_write_numbers(fx_builder *b, fx_value *x, fx_number_style style) {
    if (style.flag && !strchr(" +-0#", style.flag))
        fx_build_fail(b, FX_INVALID_ARGUMENT, "'%c' is not one of the fills ' ', '+', '-', '0' and '#'", style.flag);
    if (style.width > FX_MAX_NUMBER_WIDTH || style.precision > FX_MAX_NUMBER_WIDTH)
        fx_build_fail(b, FX_UNSUPPORTED, "a width or precision of %" PRId64 " is past the limit of %d",
                      fx_max(style.width, style.precision), FX_MAX_NUMBER_WIDTH);
    return fx_emit(b, &write_numbers, &style, FX_STRING, FX_VALUES(without_short_floats(b, x)));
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

static fx_status summary_shape(fx_call *call) {
    return fx_set_output(call, 0, &(fx_shape){0});
}

static fx_status summary_run(fx_call *call) {
    return fx_write_strings(call, 0, write_summary, NULL);
}

const fx_op fx_op_summary = {"summary", FX_ANY_RANK, sizeof(int64_t), 0, summary_shape, summary_run};

fx_value *op_summary(fx_builder *b, fx_value *x, int64_t shown) {
    if (fx_is_complex(x->dtype))
        fx_refuse_dtype(b, x->dtype);
    return fx_emit(b, &fx_op_summary, &shown, FX_STRING, FX_VALUES(without_short_floats(b, x)));
}
