/* A segment reduction widens narrow rows as it reads them, so that no wide copy of its data is made. */
#include "ops/map.h"
#include "ops/reduce.h"
#include "pass/pass.h"

static void skip_widening(fx_node *node, void *arena) {
    if (node->op != &fx_op_segment_reduce || node->need != FX_NEEDED)
        return;
    fx_value *wide = node->inputs[0];
    fx_node *cast = wide->node;
    if (wide->constant || wide->uses > 1 || cast->op != &fx_op_map || cast->region != node->region ||
        ((const fx_map_attributes *)cast->attributes)->function != FX_CAST ||
        fx_compute_dtype(cast->inputs[0]->dtype) != wide->dtype)
        return;
    node->inputs = fx_arena_copy(arena, node->inputs, (size_t)node->input_count * sizeof(fx_value *));
    node->inputs[0] = cast->inputs[0];
    cast->need = wide->need = FX_UNUSED;
}

void fx_fuse_widening(fx_graph *graph) {
    fx_count_uses(graph);
    fx_region_walk(&graph->root, skip_widening, &graph->arena);
}
