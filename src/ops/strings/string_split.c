/* Splits strings into tokens, which point into them. */
#include "ops/strings/string_run.h"

typedef struct {
    int64_t any_byte, keep_empty, most;
} split_attributes;

static fx_status split_shape(fx_call *call) {
    FX_TRY(fx_require_rank(call, 0, 1, "the input"));
    FX_TRY(fx_require_rank(call, 1, 0, "the separator"));
    return fx_set_row_outputs(call, fx_input_shape(call, 0)->dims[0], "tokens");
}

static inline void add_token(fx_spool *tokens, fx_string text, size_t begin, size_t end) {
    fx_string token = fx_substring(text, begin, end);
    fx_spool_add(tokens, &token, sizeof token);
}

static void split_at_any(fx_string text, const bool delimits[256], bool keep_empty, fx_spool *tokens) {
    for (size_t begin = 0, end = 0; text.size && end <= text.size; begin = ++end) {
        while (end < text.size && !delimits[(uint8_t)text.data[end]])
            end++;
        if (end > begin || keep_empty)
            add_token(tokens, text, begin, end);
    }
}

/* Once the splits are used up, what is left is a token even if it is empty. */
static void split_at_spaces(fx_string text, int64_t most, fx_spool *tokens) {
    for (size_t at = 0;; most -= most > 0) {
        while (at < text.size && fx_is_space(text.data[at]))
            at++;
        size_t begin = at;
        while (at < text.size && !fx_is_space(text.data[at]))
            at++;
        if (!most || at > begin)
            add_token(tokens, text, begin, most ? at : text.size);
        if (!most || at == begin)
            return;
    }
}

static void split_at(fx_string text, fx_string separator, int64_t most, fx_spool *tokens) {
    for (size_t begin = 0, end = 0; begin <= text.size; begin = end + separator.size, most -= most > 0) {
        end = most ? fx_find(text, begin, separator) : text.size;
        add_token(tokens, text, begin, end);
    }
}

static fx_status split_run(fx_call *call) {
    const split_attributes *how = call->attributes;
    const fx_string separator = fx_input_string(call, 1, 0);
    bool delimits[256] = {0};
    for (size_t i = 0; i < separator.size; i++)
        delimits[(uint8_t)separator.data[i]] = true;
    FX_TRY(fx_create_output(call, 1, &call->inputs[0]->shape));
    fx_spool tokens = {0};
    for (int64_t row = 0; row < call->inputs[0]->count; row++) {
        const fx_string text = fx_input_string(call, 0, row);
        const size_t before = tokens.size;
        if (fx_must_stop_at(row, text.size))
            break;
        if (how->any_byte && separator.size)
            split_at_any(text, delimits, how->keep_empty, &tokens);
        else if (how->any_byte)
            for (size_t i = 0; i < text.size; i++)
                add_token(&tokens, text, i, i + 1);
        else if (!how->most)
            add_token(&tokens, text, 0, text.size);
        else if (separator.size)
            split_at(text, separator, how->most, &tokens);
        else
            split_at_spaces(text, how->most, &tokens);
        ((int64_t *)call->outputs[1]->data)[row] = (int64_t)((tokens.size - before) / sizeof(fx_string));
    }
    return fx_output_spool(call, 0, &tokens);
}

static const fx_op split = {"split_strings", FX_DATA_SIZED, sizeof(split_attributes),     0,
                            split_shape,     split_run,     .measure = fx_measure_of_rows};

static fx_rows emit_split(fx_builder *b, fx_value *x, fx_value *separator, split_attributes attributes) {
    fx_expect_dtype(b, x, FX_STRING);
    fx_expect_dtype(b, separator, FX_STRING);
    return fx_emit_rows(b, &split, &attributes, FX_STRING, FX_VALUES(x, separator));
}

fx_rows op_split_at_any(fx_builder *b, fx_value *x, fx_value *delimiters, bool keep_empty) {
    return emit_split(b, x, delimiters, (split_attributes){true, keep_empty, -1});
}

fx_rows op_split_at(fx_builder *b, fx_value *x, fx_value *separator, int64_t most) {
    return emit_split(b, x, separator, (split_attributes){false, true, most});
}
