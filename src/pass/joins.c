/* A tensor that grows by one concatenation after another is copied whole each time, unless its readers take the parts.
 */
#include "ops/layout.h"
#include "ops/product.h"
#include "ops/shape/sequence.h"
#include "pass/pass.h"

/* The axis of a concatenation that cannot fail, or -1 for any other node. */
static int64_t axis_of(const fx_node *node) {
    const fx_join_attributes *attributes = node->attributes;
    const fx_value *output = node->outputs[0];
    if (node->op != &fx_op_concat || node->checks || node->effect || attributes->stacked || output->constant ||
        output->unreachable || output->shape.rank < 0)
        return -1;
    return attributes->axis < 0 ? attributes->axis + output->shape.rank : attributes->axis;
}

typedef struct {
    fx_value *items[FX_MOST_PARTS];
    int count;
} parts;

/* Replaces each part that is a concatenation along the axis by its own, while there is room. With `sole` it does so
 * only for those that have no other use. */
static void open_parts(parts *list, const fx_region *region, int64_t axis, bool sole) {
    for (int i = 0, steps = 0; i < list->count && steps < 2 * FX_MOST_PARTS; steps++) {
        fx_value **place = list->items + i;
        fx_node *join = (*place)->node;
        if (axis_of(join) != axis || join->region != region || (sole && (*place)->uses > 1) ||
            list->count - 1 + join->input_count > FX_MOST_PARTS) {
            i++;
            continue;
        }
        if (!--(*place)->uses)
            join->need = (*place)->need = FX_UNUSED;
        for (int k = 0; (*place)->uses && k < join->input_count; k++)
            join->inputs[k]->uses++;
        memmove(place + join->input_count, place + 1, (size_t)(list->count - 1 - i) * sizeof(fx_value *));
        memcpy(place, join->inputs, (size_t)join->input_count * sizeof(fx_value *));
        list->count += join->input_count - 1;
    }
}

static void convolve_parts(fx_node *node, void *arena) {
    const fx_convolution_attributes *attributes = node->attributes;
    if (node->need != FX_NEEDED || node->op != &fx_op_convolution || !attributes->layer || !attributes->layer->before)
        return;
    parts list = {{node->inputs[0]}, 1};
    open_parts(&list, node->region, attributes->sliding.axes + 1, false);
    fx_value *filter = node->inputs[1];
    node->input_count = list.count + 1;
    node->inputs = FX_NEW(arena, fx_value *, node->input_count);
    for (int i = 0; i < list.count; i++)
        node->inputs[i ? i + 1 : 0] = list.items[i];
    node->inputs[1] = filter;
    fx_own_layer(arena, node)->joins = list.count > 1;
}

static void join_parts(fx_node *node, void *arena) {
    if (node->need != FX_NEEDED || node->op != &fx_op_concat || axis_of(node) < 0 || node->input_count > FX_MOST_PARTS)
        return;
    parts list = {.count = node->input_count};
    memcpy(list.items, node->inputs, (size_t)list.count * sizeof(fx_value *));
    open_parts(&list, node->region, axis_of(node), true);
    node->input_count = list.count;
    node->inputs = fx_arena_copy(arena, list.items, (size_t)list.count * sizeof(fx_value *));
}

void fx_fuse_joins(fx_graph *graph) {
    fx_count_uses(graph);
    fx_region_walk(&graph->root, convolve_parts, &graph->arena);
    fx_region_walk(&graph->root, join_parts, &graph->arena);
}
