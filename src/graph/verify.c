#include "graph/op.h"

typedef struct {
    fx_graph *graph;
    bool *visible;
} verifier;

static void check_use(const verifier *state, const fx_value *value, const char *user) {
    if (value->need == FX_NEEDED && !fx_is_known(value) && !state->visible[value->id])
        fx_raise(fx_fail(FX_INVALID_MODEL, "'%s' uses '%s' where that has no value", user, value->node->origin->name));
}

static void show_outputs(const verifier *state, const fx_node *node, bool visible) {
    for (int i = 0; i < node->output_count; i++)
        state->visible[node->outputs[i]->id] = visible;
}

static void verify_region(const verifier *state, const fx_region *region) {
    for (int n = 0; n < region->nodes.count; n++) {
        const fx_node *node = region->nodes.items[n];
        if (node->need != FX_NEEDED)
            continue;
        for (int i = 0; i < node->input_count; i++)
            check_use(state, node->inputs[i], node->origin->name);
        for (int k = 0; k < 2 && node->inner[k]; k++)
            if (node->inner[k]->parent == region)
                verify_region(state, node->inner[k]);
        show_outputs(state, node, true);
    }
    const fx_node *owner = region->owner;
    for (int i = 0; i < region->results.count; i++)
        check_use(state, region->results.items[i], owner ? owner->origin->name : "an output");
    if (owner && owner->inner[1]->parent == region)
        verify_region(state, owner->inner[1]);
    for (int n = 0; n < region->nodes.count; n++)
        show_outputs(state, region->nodes.items[n], false);
}

void fx_graph_verify(fx_graph *graph) {
    verify_region(&(verifier){graph, FX_NEW(&graph->arena, bool, graph->values.count)}, &graph->root);
}
