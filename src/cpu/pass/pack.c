/* Products by known weights take them packed. No pass reads a weight's elements: the builder folds the packing of a
 * constant, and a weight store does that of its own weights once for all programs. */
#include "cpu/cpu.h"
#include "cpu/pass/products.h"
#include "graph/weights.h"
#include "ops/index/primitives.h"
#include "ops/layout/primitives.h"
#include "ops/map.h"

/* Where the weight is made, so that all the branches and loops that use it share the result. */
static fx_value *emit_form(fx_builder *b, const fx_op *op, const void *attributes, fx_value *plain) {
    fx_region *current = b->region;
    b->region = plain->node->region->open ? plain->node->region : current;
    fx_value *form = fx_emit(b, op, attributes, plain->dtype, FX_VALUES(plain));
    b->region = current;
    return form;
}

/* The product with other attributes and weights, and perhaps with points. */
static fx_value *emit_fused(fx_builder *b, const fx_node *node, const fx_fused_product *fused, fx_value *weights,
                            fx_value *points) {
    fx_value *inputs[FX_MOST_PARTS + FX_MAP_INPUTS + 1];
    memcpy(inputs, node->inputs, (size_t)node->input_count * sizeof(fx_value *));
    inputs[fused->part_count] = weights;
    inputs[node->input_count] = points;
    return fx_emit(b, fx_fused_op_for(node), fused, node->outputs[0]->dtype, node->input_count + (points != NULL),
                   inputs);
}

/* A size of the output that is not known is taken as that of one large image. */
static bool winograd_may_pay(const fx_node *node, const fx_filter *filter) {
    enum { LARGE_IMAGE = 256 };
    int64_t sizes[3];
    for (int axis = 0; axis < 3; axis++) {
        fx_dim size = node->outputs[0]->shape.dims[axis];
        sizes[axis] = fx_dim_is_number(size) ? size : axis ? LARGE_IMAGE : 1;
    }
    return fx_winograd_pays(filter, sizes[0], sizes[1], sizes[2]);
}

fx_value *fx_rule_winograd(fx_builder *b, fx_node *node) {
    fx_filter filter;
    if (!fx_find_filter(node, &filter))
        return NULL;
    fx_fused_product fused = fx_fusion_of(node);
    if (fused.has_points || fused.packing || !winograd_may_pay(node, &filter))
        return NULL;
    fx_value *weights = node->inputs[fused.part_count];
    fused.has_points = true;
    return emit_fused(b, node, &fused, weights, emit_form(b, &fx_op_filter_points, NULL, weights));
}

fx_value *fx_rule_filters(fx_builder *b, fx_node *node) {
    /* Scaling a sum takes one more multiplication, which shows where it has no more terms than this. Such a filter is
     * small, so a scaled copy of it costs little. */
    enum { SHALLOW = 64 };
    fx_filter filter;
    if (!fx_find_filter(node, &filter))
        return NULL;
    fx_fused_product fused = fx_fusion_of(node);
    const bool scales =
        fused.finish.scales && !fused.has_points && filter.lines * filter.columns * filter.channels <= SHALLOW;
    if (fused.packing || (filter.depthwise && !scales))
        return NULL;
    fx_value *weights = node->inputs[fused.part_count];
    if (scales) {
        weights =
            op_mul(b, weights, fx_constant_data(b, FX_FLOAT32, &(fx_shape){1, {filter.outputs}}, fused.finish.scales));
        fused.finish.scales = NULL;
    }
    if (!filter.depthwise) {
        weights = emit_form(b, &fx_op_pack_filter, &filter.dilated, weights);
        fused.packing = FX_PACKED_FILTER;
    }
    return emit_fused(b, node, &fused, weights, NULL);
}

/* The known value that has the same elements in the same order, before any reshape or join of one part. */
static fx_value *before_reshapes(fx_value *value) {
    for (const fx_node *node = value->node;
         ((node->op->flags & FX_VIEW) || (node->op == &fx_op_concat && node->input_count == 1)) &&
         fx_is_known(node->inputs[0]) && node->inputs[0]->dtype == value->dtype;
         node = value->node)
        value = node->inputs[0];
    return value;
}

/* If a value's elements, read as `count` matrices of `rows` rows, are those of a known one with each matrix transposed,
 * returns that one; else NULL. Several axes may make up the rows or the columns. */
static fx_value *before_transposition(const fx_value *value, int64_t count, int64_t rows) {
    const fx_node *node = value->node;
    if (node->op != &fx_op_transpose || !fx_is_known(node->inputs[0]) || !node->inputs[1]->constant)
        return NULL;
    const fx_tensor *order = node->inputs[1]->constant;
    const int rank = value->shape.rank;
    int batch = 0;
    while (batch < rank && fx_tensor_integer(order, batch) == batch)
        batch++;
    const int64_t shift = batch < rank ? fx_tensor_integer(order, batch) - batch : 0;
    bool rotates = shift > 0;
    for (int axis = batch; rotates && axis < rank; axis++)
        rotates = fx_tensor_integer(order, axis) == batch + (axis - batch + shift) % (rank - batch);
    return rotates && fx_shape_product(&value->shape, 0, batch) == count &&
                   fx_shape_product(&value->shape, batch, rank - (int)shift) == rows
               ? before_reshapes(node->inputs[0])
               : NULL;
}

