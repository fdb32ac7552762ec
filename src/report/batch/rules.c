/* The primitives that can keep rows apart. Any other is an obstacle, unless all its inputs are shared. */
#include "ops/decode/primitives.h"
#include "ops/image/primitives.h"
#include "ops/index/primitives.h"
#include "ops/layout/primitives.h"
#include "ops/linear/primitives.h"
#include "ops/list/primitives.h"
#include "ops/map/primitives.h"
#include "ops/order/primitives.h"
#include "ops/product/primitives.h"
#include "ops/reduce/primitives.h"
#include "ops/shape/primitives.h"
#include "ops/state/primitives.h"
#include "ops/strings/primitives.h"
#include "ops/tokens/primitives.h"
#include "ops/window/primitives.h"
#include "report/batch/flow.h"

static int rank_of(const fx_flow *flow, int input) {
    return flow->node->inputs[input]->shape.rank;
}

static int rows_of(const fx_flow *flow) {
    return fx_input_role(flow, 0)->axis;
}

/* Two sizes that must agree are equal if the run succeeds, unless it has one row and stretches one of them. */
bool fx_take_rows(fx_flow *flow, int input, int axis) {
    const fx_role *role = fx_input_role(flow, input);
    fx_role *result = &flow->result;
    if (role->kind != FX_ROLE_ROWS)
        return role->kind == FX_ROLE_SHARED;
    if (result->kind == FX_ROLE_SHARED)
        *result = (fx_role){FX_ROLE_ROWS, axis, role->outer, role->inner};
    else if (result->inner != role->inner && fx_dims_are_numbers(result->inner, role->inner))
        return false;
    else
        result->inner = fx_dim_broadcast(result->inner, role->inner);
    return result->axis == axis && result->outer == role->outer && result->inner != FX_DIM_NONE;
}

/* Whether each shared input is stretched over the rows, where inputs are aligned at their last axes. */
static bool shared_inputs_stretch(const fx_flow *flow) {
    for (int i = 0; i < flow->node->input_count; i++) {
        const int own = flow->result.axis - (flow->node->outputs[0]->shape.rank - rank_of(flow, i));
        if (fx_input_role(flow, i)->kind == FX_ROLE_SHARED && own >= 0 && flow->node->inputs[i]->shape.dims[own] != 1)
            return false;
    }
    return true;
}

static bool broadcasting(fx_flow *flow) {
    for (int i = 0; i < flow->node->input_count; i++)
        if (!fx_take_rows(flow, i,
                          fx_input_role(flow, i)->axis + flow->node->outputs[0]->shape.rank - rank_of(flow, i)))
            return false;
    return shared_inputs_stretch(flow);
}

/* Of a function that rises with each input, or falls with those in a mask. */
static bool keeps_order(fx_flow *flow, uint32_t falling) {
    for (int i = 0; i < flow->node->input_count; i++) {
        const fx_role *role = fx_input_role(flow, i);
        const fx_role_kind kind = (role->kind == FX_ROLE_LOWER) != (falling >> i & 1) ? FX_ROLE_LOWER : FX_ROLE_HIGHER;
        if (role->kind == FX_ROLE_SHARED)
            continue;
        if ((role->kind != FX_ROLE_LOWER && role->kind != FX_ROLE_HIGHER) ||
            (flow->result.kind != FX_ROLE_SHARED && flow->result.kind != kind))
            return false;
        flow->result = *role;
        flow->result.kind = kind;
    }
    return true;
}

static bool map(fx_flow *flow) {
    if (broadcasting(flow))
        return true;
    const fx_function function = fx_function_of(flow->node);
    const bool falls = function == FX_NOT || function == FX_LESS || function == FX_LESS_EQUAL;
    flow->result = FX_SHARED_ROLE;
    return (falls || function == FX_MINIMUM || function == FX_MAXIMUM) && keeps_order(flow, falls ? FX_INPUT(0) : 0);
}

/* The rows stay on their axis, and the op works on each element or on later axes. */
static bool in_place(fx_flow *flow) {
    return fx_take_rows(flow, 0, rows_of(flow));
}

static bool by_first_axis(fx_flow *flow) {
    return rows_of(flow) == 0 && in_place(flow);
}

static bool along(fx_flow *flow, int64_t axis) {
    return rows_of(flow) != fx_plain_axis(axis, flow->node->inputs[0]) && in_place(flow);
}

static bool along_last_axis(fx_flow *flow) {
    return along(flow, -1);
}

static bool scan(fx_flow *flow) {
    return along(flow, ((const fx_scan_attributes *)flow->node->attributes)->axis);
}

