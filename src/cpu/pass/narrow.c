#include "cpu/pass/narrow.h"

#include "cpu/cpu.h"
#include "cpu/pass/products.h"
#include "graph/weights.h"
#include "ops/index.h"
#include "ops/index/primitives.h"
#include "ops/layout/primitives.h"
#include "ops/map/primitives.h"
#include "ops/shape.h"

/* A smaller matrix would be mostly padding. */
enum { LEAST_ROWS = 16, LEAST_COLUMNS = 32 };

/* One of no more elements stays in the cache as float32, where widening it for each product would only take time. */
enum { CACHED_ELEMENTS = 1 << 14 };

/* Rounding a table makes no gather faster, so it is worth its error only in a large one. */
enum { LARGE_TABLE = 1 << 20 };

enum { DEEPEST = 8 };

static fx_dtype wanted_by(const fx_graph *graph) {
    return graph->weights ? graph->weights->rounds_to : FX_FLOAT32;
}

static bool is_asked_for(fx_dtype wanted) {
    return wanted == FX_INT8 || wanted == FX_BFLOAT16;
}

static const fx_op *packer_of(const fx_narrow_matrix *matrix) {
    return fx_narrow_rounds(matrix) ? &fx_op_round_narrow : &fx_op_pack_narrow;
}

/* Where the weight is made, so that all the branches and loops that use it share the result. */
static fx_value *emit_packed(fx_builder *b, const fx_narrow_matrix *matrix, fx_value *plain) {
    fx_region *current = b->region;
    b->region = plain->node->region->open ? plain->node->region : current;
    fx_value *packed = fx_emit(b, packer_of(matrix), matrix, plain->dtype, FX_VALUES(plain));
    b->region = current;
    return packed;
}

static void round_to_bytes(fx_narrow_matrix *matrix) {
    matrix->format = FX_BYTES;
    matrix->is_signed = true;
}

/* ---- Products ---- */

/* Whether a value's elements were signed bytes before they were cast and moved. */
static bool holds_bytes(const fx_value *value) {
    for (int depth = 0; depth < DEEPEST && value->dtype != FX_INT8; depth++) {
        const fx_node *node = value->node;
        if (value->dtype != FX_INT32 && value->dtype != FX_FLOAT32)
            return false;
        if (node->op != &fx_op_fused_map) {
            if (fx_function_of(node) != FX_CAST && !(node->op->flags & FX_VIEW) && node->op != &fx_op_transpose &&
                node->op != &fx_op_gather)
                return false;
            value = node->inputs[0];
            continue;
        }
        const fx_expression *expression = node->attributes;
        int operand = FX_MAP_INPUTS + expression->length - 1;
        while (operand >= FX_MAP_INPUTS) {
            const fx_term *term = &expression->terms[operand - FX_MAP_INPUTS];
            if (term->dtype == FX_INT8 || term->function != FX_CAST ||
                (term->dtype != FX_INT32 && term->dtype != FX_FLOAT32))
                return term->dtype == FX_INT8;
            operand = term->operands[0];
        }
        value = node->inputs[operand];
    }
    return value->dtype == FX_INT8;
}

/* Sets the method, and the format of floats that are to be rounded. False if the product is best left as it is. */
static bool choose_method(fx_narrow_matmul *narrow, const fx_narrow_source *source, const fx_value *x,
                          fx_dtype wanted) {
    /* The sum of so many products of bytes fits int32. */
    enum { DEEPEST_EXACT = (1 << 17) - 1 };
    fx_narrow_matrix *matrix = &narrow->matrix;
    if (wanted == FX_INT8 && fx_is_float(matrix->stored))
        round_to_bytes(matrix);
    const bool by_columns = matrix->format == FX_BYTES && matrix->is_signed && !source->offsets &&
                            source->group >= matrix->k && source->rounding == FX_FLOAT32;
    if (by_columns && matrix->stored == FX_INT8 && matrix->k <= DEEPEST_EXACT && holds_bytes(x))
        narrow->method = FX_EXACT;
    else if (x->dtype != FX_FLOAT32)
        return false;
    else
        narrow->method = by_columns && wanted == FX_INT8 ? FX_QUANTISING : FX_WIDENING;
    return narrow->method != FX_WIDENING || fx_narrow_rounds(matrix) || matrix->k * matrix->n > CACHED_ELEMENTS;
}

static int count_reads(const fx_expression *expression, int operand) {
    int reads = 0;
    for (int n = 0; n < expression->length; n++)
        for (int k = 0; k < fx_function_arity(expression->terms[n].function); k++)
            reads += expression->terms[n].operands[k] == operand;
    return reads;
}

