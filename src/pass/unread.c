#include "pass/unread.h"

#include "ops/reduce/primitives.h"

/* Shape rules read integers and booleans, so those are always computed. */
static bool may_go_unread(const fx_value *value) {
    return fx_is_float(fx_part_dtype(value->dtype));
}

static bool can_skip(const fx_node *node, const bool *read) {
    unsigned flags = node->op->flags;
    bool can = node->op->shape && !(flags & (FX_DATA_SIZED | FX_SIZED_BY_FLOATS | FX_EFFECT));
    for (int i = 0; i < node->output_count; i++)
        can = can && !read[node->outputs[i]->id];
    return can && (!(flags & FX_STATEFUL) || flags & FX_VIEW);
}

static bool checks_no_element(const fx_node *node) {
    const fx_op *op = node->op;
    return (op->flags & (FX_VIEW | FX_SHAPE_ONLY)) || op == &fx_op_softmax ||
           (op->never_fails && op->never_fails(node));
}

static void skip_in(fx_graph *graph, const fx_region *region, bool *read, bool keeps_checks) {
    for (int i = 0; i < region->results.count; i++)
        read[region->results.items[i]->id] = true;
    for (int n = region->nodes.count; n--;) {
        fx_node *node = region->nodes.items[n];
        if (node->need != FX_NEEDED)
            continue;
        for (int k = 2; k--;)
            if (node->inner[k])
                skip_in(graph, node->inner[k], read, keeps_checks);
        const bool skipped = (!keeps_checks || checks_no_element(node)) && can_skip(node, read);
        for (int i = 0; i < node->input_count; i++) {
            bool for_shape = skipped || (i < 32 && node->op->shape_inputs & FX_INPUT(i));
            read[node->inputs[i]->id] |= !for_shape || !may_go_unread(node->inputs[i]);
        }
        if (skipped && !(node->op->flags & FX_SHAPE_ONLY)) {
            fx_op *rule = fx_arena_copy(&graph->arena, node->op, sizeof *rule);
            rule->name = "shape_rule";
            rule->flags |= FX_SHAPE_ONLY;
            node->op = rule;
        }
    }
}

const bool *fx_skip_unread(fx_graph *graph) {
    bool *read = FX_NEW(&graph->arena, bool, graph->values.count);
    skip_in(graph, &graph->root, read, false);
    return read;
}

void fx_skip_unread_copies(fx_graph *graph) {
    skip_in(graph, &graph->root, FX_NEW(&graph->arena, bool, graph->values.count), true);
}
