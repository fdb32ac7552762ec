/* Ops that join strings. The separator is the last input. */
#include <inttypes.h>

#include "ops/index.h"
#include "ops/shape.h"
#include "ops/strings/string_run.h"

static fx_string separator_of(const fx_call *call) {
    return fx_input_string(call, call->input_count - 1, 0);
}

static fx_value *scalar_string(fx_builder *b, fx_value *x) {
    fx_expect_dtype(b, x, FX_STRING);
    return op_ensure_rank(b, x, 0);
}

static fx_status join_shape(fx_call *call) {
    fx_shape shape = {0};
    for (int i = 0; i < call->input_count; i++) {
        fx_shape before = shape;
        if (!fx_broadcast_shapes(call, &shape, fx_input_shape(call, i)))
            return fx_reject("cannot join %s with %s", FX_SHAPE(&before), FX_SHAPE(fx_input_shape(call, i)));
    }
    return fx_set_output(call, 0, &shape);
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
    return fx_write_strings(call, 0, write_joined, NULL);
}

const fx_op fx_op_join = {"join", 0, 0, 0, join_shape, join_run};

fx_value *op_join(fx_builder *b, fx_value *separator, int count, fx_value *const *parts) {
    fx_value **inputs = FX_NEW(b->arena, fx_value *, count + 1);
    for (int i = 0; i < count; i++)
        inputs[i] = parts[i];
    inputs[count] = scalar_string(b, separator);
    return fx_emit_on_strings(b, &fx_op_join, NULL, FX_STRING, count + 1, inputs);
}

static fx_status last_axis_shape(fx_call *call) {
    FX_TRY(fx_require_min_rank(call, 0, 1, "the input"));
    fx_shape shape = *fx_input_shape(call, 0);
    shape.rank--;
    return fx_set_output(call, 0, &shape);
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
    return fx_write_strings(call, 0, write_row, NULL);
}

static const fx_op last_axis = {"join_last_axis", 0, 0, 0, last_axis_shape, last_axis_run};

fx_value *op_join_last_axis(fx_builder *b, fx_value *x, fx_value *separator) {
    return fx_emit_on_strings(b, &last_axis, NULL, FX_STRING, FX_VALUES(x, scalar_string(b, separator)));
}

/* ---- Segments ---- */

static fx_status segments_shape(fx_call *call) {
    fx_shape data = *fx_input_shape(call, 0);
    const fx_shape *ids = fx_input_shape(call, 1);
    FX_TRY(fx_require_rank(call, 2, 0, "the number of segments"));
    if (!fx_merge_axes(call, &data, 0, ids, 0, ids->rank))
        return fx_reject("the ids' shape %s does not start the data's, %s", FX_SHAPE(ids), FX_SHAPE(&data));
    fx_shape shape = {1, {fx_input_element(call, 2, 0)}};
    if (!fx_require_at_least(call, shape.dims[0], 0))
        return fx_reject("there cannot be %s segments", FX_DIM(shape.dims[0]));
    fx_shape_extend(&shape, &data, ids->rank, data.rank);
    return fx_set_output(call, 0, &shape);
}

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
    fx_status status = fx_write_strings(call, 0, write_segment, &rows);
    fx_free(links);
    return status;
}

const fx_op fx_op_join_segments = {"join_segments", 0, 0, 0, segments_shape, segments_run};

fx_value *op_join_segments(fx_builder *b, fx_value *x, fx_value *ids, fx_value *count, fx_value *separator) {
    fx_expect_dtype(b, x, FX_STRING);
    fx_expect_index(b, ids);
    fx_expect_index(b, count);
    return fx_emit(b, &fx_op_join_segments, NULL, FX_STRING, FX_VALUES(x, ids, count, scalar_string(b, separator)));
}

/* ---- N-grams ---- */

enum { TOKENS, LENGTHS, WIDTHS, LEFT_PAD, RIGHT_PAD };

typedef struct {
    int64_t padding, keep_short;
} ngram_attributes;

/* The n-grams of one width in one row are windows over its padded tokens. */
typedef struct {
    int64_t width, padding, count;
} windows;

static fx_status ngrams_shape(fx_call *call) {
    for (int i = TOKENS; i <= WIDTHS; i++)
        FX_TRY(fx_require_rank(call, i, 1, i == TOKENS ? "the tokens" : "each list of sizes"));
    return fx_set_row_outputs(call, fx_input_shape(call, LENGTHS)->dims[0], "ngrams");
}

