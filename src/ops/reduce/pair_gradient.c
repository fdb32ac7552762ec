/* Ops on pairs of rows from two tables, with which the gradients of segment reductions need no row for each id. */
#include "ops/gradient/backward.h"
#include "ops/reduce/primitives.h"

static bool same_from(fx_call *call, int input, int other, int axis) {
    fx_shape shape = *fx_input_shape(call, input);
    return shape.rank == fx_input_shape(call, other)->rank &&
           fx_merge_axes(call, &shape, axis, fx_input_shape(call, other), axis, shape.rank - axis);
}

static fx_status check_pairs(fx_call *call, int head_axes) {
    FX_TRY(fx_require_min_rank(call, FX_PAIR_DATA, 1 + head_axes, "the data"));
    if (same_from(call, FX_PAIR_IDS, FX_PAIR_INDICES, 0) && same_from(call, FX_PAIR_PARTNERS, FX_PAIR_DATA, 1))
        return FX_OK;
    return fx_reject("cannot pair the rows of %s at ids of %s with those of %s at indices of %s",
                     FX_SHAPE(fx_input_shape(call, FX_PAIR_PARTNERS)), FX_SHAPE(fx_input_shape(call, FX_PAIR_IDS)),
                     FX_SHAPE(fx_input_shape(call, FX_PAIR_DATA)), FX_SHAPE(fx_input_shape(call, FX_PAIR_INDICES)));
}

static fx_status dots_shape(fx_call *call) {
    const int head_axes = *(const int *)call->attributes;
    FX_TRY(check_pairs(call, head_axes));
    fx_shape shape = *fx_input_shape(call, FX_PAIR_IDS);
    fx_shape_extend(&shape, fx_input_shape(call, FX_PAIR_DATA), 1, 1 + head_axes);
    return fx_set_output(call, 0, &shape);
}

/* Each table gets the other's rows, weighted. */
static fx_value *dots_gradient(fx_builder *b, fx_backward *back, int input) {
    const bool of_data = input == FX_PAIR_DATA;
    return op_segment_reduce(b, (fx_segments){FX_SUM,
                                              .data = fx_recall_input(back, of_data ? FX_PAIR_PARTNERS : FX_PAIR_DATA),
                                              .ids = fx_recall_input(back, of_data ? FX_PAIR_INDICES : FX_PAIR_IDS),
                                              .count = fx_recall_size(back, input, 0),
                                              .indices = fx_recall_input(back, of_data ? FX_PAIR_IDS : FX_PAIR_INDICES),
                                              .weights = back->given[0], .indices_drop = true});
}

const fx_op fx_op_pair_dots = {
    .name = "pair_dots", .attribute_size = sizeof(int), .shape = dots_shape, .gradient = dots_gradient};

fx_value *op_pair_dots(fx_builder *b, fx_value *partners, fx_value *ids, fx_value *data, fx_value *indices,
                       int head_axes) {
    return fx_emit(b, &fx_op_pair_dots, &head_axes, FX_FLOAT32, FX_VALUES(partners, ids, data, indices));
}

static fx_status matches_shape(fx_call *call) {
    FX_TRY(check_pairs(call, 0));
    if (!same_from(call, FX_PAIR_KEYS, FX_PAIR_DATA, 0))
        return fx_reject("the keys have the shape %s, but the data has %s",
                         FX_SHAPE(fx_input_shape(call, FX_PAIR_KEYS)), FX_SHAPE(fx_input_shape(call, FX_PAIR_DATA)));
    return fx_shape_as_input(call);
}

/* The same pairs match when the two sides change places. */
static fx_value *matches_gradient(fx_builder *b, fx_backward *back, int input) {
    if (input != FX_PAIR_DATA)
        return NULL;
    return op_pair_matches(b, fx_recall_input(back, FX_PAIR_KEYS), fx_recall_input(back, FX_PAIR_INDICES),
                           back->given[0], fx_recall_input(back, FX_PAIR_IDS), fx_recall_input(back, FX_PAIR_PARTNERS));
}

const fx_op fx_op_pair_matches = {.name = "pair_matches", .shape = matches_shape, .gradient = matches_gradient};

fx_value *op_pair_matches(fx_builder *b, fx_value *partners, fx_value *ids, fx_value *data, fx_value *indices,
                          fx_value *keys) {
    return fx_emit(b, &fx_op_pair_matches, NULL, FX_FLOAT32, FX_VALUES(partners, ids, data, indices, keys));
}
