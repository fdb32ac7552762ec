/* The gradient of a segment reduction. Equal extremes share theirs evenly. */
#include "ops/gradient/backward.h"
#include "ops/index.h"
#include "ops/reduce/primitives.h"

typedef struct {
    const fx_segment_attributes *attributes;
    fx_value *ids, *count;
    fx_value *indices, *weights; /* or NULL */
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

/* What each row of a segment of a sum or mean is given. */
static fx_value *scaled(fx_builder *b, const segmenting *by, fx_value *given) {
    if (!by->attributes->scaling)
        return given;
    fx_value *counts = row_counts(b, by, given);
    counts = op_cast(b, op_maximum(b, counts, op_like(b, counts, 1)), given->dtype);
    return op_div(b, given, by->attributes->scaling == FX_BY_COUNT ? counts : op_unary(b, FX_SQRT, counts));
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

static fx_value *picked_rows(fx_builder *b, fx_backward *back, const segmenting *by) {
    fx_value *data = fx_recall_input(back, FX_SEGMENT_DATA);
    return !by->indices                   ? data
           : by->attributes->indices_drop ? op_segment_spread(b, data, by->indices)
                                          : op_gather(b, data, by->indices, 0, 0);
}

/* The general way, through a row for each id. A sum's gradient for its data needs only the data's shape. */
static fx_value *through_rows(fx_builder *b, fx_backward *back, const segmenting *by, int input) {
    const fx_reduction reduction = by->attributes->reduction;
    fx_value *given = back->given[0], *gradient;
    if (reduction == FX_SUM) {
        gradient = spread(b, by, scaled(b, by, given));
    } else {
        fx_value *rows = picked_rows(b, back, by);
        rows = by->weights ? op_mul(b, rows, with_rank(b, by->weights, rows)) : rows;
        gradient = reduction == FX_PRODUCT ? of_product(b, by, given, rows)
                                           : of_extreme(b, by, given, rows, fx_recall_output(back, 0));
    }
    if (input != FX_SEGMENT_DATA) {
        fx_value *picked = picked_rows(b, back, by);
        fx_axes within_head = {0};
        for (int axis = fx_rank(b, by->weights); axis < fx_rank(b, picked); axis++)
            within_head.at[within_head.count++] = axis;
        return op_reduce(b, FX_SUM, op_mul(b, gradient, op_conjugate(b, picked)), within_head, false);
    }
    gradient = by->weights ? op_mul(b, gradient, op_conjugate(b, with_rank(b, by->weights, gradient))) : gradient;
    return by->indices ? fx_ungather(b, back, gradient, by->indices, 0, 0) : gradient;
}

/* The same sum, with ids and indices changing places. */
static fx_value *of_gathered_sum(fx_builder *b, fx_backward *back, const segmenting *by) {
    return op_segment_reduce(b, (fx_segments){FX_SUM, .data = scaled(b, by, back->given[0]), .ids = by->indices,
                                              .count = fx_recall_size(back, FX_SEGMENT_DATA, 0), .indices = by->ids,
                                              .weights = by->weights ? op_conjugate(b, by->weights) : NULL,
                                              .indices_drop = !by->attributes->all_rows});
}

static fx_value *of_gathered_extreme(fx_builder *b, fx_backward *back, const segmenting *by) {
    fx_value *data = op_stop_gradient(b, fx_recall_input(back, FX_SEGMENT_DATA)),
             *extremes = op_stop_gradient(b, fx_recall_output(back, 0));
    fx_value *ties = op_pair_matches(b, extremes, by->ids, op_filled_like(b, data, 1), by->indices, data);
    fx_value *shares = op_div(b, back->given[0], op_maximum(b, ties, op_like(b, ties, 1)));
    return op_pair_matches(b, data, by->indices, shares, by->ids, extremes);
}

static fx_value *of_weights_of_sum(fx_builder *b, fx_backward *back, const segmenting *by) {
    fx_value *indices = by->indices ? by->indices : op_positions(b, op_size(b, by->ids, 0));
    return op_pair_dots(b, scaled(b, by, back->given[0]), by->ids, fx_recall_input(back, FX_SEGMENT_DATA), indices,
                        fx_rank(b, by->weights) - fx_rank(b, by->ids));
}

fx_value *fx_segment_gradient(fx_builder *b, fx_backward *back, int input) {
    const fx_segment_attributes *attributes = back->node->attributes;
    fx_value *given = back->given[0];
    const segmenting by = {attributes, fx_recall_input(back, FX_SEGMENT_IDS), op_size(b, given, 0),
                           attributes->indices_input ? fx_recall_input(back, attributes->indices_input) : NULL,
                           attributes->weights_input ? fx_recall_input(back, attributes->weights_input) : NULL};
    if (input == FX_SEGMENT_FILL) {
        fx_value *empty = op_equal(b, row_counts(b, &by, given), op_like(b, by.ids, 0));
        return op_reduce(b, FX_SUM, op_select(b, empty, given, op_like(b, given, 0)), (fx_axes){FX_EVERY_AXIS}, false);
    }
    const bool sum = attributes->reduction == FX_SUM;
    const bool pairs = given->dtype == FX_FLOAT32 && back->node->outputs[0]->shape.rank >= 0;
    if (input != FX_SEGMENT_DATA)
        return sum && pairs && (by.indices || by.ids->shape.rank == 1) ? of_weights_of_sum(b, back, &by)
                                                                       : through_rows(b, back, &by, input);
    /* In a loop, adding rows to the sum so far spares each iteration a pass over the whole table. */
    const bool whole_table = by.indices && (attributes->indices_drop || !back->sum || !b->region->parent);
    if (whole_table && sum)
        return of_gathered_sum(b, back, &by);
    if (whole_table && pairs && fx_is_min_or_max(attributes->reduction) && !by.weights)
        return of_gathered_extreme(b, back, &by);
    return through_rows(b, back, &by, input);
}