/* Packing reads any strides, so it starts from the stored weight, of which no reshaped or transposed copy is held. */
static fx_value *pack_operand(fx_builder *b, fx_value *y, bool transposed) {
    fx_shape shape = y->shape;
    fx_dim *sizes = shape.dims + shape.rank - 2;
    fx_value *stored = before_reshapes(y);
    fx_value *original = before_transposition(stored, fx_shape_product(&shape, 0, shape.rank - 2), sizes[0]);
    if (original) {
        sizes[0] = sizes[1];
        sizes[1] = y->shape.dims[shape.rank - 2];
    }
    const fx_matrices matrices = fx_matrices_of(&shape, original ? !transposed : transposed);
    return emit_form(b, &fx_op_pack_matrices, &matrices, original ? original : stored);
}

fx_value *fx_rule_matrices(fx_builder *b, fx_node *node) {
    fx_filter filter;
    if (!fx_fused_op_for(node) || fx_find_filter(node, &filter))
        return NULL;
    fx_fused_product fused = fx_fusion_of(node);
    fx_value *weights = node->inputs[1];
    const fx_shape *x = &node->inputs[0]->shape, *y = &weights->shape;
    if (fused.packing || !fx_is_known(weights) || y->rank < 2 || !fx_shape_count(y))
        return NULL;
    fused.packing = FX_PACKED_MATRICES;
    if (fx_fused_op_for(node) == &fx_op_fused_matmul) {
        fused.unpacked = y;
        return emit_fused(b, node, &fused, pack_operand(b, weights, fused.matmul.transpose_y), NULL);
    }
    const fx_dim channels = x->rank > 0 ? x->dims[x->rank - 1] : FX_DIM_NONE;
    if (!fx_dim_is_number(channels) || fx_is_depthwise(y, channels))
        return NULL;
    const fx_matrices matrices = fx_matrices_of_groups(y, channels);
    return emit_fused(b, node, &fused, emit_form(b, &fx_op_pack_matrices, &matrices, weights), NULL);
}

typedef struct {
    fx_builder *b;
    fx_table packed; /* the graph's packed matrices that were stored transposed, by identity_of their source */
    bool changed;
} tying;

/* Equal for known values that share their elements. */
static const void *identity_of(const fx_value *value) {
    return value->weight ? (const void *)value->weight : value->constant->data;
}

static bool is_table(const fx_value *value) {
    return fx_is_known(value) && value->shape.rank == 2 && fx_shape_count(&value->shape);
}

static void note_packed_table(fx_node *node, void *context) {
    tying *state = context;
    if (node->op != &fx_op_pack_matrices || !node->outputs[0]->uses || !fx_is_known(node->outputs[0]) ||
        !is_table(node->inputs[0]))
        return;
    const fx_matrices transposed = fx_matrices_of(&node->inputs[0]->shape, true);
    const void *key = identity_of(node->inputs[0]);
    if (!memcmp(node->attributes, &transposed, sizeof transposed))
        fx_table_put(state->b->arena, &state->packed, fx_arena_copy(state->b->arena, &key, sizeof key), sizeof key,
                     node->outputs[0]);
}

static void gather_from_packed(fx_node *node, void *context) {
    tying *state = context;
    const fx_gather_attributes *attributes = node->attributes;
    if (node->need != FX_NEEDED || node->op != &fx_op_gather || (attributes->axis && attributes->axis != -2) ||
        attributes->batch_axes || !is_table(node->inputs[0]))
        return;
    fx_value *table = node->inputs[0];
    const fx_matrices transposed = fx_matrices_of(&table->shape, true);
    const void *key = identity_of(table);
    fx_value *packed = fx_table_get(&state->packed, &key, sizeof key);
    if (!packed && fx_weight_has_form(table, &fx_op_pack_matrices, &transposed))
        packed = emit_form(state->b, &fx_op_pack_matrices, &transposed, table);
    if (!packed || packed->dtype != table->dtype || !fx_shape_same(&packed->shape, &table->shape))
        return;
    fx_replace_node(state->b->graph, node, &fx_op_gather_packed, NULL, FX_VALUES(packed, node->inputs[1]));
    state->changed = true;
}

void fx_tie_embeddings(fx_graph *graph) {
    tying state = {fx_builder_new(graph, &fx_cpu, FX_STRICT)};
    fx_region_walk(&graph->root, note_packed_table, &state);
    fx_region_walk(&graph->root, gather_from_packed, &state);
    if (state.changed)
        fx_mark_anew(graph); /* so that the plain tables are no longer needed */
}