static bool fourier(fx_flow *flow) {
    return along(flow, ((const fx_fourier_attributes *)flow->node->attributes)->axis);
}

static bool bitcast(fx_flow *flow) {
    return rows_of(flow) < flow->node->outputs[0]->shape.rank && in_place(flow);
}

static bool extreme_position(fx_flow *flow) {
    const int axis =
        fx_plain_axis(((const fx_extreme_attributes *)flow->node->attributes)->axis, flow->node->inputs[0]);
    return rows_of(flow) != axis && fx_take_rows(flow, 0, rows_of(flow) - (axis < rows_of(flow)));
}

/* Assertions take the least or greatest of all rows. A NaN would not keep to either bound. */
static bool reduce(fx_flow *flow) {
    const fx_reduce_attributes *how = flow->node->attributes;
    const bool is_ordered = fx_is_min_or_max(how->reduction) && !fx_is_float(flow->node->inputs[0]->dtype);
    const int rows = rows_of(flow);
    uint32_t mask = 0;
    fx_check(fx_axes_mask(&how->axes, rank_of(flow, 0), &mask));
    if (fx_input_role(flow, 0)->kind != FX_ROLE_ROWS)
        return is_ordered && keeps_order(flow, 0);
    if (!(mask >> rows & 1))
        return fx_take_rows(flow, 0, rows - (how->keep ? 0 : __builtin_popcount(mask & ((1U << rows) - 1))));
    flow->result = fx_mixed_by(flow, flow->node, NULL, "reduces across rows");
    flow->result.kind = how->reduction == FX_MIN ? FX_ROLE_LOWER : FX_ROLE_HIGHER;
    return is_ordered;
}

static bool matmul(fx_flow *flow) {
    const fx_matmul_attributes *how = flow->node->attributes;
    const int rank = flow->node->outputs[0]->shape.rank;
    for (int i = 0; i < 2; i++) {
        const int axis = fx_input_role(flow, i)->axis + rank - rank_of(flow, i),
                  summed = i ? rank - 2 + how->transpose_y : rank - 1 - how->transpose_x;
        if (fx_input_role(flow, i)->kind != FX_ROLE_SHARED &&
            (axis == summed || !fx_take_rows(flow, i, axis < rank - 2 ? axis : rank - 2 + i)))
            return false;
    }
    return flow->result.axis >= rank - 2 || shared_inputs_stretch(flow);
}

/* A vector of bounds serves all rows. Any other has one for each. */
static bool search(fx_flow *flow) {
    const int rows = fx_input_role(flow, 1)->axis;
    return fx_input_role(flow, 1)->kind == FX_ROLE_ROWS && fx_take_rows(flow, 1, rows) &&
           (fx_input_role(flow, 0)->kind == FX_ROLE_SHARED ? rows >= rank_of(flow, 0) - 1 : along_last_axis(flow));
}

static bool add_patches(fx_flow *flow) {
    return by_first_axis(flow) && flow->result.kind == FX_ROLE_ROWS && fx_others_are_shared(flow, 1, 0) &&
           fx_plain_element(flow, flow->node->inputs[1], 0) == fx_rows_size(flow, &flow->result);
}

/* Each row of a matrix is counted apart. */
static bool bincount(fx_flow *flow) {
    return rank_of(flow, 0) == 2 && fx_input_role(flow, 0)->kind == FX_ROLE_ROWS && by_first_axis(flow) &&
           (flow->node->input_count < 3 || fx_shape_count(&flow->node->inputs[2]->shape) == 0);
}

static bool table_find(fx_flow *flow) {
    const fx_lookup *table = *(fx_lookup *const *)flow->node->attributes;
    return rows_of(flow) < rank_of(flow, 0) - table->keys.shape.rank && rank_of(flow, 1) == table->values.shape.rank &&
           in_place(flow);
}

static bool parse_examples(fx_flow *flow) {
    const fx_schema *schema = *(const fx_schema *const *)flow->node->attributes;
    const fx_role ragged = fx_mixed_by(flow, flow->node, NULL, "gives a feature whose length varies");
    for (const fx_column *column = schema->columns; column < schema->columns + schema->count; column++)
        for (int i = column->items; i <= fx_max(column->lengths, column->steps); i++)
            flow->roles[flow->node->outputs[i]->id] = ragged;
    return in_place(flow);
}

/* ---- Checks, each of which must hold of a call if it holds of the batch ---- */

