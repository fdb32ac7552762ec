/* range(n) differs from run to run, but picks the same row in each: gather_nd(x, stack([range(n), positions], 1)). */
#include "ops/index/primitives.h"
#include "ops/layout/primitives.h"
#include "ops/map/primitives.h"
#include "ops/shape/primitives.h"
#include "report/batch/flow.h"

static bool is_all_ones(const fx_value *value) {
    const fx_tensor *one = value->node->op == &fx_op_broadcast ? value->node->inputs[0]->constant : NULL;
    return one && one->count == 1 && fx_tensor_integer(one, 0) == 1;
}

/* Whether each element of the output is one of the first input's. meshgrid broadcasts by a product with ones. */
static bool only_moves(const fx_node *node) {
    const fx_op *op = node->op;
    return op == &fx_op_reshape || op == &fx_op_expand_dims || op == &fx_op_transpose || op == &fx_op_tile ||
           op == &fx_op_broadcast || (op == &fx_op_concat && node->input_count == 1) ||
           (fx_function_of(node) == FX_MUL && is_all_ones(node->inputs[1]));
}

static bool picks_own_rows(fx_flow *flow) {
    const fx_node *node = flow->node;
    const fx_role *indices = fx_input_role(flow, 1);
    const fx_gather_attributes *how = node->attributes;
    flow->result = (fx_role){FX_ROLE_ROWS, indices->axis, indices->outer, indices->inner};
    return fx_is_row_axis(fx_input_role(flow, 0), 0) &&
           (node->op == &fx_op_gather_nd ? indices->kind == FX_ROLE_PLACES
                                         : indices->kind == FX_ROLE_NUMBERS && !how->axis && !how->batch_axes);
}

bool fx_follow_row_numbers(fx_flow *flow) {
    const fx_node *node = flow->node;
    const fx_role *first = fx_input_role(flow, 0);
    if (node->op == &fx_op_range) {
        flow->result = (fx_role){FX_ROLE_NUMBERS, 0, 1, 1, node, "gives each row its place in the batch"};
        return fx_is_index(node->outputs[0]->dtype) && fx_plain_element(flow, node->inputs[0], 0) == 0 &&
               fx_plain_element(flow, node->inputs[1], 0) == flow->n && fx_plain_element(flow, node->inputs[2], 0) == 1;
    }
    if (node->op == &fx_op_gather || node->op == &fx_op_gather_nd)
        return picks_own_rows(flow);
    if (first->kind != FX_ROLE_NUMBERS && first->kind != FX_ROLE_PLACES)
        return false;
    if (fx_function_of(node) == FX_CAST && fx_is_index(node->outputs[0]->dtype))
        return fx_apply_as_rows(flow, first);
    if (first->kind == FX_ROLE_PLACES)
        return false;
    if (only_moves(node))
        return fx_apply_as_rows(flow, first);
    const fx_join_attributes *join = node->attributes;
    if (node->op != &fx_op_concat || fx_plain_axis(join->axis, node->outputs[0]) != node->outputs[0]->shape.rank - 1 ||
        !(join->stacked || node->inputs[0]->shape.dims[node->inputs[0]->shape.rank - 1] == 1))
        return false;
    for (int i = 1; i < node->input_count; i++)
        if (fx_input_role(flow, i)->kind != FX_ROLE_ROWS)
            return false;
    const bool joins = fx_apply_as_rows(flow, first);
    flow->result.kind = FX_ROLE_PLACES;
    return joins;
}
