#include "graph/op.h"

const fx_op fx_op_constant = {.name = "constant"};
const fx_op fx_op_parameter = {.name = "parameter"};
const fx_op fx_op_if = {.name = "if"};
const fx_op fx_op_while = {.name = "while"};

fx_graph *fx_graph_new(void) {
    fx_graph *graph = fx_allocate_zeroed(1, sizeof *graph);
    if (graph) {
        graph->algebra.arena = &graph->arena;
        graph->root.open = true;
    }
    return graph;
}

void fx_graph_free(fx_graph *graph) {
    if (graph)
        fx_arena_clear(&graph->arena);
    fx_free(graph);
}

bool fx_region_is_kept(const fx_region *region) {
    while (region && (region->open || region->owner))
        region = region->parent;
    return !region;
}

void fx_region_walk(const fx_region *region, void (*visit)(fx_node *, void *), void *context) {
    for (int i = 0; i < region->nodes.count; i++) {
        fx_node *node = region->nodes.items[i];
        for (int k = 0; k < 2 && node->inner[k]; k++)
            fx_region_walk(node->inner[k], visit, context);
        visit(node, context);
    }
}

fx_values fx_sources_of(fx_arena *arena, const fx_value *value) {
    const fx_node *node = value->node, *loop = node->op == &fx_op_parameter ? node->region->owner : node;
    fx_values sources = {0};
    if (node->op == &fx_op_if) {
        FX_PUSH(arena, sources, node->inner[0]->results.items[value->index]);
        FX_PUSH(arena, sources, node->inner[1]->results.items[value->index]);
    } else if (loop && loop->op == &fx_op_while) {
        FX_PUSH(arena, sources, loop->inputs[value->index]);
        FX_PUSH(arena, sources, loop->inner[1]->results.items[value->index]);
    } else {
        sources = (fx_values){node->inputs, node->input_count};
    }
    return sources;
}
