/* tensorflow-text's ops on rows of tokens: trimming, and n-grams. */
#include <inttypes.h>

#include "ops/ragged.h"
#include "tf/ops/text.h"

/* Segments take turns to place a value of each row, while there is room. Before the one in column c of a segment come
 * up to c values of every segment, and one more of each that has its turn first. `all` is [rows, segments]. */
static fx_value *fits(fx_builder *b, fx_value *all, fx_value *lengths, int segment, fx_value *room) {
    fx_value *earlier = op_cast(b, op_less(b, op_positions(b, op_size(b, all, 1)), fx_integer(b, segment)), FX_INT64);
    fx_value *turns = op_add(b, op_expand_dims(b, op_column_ids(b, lengths), 1), earlier);
    fx_value *placed = op_minimum(b, op_gather(b, all, op_row_ids(b, lengths), 0, 0), turns);
    return op_less(b, op_reduce(b, FX_SUM, placed, fx_one_axis(1), false), room);
}

static fx_value *kept_lengths(fx_builder *b, fx_value *mask, fx_value *lengths) {
    return op_segment_reduce(b, (fx_segments){FX_SUM, .sorted = true, .data = op_cast(b, mask, FX_INT64),
                                              .ids = op_row_ids(b, lengths), .count = op_size(b, lengths, 0)});
}

static fx_value *round_robin(fx_builder *b, fx_tf_node *n) {
    const bool trims = n->op->variant;
    const int count = (n->input_count - 1) / 2;
    if (fx_tf_int(n, "N") != count || n->input_count % 2 == 0)
        fx_build_fail(b, FX_INVALID_MODEL, "it has %d inputs for %" PRId64 " segments", n->input_count,
                      fx_tf_int(n, "N"));
    fx_value **values = n->in + 1, **splits = values + count, *room = op_int64(b, op_reshape(b, n->in[0], 0, NULL));
    fx_value **lengths = FX_NEW(b->arena, fx_value *, count), **masks = FX_NEW(b->arena, fx_value *, count);
    for (int i = 0; i < count; i++)
        lengths[i] = fx_tf_split_rows(b, values[i], splits[i]).lengths;
    fx_value *all = op_stack(b, 1, count, lengths);
    for (int i = 0; i < count; i++) {
        masks[i] = fits(b, all, lengths[i], i, room);
        fx_tf_give(n, FX_VALUES(trims ? op_gather_nd(b, values[i], op_nonzero(b, masks[i])) : masks[i]));
    }
    for (int i = 0; trims && i < count; i++)
        fx_tf_give(n, FX_VALUES(op_splits_of_lengths(b, kept_lengths(b, masks[i], lengths[i]), splits[i]->dtype)));
    return NULL;
}

static fx_value *dense_ngrams(fx_builder *b, fx_value *x, int64_t width, fx_value *separator) {
    fx_value *count = op_maximum(b, op_sub(b, op_size(b, x, -1), fx_integer(b, width - 1)), fx_integer(b, 0));
    fx_value *windows = op_add(b, op_expand_dims(b, op_positions(b, count), 1), op_positions(b, fx_integer(b, width)));
    return op_join_last_axis(b, op_gather(b, x, windows, -1, 0), separator);
}

static fx_value *ngrams(fx_builder *b, fx_tf_node *n) {
    const int64_t width = fx_tf_int(n, "width");
    if (width < 1 || width > FX_MAX_NGRAM_WIDTH)
        fx_build_fail(b, width < 1 ? FX_INVALID_ARGUMENT : FX_UNSUPPORTED, "a width of %" PRId64 " is not from 1 to %d",
                      width, FX_MAX_NGRAM_WIDTH);
    if (fx_tf_int(n, "axis") != -1)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "the axis must be -1");
    fx_value *separator = fx_tf_string(b, n, "string_separator"), *splits = n->in[n->input_count - 1];
    if (n->input_count == 1)
        return dense_ngrams(b, n->in[0], width, separator);
    fx_rows joined = op_ngrams(b, fx_tf_split_rows(b, n->in[0], splits),
                               &(fx_ngrams){fx_integers(b, 1, &width), separator, separator, separator});
    fx_tf_give(n, FX_VALUES(joined.values));
    fx_tf_give(n, n->input_count - 2, n->in + 1);
    return fx_tf_give(n, FX_VALUES(op_splits_of_lengths(b, joined.lengths, splits->dtype)));
}

const fx_tf_op fx_tf_text_rows_ops[] = {
    {"TFText>NgramsStringJoin", ngrams, FX_TF_AT_LEAST(1),
     .ports = PORTS({"output_values"}, {"output_row_splits", "RAGGED_RANK"})},
    {"TFText>RoundRobinGenerateMasks", round_robin, FX_TF_AT_LEAST(3), false, .ports = PORTS({"masks", "N"})},
    {"TFText>RoundRobinTrim", round_robin, FX_TF_AT_LEAST(3), true,
     .ports = PORTS({"values", "N"}, {"row_splits", "N"})},
    {0},
};
