/* Rules for gathered rows, as in graph networks and embeddings. */
#include "ops/index.h"
#include "ops/layout.h"
#include "ops/product.h"
#include "ops/reduce/stream.h"
#include "ops/shape.h"
#include "ops/shape/sequence.h"
#include "pass/rewrite.h"

enum { MOST_PARTS = 16 };

/* A gather of whole rows by a vector, for one user. */
static fx_node *gather_of_rows(const fx_value *value) {
    fx_node *node = fx_sole_maker(value, &fx_op_gather);
    const fx_gather_attributes *attributes = node ? node->attributes : NULL;
    return node && !attributes->axis && !attributes->batch_axes && node->inputs[0]->shape.rank == 2 &&
                   node->inputs[1]->shape.rank == 1
               ? node
               : NULL;
}

/* A constant table is left alone, since few of its rows are wanted. */
static bool can_move_ahead(const fx_value *part) {
    return gather_of_rows(part) && !part->node->inputs[0]->constant;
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
    if (checked != x && !checked->constant && !checked->unreachable)
        checked->shape.dims[0] = first->shape.dims[0];
    return checked;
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
        fx_value **fewest = gather ? op_fewest_rows(b, gather->inputs[0], picked) : &picked;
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

static fx_value *gather_within_segments(fx_builder *b, fx_node *node) {
    fx_segment_attributes attributes = *(const fx_segment_attributes *)node->attributes;
    const fx_node *gather = gather_of_rows(node->inputs[0]);
    if (!gather || attributes.indices_input || node->inputs[1]->shape.rank != 1)
        return NULL;
    fx_value **inputs = FX_NEW(b->arena, fx_value *, node->input_count + 1);
    memcpy(inputs, node->inputs, (size_t)node->input_count * sizeof(fx_value *));
    inputs[0] = gather->inputs[0];
    inputs[attributes.indices_input = node->input_count] = gather->inputs[1];
    return fx_emit(b, node->op, &attributes, node->outputs[0]->dtype, node->input_count + 1, inputs);
}

fx_value *fx_rule_gathers(fx_builder *b, fx_node *node) {
    if (node->op == &fx_op_matmul)
        return product_before_gathers(b, node);
    return node->op == &fx_op_segment_reduce ? gather_within_segments(b, node) : NULL;
}
