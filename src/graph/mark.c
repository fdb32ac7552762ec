/* Finds what the results depend on. It keeps a list of work, so that long chains need no stack. */
#include "graph/op.h"

typedef struct {
    fx_arena *arena;
    fx_values pending;
} marking;

static void need_value(marking *state, fx_value *value, fx_need need) {
    if (need > value->need) {
        value->need = need;
        FX_PUSH(state->arena, state->pending, value);
    }
}

static void need_node(marking *state, fx_node *node, fx_need need) {
    /* A constant that was inferred from a node holds only if that node's checks pass, so they still run. */
    if (node->checks)
        need = FX_NEEDED;
    if (need <= node->need)
        return;
    node->need = need;
    if (node->op == &fx_op_while)
        need_value(state, node->inner[0]->results.items[0], need);
    else
        for (int i = 0; i < node->input_count; i++)
            need_value(state, node->inputs[i], need);
    if (node->region->owner)
        need_node(state, node->region->owner, need);
}

/* `if` and `while` are followed value by value, so that what a loop carries for nothing is dropped. */
static void follow(marking *state, fx_value *value) {
    fx_node *node = value->node, *loop = node->op == &fx_op_parameter ? node->region->owner : NULL;
    fx_need need = fx_is_known(value) ? FX_FOLDED : value->need;
    need_node(state, node, need);
    if (node->op == &fx_op_if) {
        need_value(state, node->inner[0]->results.items[value->index], need);
        need_value(state, node->inner[1]->results.items[value->index], need);
    } else if (node->op == &fx_op_while) {
        need_value(state, node->inner[0]->parameters.items[value->index], need);
    } else if (loop) {
        need_value(state, loop->inputs[value->index], need);
        need_value(state, loop->inner[1]->results.items[value->index], need);
    }
}

static void need_if_effect(fx_node *node, void *state) {
    if (node->effect)
        need_node(state, node, FX_NEEDED);
}

void fx_graph_mark(fx_graph *graph) {
    marking state = {&graph->arena, {0}};
    fx_region_walk(&graph->root, need_if_effect, &state);
    for (int i = 0; i < graph->root.results.count; i++)
        need_value(&state, graph->root.results.items[i], FX_NEEDED);
    while (state.pending.count)
        follow(&state, state.pending.items[--state.pending.count]);
}
