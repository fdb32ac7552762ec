/* What the kernels on strings share, and those that take each string by itself. */
#include "cpu/ops/strings.h"

#include <inttypes.h>

#include "cpu/kernel/unicode.h"
#include "ops/map/primitives.h"

fx_status fx_write_strings(fx_call *call, fx_string_writer write, void *context) {
    const int64_t count = call->outputs[0]->count;
    fx_string *strings = fx_strings_of(call->outputs[0]);
    fx_spool all = {0};
    fx_status status = FX_OK;
    for (int64_t i = 0; i < count && !status && !all.failed; i++) {
        size_t start = all.size;
        status = fx_must_stop_at(i, 0) ? fx_watch_poll() : write(call, i, &all, context);
        strings[i].size = all.size - start;
    }
    char *kept = status || all.failed ? NULL : fx_arena_try(&call->runtime->strings, all.size);
    if (kept && all.size)
        memcpy(kept, all.data, all.size);
    fx_spool_free(&all);
    if (!kept)
        return status ? status : fx_out_of_memory();
    for (int64_t i = 0; i < count; kept += strings[i++].size)
        strings[i].data = kept;
    return FX_OK;
}

fx_status fx_keep_strings(fx_call *call, fx_string *strings, int64_t count) {
    size_t total = 0;
    for (int64_t i = 0; i < count; i++)
        if (__builtin_add_overflow(total, strings[i].size, &total))
            return fx_out_of_memory();
    char *kept = fx_arena_try(&call->runtime->strings, total);
    if (!kept)
        return fx_out_of_memory();
    for (int64_t i = 0; i < count; kept += strings[i++].size)
        strings[i].data = strings[i].size ? memcpy(kept, strings[i].data, strings[i].size) : kept;
    return FX_OK;
}

fx_status fx_output_spool(fx_call *call, int output, fx_spool *elements) {
    fx_shape shape = {1, {(int64_t)(elements->size / fx_element_size(call->outputs[output]))}};
    fx_status status = elements->failed ? fx_out_of_memory() : fx_create_output(call, output, &shape);
    if (!status && elements->size)
        memcpy(call->outputs[output]->data, elements->data, elements->size);
    fx_spool_free(elements);
    return status;
}

int64_t fx_broadcast_index(const fx_tensor *input, const fx_tensor *output, int64_t index) {
    if (input->count == output->count || input->count == 1)
        return input->count == 1 ? 0 : index;
    return fx_operand_index(&output->shape, &input->shape, 0, index);
}

fx_status fx_check_lengths(const fx_tensor *lengths, int64_t count) {
    int64_t left = count;
    for (int64_t row = 0; row < lengths->count; row++) {
        int64_t length = ((const int64_t *)lengths->data)[row];
        if (length < 0 || length > left)
            return fx_reject("row %" PRId64 " has a length of %" PRId64 ", with %" PRId64 " values left", row, length,
                             left);
        left -= length;
    }
    return left ? fx_reject("the rows hold %" PRId64 " of %" PRId64 " values", count - left, count) : FX_OK;
}

/* ---- Case, white space and length ---- */

static fx_status write_case(const fx_call *call, int64_t index, fx_spool *out, void *unused) {
    const fx_case_attributes *wanted = call->attributes;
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
    return fx_write_strings(call, write_case, NULL);
}

static fx_status strip_run(fx_call *call) {
    for (int64_t i = 0; i < call->outputs[0]->count; i++) {
        FX_TRY(fx_poll_string(call, i));
        fx_strings_of(call->outputs[0])[i] = fx_strip(fx_input_string(call, 0, i));
    }
    return FX_OK;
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

/* ---- Substrings ---- */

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

/* ---- Regular expressions ---- */

static fx_status write_replaced(const fx_call *call, int64_t index, fx_spool *out, void *regex) {
    return fx_regex_replace(regex, fx_input_string(call, 0, index), fx_input_string(call, 2, 0),
                            ((const fx_regex_attributes *)call->attributes)->every, out);
}

static fx_status match_all(const fx_call *call, const fx_regex *regex) {
    for (int64_t i = 0; i < call->outputs[0]->count; i++)
        FX_TRY(fx_regex_match(regex, fx_input_string(call, 0, i), (uint8_t *)call->outputs[0]->data + i));
    return FX_OK;
}

static fx_status regex_run(fx_call *call) {
    fx_regex *compiled = ((const fx_regex_attributes *)call->attributes)->compiled, *regex = compiled;
    if (!compiled)
        FX_TRY(fx_regex_new(fx_input_string(call, 1, 0), &regex));
    fx_status status = call->input_count > 2 ? fx_write_strings(call, write_replaced, regex) : match_all(call, regex);
    if (!compiled)
        fx_regex_free(regex);
    return status;
}

const fx_kernel fx_cpu_strings_kernels[] = {
    {&fx_op_change_case, case_run},
    {&fx_op_strip, strip_run},
    {&fx_op_string_length, length_run},
    {&fx_op_substring, substring_run},
    {&fx_op_regex_match, regex_run},
    {&fx_op_regex_replace, regex_run},
    {0},
};