/* After the widths that were asked for comes the one that holds all of a short row. */
static windows windows_of(const fx_call *call, int64_t which, int64_t length, bool row_has_none) {
    const ngram_attributes *attributes = call->attributes;
    if (which == call->inputs[WIDTHS]->count) {
        int64_t padding = fx_max(attributes->padding, 0);
        return (windows){length + 2 * padding, padding, attributes->keep_short && length && row_has_none};
    }
    int64_t width = fx_tensor_integer(call->inputs[WIDTHS], which);
    int64_t padding = attributes->padding < 0 ? width - 1 : fx_min(attributes->padding, width - 1);
    return (windows){width, padding, call->inputs[TOKENS]->count ? fx_max(0, length + 2 * padding - width + 1) : 0};
}

typedef struct {
    int64_t row, first_token, first_ngram; /* the row, and where it starts */
    int64_t which, next;                   /* of the widths, and of its windows */
    windows windows;
} ngram_cursor;

static fx_status write_ngram(const fx_call *call, int64_t index, fx_spool *out, void *context) {
    const int64_t *lengths = call->inputs[LENGTHS]->data;
    ngram_cursor *at = context;
    while (at->next == at->windows.count) {
        FX_TRY(fx_poll_at(at->which, 0));
        if (at->which > call->inputs[WIDTHS]->count)
            *at = (ngram_cursor){at->row + 1, at->first_token + lengths[at->row], index};
        at->windows = windows_of(call, at->which++, lengths[at->row], index == at->first_ngram);
        at->next = 0;
    }
    const int64_t first = at->next++ - at->windows.padding;
    for (int64_t i = first; i < first + at->windows.width && !out->failed; i++) {
        if (i > first)
            fx_spool_add_string(out, separator_of(call));
        fx_spool_add_string(out, i < 0                  ? fx_input_string(call, LEFT_PAD, 0)
                                 : i < lengths[at->row] ? fx_input_string(call, TOKENS, at->first_token + i)
                                                        : fx_input_string(call, RIGHT_PAD, 0));
    }
    return FX_OK;
}

static fx_status ngrams_run(fx_call *call) {
    const fx_tensor *lengths = call->inputs[LENGTHS];
    int64_t total = 0;
    FX_TRY(fx_check_lengths(lengths, call->inputs[TOKENS]->count));
    FX_TRY(fx_check_indices(call->inputs[WIDTHS], "ngram_widths", 1, FX_MAX_NGRAM_WIDTH + 1));
    FX_TRY(fx_create_output(call, 1, &lengths->shape));
    for (int64_t row = 0; row < lengths->count; row++) {
        FX_TRY(fx_poll_at(row, (size_t)call->inputs[WIDTHS]->count));
        int64_t count = 0;
        for (int64_t which = 0; which <= call->inputs[WIDTHS]->count && count <= FX_MAX_AXIS; which++)
            count += windows_of(call, which, fx_tensor_integer(lengths, row), !count).count;
        ((int64_t *)call->outputs[1]->data)[row] = count;
        total = fx_min(total + count, FX_MAX_AXIS + 1);
    }
    FX_TRY(fx_create_output(call, 0, &(fx_shape){1, {total}}));
    return fx_write_strings(call, 0, write_ngram, &(ngram_cursor){0});
}

static const fx_op ngram = {"ngrams",     FX_DATA_SIZED, sizeof(ngram_attributes),     0,
                            ngrams_shape, ngrams_run,    .measure = fx_measure_of_rows};

fx_rows op_ngrams(fx_builder *b, fx_rows tokens, const fx_ngrams *ngrams) {
    fx_expect_dtype(b, tokens.values, FX_STRING);
    ngram_attributes attributes = {fx_min(ngrams->padding, FX_MAX_NGRAM_WIDTH), ngrams->keep_short};
    return fx_emit_rows(b, &ngram, &attributes, FX_STRING,
                        FX_VALUES(tokens.values, op_int64(b, tokens.lengths), op_int64(b, ngrams->widths),
                                  scalar_string(b, ngrams->left_pad), scalar_string(b, ngrams->right_pad),
                                  scalar_string(b, ngrams->separator)));
}
