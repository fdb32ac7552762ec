#include "pass/edit.h"

static void count_results(const fx_region *region) {
    for (int i = 0; i < region->results.count; i++)
        region->results.items[i]->uses++;
}

static void count_inputs(fx_node *node, void *unused) {
    for (int i = 0; node->need == FX_NEEDED && i < node->input_count; i++)
        node->inputs[i]->uses++;
    for (int k = 0; node->need == FX_NEEDED && k < 2 && node->inner[k]; k++)
        count_results(node->inner[k]);
}

void fx_count_uses(fx_graph *graph) {
    for (int i = 0; i < graph->values.count; i++)
        graph->values.items[i]->uses = 0;
    fx_region_walk(&graph->root, count_inputs, NULL);
    count_results(&graph->root);
}

static void unmark(fx_node *node, void *unused) {
    node->need = FX_UNUSED;
}

void fx_mark_anew(fx_graph *graph) {
    fx_region_walk(&graph->root, unmark, NULL);
    for (int i = 0; i < graph->values.count; i++)
        graph->values.items[i]->node->need = graph->values.items[i]->need = FX_UNUSED;
    fx_graph_mark(graph);
    fx_count_uses(graph);
}

static bool has_uses(const fx_node *node) {
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i]->uses)
            return true;
    return false;
}

/* Takes one use from each value. It keeps a list of work, so that long chains need no stack. Parameters, branches and
 * loops stay as they are. */
static void release(fx_arena *arena, int count, fx_value *const *values) {
    fx_values pending = {0};
    while (count || pending.count) {
        fx_value *value = count ? values[--count] : pending.items[--pending.count];
        fx_node *node = value->node;
        if (--value->uses || !node->op->shape || node->need != FX_NEEDED)
            continue;
        value->need = FX_UNUSED;
        node->effect |= node->checks;
        if (node->effect || has_uses(node))
            continue;
        node->need = FX_UNUSED;
        for (int i = 0; i < node->input_count; i++)
            FX_PUSH(arena, pending, node->inputs[i]);
    }
}

void fx_replace_node(fx_graph *graph, fx_node *node, const fx_op *op, const void *attributes, int input_count,
                     fx_value *const *inputs) {
    const fx_node before = *node;
    node->inputs = fx_arena_copy(&graph->arena, inputs, (size_t)input_count * sizeof(fx_value *));
    node->input_count = input_count;
    node->op = op;
    node->attributes = attributes;
    for (int i = 0; i < input_count; i++) {
        inputs[i]->uses++;
        inputs[i]->need = FX_NEEDED;
    }
    release(&graph->arena, before.input_count, before.inputs);
}

void fx_merge_nodes(fx_graph *graph, fx_node *node, fx_node *other) {
    fx_value **outputs = FX_NEW(&graph->arena, fx_value *, node->output_count + other->output_count);
    node->outputs = memcpy(outputs, node->outputs, (size_t)node->output_count * sizeof(fx_value *));
    for (int i = 0; i < other->output_count; i++) {
        other->outputs[i]->node = node;
        other->outputs[i]->index = node->output_count;
        outputs[node->output_count++] = other->outputs[i];
    }
    fx_absorb(node, other);
    other->output_count = 0;
    other->need = FX_UNUSED;
    release(&graph->arena, other->input_count, other->inputs);
}

void fx_move_node(fx_arena *arena, fx_node *node, fx_region *region) {
    node->region = region;
    FX_PUSH(arena, region->nodes, node);
}
