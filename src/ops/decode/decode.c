#include "ops/decode.h"

#include <inttypes.h>

#include "ops/strings/string_run.h"

/* ---- Raw numbers ---- */

static fx_status raw_output(fx_call *call, fx_dim numbers) {
    fx_shape shape = *fx_input_shape(call, 0);
    fx_shape_append(&shape, numbers);
    return call->node ? fx_set_output(call, 0, &shape) : fx_create_output(call, 0, &shape);
}

static fx_status raw_shape(fx_call *call) {
    const fx_dim each = (fx_dim)fx_element_size(call->outputs[0]);
    if (call->input_count < 2)
        return call->node
                   ? raw_output(call, fx_data_size(call, 0, call->inputs[0]->shape.rank, "numbers", 0, FX_DIM_NONE))
                   : FX_OK;
    FX_TRY(fx_require_rank(call, 1, 0, "the length"));
    const fx_dim size = fx_input_element(call, 1, 0);
    if (!fx_require_at_least(call, size, 1) || !fx_require_equal(call, fx_dim_mod(size, each), 0))
        return fx_reject("the length %s is not a positive multiple of %s", FX_DIM(size), FX_DIM(each));
    return call->node ? raw_output(call, fx_dim_div(size, each)) : FX_OK;
}

static void reverse_words(char *bytes, size_t size, size_t word) {
    for (char *first = bytes; first < bytes + size; first += word)
        for (size_t i = 0; i < word / 2; i++) {
            char byte = first[i];
            first[i] = first[word - 1 - i];
            first[word - 1 - i] = byte;
        }
}

static fx_status raw_run(fx_call *call) {
    const fx_tensor *x = call->inputs[0], *out = call->outputs[0];
    const bool fitted = call->input_count > 1;
    const size_t each = fx_element_size(out);
    const size_t size = fitted ? (size_t)fx_tensor_integer(call->inputs[1], 0) : x->count ? fx_strings_of(x)->size : 0;
    for (int64_t i = 0; !fitted && i < x->count; i++)
        if (fx_strings_of(x)[i].size != size)
            return fx_reject("string %" PRId64 " has %zu bytes, and the first has %zu", i, fx_strings_of(x)[i].size,
                             size);
    if (size % each)
        return fx_reject("%zu bytes are not a whole number of %s", size, fx_dtype_name(out->dtype));
    FX_TRY(raw_output(call, fx_dim_of((int64_t)(size / each))));
    char *bytes = out->data;
    for (int64_t i = 0; i < x->count; i++) {
        const size_t given = fx_strings_of(x)[i].size < size ? fx_strings_of(x)[i].size : size;
        if (given)
            memcpy(bytes + (size_t)i * size, fx_strings_of(x)[i].data, given);
        memset(bytes + (size_t)i * size + given, 0, size - given);
    }
    if (*(const bool *)call->attributes)
        reverse_words(bytes, fx_tensor_bytes(out), fx_is_complex(out->dtype) ? each / 2 : each);
    fx_settle_booleans(call->outputs[0]);
    return FX_OK;
}

static const fx_op raw = {"decode_raw", FX_DATA_SIZED, sizeof(bool), 0, raw_shape, raw_run};

fx_value *op_decode_raw(fx_builder *b, fx_value *x, fx_dtype dtype, fx_value *size, bool big_endian) {
    fx_expect_dtype(b, x, FX_STRING);
    if (size)
        fx_expect_index(b, size);
    if (!fx_is_numeric(dtype))
        fx_refuse_dtype(b, dtype);
    return fx_emit(b, &raw, &big_endian, dtype, size ? 2 : 1, (fx_value *[]){x, size});
}

/* ---- Base64 ---- */

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