/* Which input of an epilogue is a bias that its first term adds, and that no other term reads; or 0. */
static int bias_of(const fx_expression *epilogue, fx_value *const *inputs, int64_t n) {
    const fx_term *first = &epilogue->terms[0];
    const int other = first->operands[!first->operands[0]];
    if (first->function != FX_ADD || first->dtype != FX_FLOAT32 || !other || first->operands[!!first->operands[0]] ||
        count_reads(epilogue, 0) != 1 || count_reads(epilogue, other) != 1)
        return 0;
    const fx_shape *shape = &inputs[other]->shape;
    return fx_is_known(inputs[other]) && shape->rank && shape->dims[shape->rank - 1] == n && fx_shape_count(shape) == n
               ? other
               : 0;
}

/* What is left of it, which may be nothing. */
static const fx_expression *without_bias(fx_arena *arena, const fx_expression *epilogue, int bias) {
    if (epilogue->length == 1)
        return NULL;
    fx_expression *rest = FX_NEW(arena, fx_expression, 1);
    fx_term *terms = fx_arena_copy(arena, epilogue->terms + 1, (size_t)(epilogue->length - 1) * sizeof(fx_term));
    *rest = (fx_expression){terms, epilogue->length - 1, epilogue->input_count - 1};
    for (int i = 0; i < rest->input_count; i++)
        rest->input_dtypes[i] = epilogue->input_dtypes[i + (i >= bias)];
    for (int n = 0; n < rest->length; n++)
        for (uint8_t *operand = terms[n].operands; operand < terms[n].operands + 3; operand++)
            *operand = (uint8_t)(*operand == FX_MAP_INPUTS ? 0 : *operand - (*operand > bias));
    return rest;
}

static int append(fx_value **inputs, int *count, fx_value *input) {
    if (input)
        inputs[*count] = input;
    return input ? (*count)++ : 0;
}

fx_value *fx_rule_narrow_products(fx_builder *b, fx_node *node) {
    if (fx_fused_op_for(node) != &fx_op_fused_matmul)
        return NULL;
    const fx_fused_product fused = fx_fusion_of(node);
    const fx_dtype wanted = wanted_by(b->graph), dtype = node->outputs[0]->dtype;
    fx_value *x = node->inputs[0], *y = node->inputs[1];
    if (fused.packing || fused.matmul.transpose_x || !y->weight || y->shape.rank < 2 ||
        (dtype != FX_FLOAT32 && dtype != FX_INT32))
        return NULL;
    const fx_matrices sizes = fx_matrices_of(&y->shape, fused.matmul.transpose_y);
    fx_narrow_source source;
    if (sizes.count != 1 || sizes.k < LEAST_ROWS || sizes.n < LEAST_COLUMNS ||
        !fx_find_narrow_source(b, y, fused.matmul.transpose_y, is_asked_for(wanted), &source))
        return NULL;
    fx_narrow_matmul narrow = {.matmul = fused.matmul,
                               .matrix = source.matrix,
                               .rounding = source.rounding,
                               .group = source.group,
                               .unpacked = &y->shape,
                               .epilogue = fused.epilogue};
    if (!choose_method(&narrow, &source, x, wanted))
        return NULL;
    fx_value *inputs[FX_MAP_INPUTS + 4] = {x, emit_packed(b, &narrow.matrix, source.stored)};
    fx_value *const *operands = node->inputs + 1;
    const int bias = fused.epilogue ? bias_of(fused.epilogue, operands, sizes.n) : 0;
    int count = 2;
    narrow.scales = append(inputs, &count, source.scales);
    narrow.offsets = append(inputs, &count, source.offsets);
    narrow.biases = append(inputs, &count, bias ? operands[bias] : NULL);
    narrow.first_operand = count;
    for (int i = 1; i <= fused.operand_count; i++)
        append(inputs, &count, i == bias ? NULL : operands[i]);
    if (bias)
        narrow.epilogue = without_bias(b->arena, fused.epilogue, bias);
    return fx_emit(b, &fx_op_narrow_product, &narrow, dtype, count, inputs);
}

/* ---- Tables ---- */

static bool gathers_rows(const fx_node *node) {
    const fx_gather_attributes *attributes = node->attributes;
    return node->op == &fx_op_gather && node->inputs[0]->weight && !attributes->batch_axes &&
           (!attributes->axis || attributes->axis == -node->inputs[0]->shape.rank);
}

static bool has_rows_of(const fx_value *value, const fx_value *table) {
    return value->shape.rank == table->shape.rank && value->shape.dims[0] == table->shape.dims[0];
}

/* How many casts a table's maps make of weights that are as large as it; -1 unless those are all stored ones. */
static int count_casts(const fx_value *value, int *visits) {
    const fx_node *node = value->node;
    if (node->op != &fx_op_map || !value->weight)
        return node->op == &fx_op_constant ? 0 : -1;
    int casts = --*visits < 0 || fx_map_can_fail(node) ? -1 : fx_function_of(node) == FX_CAST;
    for (int i = 0; casts >= 0 && i < node->input_count; i++) {
        const int own =
            fx_shape_same(&node->inputs[i]->shape, &value->shape) ? count_casts(node->inputs[i], visits) : 0;
        casts = own < 0 ? own : casts + own;
    }
    return casts;
}