static bool ensure_shape(fx_flow *flow) {
    if (flow->node->input_count > 1)
        return fx_input_role(flow, 0)->kind == fx_input_role(flow, 1)->kind && in_place(flow) &&
               fx_take_rows(flow, 1, fx_input_role(flow, 1)->axis);
    return ((const fx_wanted_shape *)flow->node->attributes)->dims[rows_of(flow)] == FX_DIM_NONE && in_place(flow);
}

static bool ensure_size(fx_flow *flow) {
    const fx_role *role = fx_input_role(flow, 0);
    const int axis = fx_plain_axis(((const fx_wanted_size *)flow->node->attributes)->axis, flow->node->inputs[0]);
    const fx_dim size = fx_plain_element(flow, flow->node->inputs[1], 0);
    return in_place(flow) &&
           (role->kind == FX_ROLE_ROWS && role->axis == axis ? fx_size_per_row(flow, size) != FX_DIM_NONE
                                                             : fx_is_shared_size(flow, size));
}

static bool holds_alone(const fx_flow *flow, int input) {
    const fx_role_kind kind = fx_input_role(flow, input)->kind;
    return kind == FX_ROLE_SHARED || kind == FX_ROLE_ROWS || kind == FX_ROLE_LOWER;
}

static bool assertion(fx_flow *flow) {
    return holds_alone(flow, 0);
}

/* Sizes pass through it as formulas. */
static bool checked(fx_flow *flow) {
    if (fx_input_role(flow, 0)->kind != FX_ROLE_SIZES)
        return holds_alone(flow, 1) && in_place(flow);
    flow->result = fx_mixed_by(flow, flow->node, NULL, "depends on the size of the batch");
    return holds_alone(flow, 1);
}

/* ---- The table ---- */

static const char meets[] = "pairs rows with other rows, or with fixed positions", across[] = "works across rows",
                  moves[] = "moves data between rows", checks[] = "checks the batch as a whole",
                  lists[] = "does not keep the rows of a list in one place";

enum { FIRST = 1, SECOND = 2, THIRD = 4, ANY = 255 };

static const struct row_rule {
    const fx_op *op;
    fx_row_rule *apply;
    const char *reason; /* if it fails */
    uint8_t looks_at;   /* a bit for each input whose role it checks itself. The others must be shared. */
} rules[] = {
    {&fx_op_map, map, meets, ANY},
    {&fx_op_matmul, matmul, "multiplies across rows", ANY},
    {&fx_op_reduce, reduce, "reduces across rows", ANY},
    {&fx_op_softmax, along_last_axis, across, FIRST},
    {&fx_op_top, along_last_axis, across, FIRST},
    {&fx_op_scan, scan, across, FIRST},
    {&fx_op_extreme_position, extreme_position, across, FIRST},
    {&fx_op_search, search, across, ANY},
    {&fx_op_bincount, bincount, across, FIRST},
    {&fx_op_fourier, fourier, across, FIRST},
    {&fx_op_convolution, by_first_axis, across, FIRST},
    {&fx_op_pool, by_first_axis, across, FIRST},
    {&fx_op_patches, by_first_axis, across, FIRST},
    {&fx_op_add_patches, add_patches, across, ANY},
    {&fx_op_resize, by_first_axis, across, FIRST},

    {&fx_op_reshape, fx_reshape_rows, "is not shown to keep each row together", ANY},
    {&fx_op_expand_dims, fx_expand_rows, moves, FIRST},
    {&fx_op_squeeze, fx_squeeze_rows, "drops the batch axis", FIRST},
    {&fx_op_transpose, fx_transpose_rows, moves, FIRST},
    {&fx_op_broadcast, fx_broadcast_rows, meets, ANY},
    {&fx_op_tile, fx_tile_rows, moves, ANY},
    {&fx_op_concat, fx_concat_rows, moves, ANY},
    {&fx_op_split, fx_split_rows, moves, FIRST},
    {&fx_op_strided_slice, fx_slice_rows, moves, FIRST | THIRD},
    {&fx_op_box, fx_box_rows, moves, FIRST | THIRD},
    {&fx_op_pad, fx_pad_rows, moves, FIRST},
    {&fx_op_bitcast, bitcast, across, FIRST},
    {&fx_op_gather, fx_gather_rows, "gathers across rows", ANY},
    {&fx_op_gather_nd, fx_gather_nd_rows, "gathers across rows", SECOND},

    {&fx_op_ensure_shape, ensure_shape, checks, ANY},
    {&fx_op_ensure_size, ensure_size, checks, ANY},
    {&fx_op_checked, checked, checks, ANY},
    {&fx_op_assert, assertion, checks, ANY},

    {&fx_op_list_new, fx_new_list_rows, lists, ANY},
    {&fx_op_list_unstack, fx_stack_rows, lists, ANY},
    {&fx_op_list_stack, fx_stack_rows, lists, ANY},
    {&fx_op_list_get, fx_get_item_rows, lists, ANY},
    {&fx_op_list_set, fx_set_item_rows, lists, ANY},
    {&fx_op_list_put, fx_put_items_rows, lists, ANY},
    {&fx_op_list_pick, fx_pick_items_rows, lists, ANY},

    {&fx_op_parse_examples, parse_examples, across, FIRST},
    {&fx_op_table_find, table_find, across, FIRST},
    {&fx_op_hash, in_place, across, FIRST},
    {&fx_op_fingerprint, by_first_axis, across, FIRST},
    {&fx_op_join, broadcasting, meets, ANY},
    {&fx_op_substring, broadcasting, meets, ANY},
    {&fx_op_join_last_axis, along_last_axis, across, FIRST},
    {&fx_op_change_case, in_place, across, FIRST},
    {&fx_op_strip, in_place, across, FIRST},
    {&fx_op_string_length, in_place, across, FIRST},
    {&fx_op_regex_match, in_place, across, FIRST},
    {&fx_op_regex_replace, in_place, across, FIRST},
    {&fx_op_normalise, in_place, across, FIRST},
    {&fx_op_read_numbers, in_place, across, FIRST},
    {&fx_op_write_numbers, in_place, across, FIRST},
    {&fx_op_encode_base64, in_place, across, FIRST},
    {&fx_op_decode_base64, in_place, across, FIRST},
    {&fx_op_inflate, in_place, across, FIRST},
    {&fx_op_decode_raw, in_place, across, FIRST},
    {&fx_op_decode_csv, in_place, across, FIRST},
};

