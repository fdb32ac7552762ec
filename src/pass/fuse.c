/* A group grows backwards from its last map. It takes in a producer that has the group's shape and no use outside it,
 * so no element is computed twice. The last map's node then stands for the whole group. */
#include "ops/map/primitives.h"
#include "pass/pass.h"

/* Members are in reverse order of running, the last map first. */
typedef struct {
    fx_node *members[FX_MAP_LENGTH];
    int count;
    fx_value *inputs[3 * FX_MAP_LENGTH];
    int input_count;
} group;

static bool is_fusible(const fx_node *node) {
    return node->op == &fx_op_map && node->need == FX_NEEDED && !fx_is_known(node->outputs[0]) &&
           !fx_map_can_fail(node);
}

static int uses_within(const group *g, const fx_value *value) {
    int uses = 0;
    for (int m = 0; m < g->count; m++)
        for (int i = 0; i < g->members[m]->input_count; i++)
            uses += g->members[m]->inputs[i] == value;
    return uses;
}

static bool belongs_only_to(const group *g, const fx_value *value) {
    const fx_value *result = g->members[0]->outputs[0];
    return !fx_is_known(value) && value->node->region == result->node->region && value->shape.rank >= 0 &&
           fx_shape_same(&value->shape, &result->shape) && uses_within(g, value) == value->uses;
}

static int find_member(const group *g, const fx_value *value) {
    for (int m = 0; m < g->count; m++)
        if (g->members[m] == value->node)
            return m;
    return -1;
}

static int find_input(const group *g, const fx_value *value) {
    for (int i = 0; i < g->input_count; i++)
        if (g->inputs[i] == value)
            return i;
    return -1;
}

static void list_inputs(group *g) {
    g->input_count = 0;
    for (int m = g->count; m--;)
        for (int i = 0; i < g->members[m]->input_count; i++) {
            fx_value *input = g->members[m]->inputs[i];
            if (find_member(g, input) < 0 && find_input(g, input) < 0)
                g->inputs[g->input_count++] = input;
        }
}

/* The group has at most FX_MAP_INPUTS inputs, and `terms` has room for its members. */
static fx_expression describe(const group *g, fx_term *terms) {
    fx_expression expression = {.terms = terms, .length = g->count, .input_count = g->input_count};
    for (int i = 0; i < g->input_count; i++)
        expression.input_dtypes[i] = g->inputs[i]->dtype;
    for (int m = g->count; m--; terms++) {
        const fx_node *node = g->members[m];
        *terms = (fx_term){fx_function_of(node), node->outputs[0]->dtype, .origin = node->origin};
        for (int k = 0; k < node->input_count; k++) {
            int member = find_member(g, node->inputs[k]);
            terms->operands[k] =
                (uint8_t)(member < 0 ? find_input(g, node->inputs[k]) : FX_MAP_INPUTS + g->count - 1 - member);
        }
    }
    return expression;
}

static const fx_expression *new_expression(fx_arena *arena, const group *g) {
    fx_expression expression = describe(g, FX_NEW(arena, fx_term, g->count));
    return fx_arena_copy(arena, &expression, sizeof expression);
}

const fx_expression *fx_expression_of(fx_arena *arena, const fx_node *node) {
    if (!is_fusible(node))
        return node->op == &fx_op_fused_map ? node->attributes : NULL;
    group g = {.members = {node->outputs[0]->node}, .count = 1, .input_count = node->input_count};
    memcpy(g.inputs, node->inputs, (size_t)node->input_count * sizeof(fx_value *));
    return new_expression(arena, &g);
}

static bool is_within_limits(const group *g) {
    if (g->input_count > FX_MAP_INPUTS)
        return false;
    fx_term terms[FX_MAP_LENGTH];
    const fx_expression expression = describe(g, terms);
    for (int n = FX_MAP_TEMPORARIES; n < g->count; n++)
        if (__builtin_popcount(fx_live_terms(&expression, n)) >= FX_MAP_TEMPORARIES)
            return false;
    return true;
}

static bool take_one_producer(group *g) {
    for (int i = 0; i < g->input_count && g->count < FX_MAP_LENGTH; i++) {
        if (!is_fusible(g->inputs[i]->node) || !belongs_only_to(g, g->inputs[i]))
            continue;
        group larger = *g;
        larger.members[larger.count++] = g->inputs[i]->node;
        list_inputs(&larger);
        if (is_within_limits(&larger)) {
            *g = larger;
            return true;
        }
    }
    return false;
}

static void fuse_from(fx_graph *graph, fx_node *last) {
    group g = {.members = {last}, .count = 1};
    list_inputs(&g);
    while (take_one_producer(&g))
        fx_absorb(last, g.members[g.count - 1]);
    if (g.count > 1 || g.input_count < last->input_count)
        fx_replace_node(graph, last, &fx_op_fused_map, new_expression(&graph->arena, &g), g.input_count, g.inputs);
}

static void fuse_region(fx_graph *graph, const fx_region *region) {
    for (int n = region->nodes.count; n--;) {
        fx_node *node = region->nodes.items[n];
        if (is_fusible(node))
            fuse_from(graph, node);
        for (int k = 0; k < 2 && node->inner[k]; k++)
            fuse_region(graph, node->inner[k]);
    }
}

void fx_fuse_maps(fx_graph *graph) {
    fuse_region(graph, &graph->root);
}
