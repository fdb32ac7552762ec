#include "json_writer.h"

#include <math.h>
#include <utf8proc.h>

#include "base64.h"
#include "json_shim.h"
#include "text.h"

static void put_byte(workspace *space, byte_buffer *out, char byte) {
    *reserve(space, out, 1) = byte;
    out->size++;
}

/* The bytes of the character at `at`, or a negative number if it is not UTF-8. */
static utf8proc_ssize_t read_character(fx_string text, size_t at, int32_t *point) {
    return utf8proc_iterate((const uint8_t *)text.data + at, (utf8proc_ssize_t)(text.size - at), point);
}

/* The same, or 0 if it needs an escape. */
static size_t plain_width(fx_string text, size_t at) {
    const uint8_t first = (uint8_t)text.data[at];
    if (first < 0x80)
        return first >= ' ' && first != '"' && first != '\\' && first != 0x7f;
    int32_t point;
    const utf8proc_ssize_t width = read_character(text, at, &point);
    return width > 0 && !steers_terminal(point) ? (size_t)width : 0;
}

static void put_hex(workspace *space, byte_buffer *out, uint32_t value, int digits) {
    while (digits--)
        put_byte(space, out, "0123456789abcdef"[value >> 4 * digits & 15]);
}

/* Returns how many bytes it stands for. */
static size_t put_escape(workspace *space, byte_buffer *out, fx_string text, size_t at) {
    static const char escaped[] = "\"\\\n\r\t", letters[] = "\"\\nrt";
    const char *known = memchr(escaped, text.data[at], sizeof escaped - 1);
    int32_t point;
    const utf8proc_ssize_t width = read_character(text, at, &point);
    put_byte(space, out, '\\');
    if (known) {
        put_byte(space, out, letters[known - escaped]);
    } else if (width > 0) {
        put_byte(space, out, 'u');
        put_hex(space, out, (uint32_t)point, 4);
    } else {
        put_text(space, out, "\\x");
        put_hex(space, out, (uint8_t)text.data[at], 2);
    }
    return width > 0 ? (size_t)width : 1;
}

void put_json_string(workspace *space, byte_buffer *out, fx_string text) {
    put_byte(space, out, '"');
    for (size_t at = 0; at < text.size;) {
        const size_t start = at;
        for (size_t width; at < text.size && (width = plain_width(text, at));)
            at += width;
        put_bytes(space, out, text.data + start, at - start);
        if (at < text.size)
            at += put_escape(space, out, text, at);
    }
    put_byte(space, out, '"');
}

