/* Branches and loops. All runs must take the same path, unless a loop visits each row in turn. */
#include "ops/list/primitives.h"
#include "ops/map/primitives.h"
#include "ops/state/primitives.h"
#include "report/batch/flow.h"

static fx_role *role_of(const fx_flow *flow, const fx_value *value) {
    return &flow->roles[value->id];
}

static bool same_role(const fx_role *a, const fx_role *b) {
    return a->kind == b->kind && a->axis == b->axis && a->outer == b->outer && a->inner == b->inner &&
           (a->kind != FX_ROLE_NEW_LIST || a->node == b->node);
}

/* The role of what is now one value and now another. The formulas of sizes do not pass from one value to another. */
static fx_role either(const fx_flow *flow, const fx_node *node, fx_role role, const fx_value *value) {
    const fx_role *other = role_of(flow, value);
    if (fx_new_list_fits(flow, &role, other))
        role = *other;
    if (role.kind == FX_ROLE_MIXED && role.reason)
        return role;
    const bool passes = role.kind == FX_ROLE_SHARED || role.kind == FX_ROLE_NEW_LIST ||
                        (role.kind == FX_ROLE_ROWS && !fx_dim_scope(role.outer) && !fx_dim_scope(role.inner));
    return passes && (same_role(&role, other) || fx_new_list_fits(flow, other, &role))
               ? role
               : fx_mixed_by(flow, node, value, "does not keep the rows in one place");
}

/* Whether the side for a false condition only fails, as where TensorFlow guards an assertion. */
static bool asserts_condition(const fx_node *node) {
    const fx_region *otherwise = node->inner[1];
    for (int i = 0; i < otherwise->nodes.count; i++) {
        const fx_node *inner = otherwise->nodes.items[i];
        if (inner->effect || inner->inner[0])
            return inner->op == &fx_op_assert && inner->inputs[0] == node->inputs[0];
    }
    return false;
}

void fx_follow_if(fx_flow *flow, const fx_node *node) {
    const fx_role_kind condition = role_of(flow, node->inputs[0])->kind;
    const bool has_two_sides = !asserts_condition(node);
    if (condition != FX_ROLE_SHARED && (has_two_sides || condition != FX_ROLE_LOWER))
        fx_obstruct(flow, fx_mixed_by(flow, node, node->inputs[0], "takes one branch for the whole batch"));
    for (int side = 0; side <= has_two_sides; side++)
        fx_follow_region(flow, node->inner[side]);
    for (int i = 0; i < node->output_count; i++) {
        const fx_value *output = node->outputs[i], *then = node->inner[0]->results.items[i],
                       *otherwise = has_two_sides ? node->inner[1]->results.items[i] : then;
        *role_of(flow, output) =
            fx_is_known(output) ? FX_SHARED_ROLE : either(flow, node, *role_of(flow, then), otherwise);
    }
}

/* ---- A loop that sets item i of some lists, for each row i, from that row alone ---- */

static bool is_number(const fx_value *value, int64_t number) {
    return value->constant && fx_is_index(value->dtype) && !value->shape.rank &&
           fx_tensor_integer(value->constant, 0) == number;
}

/* Whether it is a parameter of the loop that goes 0, 1, 2 and so on. */
static bool counts(const fx_node *loop, const fx_value *value) {
    if (value->node->op != &fx_op_parameter || value->node->region != loop->inner[0])
        return false;
    const fx_node *next = loop->inner[1]->results.items[value->index]->node;
    return is_number(loop->inputs[value->index], 0) && fx_function_of(next) == FX_ADD &&
           ((next->inputs[0] == value && is_number(next->inputs[1], 1)) ||
            (next->inputs[1] == value && is_number(next->inputs[0], 1)));
}

