/* A group grows backwards from its last map. It takes in a producer that has the group's shape and no use outside it,
 * so no element is computed twice. The last map's node then stands for the whole group. */
#include "ops/product.h"
#include "pass/pass.h"

typedef struct {
    fx_graph *graph;
    int *uses; /* by value id */
} fuser;

/* Members are in reverse order of running, the last map first. */
typedef struct {
    fx_node *members[FX_MAP_LENGTH];
    int count;
    fx_value *inputs[3 * FX_MAP_LENGTH];
    int input_count;
} group;

static void count_results(const fuser *state, const fx_region *region) {
    for (int i = 0; i < region->results.count; i++)
        state->uses[region->results.items[i]->id]++;
}

static void count_uses(fx_node *node, void *context) {
    const fuser *state = context;
    if (node->need != FX_NEEDED)
        return;
    for (int i = 0; i < node->input_count; i++)
        state->uses[node->inputs[i]->id]++;
    for (int k = 0; k < 2 && node->inner[k]; k++)
        count_results(state, node->inner[k]);
}

static bool is_fusible(const fx_node *node) {
    return node->op == &fx_op_map && node->need == FX_NEEDED && !node->outputs[0]->constant &&
           !((const fx_map_attributes *)node->attributes)->fallible;
}

static int uses_within(const group *g, const fx_value *value, int members) {
    int uses = 0;
    for (int m = 0; m < members; m++)
        for (int i = 0; i < g->members[m]->input_count; i++)
            uses += g->members[m]->inputs[i] == value;
    return uses;
}

static bool belongs_only_to(const fuser *state, const group *g, const fx_value *value) {
    const fx_value *result = g->members[0]->outputs[0];
    return !value->constant && value->node->region == result->node->region && value->shape.rank >= 0 &&
           fx_shape_same(&value->shape, &result->shape) && uses_within(g, value, g->count) == state->uses[value->id];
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

/* Gives each result a temporary that is free until its last use. False if the group needs too many registers. */
static bool write_code(const group *g, fx_instruction *code) {
    uint16_t homes[FX_MAP_LENGTH];
    unsigned busy = 0;
    for (int m = g->count; m-- && g->input_count <= FX_MAP_INPUTS; code++) {
        const fx_node *node = g->members[m];
        int temporary = __builtin_ctz(~busy);
        if (temporary == FX_MAP_TEMPORARIES)
            return false;
        busy |= 1U << temporary;
        *code = ((const fx_map_attributes *)node->attributes)->instruction;
        code->target = homes[m] = (uint16_t)(FX_MAP_INPUTS + temporary);
        for (int k = 0; k < 3; k++) {
            const fx_value *operand = node->inputs[code->operands[k]];
            int member = find_member(g, operand);
            code->operands[k] = member < 0 ? (uint16_t)find_input(g, operand) : homes[member];
            if (member >= 0 && !uses_within(g, operand, m))
                busy &= ~(1U << (homes[member] - FX_MAP_INPUTS));
        }
    }
    return g->input_count <= FX_MAP_INPUTS;
}

static bool take_one_producer(const fuser *state, group *g) {
    fx_instruction code[FX_MAP_LENGTH];
    for (int i = 0; i < g->input_count && g->count < FX_MAP_LENGTH; i++) {
        if (!is_fusible(g->inputs[i]->node) || !belongs_only_to(state, g, g->inputs[i]))
            continue;
        group larger = *g;
        larger.members[larger.count++] = g->inputs[i]->node;
        list_inputs(&larger);
        if (write_code(&larger, code)) {
            *g = larger;
            return true;
        }
    }
    return false;
}

/* Moves a product that the group can finish to the front of its inputs. */
static fx_node *take_product(const fuser *state, group *g) {
    for (int i = 0; i < g->input_count; i++) {
        fx_value *input = g->inputs[i];
        if ((input->node->op == &fx_op_matmul || input->node->op == &fx_op_convolution) &&
            input->dtype == g->members[0]->outputs[0]->dtype && belongs_only_to(state, g, input)) {
            g->inputs[i] = g->inputs[0];
            g->inputs[0] = input;
            return input->node;
        }
    }
    return NULL;
}

static fx_fused *make_program(fx_arena *arena, const group *g) {
    fx_instruction *code = FX_NEW(arena, fx_instruction, g->count);
    fx_fused *fused = FX_NEW(arena, fx_fused, 1);
    fx_map_program *program = &fused->program;
    write_code(g, code);
    *program = (fx_map_program){code, g->count, g->input_count,
                                .result_size = fx_dtype_sizes[g->members[0]->outputs[0]->dtype]};
    for (int i = 0; i < g->input_count; i++) {
        program->input_sizes[i] = fx_dtype_sizes[g->inputs[i]->dtype];
        program->widest = (uint8_t)fx_max(program->widest, program->input_sizes[i]);
    }
    for (int m = 0; m < g->count; m++) {
        fused->origins[g->count - 1 - m] = g->members[m]->origin;
        program->widest = (uint8_t)fx_max(program->widest, fx_dtype_sizes[g->members[m]->outputs[0]->dtype]);
    }
    return fused;
}

static void drop(fx_node *node) {
    node->need = node->outputs[0]->need = FX_UNUSED;
}

static void fuse_from(const fuser *state, fx_node *last) {
    fx_arena *arena = &state->graph->arena;
    group g = {{last}, 1};
    list_inputs(&g);
    while (take_one_producer(state, &g))
        continue;
    fx_node *product = take_product(state, &g);
    if (g.count == 1 && !product)
        return;
    const fx_fused *fused = make_program(arena, &g);
    for (int m = 1; m < g.count; m++)
        drop(g.members[m]);
    last->op = &fx_op_fused_map;
    last->attributes = fused;
    last->input_count = g.input_count + (product != NULL);
    last->inputs = FX_NEW(arena, fx_value *, last->input_count);
    memcpy(last->inputs + (product != NULL), g.inputs, (size_t)g.input_count * sizeof(fx_value *));
    if (product) {
        fx_product_extras *extras = fx_arena_copy(arena, product->attributes, product->op->attribute_size);
        extras->epilogue = fused;
        last->op = product->op;
        last->attributes = extras;
        last->origin = product->origin;
        memcpy(last->inputs, product->inputs, 2 * sizeof(fx_value *));
        drop(product);
    }
}

static void fuse_region(const fuser *state, const fx_region *region) {
    for (int n = region->nodes.count; n--;) {
        fx_node *node = region->nodes.items[n];
        if (is_fusible(node))
            fuse_from(state, node);
        for (int k = 0; k < 2 && node->inner[k]; k++)
            fuse_region(state, node->inner[k]);
    }
}

void fx_fuse_maps(fx_graph *graph) {
    fuser state = {graph, FX_NEW(&graph->arena, int, graph->values.count)};
    fx_region_walk(&graph->root, count_uses, &state);
    count_results(&state, &graph->root);
    fuse_region(&state, &graph->root);
}
