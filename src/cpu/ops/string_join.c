/* Joining strings, with the last input as the separator, and splitting them. */
#include "cpu/kernel/copy.h"
#include "cpu/ops/strings.h"

static fx_string separator_of(const fx_call *call) {
    return fx_input_string(call, call->input_count - 1, 0);
}

static fx_status write_joined(const fx_call *call, int64_t index, fx_spool *out, void *unused) {
    for (int i = 0; i < call->input_count - 1; i++) {
        if (i)
            fx_spool_add_string(out, separator_of(call));
        fx_spool_add_string(out,
                            fx_input_string(call, i, fx_broadcast_index(call->inputs[i], call->outputs[0], index)));
    }
    return FX_OK;
}

static fx_status join_run(fx_call *call) {
    return fx_write_strings(call, write_joined, NULL);
}

static fx_status write_row(const fx_call *call, int64_t row, fx_spool *out, void *unused) {
    const int64_t width = call->inputs[0]->shape.dims[call->outputs[0]->shape.rank];
    for (int64_t i = 0; i < width; i++) {
        if (i)
            fx_spool_add_string(out, separator_of(call));
        fx_spool_add_string(out, fx_input_string(call, 0, row * width + i));
    }
    return FX_OK;
}

static fx_status last_axis_run(fx_call *call) {
    return fx_write_strings(call, write_row, NULL);
}

/* ---- Segments ---- */

/* The rows of each segment, as a chain: a segment's first row and a row's next one, or -1. */
typedef struct {
    int64_t *first, *next, width;
} chains;

static fx_status write_segment(const fx_call *call, int64_t index, fx_spool *out, void *context) {
    const chains *rows = context;
    const size_t start = out->size;
    for (int64_t row = rows->first[index / rows->width]; row >= 0; row = rows->next[row]) {
        if (out->size > start)
            fx_spool_add_string(out, separator_of(call));
        fx_spool_add_string(out, fx_input_string(call, 0, row * rows->width + index % rows->width));
    }
    return FX_OK;
}

static fx_status segments_run(fx_call *call) {
    const fx_tensor *ids = call->inputs[1], *out = call->outputs[0];
    const int64_t segments = out->shape.dims[0];
    FX_TRY(fx_check_indices(ids, "segment_ids", 0, segments));
    if (!out->count)
        return FX_OK;
    int64_t *links = fx_allocate((size_t)(segments + ids->count) * sizeof *links);
    if (!links)
        return fx_out_of_memory();
    chains rows = {memset(links, -1, (size_t)segments * sizeof *links), links + segments, out->count / segments};
    for (int64_t row = ids->count; row--;) {
        int64_t id = fx_tensor_integer(ids, row);
        rows.next[row] = rows.first[id];
        rows.first[id] = row;
    }
    fx_status status = fx_write_strings(call, write_segment, &rows);
    fx_free(links);
    return status;
}

/* ---- N-grams ---- */

/* The n-grams of one width in one row are windows over its padded tokens. */
typedef struct {
    int64_t width, padding, count;
} windows;

/* After the widths that were asked for comes the one that holds all of a short row. */
static windows windows_of(const fx_call *call, int64_t which, int64_t length, bool row_has_none) {
    const fx_ngram_attributes *attributes = call->attributes;
    if (which == call->inputs[FX_NGRAM_WIDTHS]->count) {
        int64_t padding = fx_max(attributes->padding, 0);
        return (windows){length + 2 * padding, padding, attributes->keep_short && length && row_has_none};
    }
    int64_t width = fx_tensor_integer(call->inputs[FX_NGRAM_WIDTHS], which);
    int64_t padding = attributes->padding < 0 ? width - 1 : fx_min(attributes->padding, width - 1);
    return (windows){width, padding,
                     call->inputs[FX_NGRAM_TOKENS]->count ? fx_max(0, length + 2 * padding - width + 1) : 0};
}

typedef struct {
    int64_t row, first_token, first_ngram; /* the row, and where it starts */
    int64_t which, next;                   /* of the widths, and of its windows */
    windows windows;
} ngram_cursor;

static fx_status write_ngram(const fx_call *call, int64_t index, fx_spool *out, void *context) {
    const int64_t *lengths = call->inputs[FX_NGRAM_LENGTHS]->data;
    ngram_cursor *at = context;
    while (at->next == at->windows.count) {
        FX_TRY(fx_poll_at(at->which, 0));
        if (at->which > call->inputs[FX_NGRAM_WIDTHS]->count)
            *at = (ngram_cursor){at->row + 1, at->first_token + lengths[at->row], index};
        at->windows = windows_of(call, at->which++, lengths[at->row], index == at->first_ngram);
        at->next = 0;
    }
    const int64_t first = at->next++ - at->windows.padding;
    for (int64_t i = first; i < first + at->windows.width && !out->failed; i++) {
        if (i > first)
            fx_spool_add_string(out, separator_of(call));
        fx_spool_add_string(out, i < 0                  ? fx_input_string(call, FX_NGRAM_LEFT_PAD, 0)
                                 : i < lengths[at->row] ? fx_input_string(call, FX_NGRAM_TOKENS, at->first_token + i)
                                                        : fx_input_string(call, FX_NGRAM_RIGHT_PAD, 0));
    }
    return FX_OK;
}

static fx_status ngrams_run(fx_call *call) {
    const fx_tensor *lengths = call->inputs[FX_NGRAM_LENGTHS];
    int64_t total = 0;
    FX_TRY(fx_check_lengths(lengths, call->inputs[FX_NGRAM_TOKENS]->count));
    FX_TRY(fx_check_indices(call->inputs[FX_NGRAM_WIDTHS], "ngram_widths", 1, FX_MAX_NGRAM_WIDTH + 1));
    FX_TRY(fx_create_output(call, 1, &lengths->shape));
    for (int64_t row = 0; row < lengths->count; row++) {
        FX_TRY(fx_poll_at(row, (size_t)call->inputs[FX_NGRAM_WIDTHS]->count));
        int64_t count = 0;
        for (int64_t which = 0; which <= call->inputs[FX_NGRAM_WIDTHS]->count && count <= FX_MAX_AXIS; which++)
            count += windows_of(call, which, fx_tensor_integer(lengths, row), !count).count;
        ((int64_t *)call->outputs[1]->data)[row] = count;
        total = fx_min(total + count, FX_MAX_AXIS + 1);
    }
    FX_TRY(fx_create_output(call, 0, &(fx_shape){1, {total}}));
    return fx_write_strings(call, write_ngram, &(ngram_cursor){0});
}

/* ---- Splitting, into tokens that point into the strings ---- */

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
    const fx_split_attributes *how = call->attributes;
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

const fx_kernel fx_cpu_string_join_kernels[] = {
    {&fx_op_join, join_run},     {&fx_op_join_last_axis, last_axis_run}, {&fx_op_join_segments, segments_run},
    {&fx_op_ngrams, ngrams_run}, {&fx_op_split_strings, split_run},      {0},
};