static fx_value *gather_first(fx_builder *b, fx_value *value, const fx_node *gather) {
    const fx_value *table = gather->inputs[0];
    const fx_node *map = value->node;
    if (value->shape.rank < table->shape.rank)
        return value;
    if (!has_rows_of(value, table))
        return op_reshape(b, value, FX_VALUES(fx_integers(b, value->shape.rank - 1, value->shape.dims + 1)));
    if (map->op != &fx_op_map || !fx_shape_same(&value->shape, &table->shape))
        return fx_emit(b, gather->op, gather->attributes, value->dtype, FX_VALUES(value, gather->inputs[1]));
    fx_value *inputs[3];
    for (int i = 0; i < map->input_count; i++)
        inputs[i] = gather_first(b, map->inputs[i], gather);
    return fx_emit_like(b, map, inputs);
}

fx_value *fx_rule_narrow_rows(fx_builder *b, fx_node *node) {
    enum { MOST_MAPS = 12 };
    if (!gathers_rows(node) || fx_shape_count(&node->inputs[0]->shape) <= CACHED_ELEMENTS)
        return NULL;
    return count_casts(node->inputs[0], &(int){MOST_MAPS}) > 0 ? gather_first(b, node->inputs[0], node) : NULL;
}

typedef struct {
    fx_builder *b;
    fx_table packed; /* the graph's packed matrices that were stored transposed, by their weight */
    bool changed;
} tying;

static void note_packed(fx_node *node, void *context) {
    tying *state = context;
    if ((node->op == &fx_op_pack_narrow || node->op == &fx_op_round_narrow) && node->outputs[0]->uses &&
        ((const fx_narrow_matrix *)node->attributes)->transposed)
        fx_table_put(state->b->arena, &state->packed, &node->inputs[0]->weight, sizeof(fx_weight *), node);
}

/* The form to gather a table from, or NULL. */
static const fx_narrow_matrix *form_of(const tying *state, const fx_value *table, fx_narrow_matrix *own) {
    const fx_node *packer = fx_table_get(&state->packed, &table->weight, sizeof(fx_weight *));
    const fx_op *op = packer ? packer->op : NULL;
    const void *attributes = packer ? packer->attributes : fx_weight_form(table, &op);
    if (op)
        return op == &fx_op_pack_narrow || op == &fx_op_round_narrow ? attributes : NULL;
    const fx_dtype wanted = wanted_by(state->b->graph);
    *own = (fx_narrow_matrix){table->shape.dims[1], table->shape.dims[0], FX_BFLOATS, table->dtype, true, .width = 1};
    if (wanted == FX_INT8)
        round_to_bytes(own);
    const bool is_wider = table->dtype == FX_FLOAT32 ||
                          (wanted == FX_INT8 && (table->dtype == FX_BFLOAT16 || table->dtype == FX_FLOAT16));
    return is_asked_for(wanted) && is_wider && own->k >= LEAST_ROWS && own->k * own->n >= LARGE_TABLE ? own : NULL;
}

static void gather_from_packed(fx_node *node, void *context) {
    tying *state = context;
    if (node->need != FX_NEEDED || !gathers_rows(node) || node->inputs[0]->shape.rank != 2)
        return;
    fx_value *table = node->inputs[0];
    fx_narrow_matrix own;
    const fx_narrow_matrix *form = form_of(state, table, &own);
    if (!form || !form->transposed || form->n != table->shape.dims[0] || form->stored != table->dtype)
        return;
    const fx_node *packer = fx_table_get(&state->packed, &table->weight, sizeof(fx_weight *));
    fx_value *packed = packer ? packer->outputs[0] : emit_packed(state->b, form, table);
    if (!fx_is_known(packed))
        return;
    fx_replace_node(state->b->graph, node, &fx_op_gather_narrow, fx_arena_copy(state->b->arena, form, sizeof *form),
                    FX_VALUES(packed, node->inputs[1]));
    state->changed = true;
}

static bool is_narrow_product(const fx_node *node) {
    return node->op == &fx_op_narrow_product;
}

void fx_tie_narrow_embeddings(fx_graph *graph) {
    if (!graph->weights)
        return;
    tying state = {fx_builder_new(graph, &fx_cpu, FX_STRICT)};
    fx_region_walk(&graph->root, note_packed, &state);
    fx_region_walk(&graph->root, gather_from_packed, &state);
    if (state.changed)
        fx_mark_anew(graph); /* so that the plain tables are no longer needed */
}

void fx_join_narrow_projections(fx_graph *graph) {
    fx_join_products(graph, &fx_op_narrow_projections, is_narrow_product);
}
