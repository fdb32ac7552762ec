/* Rules for the arithmetic on shapes, and for the ops that only change them. */
#include "ops/map/primitives.h"
#include "ops/product.h"
#include "ops/product/primitives.h"
#include "ops/shape.h"
#include "ops/shape/formulas.h"
#include "ops/shape/primitives.h"
#include "pass/rewrite.h"

fx_value *fx_emit_sizes(fx_builder *b, const fx_shape *shape) {
    return shape->rank < 0 ? NULL : op_formulas(b, FX_INT64, &(fx_shape){1, {shape->rank}}, shape->dims);
}

fx_value *fx_rule_formulas(fx_builder *b, fx_node *node) {
    const fx_value *output = node->outputs[0];
    if (!output->elements || node->checks || node->op == &fx_op_formulas ||
        (node->op->flags & (FX_STATEFUL | FX_EFFECT)))
        return NULL;
    return op_formulas(b, output->dtype, &output->shape, output->elements);
}

bool fx_is_reshaped(const fx_value *value) {
    const fx_op *op = value->node->op;
    return (op == &fx_op_reshape || op == &fx_op_expand_dims || op == &fx_op_squeeze) && !fx_is_known(value);
}

static bool is_view(const fx_value *value) {
    return fx_is_reshaped(value) && !value->node->checks;
}

/* NULL if data decides the shape. */
static fx_value *with_shape(fx_builder *b, fx_value *x, const fx_shape *shape) {
    while (!fx_shape_same(&x->shape, shape) && is_view(x))
        x = x->node->inputs[0];
    if (fx_shape_same(&x->shape, shape))
        return x;
    fx_value *sizes = fx_emit_sizes(b, shape);
    return sizes ? op_reshape(b, x, 1, &sizes) : NULL;
}

static fx_dim last_size(const fx_value *value) {
    return value->shape.rank > 0 ? value->shape.dims[value->shape.rank - 1] : FX_DIM_NONE;
}

/* A product whose rows all meet one matrix, so that it takes any leading axes. */
static bool is_dense_layer(const fx_node *node) {
    return node && node->inputs[1]->shape.rank == 2 && node->inputs[0]->shape.rank >= 2 && !node->checks &&
           !((const fx_matmul_attributes *)node->attributes)->transpose_x;
}

/* Equal counts and widths do not make the numbers of rows equal, since the width may be 0. */
static bool same_rows(const fx_shape *a, const fx_shape *b) {
    fx_dim rows = a->rank > 0 ? fx_shape_product(a, 0, a->rank - 1) : FX_DIM_NONE;
    return rows != FX_DIM_NONE && rows == fx_shape_product(b, 0, b->rank - 1) &&
           a->dims[a->rank - 1] == b->dims[b->rank - 1];
}

static fx_value *merge_view(fx_builder *b, fx_node *node) {
    fx_value *input = node->inputs[0], *output = node->outputs[0];
    const fx_node *product = fx_sole_maker(input, &fx_op_matmul);
    if (output->shape.rank < 0)
        return NULL;
    if (output->shape.rank >= 2 && is_dense_layer(product) && same_rows(&input->shape, &output->shape) &&
        !fx_shape_same(&input->shape, &output->shape)) {
        fx_shape rows = output->shape;
        rows.dims[rows.rank - 1] = last_size(product->inputs[0]);
        fx_value *x = with_shape(b, product->inputs[0], &rows);
        if (!x)
            return NULL;
        b->origin = product->origin;
        return fx_emit_like(b, product, (fx_value *[]){x, product->inputs[1]});
    }
    return is_view(input) || fx_shape_same(&input->shape, &output->shape) ? with_shape(b, input, &output->shape) : NULL;
}

/* A constant that spans just the last axes, which hold `width` elements in all. */
static bool spans_row(const fx_value *constant, const fx_shape *result, fx_dim width) {
    bool spans = fx_shape_count(&constant->shape) == width && constant->shape.rank <= result->rank;
    for (int back = 1, rest = (int)fx_min(width, INT32_MAX); spans && rest > 1; back++) {
        spans = constant->shape.dims[constant->shape.rank - back] == result->dims[result->rank - back];
        rest /= (int)constant->shape.dims[constant->shape.rank - back];
    }
    return spans && width <= INT32_MAX;
}

/* A map of a reshaped product and constants is done before the reshape, where it can be the product's epilogue. */
static fx_value *map_before_view(fx_builder *b, fx_node *node) {
    fx_value *operands[3], *viewed = NULL, *output = node->outputs[0];
    for (int i = 0; i < node->input_count; i++)
        if (!fx_is_known(node->inputs[i]))
            viewed = !viewed && is_view(node->inputs[i]) && node->inputs[i]->uses == 1 ? node->inputs[i] : output;
    if (!viewed || viewed == output || !fx_shape_same(&viewed->shape, &output->shape))
        return NULL;
    fx_value *product = viewed->node->inputs[0], *sizes;
    if (!fx_sole_maker(product, &fx_op_matmul) || !fx_dim_is_number(last_size(product)))
        return NULL;
    for (int i = 0; i < node->input_count; i++)
        if (fx_is_known(node->inputs[i]) && fx_shape_count(&node->inputs[i]->shape) != 1 &&
            !spans_row(node->inputs[i], &output->shape, last_size(product)))
            return NULL;
    if (!(sizes = fx_emit_sizes(b, &output->shape)))
        return NULL;
    for (int i = 0; i < node->input_count; i++)
        operands[i] = node->inputs[i] == viewed ? product : op_flatten(b, node->inputs[i]);
    fx_value *mapped = fx_emit_like(b, node, operands);
    b->origin = viewed->node->origin;
    return op_reshape(b, mapped, 1, &sizes);
}

fx_value *fx_rule_views(fx_builder *b, fx_node *node) {
    if (is_view(node->outputs[0]))
        return merge_view(b, node);
    return node->op == &fx_op_map && !node->checks ? map_before_view(b, node) : NULL;
}
