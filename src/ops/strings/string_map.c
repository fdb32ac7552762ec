/* Ops that take each string by itself. */
#include <inttypes.h>

#include "cpu/kernel/regex.h"
#include "cpu/kernel/unicode.h"
#include "ops/strings/string_run.h"

typedef struct {
    bool upper, utf8;
} case_attributes;

static fx_status write_case(const fx_call *call, int64_t index, fx_spool *out, void *unused) {
    const case_attributes *wanted = call->attributes;
    fx_string text = fx_input_string(call, 0, index);
    uint8_t bits = 0;
    if (wanted->utf8) /* TensorFlow then reads a C string */
        text.size = fx_find(text, 0, (fx_string){"", 1});
    for (size_t i = 0; wanted->utf8 && i < text.size; i++)
        bits |= (uint8_t)text.data[i];
    if (bits >= 0x80) {
        fx_change_case(text, wanted->upper, out);
        return FX_OK;
    }
    const char first = wanted->upper ? 'a' : 'A';
    char *changed = fx_spool_extend(out, text.size);
    for (size_t i = 0; changed && i < text.size; i++)
        changed[i] = (char)(text.data[i] ^ ((uint8_t)(text.data[i] - first) < 26 ? 'a' ^ 'A' : 0));
    return FX_OK;
}

static fx_status case_run(fx_call *call) {
    return fx_write_strings(call, 0, write_case, NULL);
}

static const fx_op change_case = {"change_case", 0, sizeof(case_attributes), 0, fx_shape_as_input, case_run};

fx_value *op_change_case(fx_builder *b, fx_value *x, bool upper, bool utf8) {
    return fx_emit_on_strings(b, &change_case, &(case_attributes){upper, utf8}, FX_STRING, FX_VALUES(x));
}

static fx_status strip_run(fx_call *call) {
    for (int64_t i = 0; i < call->outputs[0]->count; i++) {
        FX_TRY(fx_poll_string(call, i));
        fx_strings_of(call->outputs[0])[i] = fx_strip(fx_input_string(call, 0, i));
    }
    return FX_OK;
}

static const fx_op strip = {"strip", 0, 0, 0, fx_shape_as_input, strip_run};

fx_value *op_strip(fx_builder *b, fx_value *x) {
    return fx_emit_on_strings(b, &strip, NULL, FX_STRING, FX_VALUES(x));
}

static fx_status length_run(fx_call *call) {
    const bool utf8 = *(const bool *)call->attributes;
    for (int64_t i = 0; i < call->outputs[0]->count; i++) {
        fx_string text = fx_input_string(call, 0, i);
        size_t length = text.size;
        FX_TRY(fx_poll_at(0, utf8 ? length : 0));
        for (size_t k = 0; utf8 && k < text.size; k++)
            length -= fx_is_continuation(text.data[k]);
        if (length > INT32_MAX)
            return fx_reject("a length of %zu does not fit an int32", length);
        ((int32_t *)call->outputs[0]->data)[i] = (int32_t)length;
    }
    return FX_OK;
}

static const fx_op string_length = {"string_length", 0, sizeof(bool), 0, fx_shape_as_input, length_run};

fx_value *op_string_length(fx_builder *b, fx_value *x, bool utf8) {
    return fx_emit_on_strings(b, &string_length, &utf8, FX_INT32, FX_VALUES(x));
}

/* ---- Substrings ---- */

static fx_status substring_shape(fx_call *call) {
    fx_shape shape = *fx_input_shape(call, 0);
    for (int i = 1; i < 3; i++)
        if (!fx_broadcast_shapes(call, &shape, fx_input_shape(call, i)))
            return fx_reject("strings of %s do not broadcast with positions of %s", FX_SHAPE(fx_input_shape(call, 0)),
                             FX_SHAPE(fx_input_shape(call, i)));
    return fx_set_output(call, 0, &shape);
}

/* Moves by some bytes or characters, backwards if they are negative. False if it meets an end first. */
static bool move_by(fx_string text, bool utf8, int64_t count, size_t *at) {
    if (!utf8) {
        int64_t target = (int64_t)*at + count;
        *at = (size_t)fx_max(0, fx_min(target, (int64_t)text.size));
        return (int64_t)*at == target;
    }
    for (; count > 0 && *at < text.size; count--)
        do
            ++*at;
        while (*at < text.size && fx_is_continuation(text.data[*at]));
    for (; count < 0 && *at > 0; count++)
        do
            --*at;
        while (*at > 0 && fx_is_continuation(text.data[*at]));
    return !count;
}

