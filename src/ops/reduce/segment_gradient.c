/* The gradient of a segment reduction. Equal extremes share theirs evenly. */
#include "ops/gradient/backward.h"
#include "ops/index.h"
#include "ops/reduce/primitives.h"

typedef struct {
    const fx_segment_attributes *attributes;
    fx_value *ids, *count;
} segmenting;

/* x with more axes of size 1 at its end, until it has the other's rank. */
static fx_value *with_rank(fx_builder *b, fx_value *x, fx_value *other) {
    fx_value *ones = op_broadcast(b, fx_integer(b, 1), op_sub(b, op_rank(b, other), op_rank(b, x)));
    return op_reshape(b, x, FX_VALUES(op_shape(b, x, FX_INT64), ones));
}

static fx_value *spread(fx_builder *b, const segmenting *by, fx_value *table) {
    return by->attributes->all_rows ? op_gather(b, table, by->ids, 0, 0) : op_segment_spread(b, table, by->ids);
}

static fx_value *reduced(fx_builder *b, const segmenting *by, fx_reduction reduction, fx_value *rows) {
    return op_segment_reduce(b, (fx_segments){reduction, .data = rows, .ids = by->ids, .count = by->count});
}

/* How many rows each segment has, with the axes that let it broadcast over a table. */
static fx_value *row_counts(fx_builder *b, const segmenting *by, fx_value *table) {
    return with_rank(b, reduced(b, by, FX_SUM, op_filled_like(b, by->ids, 1)), table);
}

static fx_value *of_sum(fx_builder *b, const segmenting *by, fx_value *given) {
    if (!by->attributes->scaling)
        return spread(b, by, given);
    fx_value *counts = row_counts(b, by, given);
    counts = op_cast(b, op_maximum(b, counts, op_like(b, counts, 1)), given->dtype);
    return spread(b, by,
                  op_div(b, given, by->attributes->scaling == FX_BY_COUNT ? counts : op_unary(b, FX_SQRT, counts)));
}

/* The product of a row's others is 0 if one of them is, and else comes from that of the rows that are not 0. */
static fx_value *of_product(fx_builder *b, const segmenting *by, fx_value *given, fx_value *rows) {
    fx_value *zero = op_like(b, rows, 0), *is_zero = op_equal(b, rows, zero), *marks = op_cast(b, is_zero, FX_INT32);
    fx_value *factors = op_select(b, is_zero, op_like(b, rows, 1), rows);
    fx_value *others =
        op_div(b, spread(b, by, op_conjugate(b, reduced(b, by, FX_PRODUCT, factors))), op_conjugate(b, factors));
    fx_value *alone = op_equal(b, spread(b, by, reduced(b, by, FX_SUM, marks)), marks);
    return op_select(b, alone, op_mul(b, spread(b, by, given), others), zero);
}

static fx_value *of_extreme(fx_builder *b, const segmenting *by, fx_value *given, fx_value *rows, fx_value *extremes) {
    fx_value *zero = op_like(b, rows, 0), *one = op_like(b, rows, 1), *found = spread(b, by, extremes);
    fx_match_formulas(b, found, rows);
    fx_value *hits = op_equal(b, rows, found);
    fx_value *shares = op_div(b, given, op_maximum(b, reduced(b, by, FX_SUM, op_select(b, hits, one, zero)), one));
    return op_select(b, hits, spread(b, by, shares), zero);
}

fx_value *fx_segment_gradient(fx_builder *b, fx_backward *back, int input) {
    const fx_segment_attributes *attributes = back->node->attributes;
    fx_value *given = back->given[0];
    const segmenting by = {attributes, fx_recall_input(back, FX_SEGMENT_IDS),
                           fx_tape_size(back->tape, back->node->outputs[0], 0)};
    if (input == FX_SEGMENT_FILL) {
        fx_value *empty = op_equal(b, row_counts(b, &by, given), op_like(b, by.ids, 0));
        return op_reduce(b, FX_SUM, op_select(b, empty, given, op_like(b, given, 0)), (fx_axes){FX_EVERY_AXIS}, false);
    }
    fx_value *indices = attributes->indices_input ? fx_recall_input(back, attributes->indices_input) : NULL;
    fx_value *picked = indices ? op_gather(b, fx_recall_input(back, FX_SEGMENT_DATA), indices, 0, 0)
                               : fx_recall_input(back, FX_SEGMENT_DATA);
    fx_value *weights =
        attributes->weights_input ? with_rank(b, fx_recall_input(back, attributes->weights_input), picked) : NULL;
    fx_value *rows = weights ? op_mul(b, picked, weights) : picked;
    fx_value *gradient = attributes->reduction == FX_SUM ? of_sum(b, &by, given)
                         : attributes->reduction == FX_PRODUCT
                             ? of_product(b, &by, given, rows)
                             : of_extreme(b, &by, given, rows, fx_recall_output(back, 0));
    if (input != FX_SEGMENT_DATA) {
        fx_axes within_row = {0};
        for (int axis = fx_rank(b, back->node->inputs[input]); axis < fx_rank(b, picked); axis++)
            within_row.at[within_row.count++] = axis;
        return op_reduce(b, FX_SUM, op_mul(b, gradient, op_conjugate(b, picked)), within_row, false);
    }
    gradient = weights ? op_mul(b, gradient, op_conjugate(b, weights)) : gradient;
    return indices ? fx_ungather(b, back, gradient, indices, 0, 0) : gradient;
}
