/* Ops that join strings or split them, and what all ops on strings share. */
#include "ops/index.h"
#include "ops/shape.h"
#include "ops/strings/primitives.h"

fx_dim fx_measure_of_rows(fx_builder *b, fx_value *output, fx_aspect measure) {
    const fx_shape *values = &output->node->outputs[0]->shape;
    return output->index == 1 && measure == FX_ASPECT_SUM && values->rank > 0 ? values->dims[0] : FX_DIM_NONE;
}

fx_status fx_set_row_outputs(fx_call *call, fx_dim rows, const char *measure) {
    FX_TRY(fx_set_output(call, 0, &(fx_shape){1, {fx_data_size(call, 0, 0, measure, 0, FX_DIM_NONE)}}));
    return fx_set_output(call, 1, &(fx_shape){1, {rows}});
}

fx_value *fx_emit_on_strings(fx_builder *b, const fx_op *op, const void *attributes, fx_dtype dtype, int count,
                             fx_value *const *inputs) {
    for (int i = 0; i < count; i++)
        fx_expect_dtype(b, inputs[i], FX_STRING);
    return fx_emit(b, op, attributes, dtype, count, inputs);
}

fx_rows fx_emit_rows(fx_builder *b, const fx_op *op, const void *attributes, fx_dtype dtype, int count,
                     fx_value *const *inputs) {
    fx_value **outputs = fx_emit_many(b, op, attributes, 2, (fx_dtype[]){dtype, FX_INT64}, count, inputs);
    return (fx_rows){outputs[0], outputs[1]};
}

/* ---- Joining. The separator is the last input. ---- */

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

const fx_op fx_op_join = {.name = "join", .shape = join_shape};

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

const fx_op fx_op_join_last_axis = {.name = "join_last_axis", .shape = last_axis_shape};

fx_value *op_join_last_axis(fx_builder *b, fx_value *x, fx_value *separator) {
    return fx_emit_on_strings(b, &fx_op_join_last_axis, NULL, FX_STRING, FX_VALUES(x, scalar_string(b, separator)));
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

const fx_op fx_op_join_segments = {.name = "join_segments", .shape = segments_shape};

fx_value *op_join_segments(fx_builder *b, fx_value *x, fx_value *ids, fx_value *count, fx_value *separator) {
    fx_expect_dtype(b, x, FX_STRING);
    fx_expect_index(b, ids);
    fx_expect_index(b, count);
    return fx_emit(b, &fx_op_join_segments, NULL, FX_STRING, FX_VALUES(x, ids, count, scalar_string(b, separator)));
}

/* ---- N-grams ---- */

static fx_status ngrams_shape(fx_call *call) {
    for (int i = FX_NGRAM_TOKENS; i <= FX_NGRAM_WIDTHS; i++)
        FX_TRY(fx_require_rank(call, i, 1, i == FX_NGRAM_TOKENS ? "the tokens" : "each list of sizes"));
    return fx_set_row_outputs(call, fx_input_shape(call, FX_NGRAM_LENGTHS)->dims[0], "ngrams");
}

const fx_op fx_op_ngrams = {.name = "ngrams",
                            .flags = FX_DATA_SIZED,
                            .attribute_size = sizeof(fx_ngram_attributes),
                            .shape = ngrams_shape,
                            .measure = fx_measure_of_rows};

fx_rows op_ngrams(fx_builder *b, fx_rows tokens, const fx_ngrams *ngrams) {
    fx_expect_dtype(b, tokens.values, FX_STRING);
    fx_ngram_attributes attributes = {fx_min(ngrams->padding, FX_MAX_NGRAM_WIDTH), ngrams->keep_short};
    return fx_emit_rows(b, &fx_op_ngrams, &attributes, FX_STRING,
                        FX_VALUES(tokens.values, op_int64(b, tokens.lengths), op_int64(b, ngrams->widths),
                                  scalar_string(b, ngrams->left_pad), scalar_string(b, ngrams->right_pad),
                                  scalar_string(b, ngrams->separator)));
}

/* ---- Splitting ---- */

static fx_status split_shape(fx_call *call) {
    FX_TRY(fx_require_rank(call, 0, 1, "the input"));
    FX_TRY(fx_require_rank(call, 1, 0, "the separator"));
    return fx_set_row_outputs(call, fx_input_shape(call, 0)->dims[0], "tokens");
}

const fx_op fx_op_split_strings = {.name = "split_strings",
                                   .flags = FX_DATA_SIZED,
                                   .attribute_size = sizeof(fx_split_attributes),
                                   .shape = split_shape,
                                   .measure = fx_measure_of_rows};

static fx_rows emit_split(fx_builder *b, fx_value *x, fx_value *separator, fx_split_attributes attributes) {
    fx_expect_dtype(b, x, FX_STRING);
    fx_expect_dtype(b, separator, FX_STRING);
    return fx_emit_rows(b, &fx_op_split_strings, &attributes, FX_STRING, FX_VALUES(x, separator));
}

fx_rows op_split_at_any(fx_builder *b, fx_value *x, fx_value *delimiters, bool keep_empty) {
    return emit_split(b, x, delimiters, (fx_split_attributes){true, keep_empty, -1});
}

fx_rows op_split_at(fx_builder *b, fx_value *x, fx_value *separator, int64_t most) {
    return emit_split(b, x, separator, (fx_split_attributes){false, true, most});
}
