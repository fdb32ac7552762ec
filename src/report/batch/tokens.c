/* Strings that are split into tokens, looked up, and padded or cut to a shared length, as by TextVectorization. */
#include "ops/layout/primitives.h"
#include "ops/map/primitives.h"
#include "ops/ragged/primitives.h"
#include "ops/state/primitives.h"
#include "ops/strings/primitives.h"
#include "report/batch/flow.h"

enum { TOKENS, LENGTHS }; /* a split's outputs */

static fx_role_kind kind_of(const fx_flow *flow, const fx_value *value) {
    return flow->roles[value->id].kind;
}

/* The split that gave these lengths, or NULL. */
static const fx_node *split_of(const fx_flow *flow, const fx_value *lengths) {
    const fx_node *node = lengths->node;
    return node->op == &fx_op_split_strings && lengths->index == LENGTHS && kind_of(flow, lengths) == FX_ROLE_ROWS
               ? node
               : NULL;
}

/* TensorFlow gives a split as a sparse tensor, and takes each token's row from that as indices[:, 0]. */
static const fx_node *split_of_row_ids(const fx_flow *flow, const fx_value *ids) {
    static const fx_slice_masks first_column = {.whole_begin = 1, .whole_end = 1, .shrink = 2};
    const fx_node *slice = ids->node;
    if (slice->op != &fx_op_strided_slice || memcmp(slice->attributes, &first_column, sizeof first_column) != 0 ||
        slice->inputs[FX_SLICE_BEGIN]->shape.dims[0] != 2 || fx_plain_element(flow, slice->inputs[FX_SLICE_BEGIN], 1) ||
        fx_plain_element(flow, slice->inputs[FX_SLICE_STRIDES], 0) != 1)
        return NULL;
    const fx_node *stack = slice->inputs[FX_SLICE_DATA]->node;
    const fx_join_attributes *join = stack->attributes;
    if (stack->op != &fx_op_concat || !join->stacked || fx_plain_axis(join->axis, stack->outputs[0]) != 1)
        return NULL;
    const fx_node *rows = stack->inputs[0]->node;
    return rows->op == &fx_op_ranges && fx_is_range_of_rows(flow, rows->inputs[FX_RANGES_STARTS]) &&
                   !rows->inputs[FX_RANGES_DELTAS]->shape.rank &&
                   !fx_plain_element(flow, rows->inputs[FX_RANGES_DELTAS], 0)
               ? split_of(flow, rows->inputs[FX_RANGES_LENGTHS])
               : NULL;
}

/* The same as split_of, for lengths that may have been counted again from the tokens' rows. */
static const fx_node *split_of_counts(const fx_flow *flow, const fx_value *lengths) {
    const fx_node *node = lengths->node;
    if (node->op != &fx_op_lengths_of_ids)
        return split_of(flow, lengths);
    return fx_plain_element(flow, node->inputs[1], 0) == flow->n ? split_of_row_ids(flow, node->inputs[0]) : NULL;
}

/* The same, for lengths that may then have been checked against their own splits and the number of tokens. */
static const fx_node *split_of_checked(const fx_flow *flow, const fx_value *lengths) {
    const fx_node *node = lengths->node;
    if (node->op != &fx_op_checked_lengths)
        return split_of_counts(flow, lengths);
    const fx_node *split = split_of_counts(flow, node->inputs[0]), *splits = node->inputs[1]->node;
    const fx_dim *total = node->inputs[2]->elements;
    return split && splits->op == &fx_op_splits_of_lengths && splits->inputs[0] == node->inputs[0] && total &&
                   *total == split->outputs[TOKENS]->shape.dims[0]
               ? split
               : NULL;
}

static bool pads_to_shared_length(fx_flow *flow) {
    const fx_node *node = flow->node, *splits = node->inputs[FX_DENSE_SPLITS]->node;
    const fx_role *values = fx_input_role(flow, FX_DENSE_VALUES);
    flow->result = FX_ROW_ROLE;
    return node->input_count == FX_DENSE_SPLITS + 1 && values->kind == FX_ROLE_TOKENS && !values->axis &&
           splits->op == &fx_op_splits_of_lengths && split_of_counts(flow, splits->inputs[0]) == values->node &&
           fx_input_role(flow, FX_DENSE_FILL)->kind == FX_ROLE_SHARED &&
           fx_others_are_shared(flow, FX_DENSE_SIZES, 0) &&
           fx_plain_element(flow, node->inputs[FX_DENSE_SIZES], 0) == flow->n;
}

static bool maps_tokens(fx_flow *flow) {
    const fx_role *tokens = NULL;
    for (int i = 0; i < flow->node->input_count; i++) {
        const fx_role *role = fx_input_role(flow, i);
        if (role->kind == FX_ROLE_SHARED)
            continue;
        if (role->kind != FX_ROLE_TOKENS || (tokens && tokens->node != role->node))
            return false;
        tokens = role;
    }
    return tokens && fx_apply_as_rows(flow, tokens);
}

static bool is_shared_scalar(const fx_flow *flow, const fx_value *value) {
    return kind_of(flow, value) == FX_ROLE_SHARED && !value->shape.rank;
}

bool fx_follow_tokens(fx_flow *flow) {
    const fx_node *node = flow->node;
    const fx_op *op = node->op;
    if (op == &fx_op_map || op == &fx_op_table_find || op == &fx_op_hash)
        return maps_tokens(flow);
    if (op == &fx_op_ragged_to_dense)
        return pads_to_shared_length(flow);
    flow->result = FX_ROW_ROLE;
    if (op == &fx_op_lengths_of_ids || op == &fx_op_checked_lengths)
        return split_of_checked(flow, node->outputs[0]);
    if (op == &fx_op_split_strings) {
        flow->roles[node->outputs[TOKENS]->id] =
            (fx_role){FX_ROLE_TOKENS, 0, 1, 1, node, "gives tokens that are not then padded or cut to a fixed length"};
        return fx_is_row_axis(fx_input_role(flow, 0), 0) && fx_input_role(flow, 1)->kind == FX_ROLE_SHARED;
    }
    /* These give what only the structures above may use, but cannot fail on a split's lengths. */
    flow->result = fx_mixed_by(flow, node, NULL, "depends on the lengths of other rows");
    if (op == &fx_op_longest || op == &fx_op_splits_of_lengths)
        return split_of_checked(flow, node->inputs[0]);
    return op == &fx_op_ranges && node->input_count == FX_RANGES_TOTAL &&
           split_of(flow, node->inputs[FX_RANGES_LENGTHS]) && is_shared_scalar(flow, node->inputs[FX_RANGES_DELTAS]) &&
           (is_shared_scalar(flow, node->inputs[FX_RANGES_STARTS]) ||
            fx_is_range_of_rows(flow, node->inputs[FX_RANGES_STARTS]));
}
