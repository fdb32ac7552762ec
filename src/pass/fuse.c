/* A group grows backwards from its last map. It takes in a producer that has the group's shape and no use outside it,
 * so no element is computed twice. The last map's node then stands for the whole group. */
#include "ops/index.h"
#include "ops/product.h"
#include "pass/pass.h"

/* Members are in reverse order of running, the last map first. */
typedef struct {
    fx_node *members[FX_MAP_LENGTH];
    int count;
    fx_value *inputs[3 * FX_MAP_LENGTH];
    int input_count;
} group;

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

static bool belongs_only_to(const group *g, const fx_value *value) {
    const fx_value *result = g->members[0]->outputs[0];
    return !value->constant && value->node->region == result->node->region && value->shape.rank >= 0 &&
           fx_shape_same(&value->shape, &result->shape) && uses_within(g, value, g->count) == value->uses;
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

static bool take_one_producer(group *g) {
    fx_instruction code[FX_MAP_LENGTH];
    for (int i = 0; i < g->input_count && g->count < FX_MAP_LENGTH; i++) {
        if (!is_fusible(g->inputs[i]->node) || !belongs_only_to(g, g->inputs[i]))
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
static fx_node *take_product(group *g) {
    for (int i = 0; i < g->input_count; i++) {
        fx_value *input = g->inputs[i];
        if ((input->node->op == &fx_op_matmul || input->node->op == &fx_op_convolution) &&
            input->node->input_count == 2 && input->dtype == g->members[0]->outputs[0]->dtype &&
            belongs_only_to(g, input)) {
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

/* Streaming takes a program, even of one map. */
static bool reads_gather(const group *g) {
    for (int i = 0; i < g->input_count; i++)
        if (g->inputs[i]->node->op == &fx_op_gather && !g->inputs[i]->constant)
            return true;
    return false;
}

static void fuse_from(fx_arena *arena, fx_node *last) {
    group g = {{last}, 1};
    list_inputs(&g);
    while (take_one_producer(&g))
        continue;
    fx_node *product = take_product(&g);
    if (g.count == 1 && !product && !reads_gather(&g))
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

static void fuse_region(fx_arena *arena, const fx_region *region) {
    for (int n = region->nodes.count; n--;) {
        fx_node *node = region->nodes.items[n];
        if (is_fusible(node))
            fuse_from(arena, node);
        for (int k = 0; k < 2 && node->inner[k]; k++)
            fuse_region(arena, node->inner[k]);
    }
}

void fx_fuse_maps(fx_graph *graph) {
    fx_count_uses(graph);
    fuse_region(&graph->arena, &graph->root);
}
