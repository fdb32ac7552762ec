/* A tensor that grows by repeated concatenation is copied whole each time, unless its readers take the parts. */
#include "ops/layout/primitives.h"
#include "pass/pass.h"

/* The axis of a concatenation that cannot fail, or -1 for any other value. */
static int64_t axis_of(const fx_value *value) {
    const fx_node *node = FX_MATCH(value, .op = &fx_op_concat, .cannot_fail = true);
    const fx_join_attributes *attributes = node ? node->attributes : NULL;
    if (!node || node->effect || attributes->stacked || value->unreachable || value->shape.rank < 0)
        return -1;
    return attributes->axis < 0 ? attributes->axis + value->shape.rank : attributes->axis;
}

int fx_open_joins(fx_value **parts, int count, const fx_region *region, int64_t axis, bool sole) {
    for (int i = 0, steps = 0; i < count && steps < 2 * FX_MOST_PARTS; steps++) {
        const fx_node *join = FX_MATCH(parts[i], .region = region, .sole_use = sole);
        if (!join || axis_of(parts[i]) != axis || count - 1 + join->input_count > FX_MOST_PARTS) {
            i++;
            continue;
        }
        memmove(parts + i + join->input_count, parts + i + 1, (size_t)(count - 1 - i) * sizeof(fx_value *));
        memcpy(parts + i, join->inputs, (size_t)join->input_count * sizeof(fx_value *));
        count += join->input_count - 1;
    }
    return count;
}

static void join_parts(fx_node *node, void *graph) {
    if (node->need != FX_NEEDED || node->op != &fx_op_concat || axis_of(node->outputs[0]) < 0 ||
        node->input_count > FX_MOST_PARTS)
        return;
    fx_value *parts[FX_MOST_PARTS];
    memcpy(parts, node->inputs, (size_t)node->input_count * sizeof(fx_value *));
    const int count = fx_open_joins(parts, node->input_count, node->region, axis_of(node->outputs[0]), true);
    fx_replace_node(graph, node, node->op, node->attributes, count, parts);
}

void fx_fuse_joins(fx_graph *graph) {
    fx_region_walk(&graph->root, join_parts, graph);
}