static fx_status substring_run(fx_call *call) {
    const bool utf8 = *(const bool *)call->attributes;
    const fx_tensor *out = call->outputs[0];
    for (int64_t i = 0; i < out->count; i++) {
        fx_string text = fx_input_string(call, 0, fx_broadcast_index(call->inputs[0], out, i));
        int64_t position = fx_tensor_integer(call->inputs[1], fx_broadcast_index(call->inputs[1], out, i));
        int64_t length = fx_tensor_integer(call->inputs[2], fx_broadcast_index(call->inputs[2], out, i));
        FX_TRY(fx_poll_at(0, utf8 ? text.size : 0));
        size_t begin = position < 0 ? text.size : 0;
        if (!move_by(text, utf8, fx_dim_of(position), &begin))
            return fx_reject("position %" PRId64 " is out of range for '%.*s'", position, FX_EXCERPT(text));
        /* A negative length takes all the bytes that are left, but no characters. */
        size_t end = length < 0 && !utf8 ? text.size : begin;
        move_by(text, utf8, fx_dim_of(fx_max(length, 0)), &end);
        fx_strings_of(out)[i] = fx_substring(text, begin, end);
    }
    return FX_OK;
}

static const fx_op substring = {"substring", 0, sizeof(bool), 0, substring_shape, substring_run};

fx_value *op_substring(fx_builder *b, fx_value *x, fx_value *position, fx_value *length, bool utf8) {
    fx_expect_dtype(b, x, FX_STRING);
    fx_expect_index(b, position);
    fx_expect_index(b, length);
    return fx_emit(b, &substring, &utf8, FX_STRING, FX_VALUES(x, position, length));
}

/* ---- Regular expressions. The inputs are the strings, the pattern and, to replace, what a match becomes. ---- */

typedef struct {
    fx_regex *compiled; /* if the pattern is known */
    int64_t every;
} regex_attributes;

static fx_status regex_shape(fx_call *call) {
    for (int i = 1; i < call->input_count; i++)
        FX_TRY(fx_require_rank(call, i, 0, i == 1 ? "the pattern" : "the replacement"));
    return fx_shape_as_input(call);
}

static fx_status write_replaced(const fx_call *call, int64_t index, fx_spool *out, void *regex) {
    return fx_regex_replace(regex, fx_input_string(call, 0, index), fx_input_string(call, 2, 0),
                            ((const regex_attributes *)call->attributes)->every, out);
}

static fx_status match_all(const fx_call *call, const fx_regex *regex) {
    for (int64_t i = 0; i < call->outputs[0]->count; i++)
        FX_TRY(fx_regex_match(regex, fx_input_string(call, 0, i), (uint8_t *)call->outputs[0]->data + i));
    return FX_OK;
}

static fx_status regex_run(fx_call *call) {
    fx_regex *compiled = ((const regex_attributes *)call->attributes)->compiled, *regex = compiled;
    if (!compiled)
        FX_TRY(fx_regex_new(fx_input_string(call, 1, 0), &regex));
    fx_status status =
        call->input_count > 2 ? fx_write_strings(call, 0, write_replaced, regex) : match_all(call, regex);
    if (!compiled)
        fx_regex_free(regex);
    return status;
}

static const fx_op regex_match = {"regex_match", 0, sizeof(regex_attributes), 0, regex_shape, regex_run};
static const fx_op regex_replace = {"regex_replace", 0, sizeof(regex_attributes), 0, regex_shape, regex_run};

static fx_regex *compile_if_known(fx_builder *b, const fx_value *pattern) {
    fx_regex *regex = NULL;
    if (pattern->constant && pattern->dtype == FX_STRING && pattern->constant->count == 1) {
        fx_check(fx_regex_new(*fx_strings_of(pattern->constant), &regex));
        fx_arena_own(b->arena, fx_regex_free, regex);
    }
    return regex;
}

fx_value *op_regex_match(fx_builder *b, fx_value *x, fx_value *pattern) {
    regex_attributes attributes = {compile_if_known(b, pattern)};
    return fx_emit_on_strings(b, &regex_match, &attributes, FX_BOOL, FX_VALUES(x, pattern));
}

fx_value *op_regex_replace(fx_builder *b, fx_value *x, fx_value *pattern, fx_value *rewrite, bool every) {
    regex_attributes attributes = {compile_if_known(b, pattern), every};
    return fx_emit_on_strings(b, &regex_replace, &attributes, FX_STRING, FX_VALUES(x, pattern, rewrite));
}