/* Rules may take it that the shape rule has passed, on known ranks. */
static const char *unknown_shape(int count, fx_value *const *values, bool needs_ranks) {
    for (int i = 0; i < count; i++)
        if (values[i]->unreachable || (values[i]->shape.rank < 0 && needs_ranks))
            return values[i]->unreachable ? "always fails" : "has a rank that the graph does not fix";
    return NULL;
}

static const struct row_rule *rule_for(const fx_op *op) {
    for (const struct row_rule *rule = rules; rule < rules + FX_COUNT(rules); rule++)
        if (rule->op == op)
            return rule;
    return NULL;
}

static bool apply(fx_flow *flow) {
    const struct row_rule *rule = rule_for(flow->node->op);
    for (int i = 0; rule && i < flow->node->input_count; i++)
        if (fx_input_role(flow, i)->kind != FX_ROLE_SHARED && !(rule->looks_at >> fx_min(i, 7) & 1))
            return false;
    flow->result = FX_SHARED_ROLE;
    return rule && rule->apply(flow);
}

bool fx_apply_as_rows(fx_flow *flow, const fx_role *like) {
    const fx_role special = *like;
    const fx_node *node = flow->node;
    bool *changed = FX_NEW(flow->arena, bool, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        if ((changed[i] = fx_input_role(flow, i)->kind == special.kind))
            flow->roles[node->inputs[i]->id].kind = FX_ROLE_ROWS;
    const bool applies = apply(flow) && flow->result.kind == FX_ROLE_ROWS;
    for (int i = 0; i < node->input_count; i++)
        if (changed[i])
            flow->roles[node->inputs[i]->id].kind = special.kind;
    flow->result.kind = special.kind;
    flow->result.node = special.node;
    flow->result.reason = special.reason;
    return applies;
}

const char *fx_apply_row_rule(fx_flow *flow) {
    const fx_node *node = flow->node;
    const struct row_rule *rule = rule_for(node->op);
    const bool needs_ranks = !rule || rule->reason != lists;
    const char *unknown = unknown_shape(node->output_count, node->outputs, needs_ranks);
    unknown = unknown ? unknown : unknown_shape(node->input_count, node->inputs, needs_ranks);
    if (unknown || apply(flow) || fx_follow_row_numbers(flow) || fx_follow_tokens(flow))
        return unknown;
    bool has_rows = false, has_sizes = false;
    for (int i = 0; i < node->input_count; i++) {
        const fx_role_kind kind = fx_input_role(flow, i)->kind;
        has_rows |= kind == FX_ROLE_ROWS;
        has_sizes |= kind == FX_ROLE_SIZES || kind == FX_ROLE_COUNTER;
    }
    if (has_sizes && (!has_rows || node->op == &fx_op_map))
        return "depends on the size of the batch, or on a row's place in it";
    return rule ? rule->reason : "is not known to keep rows apart";
}
