/* The first product of an operand comes to stand for the next few too, which so run earlier than they did. */
#include "cpu/ops/projections.h"
#include "cpu/pass/products.h"

/* A result that is made early takes memory for longer. So the search for members ends after this many nodes, or
 * products of other operands, and leaves out a result that is this many times as wide as the operand. */
enum { SEARCHED_NODES = 256, OTHER_PRODUCTS = 1, WIDENING = 4 };

typedef struct {
    fx_graph *graph;
    const fx_op *op;
    bool (*can_join)(const fx_node *node);
    int *places; /* by value id: where its node is in its region */
} joining;

typedef struct {
    fx_node *members[FX_MOST_PROJECTIONS];
    int count, place;
} group;

static bool is_candidate(const joining *state, const fx_node *node) {
    return node->need == FX_NEEDED && state->can_join(node) && node->input_count <= FX_PROJECTION_INPUTS &&
           node->outputs[0]->shape.rank > 0 && node->inputs[0]->shape.rank > 0 && !node->outputs[0]->unreachable &&
           !fx_is_known(node->outputs[0]);
}

/* Which member makes a value, or -1. */
static int maker_of(const group *found, const fx_value *value) {
    for (int i = 0; i < found->count; i++)
        if (found->members[i]->outputs[0] == value)
            return i;
    return -1;
}

static fx_dim width_of(const fx_value *value) {
    return value->shape.dims[value->shape.rank - 1];
}

static bool can_move_up(const joining *state, const group *found, const fx_node *node) {
    const fx_value *result = node->outputs[0];
    bool reads_member = false;
    for (int i = 1; i < node->input_count; i++) {
        const fx_value *input = node->inputs[i];
        if (maker_of(found, input) >= 0) {
            if (!fx_shape_same(&input->shape, &result->shape))
                return false;
            reads_member = true;
        } else if (!fx_is_known(input) && input->node->region == node->region &&
                   state->places[input->id] >= found->place) {
            return false;
        }
    }
    const fx_dim before = width_of(node->inputs[0]), after = width_of(result);
    return reads_member || !fx_dims_are_numbers(before, after) || after / WIDENING <= before;
}

static void find_members(const joining *state, const fx_region *region, group *found) {
    const int end = (int)fx_min(region->nodes.count, found->place + SEARCHED_NODES);
    for (int n = found->place + 1, others = 0; n < end && others <= OTHER_PRODUCTS; n++) {
        fx_node *node = region->nodes.items[n];
        /* A member may fail, and must not do so ahead of an assertion or a write. */
        if (node->need == FX_NEEDED && (node->inner[0] || node->op->flags & FX_EFFECT))
            return;
        if (!is_candidate(state, node))
            continue;
        if (node->inputs[0] != found->members[0]->inputs[0] || !can_move_up(state, found, node))
            others++;
        else if (found->count < FX_MOST_PROJECTIONS)
            found->members[found->count++] = node;
    }
}

static void join(const joining *state, const group *found) {
    fx_node *first = found->members[0];
    fx_projections *attributes = FX_NEW(&state->graph->arena, fx_projections, 1);
    fx_value *inputs[FX_MOST_PROJECTIONS * FX_PROJECTION_INPUTS] = {first->inputs[0]};
    int count = 1;
    for (int m = 0; m < found->count; m++) {
        const fx_node *node = found->members[m];
        fx_projection *member = &attributes->members[m];
        *member = (fx_projection){node->op, node->attributes, node->origin, node->input_count};
        for (int i = 1; i < node->input_count; i++) {
            const int maker = maker_of(found, node->inputs[i]);
            member->sources[i] = maker < 0 ? count : ~maker;
            if (maker < 0)
                inputs[count++] = node->inputs[i];
        }
        state->places[node->outputs[0]->id] = found->place;
    }
    fx_replace_node(state->graph, first, state->op, attributes, count, inputs);
    /* A result that only another member reads loses its last use, which must not erase the step meanwhile. */
    first->outputs[0]->uses++;
    for (int m = 1; m < found->count; m++)
        fx_merge_nodes(state->graph, first, found->members[m]);
    if (!--first->outputs[0]->uses)
        first->outputs[0]->need = FX_UNUSED;
}

static void join_in(const joining *state, const fx_region *region) {
    for (int n = 0; n < region->nodes.count; n++)
        for (int i = 0; i < region->nodes.items[n]->output_count; i++)
            state->places[region->nodes.items[n]->outputs[i]->id] = n;
    for (int i = 0; i < region->parameters.count; i++)
        state->places[region->parameters.items[i]->id] = -1;
    for (int n = 0; n < region->nodes.count; n++) {
        fx_node *node = region->nodes.items[n];
        for (int k = 0; k < 2 && node->need == FX_NEEDED && node->inner[k]; k++)
            join_in(state, node->inner[k]);
        if (!is_candidate(state, node) || node->inputs[0]->uses < 2)
            continue;
        group found = {{node}, 1, n};
        find_members(state, region, &found);
        if (found.count > 1)
            join(state, &found);
    }
}

void fx_join_products(fx_graph *graph, const fx_op *op, bool (*can_join)(const fx_node *node)) {
    join_in(&(joining){graph, op, can_join, FX_NEW(&graph->arena, int, graph->values.count)}, &graph->root);
}

static bool is_by_one_packed_matrix(const fx_node *node) {
    const fx_fused_product *fused = node->attributes;
    return node->op == &fx_op_fused_matmul && fused->packing == FX_PACKED_MATRICES && !fused->matmul.transpose_x &&
           fx_matrices_of(fused->unpacked, false).count == 1;
}

void fx_join_projections(fx_graph *graph) {
    fx_join_products(graph, &fx_op_projections, is_by_one_packed_matrix);
}
