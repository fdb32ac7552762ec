/* Rules for gathered rows, as in graph networks and embeddings. */
#include "ops/index.h"
#include "ops/index/primitives.h"
#include "ops/layout.h"
#include "ops/layout/primitives.h"
#include "ops/map.h"
#include "ops/product.h"
#include "ops/product/primitives.h"
#include "ops/reduce/primitives.h"
#include "ops/shape.h"
#include "pass/rewrite.h"

enum { MOST_PARTS = 16 };

/* Of a gather: whether it takes whole rows, by a vector. */
static bool picks_rows(const fx_value *value) {
    const fx_gather_attributes *attributes = value->node->attributes;
    return !attributes->axis && !attributes->batch_axes && value->node->inputs[1]->shape.rank == 1 &&
           value->shape.rank >= 1;
}

fx_node *fx_gather_of_rows(const fx_value *value) {
    return value->shape.rank == 2 ? FX_MATCH(value, .op = &fx_op_gather, .sole_use = true, .where = picks_rows) : NULL;
}

/* ---- Products ---- */

/* A known table is left alone, since few of its rows are wanted. */
static bool can_move_ahead(const fx_value *part) {
    return fx_gather_of_rows(part) && !fx_is_known(part->node->inputs[0]);
}

typedef struct {
    fx_value *parts[MOST_PARTS];
    fx_node *joins[MOST_PARTS];
    int count, join_count;
} columns;

/* The matrices that are side by side in a value. False if there are too many, or the width of one is not known. */
static bool list_columns(columns *found, fx_value *value) {
    fx_node *join = fx_sole_maker(value, &fx_op_concat);
    const fx_join_attributes *attributes = join ? join->attributes : NULL;
    if (value->shape.rank != 2 || found->count == MOST_PARTS || found->join_count == MOST_PARTS)
        return false;
    if (!join || attributes->stacked || (attributes->axis != 1 && attributes->axis != -1)) {
        found->parts[found->count++] = value;
        return fx_dim_is_number(value->shape.dims[1]);
    }
    found->joins[found->join_count++] = join;
    for (int i = 0; i < join->input_count; i++)
        if (!list_columns(found, join->inputs[i]))
            return false;
    return true;
}

/* x, once it is checked to have as many rows as the first part, as the concatenation would have. */
static fx_value *with_rows_of(fx_builder *b, fx_value *x, fx_value *first) {
    if (x->shape.dims[0] == first->shape.dims[0])
        return x;
    fx_value *checked = x->shape.rank == 1 && first->shape.rank == 1 ? op_ensure_same_shape(b, x, first)
                                                                     : op_ensure_size(b, x, 0, op_size(b, first, 0));
    if (checked != x && !fx_is_known(checked) && !checked->unreachable)
        checked->shape.dims[0] = first->shape.dims[0];
    return checked;
}

static fx_value **fewest_rows(fx_builder *b, fx_value *rows, fx_value *indices) {
    return fx_emit_many(b, &fx_op_fewest_rows, NULL, 2, (fx_dtype[]){rows->dtype, indices->dtype},
                        FX_VALUES(rows, indices));
}

static fx_value *split_product(fx_builder *b, fx_node *product, const columns *found) {
    fx_value *sum = NULL, *first = NULL;
    int64_t row = 0;
    for (int i = 0; i < found->count; i++) {
        fx_value *part = found->parts[i], *term;
        const fx_node *gather = can_move_ahead(part) ? part->node : NULL;
        fx_value *picked = gather ? gather->inputs[1] : part;
        b->origin = found->join_count ? found->joins[0]->origin : product->origin;
        picked = first ? with_rows_of(b, picked, first) : (first = picked);
        b->origin = gather ? gather->origin : product->origin;
        fx_value **fewest = gather ? fewest_rows(b, gather->inputs[0], picked) : &picked;
        b->origin = product->origin;
        fx_value *weights =
            op_slice_axis(b, product->inputs[1], 0, fx_integer(b, row), fx_integer(b, row + part->shape.dims[1]));
        term = op_matmul(b, fewest[0], weights, false, false);
        b->origin = gather ? gather->origin : product->origin;
        term = gather ? op_gather(b, term, fewest[1], 0, 0) : term;
        b->origin = product->origin;
        sum = sum ? op_add(b, sum, term) : term;
        row += part->shape.dims[1];
    }
    for (int i = 0; i < found->join_count; i++)
        fx_retire(found->joins[i]);
    return sum;
}