static fx_status write_base64(const fx_call *call, int64_t index, fx_spool *out, void *unused) {
    const fx_string text = fx_input_string(call, 0, index);
    for (size_t at = 0; at < text.size; at += 3) {
        const size_t given = text.size - at < 3 ? text.size - at : 3;
        uint32_t group = 0;
        for (size_t i = 0; i < given; i++)
            group |= (uint32_t)(uint8_t)text.data[at + i] << (16 - 8 * i);
        char digits[] = "====";
        for (size_t i = 0; i <= given; i++)
            digits[i] = alphabet[group >> (18 - 6 * i) & 63];
        fx_spool_add(out, digits, *(const bool *)call->attributes ? 4 : given + 1);
    }
    return FX_OK;
}

static fx_status encode_run(fx_call *call) {
    return fx_write_strings(call, 0, write_base64, NULL);
}

static const fx_op encode_base64 = {"encode_base64", 0, sizeof(bool), 0, fx_shape_as_input, encode_run};

fx_value *op_encode_base64(fx_builder *b, fx_value *x, bool padded) {
    return fx_emit_on_strings(b, &encode_base64, &padded, FX_STRING, FX_VALUES(x));
}

/* `values` has one more than the value of each byte that is a digit. */
static fx_status read_base64(const fx_call *call, int64_t index, fx_spool *out, void *values) {
    const fx_string text = fx_input_string(call, 0, index);
    size_t size = text.size;
    while (text.size % 4 == 0 && size && size + 2 > text.size && text.data[size - 1] == '=')
        size--;
    if (size % 4 == 1)
        return fx_reject("base64 cannot have %zu digits", size);
    uint32_t bits = 0;
    for (size_t at = 0; at < size; at++) {
        const uint8_t value = ((const uint8_t *)values)[(uint8_t)text.data[at]];
        if (!value)
            return fx_reject("byte %zu of string %" PRId64 " is not a digit of URL-safe base64", at, index);
        bits = bits << 6 | (value - 1U);
        if (at % 4)
            fx_spool_add_char(out, (char)(bits >> (6 - 2 * (at % 4))));
    }
    return FX_OK;
}

static fx_status decode_run(fx_call *call) {
    uint8_t values[256] = {0};
    for (uint8_t i = 0; alphabet[i]; i++)
        values[(uint8_t)alphabet[i]] = i + 1;
    return fx_write_strings(call, 0, read_base64, values);
}

static const fx_op decode_base64 = {"decode_base64", 0, 0, 0, fx_shape_as_input, decode_run};

fx_value *op_decode_base64(fx_builder *b, fx_value *x) {
    return fx_emit_on_strings(b, &decode_base64, NULL, FX_STRING, FX_VALUES(x));
}

/* ---- Comma-separated values ---- */

static fx_status csv_shape(fx_call *call) {
    for (int i = 0; i < call->output_count; i++) {
        const fx_shape *fallback = fx_input_shape(call, i + 1);
        if (fallback->rank > 1 || !fx_require_at_least(call, 1, fx_shape_count(fallback)))
            return fx_reject("default %d has the shape %s, and may have one element or none", i, FX_SHAPE(fallback));
        FX_TRY(fx_set_output(call, i, fx_input_shape(call, 0)));
    }
    return FX_OK;
}

static fx_status undouble_quotes(fx_call *call, fx_string *field) {
    char *bytes = fx_arena_try(&call->runtime->strings, field->size);
    if (!bytes)
        return fx_out_of_memory();
    size_t size = 0;
    for (size_t at = 0; at < field->size; at += field->data[at] == '"' ? 2 : 1)
        bytes[size++] = field->data[at];
    *field = (fx_string){bytes, size};
    return FX_OK;
}

/* Each reads the field at *at, and leaves that on the delimiter after it, or at the end. */
static fx_status read_quoted(fx_call *call, fx_string record, size_t *at, fx_string *field) {
    const fx_string quote = {"\"", 1};
    const size_t begin = *at + 1, first = fx_find(record, begin, quote);
    size_t end = first;
    while (end + 1 < record.size && record.data[end + 1] == '"')
        end = fx_find(record, end + 2, quote);
    if (end == record.size)
        return fx_reject("its quotes are not closed");
    *at = end + 1;
    if (*at < record.size && record.data[*at] != (char)((const fx_csv *)call->attributes)->delimiter)
        return fx_reject("a quote inside it is not doubled");
    *field = fx_substring(record, begin, end);
    return end == first ? FX_OK : undouble_quotes(call, field);
}