static bool ends_at_last_row(const fx_flow *flow, const fx_node *loop, const fx_value *condition, int depth) {
    const fx_node *node = condition->node;
    if (fx_function_of(node) == FX_MINIMUM)
        return depth && ends_at_last_row(flow, loop, node->inputs[0], depth - 1) &&
               ends_at_last_row(flow, loop, node->inputs[1], depth - 1);
    return fx_function_of(node) == FX_LESS && counts(loop, node->inputs[0]) && !node->inputs[1]->shape.rank &&
           fx_plain_element(flow, node->inputs[1], 0) == flow->n;
}

static const fx_node *setting_of(const fx_flow *flow, const fx_node *loop, int index) {
    const fx_node *set = loop->inner[1]->results.items[index]->node;
    const fx_role *initial = role_of(flow, loop->inputs[index]);
    return set->op == &fx_op_list_set && set->inputs[0] == loop->inner[0]->parameters.items[index] &&
                   counts(loop, set->inputs[1]) && initial->kind == FX_ROLE_NEW_LIST &&
                   role_of(flow, initial->node->inputs[0])->kind == FX_ROLE_SHARED &&
                   fx_plain_size(flow, loop->inputs[index], 0) == flow->n
               ? set
               : NULL;
}

/* An iteration sees the same row whichever run it is in, so that row counts as shared, and any op may work on it. */
static void follow_row_loop(fx_flow *flow, const fx_node *loop) {
    const fx_role carried = fx_mixed_by(flow, loop, NULL, "carries a value from row to row");
    for (int i = 0; i < loop->input_count; i++) {
        const fx_value *parameter = loop->inner[0]->parameters.items[i];
        *role_of(flow, parameter) = counts(loop, parameter)     ? (fx_role){FX_ROLE_COUNTER}
                                    : setting_of(flow, loop, i) ? (fx_role){FX_ROLE_RESULTS}
                                                                : carried;
    }
    fx_follow_region(flow, loop->inner[0]);
    fx_follow_region(flow, loop->inner[1]);
    for (int i = 0; i < loop->input_count; i++) {
        const fx_role *last = role_of(flow, loop->inner[1]->results.items[i]);
        const bool is_filled = setting_of(flow, loop, i) && last->kind == FX_ROLE_RESULTS;
        *role_of(flow, loop->outputs[i]) = is_filled ? FX_ROW_ROLE : carried;
    }
}

/* ---- Any other loop ---- */

/* Returns whether a carried value's role changed. A role can only go from a new list to another, and then to mixed. */
static bool follow_pass(fx_flow *flow, const fx_node *loop) {
    const fx_region *head = loop->inner[0], *body = loop->inner[1];
    fx_follow_region(flow, head);
    const fx_value *condition = head->results.items[0];
    if (role_of(flow, condition)->kind != FX_ROLE_SHARED)
        fx_obstruct(flow, fx_mixed_by(flow, loop, NULL, "repeats as often as the whole batch decides"));
    fx_follow_region(flow, body);
    bool changed = false;
    for (int i = 0; i < loop->input_count; i++) {
        fx_role *role = role_of(flow, head->parameters.items[i]);
        const fx_role next = either(flow, loop, *role, body->results.items[i]);
        changed |= !same_role(role, &next);
        *role_of(flow, loop->outputs[i]) = *role = next;
    }
    return changed;
}

void fx_follow_while(fx_flow *flow, const fx_node *loop) {
    enum { NESTED_ANDS = 3 };
    const fx_region *head = loop->inner[0];
    if (ends_at_last_row(flow, loop, head->results.items[0], NESTED_ANDS)) {
        follow_row_loop(flow, loop);
        return;
    }
    for (int i = 0; i < loop->input_count; i++) {
        const fx_value *parameter = head->parameters.items[i], *initial = loop->inputs[i];
        *role_of(flow, parameter) = parameter->need == FX_UNUSED ? fx_mixed_by(flow, loop, NULL, "")
                                                                 : either(flow, loop, *role_of(flow, initial), initial);
    }
    while (follow_pass(flow, loop) && !flow->obstacle.node) {
    }
}
