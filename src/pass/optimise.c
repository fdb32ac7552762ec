/* Runs lists of passes, and applies rules. */
#include <stdlib.h>

#include "graph/guards.h"
#include "ops/product/primitives.h"
#include "ops/reduce/primitives.h"
#include "pass/pass.h"

/* A rule's result is seen by the rules in the next round. */
enum { MOST_ROUNDS = 5 };

typedef struct {
    fx_builder *b;
    FX_VECTOR(fx_rule) rules;
    bool changed;
} rewriter;

void fx_substitute(int count, fx_value **values) {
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
    for (int i = 0; !found && i < work->rules.count; i++)
        found = work->rules.items[i](work->b, node);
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
        fx_substitute(node->input_count, node->inputs);
        for (int k = 0; k < 2 && node->inner[k]; k++)
            if (node->inner[k]->parent == region)
                rewrite_region(work, node->inner[k]);
        if (!apply_rules(work, node))
            FX_PUSH(work->b->arena, region->nodes, node);
    }
    fx_substitute(region->results.count, region->results.items);
    if (region->owner && region->owner->inner[1]->parent == region)
        rewrite_region(work, region->owner->inner[1]);
    region->open = !region->parent;
    work->b->region = outer;
}

static void keep_checks(fx_node *node, void *unused) {
    node->effect |= node->checks && node->need == FX_NEEDED;
}

/* Applies the rules until they change nothing or have had a few rounds. */
static void rewrite(rewriter *work, fx_graph *graph, const fx_backend *host) {
    work->changed = true;
    for (int round = 0; work->changed && round < MOST_ROUNDS; round++) {
        work->changed = false;
        work->b = fx_builder_new(graph, host, FX_STRICT);
        fx_region_walk(&graph->root, keep_checks, NULL);
        rewrite_region(work, &graph->root);
        fx_mark_anew(graph);
    }
}

void fx_run_passes(fx_graph *graph, const fx_backend *host, const fx_pass *passes) {
    const char *skipped = getenv("FLEXOR_SKIP_PASSES");
    if (skipped && !strcmp(skipped, "all"))
        return;
    rewriter work = {0};
    fx_count_uses(graph);
    for (const fx_pass *pass = passes; pass->name; pass++) {
        const bool wanted = !skipped || !strstr(skipped, pass->name);
        if (wanted && pass->run)
            pass->run(graph);
        if (wanted && pass->rule)
            FX_PUSH(&graph->arena, work.rules, pass->rule);
        if (work.rules.count && !pass[1].rule) {
            rewrite(&work, graph, host);
            work.rules.count = 0;
        }
    }
}

enum { HAS_PRODUCT = 1, HAS_ATTENTION_WEIGHTS = 2 };

static void look_for_layers(fx_node *node, void *found) {
    *(int *)found |= node->op == &fx_op_matmul                                        ? HAS_PRODUCT
                     : node->op == &fx_op_softmax && node->outputs[0]->shape.rank > 2 ? HAS_ATTENTION_WEIGHTS
                                                                                      : 0;
}

bool fx_gains_from_guards(const fx_graph *graph) {
    int found = 0;
    fx_region_walk(&graph->root, look_for_layers, &found);
    return (found & HAS_PRODUCT) && ((found & HAS_ATTENTION_WEIGHTS) || graph->has_ties);
}

/* Each layer works out its masks from the shape of its own input. Once those are formulas, they are the same work. */
static fx_value *merge_duplicate(fx_builder *b, fx_node *node) {
    fx_node *first = b->graph->is_guarded ? fx_first_equal_node(b, node) : node;
    return first == node ? NULL : first->outputs[0];
}

void fx_optimise(fx_graph *graph, const fx_backend *backend) {
    static const fx_pass rules[] = {
        {.name = "formulas", .rule = fx_rule_formulas},
        {.name = "views", .rule = fx_rule_views},
        {.name = "dilations", .rule = fx_rule_dilations},
        {.name = "convolutions", .rule = fx_rule_convolutions},
        {.name = "gathers", .rule = fx_rule_gathers},
        {.name = "caches", .rule = fx_rule_caches},
        {.name = "loops", .rule = fx_rule_loops},
        {.name = "duplicates", .rule = merge_duplicate},
        {0},
    };
    static const fx_pass fusions[] = {
        {.name = "caches", .rule = fx_rule_cached_products},
        {.name = "fusion", .run = fx_fuse_maps},
        {.name = "streaming", .run = fx_fuse_streams},
        {.name = "widening", .run = fx_fuse_widening},
        {0},
    };
    const fx_backend *host = backend->host ? backend->host : backend;
    fx_apply_guards(graph);
    fx_run_passes(graph, host, rules);
    if (backend->before_fusion)
        fx_run_passes(graph, host, backend->before_fusion);
    fx_run_passes(graph, host, fusions);
}

fx_value *fx_emit_like(fx_builder *b, const fx_node *node, fx_value *const *inputs) {
    return fx_emit(b, node->op, node->attributes, node->outputs[0]->dtype, node->input_count, inputs);
}
