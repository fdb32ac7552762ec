/* A segment reduction widens narrow rows as it reads them, so that no wide copy of its data is made. */
#include "ops/reduce/primitives.h"
#include "pass/pass.h"

static void skip_widening(fx_node *node, void *graph) {
    if (node->op != &fx_op_segment_reduce || node->need != FX_NEEDED)
        return;
    const fx_value *wide = node->inputs[FX_SEGMENT_DATA];
    fx_node *cast = FX_MATCH(wide, .function = FX_CAST, .sole_use = true, .region = node->region);
    if (!cast || fx_compute_dtype(cast->inputs[0]->dtype) != wide->dtype)
        return;
    fx_value *inputs[FX_SEGMENT_MOST_INPUTS];
    memcpy(inputs, node->inputs, (size_t)node->input_count * sizeof(fx_value *));
    inputs[FX_SEGMENT_DATA] = cast->inputs[0];
    fx_absorb(node, cast);
    fx_replace_node(graph, node, node->op, node->attributes, node->input_count, inputs);
}

void fx_fuse_widening(fx_graph *graph) {
    fx_region_walk(&graph->root, skip_widening, graph);
}
