/* Gives each value its role, from the inputs to the outputs. */
#include "ops/index/primitives.h"
#include "ops/list/primitives.h"
#include "ops/map/primitives.h"
#include "ops/random/primitives.h"
#include "ops/shape/primitives.h"
#include "ops/state/primitives.h"
#include "ops/tokens/primitives.h"
#include "report/batch.h"
#include "report/batch/flow.h"

/* A loop's body is followed about twice, so this allows for loops that are nested six deep. */
enum { VISITS_PER_NODE = 64 };

/* A node that is not supported on an unknown rank may be anything once a run gives it one. */
bool fx_changes_state(const fx_node *node) {
    const fx_op *op = node->op;
    if (op == &fx_op_fault)
        return ((const fx_fault *)node->attributes)->code == FX_UNSUPPORTED;
    return (op->flags & FX_EFFECT && op != &fx_op_assert) || op == &fx_op_advance_stream ||
           op == &fx_op_borrow_variable;
}

/* Why a node is an obstacle whatever its inputs are, or NULL. */
static const char *inherent_obstacle(const fx_node *node) {
    static const fx_op *const repeatable[] = {&fx_op_read_variable, &fx_op_variable_is_set, &fx_op_table_find,
                                              &fx_op_table_size,    &fx_op_table_export,    &fx_op_list_new,
                                              &fx_op_wordpieces};
    const fx_op *op = node->op;
    if (op == &fx_op_random_bits || op == &fx_op_advance_stream || op == &fx_op_advance_generator)
        return "makes random numbers";
    if (fx_changes_state(node))
        return op == &fx_op_print ? "prints" : "changes state";
    for (size_t i = 0; i < FX_COUNT(repeatable); i++)
        if (op == repeatable[i])
            return NULL;
    return op->flags & FX_STATEFUL ? "may differ from run to run" : NULL;
}

fx_role fx_mixed_by(const fx_flow *flow, const fx_node *node, const fx_value *value, const char *reason) {
    const fx_role *role = value ? &flow->roles[value->id] : NULL;
    return role && role->reason ? (fx_role){.node = role->node, .reason = role->reason}
                                : (fx_role){.node = node, .reason = reason};
}

void fx_obstruct(fx_flow *flow, fx_role mixed) {
    if (!flow->obstacle.node)
        flow->obstacle = mixed;
}

/* The role that its formulas show, such as for a shape. */
static fx_role_kind kind_by_formulas(const fx_flow *flow, const fx_value *value) {
    fx_role_kind kind = fx_is_known(value) || value->elements ? FX_ROLE_SHARED : FX_ROLE_MIXED;
    for (int64_t i = 0; kind != FX_ROLE_MIXED && !fx_is_known(value) && i < fx_shape_count(&value->shape); i++) {
        const fx_dim element = fx_plain_element(flow, value, i);
        kind = element == FX_DIM_NONE ? FX_ROLE_MIXED : fx_is_shared_size(flow, element) ? kind : FX_ROLE_SIZES;
    }
    return kind;
}

/* A shared divisor is 0 in all runs or in none, but an empty tensor is never divided. */
static bool divides_alike(const fx_flow *flow) {
    const fx_value *quotient = flow->node->outputs[0];
    return fx_input_role(flow, 1)->kind == FX_ROLE_SHARED && quotient->shape.rank >= 0 &&
           fx_dim_is_at_least(fx_shape_count(&quotient->shape), 1) == FX_YES;
}

/* The shape rule of a range records what it needs of the ends only if it knows the step. */
static bool never_fails(const fx_node *node) {
    if (node->op == &fx_op_range)
        return fx_is_index(node->outputs[0]->dtype) && node->inputs[2]->constant;
    return node->op == &fx_op_shape || node->op == &fx_op_count ||
           (node->op->never_fails && node->op->never_fails(node));
}

/* Whether it could fail in a call's own run and not in the joined one. */
static bool may_fail_alone(const fx_flow *flow) {
    const fx_node *node = flow->node;
    if (fx_map_can_fail(node))
        return !divides_alike(flow) || (node->checks && !node->outputs[0]->elements);
    if (node->checks)
        return true;
    for (int i = 0; i < node->output_count; i++)
        if (kind_by_formulas(flow, node->outputs[i]) == FX_ROLE_MIXED)
            return !never_fails(node);
    return !node->output_count;
}

/* What is mixed is no obstacle until it reaches an output, or a node that can fail. */
static void follow_primitive(fx_flow *flow, const fx_node *node) {
    const fx_value *blamed = NULL;
    bool all_shared = node->op != &fx_op_list_new;
    flow->node = node;
    flow->result = FX_SHARED_ROLE;
    for (int i = node->input_count; i--;) {
        const fx_role *role = fx_input_role(flow, i);
        all_shared &= role->kind == FX_ROLE_SHARED;
        blamed = role->reason && (!blamed || role->kind == FX_ROLE_MIXED) ? node->inputs[i] : blamed;
    }
    for (int i = 0; i < node->output_count; i++)
        flow->roles[node->outputs[i]->id] = (fx_role){FX_ROLE_MIXED};
    const char *inherent = inherent_obstacle(node),
               *reason = inherent || all_shared ? inherent : fx_apply_row_rule(flow);
    if (reason) {
        flow->result = fx_mixed_by(flow, node, inherent ? NULL : blamed, reason);
        if (inherent ? node->need == FX_NEEDED : may_fail_alone(flow))
            fx_obstruct(flow, flow->result);
    }
    for (int i = 0; i < node->output_count; i++) {
        fx_role *role = &flow->roles[node->outputs[i]->id];
        const fx_role_kind shown = all_shared ? FX_ROLE_MIXED : kind_by_formulas(flow, node->outputs[i]);
        if (reason || !role->reason)
            *role = shown == FX_ROLE_MIXED ? flow->result : (fx_role){shown};
    }
}

