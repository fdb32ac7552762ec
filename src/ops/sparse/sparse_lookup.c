/* Embedding lookups. Graphs gather rows, scale them and reduce them in separate steps, which one pass can do. */
#include "ops/index.h"
#include "ops/layout.h"
#include "ops/map.h"
#include "ops/shape.h"
#include "ops/sparse.h"

/* Whether x is rows of another tensor, picked by a vector. */
static bool is_lookup(const fx_value *x) {
    if (x->node->op != &fx_op_gather || x->constant || x->unreachable || x->shape.rank < 1)
        return false;
    const fx_gather_attributes *attributes = x->node->attributes;
    return attributes->axis == 0 && attributes->batch_axes == 0 && x->node->inputs[1]->shape.rank == 1;
}

/* Whether x has one number for each row of a tensor of this rank. */
static bool is_column(const fx_value *x, int rank) {
    return x->shape.rank == rank && fx_shape_product(&x->shape, 1, rank) == 1;
}

/* Reading each distinct row once and then spreading them costs more than reading them all. */
static void skip_unique(fx_segments *segments) {
    const fx_node *unique = segments->indices->node, *lookup = segments->data->node;
    if (unique->op == &fx_op_unique && segments->indices == unique->outputs[1] && is_lookup(segments->data) &&
        lookup->inputs[1] == unique->outputs[0]) {
        segments->data = lookup->inputs[0];
        segments->indices = unique->inputs[0];
    }
}

static void take_weights(fx_builder *b, fx_segments *segments) {
    const fx_node *product = segments->data->node;
    if (product->op != &fx_op_map || ((const fx_map_attributes *)product->attributes)->function != FX_MUL)
        return;
    const bool swapped = !is_lookup(product->inputs[0]);
    fx_value *rows = product->inputs[swapped], *weights = product->inputs[!swapped];
    if (!is_lookup(rows) || !is_column(weights, rows->shape.rank))
        return;
    segments->data = rows->node->inputs[0];
    segments->indices = rows->node->inputs[1];
    skip_unique(segments);
    /* Either factor may be one row for all. */
    fx_value *count = op_shape(b, segments->indices, FX_INT64);
    weights = op_flatten(b, weights);
    count = op_select(b, op_equal(b, count, fx_integer(b, 1)), op_shape(b, weights, FX_INT64), count);
    segments->indices = op_broadcast(b, segments->indices, count);
    segments->weights = op_broadcast(b, weights, count);
}

fx_segments op_fuse_lookup(fx_builder *b, fx_segments segments) {
    /* A narrower table might be widened whole, as a constant is, and not just the rows that are read. */
    const fx_dtype dtype = segments.data->dtype;
    if (dtype != fx_compute_dtype(dtype) || segments.ids->shape.rank != 1 || segments.data->unreachable)
        return segments;
    if (!segments.indices && !segments.weights && segments.reduction == FX_SUM && fx_is_float(dtype))
        take_weights(b, &segments);
    if (!segments.indices && is_lookup(segments.data)) {
        segments.indices = segments.data->node->inputs[1];
        segments.data = segments.data->node->inputs[0];
    }
    if (segments.indices)
        skip_unique(&segments);
    return segments;
}