static fx_status read_bare(fx_call *call, fx_string record, size_t *at, fx_string *field) {
    const fx_csv *csv = call->attributes;
    const size_t begin = *at;
    for (; *at < record.size && record.data[*at] != (char)csv->delimiter; ++*at)
        if (record.data[*at] == '\n' || record.data[*at] == '\r' || (csv->quotes && record.data[*at] == '"'))
            return fx_reject("it holds a quote or a line break, and is not quoted");
    *field = fx_substring(record, begin, *at);
    return FX_OK;
}

static fx_status store_field(const fx_call *call, int output, int64_t row, fx_string field) {
    const fx_tensor *out = call->outputs[output], *fallback = call->inputs[output + 1];
    void *element = (char *)out->data + (size_t)row * fx_element_size(out);
    const bool absent = !field.size || fx_same_string(field, ((const fx_csv *)call->attributes)->absent);
    if (absent && !fallback->count)
        return fx_reject("it is missing, and has no default");
    if (!absent && out->dtype != FX_STRING)
        return fx_read_number(field, out->dtype, element);
    memcpy(element, absent ? fallback->data : &field, fx_element_size(out));
    return FX_OK;
}

/* Line breaks before a field are passed over. */
static fx_status read_record(fx_call *call, int64_t row) {
    const fx_csv *csv = call->attributes;
    const fx_string record = fx_input_string(call, 0, row);
    int found = 0;
    int64_t index = 0;
    for (size_t at = 0; record.size && at <= record.size && (!csv->selected || found < call->output_count); at++) {
        if (at < record.size ? record.data[at] == '\n' || record.data[at] == '\r'
                             : record.data[at - 1] != (char)csv->delimiter)
            continue;
        if (found == call->output_count)
            return fx_reject("it has more than %d fields", found);
        fx_string field = {0};
        bool quoted = csv->quotes && at < record.size && record.data[at] == '"';
        fx_status status = (quoted ? read_quoted : read_bare)(call, record, &at, &field);
        if (!status && (!csv->selected || csv->selected[found] == index))
            status = store_field(call, found++, row, field);
        if (status)
            return fx_in_context(status, "field %" PRId64, index);
        index++;
    }
    return found < call->output_count ? fx_reject("it has %d of the %d fields", found, call->output_count) : FX_OK;
}

static fx_status csv_run(fx_call *call) {
    for (int64_t row = 0; row < call->inputs[0]->count; row++) {
        FX_TRY(fx_poll_string(call, row));
        fx_status status = read_record(call, row);
        if (status)
            return fx_in_context(status, "record %" PRId64, row);
    }
    return FX_OK;
}

static const fx_op decode_csv = {"decode_csv", 0, sizeof(fx_csv), 0, csv_shape, csv_run};

fx_value **op_decode_csv(fx_builder *b, fx_value *x, const fx_csv *csv, int count, fx_value *const *defaults) {
    fx_value **inputs = FX_NEW(b->arena, fx_value *, count + 1);
    fx_dtype *dtypes = FX_NEW(b->arena, fx_dtype, count);
    fx_expect_dtype(b, inputs[0] = x, FX_STRING);
    for (int i = 0; i < count; i++) {
        inputs[i + 1] = defaults[i];
        dtypes[i] = defaults[i]->dtype;
        if (dtypes[i] != FX_STRING && !fx_can_read_number(dtypes[i]))
            fx_refuse_dtype(b, dtypes[i]);
    }
    return fx_emit_many(b, &decode_csv, csv, count, dtypes, count + 1, inputs);
}