void fx_follow_region(fx_flow *flow, const fx_region *region) {
    for (int i = 0; i < region->nodes.count && !flow->obstacle.node; i++) {
        const fx_node *node = region->nodes.items[i];
        if (node->need == FX_UNUSED || node->op == &fx_op_parameter)
            continue;
        if (--flow->visits_left < 0)
            fx_obstruct(flow, fx_mixed_by(flow, node, NULL, "lies in too many loops to be followed"));
        else if (node->op == &fx_op_fault) /* no output needs it, and no run gets past it */
            flow->roles[node->outputs[0]->id] = FX_SHARED_ROLE;
        else if (node->op == &fx_op_if)
            fx_follow_if(flow, node);
        else if (node->op == &fx_op_while)
            fx_follow_while(flow, node);
        else
            follow_primitive(flow, node);
    }
}

static const char *input_obstacle(const fx_flow *flow, const fx_value *input) {
    const fx_shape *shape = &input->shape;
    if (shape->rank < 1)
        return shape->rank ? "has no known rank" : "is a scalar";
    if (fx_dim_is_number(shape->dims[0]))
        return "has a fixed first size";
    for (int axis = 0; axis < shape->rank; axis++)
        if ((shape->dims[axis] == flow->n) != !axis)
            return "shares its first size with a later axis";
    return NULL;
}

static const char *describe(const fx_flow *flow, const fx_role *mixed) {
    return fx_arena_format(flow->arena, "%s '%s' %s", mixed->node->origin->op, mixed->node->origin->name,
                           mixed->reason);
}

static const char *output_obstacle(const fx_flow *flow, const fx_value *output, const char *name) {
    const fx_role *role = &flow->roles[output->id];
    if (role->reason)
        return describe(flow, role);
    if (fx_is_row_axis(role, 0) && fx_is_dense(output->dtype))
        return NULL;
    return fx_arena_format(flow->arena, "the output '%s' %s", name,
                           role->kind != FX_ROLE_ROWS ? "has no batch axis"
                           : role->axis               ? "does not have the batch as its first axis"
                                                      : "does not have one row for each row of the inputs");
}

static void obstruct_if_fault(fx_node *node, void *flow) {
    if (node->op == &fx_op_fault && node->need == FX_NEEDED)
        fx_obstruct(flow, fx_mixed_by(flow, node, NULL, "is not supported"));
}

typedef struct {
    fx_arena *arena;
    fx_values *results;
} keeping;

static void keep_if_inferred(fx_node *node, void *context) {
    const keeping *kept = context;
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i]->constant || node->outputs[i]->elements)
            FX_PUSH(kept->arena, *kept->results, node->outputs[i]);
}

/* Lowering drops a condition that it can decide, such as shape(x[1] + x)[0] > 0. A program knows less of its inputs'
 * sizes, so still runs x[1]. This marks all that any inferred value comes from. */
static void mark_what_a_program_may_run(fx_graph *graph) {
    fx_region *root = &graph->root;
    const int count = root->results.count;
    fx_region_walk(root, keep_if_inferred, &(keeping){&graph->arena, &root->results});
    fx_graph_mark(graph);
    root->results.count = count;
}

const char *fx_find_batch_obstacle(fx_graph *graph, const char *const *output_names) {
    const fx_region *root = &graph->root;
    if (!root->parameters.count)
        return "the signature has no input";
    fx_flow flow = {&graph->arena, root->parameters.items[0]->shape.dims[0],
                    FX_NEW(&graph->arena, fx_role, graph->values.count), (int64_t)VISITS_PER_NODE * graph->node_count};
    for (int i = 0; i < root->parameters.count; i++) {
        const fx_value *input = root->parameters.items[i];
        const char *obstacle = input_obstacle(&flow, input);
        if (obstacle)
            return fx_arena_format(flow.arena, "the input '%s' %s", input->name, obstacle);
        flow.roles[input->id] = FX_ROW_ROLE;
    }
    fx_region_walk(root, obstruct_if_fault, &flow);
    mark_what_a_program_may_run(graph);
    fx_follow_region(&flow, root);
    const char *obstacle = flow.obstacle.node ? describe(&flow, &flow.obstacle) : NULL;
    for (int i = 0; !obstacle && i < root->results.count; i++)
        obstacle = output_obstacle(&flow, root->results.items[i], output_names[i]);
    return obstacle;
}