static fx_value *product_before_gathers(fx_builder *b, fx_node *product) {
    const fx_matmul_attributes *attributes = product->attributes;
    columns found = {0};
    if (attributes->transpose_x || attributes->transpose_y || product->checks || product->inputs[1]->shape.rank != 2 ||
        !fx_is_float(product->outputs[0]->dtype) || !list_columns(&found, product->inputs[0]))
        return NULL;
    for (int i = 0; i < found.count; i++)
        if (can_move_ahead(found.parts[i]))
            return split_product(b, product, &found);
    return NULL;
}

/* ---- Embedding lookups. Graphs gather rows, scale them and reduce them in separate steps, which one can do. ---- */

/* What a segment reduction reads. The last two may be NULL. */
typedef struct {
    fx_value *data, *indices, *weights;
} lookup;

/* Whether the rows are gathered; if so, they are read from their table instead. */
static bool take_gather(lookup *reads, const fx_value *rows) {
    const fx_node *gather = FX_MATCH(rows, .op = &fx_op_gather, .where = picks_rows);
    if (gather) {
        reads->data = gather->inputs[0];
        reads->indices = gather->inputs[1];
    }
    return gather;
}

/* Reading each distinct row once and then spreading them costs more than reading them all. */
static void skip_unique(lookup *reads) {
    const fx_node *unique = reads->indices->node;
    lookup distinct;
    if (unique->op == &fx_op_unique && reads->indices == unique->outputs[1] && take_gather(&distinct, reads->data) &&
        distinct.indices == unique->outputs[0]) {
        reads->data = distinct.data;
        reads->indices = unique->inputs[0];
    }
}

/* Takes in a product of gathered rows and one number for each. */
static void take_weights(fx_builder *b, lookup *reads) {
    fx_value *rows, *weights;
    fx_node *product =
        FX_MATCH(reads->data, .function = FX_MUL, .commutes = true,
                 .inputs = {FX_PATTERN(.op = &fx_op_gather, .where = picks_rows, .capture = &rows), FX_ANY(&weights)});
    if (!product || weights->shape.rank != rows->shape.rank ||
        fx_shape_product(&weights->shape, 1, rows->shape.rank) != 1)
        return;
    reads->data = rows->node->inputs[0];
    reads->indices = rows->node->inputs[1];
    skip_unique(reads);
    /* Either factor may be one row for all. The broadcasts check what the product did. */
    fx_value *count = op_shape(b, reads->indices, FX_INT64);
    weights = op_flatten(b, weights);
    count = op_select(b, op_equal(b, count, fx_integer(b, 1)), op_shape(b, weights, FX_INT64), count);
    reads->indices = op_broadcast(b, reads->indices, count);
    reads->weights = op_broadcast(b, weights, count);
    if (product->outputs[0]->uses <= 1)
        fx_retire(product);
}

static fx_value *gather_within_segments(fx_builder *b, fx_node *node) {
    fx_segment_attributes attributes = *(const fx_segment_attributes *)node->attributes;
    const fx_dtype dtype = node->outputs[0]->dtype;
    if (node->inputs[FX_SEGMENT_IDS]->shape.rank != 1 || attributes.indices_drop)
        return NULL;
    lookup reads = {.data = node->inputs[FX_SEGMENT_DATA],
                    .indices = attributes.indices_input ? node->inputs[attributes.indices_input] : NULL};
    if (!reads.indices && !attributes.weights_input && attributes.reduction == FX_SUM && fx_is_float(dtype))
        take_weights(b, &reads);
    if (reads.indices || take_gather(&reads, reads.data))
        skip_unique(&reads);
    if (reads.data == node->inputs[FX_SEGMENT_DATA])
        return NULL;
    fx_value *inputs[FX_SEGMENT_MOST_INPUTS];
    int count = node->input_count;
    memcpy(inputs, node->inputs, (size_t)count * sizeof(fx_value *));
    if (!attributes.indices_input)
        attributes.indices_input = count++;
    inputs[FX_SEGMENT_DATA] = reads.data;
    inputs[attributes.indices_input] = reads.indices;
    if (reads.weights)
        inputs[attributes.weights_input = count++] = reads.weights;
    return fx_emit(b, node->op, &attributes, dtype, count, inputs);
}

fx_value *fx_rule_gathers(fx_builder *b, fx_node *node) {
    if (node->op == &fx_op_matmul)
        return product_before_gathers(b, node);
    return node->op == &fx_op_segment_reduce ? gather_within_segments(b, node) : NULL;
}