char *spell_real(char *room, double value, bool is_float32) {
    if (!isfinite(value))
        return stpcpy(room, isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
    char *end = is_float32 ? spell_float32(room, (float)value) : spell_float64(room, value);
    for (const char *at = room; at < end; at++)
        if (*at == '.' || *at == 'e')
            return end;
    return stpcpy(end, ".0");
}

void put_json_float(workspace *space, byte_buffer *out, float value) {
    char *room = reserve(space, out, MOST_NUMBER_BYTES);
    out->size += (size_t)(spell_real(room, value, true) - room);
}

static char *spell_pair(char *room, double real, double imaginary, bool is_float32) {
    char *middle = spell_real(stpcpy(room, "["), real, is_float32);
    return stpcpy(spell_real(stpcpy(middle, ", "), imaginary, is_float32), "]");
}

static char *spell_element(char *room, fx_dtype dtype, const void *data, int64_t index) {
    const float *floats = data;
    const double *doubles = data;
    switch (dtype) {
    case FX_BOOL: return stpcpy(room, ((const uint8_t *)data)[index] ? "true" : "false");
    case FX_INT8: return spell_int64(room, ((const int8_t *)data)[index]);
    case FX_INT16: return spell_int64(room, ((const int16_t *)data)[index]);
    case FX_INT32: return spell_int64(room, ((const int32_t *)data)[index]);
    case FX_INT64: return spell_int64(room, ((const int64_t *)data)[index]);
    case FX_UINT8: return spell_uint64(room, ((const uint8_t *)data)[index]);
    case FX_UINT16: return spell_uint64(room, ((const uint16_t *)data)[index]);
    case FX_UINT32: return spell_uint64(room, ((const uint32_t *)data)[index]);
    case FX_UINT64: return spell_uint64(room, ((const uint64_t *)data)[index]);
    case FX_FLOAT32: return spell_real(room, floats[index], true);
    case FX_FLOAT64: return spell_real(room, doubles[index], false);
    case FX_COMPLEX64: return spell_pair(room, floats[2 * index], floats[2 * index + 1], true);
    default: return spell_pair(room, doubles[2 * index], doubles[2 * index + 1], false);
    }
}

/* With commas between them. */
static void put_elements(workspace *space, byte_buffer *out, const json_output *output, int64_t first, int64_t count) {
    const fx_dtype dtype = fx_tensor_dtype(output->tensor);
    const void *data = fx_tensor_data(output->tensor);
    for (int64_t index = first; index < first + count; index++) {
        char *end = reserve(space, out, 3 * MOST_NUMBER_BYTES);
        if (index > first)
            end = stpcpy(end, ", ");
        if (dtype != FX_STRING)
            end = spell_element(end, dtype, data, index);
        out->size = (size_t)(end - out->data);
        if (dtype == FX_STRING)
            (output->as_base64 ? put_base64 : put_json_string)(space, out, ((const fx_string *)data)[index]);
    }
}

/* The index-th of the parts that have the axes from `axis` on. */
static void put_part(workspace *space, byte_buffer *out, const json_output *output, int axis, int64_t index) {
    const int rank = fx_tensor_rank(output->tensor);
    if (axis == rank) {
        put_elements(space, out, output, index, 1);
        return;
    }
    const int64_t size = fx_tensor_shape(output->tensor)[axis];
    put_byte(space, out, '[');
    if (axis + 1 == rank)
        put_elements(space, out, output, index * size, size);
    for (int64_t i = 0; axis + 1 < rank && i < size; i++) {
        if (i)
            put_text(space, out, ", ");
        put_part(space, out, output, axis + 1, index * size + i);
    }
    put_byte(space, out, ']');
}

/* A tensor such as [2^40, 0] takes no memory, and would take hours to write. */
static void check_empty_lists(workspace *space, const char *name, const fx_tensor *tensor) {
    const double room = space->limit ? (double)(space->limit - space->used) : 0x1p32;
    double bytes = strlen("[], ");
    for (const int64_t *size = fx_tensor_shape(tensor); *size; size++)
        bytes *= (double)*size;
    if (bytes > room)
        refuse(space, CODE_RESOURCE_EXHAUSTED, "the empty lists of the output '%s' take more than %.0f bytes as JSON",
               name, room);
}

json_output *prepare_outputs(workspace *space, size_t count, const char *const *names, fx_tensor *const *tensors) {
    static const char ending[] = "_bytes";
    json_output *outputs = allot(space, count, sizeof *outputs);
    for (size_t i = 0; i < count; i++) {
        fx_tensor *tensor = tensors[i];
        if (!fx_tensor_count(tensor))
            check_empty_lists(space, names[i], tensor);
        if (fx_tensor_dtype(tensor) == FX_FLOAT16 || fx_tensor_dtype(tensor) == FX_BFLOAT16) {
            check(space, fx_tensor_cast(tensors[i], FX_FLOAT32, &tensor));
            keep_tensor(space, tensor);
        }
        const size_t length = strlen(names[i]);
        outputs[i] = (json_output){names[i], tensor,
                                   length >= strlen(ending) && !strcmp(names[i] + length - strlen(ending), ending),
                                   .has_rows = true};
    }
    return outputs;
}

void put_outputs(workspace *space, byte_buffer *out, size_t count, const json_output *outputs, int64_t row,
                 bool named) {
    named |= count != 1;
    if (named)
        put_byte(space, out, '{');
    for (size_t i = 0; i < count; i++) {
        if (i)
            put_text(space, out, ", ");
        if (named) {
            put_json_string(space, out, string_of(outputs[i].name));
            put_text(space, out, ": ");
        }
        const bool is_whole = row == ALL_ROWS || !outputs[i].has_rows;
        put_part(space, out, &outputs[i], is_whole ? 0 : 1, is_whole ? 0 : row);
    }
    if (named)
        put_byte(space, out, '}');
}
