#include "pass/rewrite.h"
#include "graph/backend.h"

/* A rule's result is seen by the rules in the next round. */
enum { MOST_ROUNDS = 5 };

typedef struct {
    fx_builder *b;
    const fx_rule *rules;
    int rule_count;
    bool changed;
} rewriter;

fx_value *fx_emit_like(fx_builder *b, const fx_node *node, fx_value *const *inputs) {
    return fx_emit(b, node->op, node->attributes, node->outputs[0]->dtype, node->input_count, inputs);
}

static void substitute(int count, fx_value **values) {
    for (int i = 0; i < count; i++)
        while (values[i]->replacement)
            values[i] = values[i]->replacement;
}

/* Returns whether the node is gone from this place. */
static bool apply_rules(rewriter *work, fx_node *node) {
    if (node->need != FX_NEEDED || node->output_count != 1 || fx_is_known(node->outputs[0]) ||
        node->outputs[0]->unreachable || !node->op->shape)
        return false;
    fx_value *output = node->outputs[0], *found = NULL;
    const fx_region *region = node->region;
    work->b->origin = node->origin;
    for (int i = 0; !found && i < work->rule_count; i++)
        found = work->rules[i](work->b, node);
    work->changed |= found != NULL;
    if (!found || found == output)
        return node->region != region;
    output->replacement = found;
    found->uses += output->uses;
    /* Its checks have passed to what replaces it, which may know its sizes by newer names. */
    found->node->effect |= node->effect && found->node->checks;
    if (!fx_is_known(found) && found->node->need == FX_UNUSED && found->shape.rank == output->shape.rank)
        found->shape = output->shape;
    fx_retire(node);
    return true;
}

static void rewrite_region(rewriter *work, fx_region *region) {
    fx_region *outer = work->b->region;
    __typeof__(region->nodes) nodes = region->nodes;
    region->nodes = (__typeof__(nodes)){0};
    region->open = true;
    work->b->region = region;
    for (int n = 0; n < nodes.count; n++) {
        fx_node *node = nodes.items[n];
        if (node->need == FX_UNUSED && node->op != &fx_op_parameter)
            continue;
        substitute(node->input_count, node->inputs);
        for (int k = 0; k < 2 && node->inner[k]; k++)
            if (node->inner[k]->parent == region)
                rewrite_region(work, node->inner[k]);
        if (!apply_rules(work, node))
            FX_PUSH(work->b->arena, region->nodes, node);
    }
    substitute(region->results.count, region->results.items);
    if (region->owner && region->owner->inner[1]->parent == region)
        rewrite_region(work, region->owner->inner[1]);
    region->open = !region->parent;
    work->b->region = outer;
}

static void keep_checks(fx_node *node, void *unused) {
    node->effect |= node->checks && node->need == FX_NEEDED;
}

void fx_rewrite(fx_graph *graph, const struct fx_backend *host, int rule_count, const fx_rule *rules) {
    rewriter work = {.rules = rules, .rule_count = rule_count, .changed = true};
    for (int round = 0; work.changed && round < MOST_ROUNDS; round++) {
        work.changed = false;
        work.b = fx_builder_new(graph, host, FX_STRICT);
        fx_region_walk(&graph->root, keep_checks, NULL);
        rewrite_region(&work, &graph->root);
        fx_mark_anew(graph);
    }
}
