/* Finds normalisations by algebra. From a square root it guesses the rows x, and then works out what a node computes as
 * a polynomial in x's statistics. So x * (g * r) + (b - mean * (g * r)) and (x - mean) * r * g + b come out the same.
 *
 * A norm is made as soon as there is one, and then grows by the scale and the offset that follow it. */
#include <math.h>

#include "cpu/ops/norm.h"
#include "cpu/pass/layers.h"
#include "cpu/pass/terms.h"
#include "ops/layout.h"
#include "ops/layout/primitives.h"
#include "ops/map.h"
#include "ops/map/primitives.h"
#include "ops/reduce/primitives.h"
#include "ops/shape.h"

/* The symbols. x is DEVIATION + MEAN. ROOT is sqrt(spread + epsilon), and INVERSE is 1 / (ROOT + margin). WIDTH stands
 * for a row's length where that is no number. Each of the rest is a scalar or a vector that all rows share. */
enum { DEVIATION, MEAN, VARIANCE, ROOT, INVERSE, WIDTH, FIRST_SHARED };
enum { OF_ROWS = (1 << FIRST_SHARED) - 1 };

/* Limits on the search from one node. */
enum { FARTHEST_ROOT = 7, DEEPEST = 32, MOST_STEPS = 400 };

/* What a value has an element for, in x's order. Its shape may be any that holds those. */
typedef enum { UNIFORM, PER_ROW, PER_COLUMN, PER_ELEMENT = PER_ROW | PER_COLUMN } layout;

typedef struct {
    fx_terms terms;
    layout layout;
} form;

#define NO_FORM ((form){FX_NO_TERMS})

typedef struct {
    fx_value *x, *unviewed; /* the second is what x is a view of, or x */
    fx_dim rows, width;
    int steps;
    fx_value *shared[FX_SYMBOLS];
    uint32_t vectors; /* the shared symbols that are not scalars */
    bool has_root, has_inverse, by_variance;
    fx_terms epsilon;
    double margin;
} search;

/* Whether it has its first input's elements in their order, and cannot fail. x[..., None] is a slice. */
static bool is_view(const fx_value *value) {
    const fx_node *node = value->node;
    const fx_tensor *strides = node->op == &fx_op_strided_slice ? node->inputs[FX_SLICE_STRIDES]->constant : NULL;
    const fx_dim count = strides ? fx_shape_count(&value->shape) : FX_DIM_NONE;
    bool whole = count != FX_DIM_NONE && count == fx_shape_count(&node->inputs[0]->shape) && !fx_is_known(value);
    for (int i = 0; whole && i < strides->count; i++)
        whole = fx_tensor_integer(strides, i) == 1;
    return (whole || fx_is_reshaped(value)) && !node->checks;
}

static fx_dim last_size(const fx_value *value) {
    return value->shape.rank > 0 ? value->shape.dims[value->shape.rank - 1] : FX_DIM_NONE;
}

/* The first of the axes that make up a row; -1 if the shape is not rows of that width. */
static int first_row_axis(const fx_shape *shape, fx_dim width) {
    int axis = shape->rank - 1;
    while (axis >= 0 && fx_shape_product(shape, axis, shape->rank) != width)
        axis--;
    return axis;
}

/* ---- What values are ---- */

static fx_terms symbol(int which) {
    return fx_terms_symbol(which, 1);
}

static fx_terms elements(void) {
    return fx_terms_add(symbol(DEVIATION), 1, symbol(MEAN));
}

static fx_terms spread(bool by_variance) {
    return by_variance ? symbol(VARIANCE) : fx_terms_add(symbol(VARIANCE), 1, fx_terms_symbol(MEAN, 2));
}

/* Each of the next two defines its symbol, or finds it defined in the same way. */

static fx_terms root_of(search *s, fx_terms terms) {
    const double factor = fx_terms_value(fx_terms_coefficient(terms, VARIANCE, 1));
    const bool by_variance = !(fx_terms_symbols(terms) >> MEAN & 1);
    if (!(factor > 0))
        return FX_NO_TERMS;
    const fx_terms epsilon = fx_terms_add(fx_terms_scale(terms, 1 / factor), -1, spread(by_variance));
    if ((fx_terms_symbols(epsilon) & (OF_ROWS | s->vectors)) ||
        (s->has_root && (s->by_variance != by_variance || !fx_terms_same(s->epsilon, epsilon))))
        return FX_NO_TERMS;
    s->has_root = true;
    s->by_variance = by_variance;
    s->epsilon = epsilon;
    return fx_terms_scale(symbol(ROOT), sqrt(factor));
}

static fx_terms inverse_of(search *s, fx_terms terms) {
    if (terms.count == 1 && !(fx_terms_symbols(terms) & ~(1U << WIDTH)))
        return fx_terms_scale(fx_terms_symbol(WIDTH, -terms.at[0].powers[WIDTH]), 1 / terms.at[0].factor);
    const double factor = fx_terms_value(fx_terms_coefficient(terms, ROOT, 1));
    const double margin = factor > 0 ? fx_terms_value(fx_terms_add(terms, -factor, symbol(ROOT))) / factor : NAN;
    if (!(margin >= 0) || (s->has_inverse && s->margin != margin))
        return FX_NO_TERMS;
    s->has_inverse = true;
    s->margin = margin;
    return fx_terms_scale(symbol(INVERSE), 1 / factor);
}

static fx_terms unless_negative(fx_terms terms) {
    return fx_terms_same(terms, spread(true)) || fx_terms_same(terms, spread(false)) ? terms : FX_NO_TERMS;
}

static fx_terms apply(search *s, fx_function function, fx_terms a, fx_terms b) {
    const double exponent = function == FX_SQRT ? 0.5 : function == FX_RSQRT ? -0.5 : fx_terms_value(b);
    switch (function) {
    case FX_NEG: return fx_terms_scale(a, -1);
    case FX_ADD: return fx_terms_add(a, 1, b);
    case FX_SUB: return fx_terms_add(a, -1, b);
    case FX_MUL: return fx_terms_mul(a, b);
    case FX_DIV: return !a.count && fx_terms_same(b, symbol(WIDTH)) ? a : fx_terms_mul(a, inverse_of(s, b));
    case FX_RELU: return unless_negative(a);
    case FX_MAXIMUM: return !b.count ? unless_negative(a) : !a.count ? unless_negative(b) : FX_NO_TERMS;
    case FX_SQRT:
    case FX_RSQRT:
    case FX_POW:
        a = fabs(exponent) == 0.5 ? root_of(s, a) : fx_terms_power(a, fabs(exponent));
        return exponent < 0 ? inverse_of(s, a) : a;
    default: return FX_NO_TERMS;
    }
}

/* Whether broadcasting gives a result of this layout, and pairs the operands' elements as their layouts say. */
static bool lines_up(const search *s, const fx_node *node, int count, const form *operands, layout result) {
    const fx_shape *shape = &node->outputs[0]->shape;
    if (result == UNIFORM)
        return true;
    const int split = result == PER_ROW ? shape->rank : first_row_axis(shape, s->width);
    if (result == PER_COLUMN || split < 0 || fx_shape_product(shape, 0, split) != s->rows)
        return false;
    for (int i = 0; i < count; i++) {
        const fx_shape *own = &node->inputs[i]->shape;
        for (int axis = 0, at = own->rank - shape->rank; operands[i].layout && axis < shape->rank; axis++, at++) {
            const bool spans = operands[i].layout & (axis < split ? PER_ROW : PER_COLUMN);
            if ((at < 0 ? 1 : own->dims[at]) != (spans ? shape->dims[axis] : 1))
                return false;
        }
    }
    return true;
}

static form form_of(search *s, fx_value *value, int depth);

/* A broadcast is taken as a map that changes nothing. */
static form form_of_map(search *s, const fx_node *node, int depth) {
    const int count = node->op == &fx_op_map ? node->input_count : 1;
    form operands[2] = {0};
    for (int i = 0; i < count; i++)
        if (i == FX_COUNT(operands) || (operands[i] = form_of(s, node->inputs[i], depth)).terms.count < 0)
            return NO_FORM;
    layout result = operands[0].layout | operands[1].layout;
    if (!lines_up(s, node, count, operands, result) && !lines_up(s, node, count, operands, result = PER_ELEMENT))
        return NO_FORM;
    if (node->op != &fx_op_map)
        return (form){operands[0].terms, result};
    return (form){apply(s, fx_function_of(node), operands[0].terms, operands[1].terms), result};
}

/* A bit for each axis that a node sums over; 0 if it is no sum. */
static uint32_t summed_axes(const fx_node *node) {
    const fx_reduce_attributes *attributes = node->attributes;
    uint32_t mask = 0;
    if (node->op == &fx_op_reduce && attributes->reduction == FX_SUM && !node->checks &&
        node->inputs[0]->shape.rank > 0)
        fx_check(fx_axes_mask(&attributes->axes, node->inputs[0]->shape.rank, &mask));
    return mask;
}

static form form_of_sum(search *s, const fx_node *node, int depth) {
    const fx_shape *shape = &node->inputs[0]->shape;
    const uint32_t mask = summed_axes(node);
    const int split = first_row_axis(shape, s->width);
    for (int axis = 0; axis < shape->rank; axis++)
        if (split < 0 || (shape->dims[axis] != 1 && (mask >> axis & 1) != (axis >= split)))
            return NO_FORM;
    const form summed = form_of(s, node->inputs[0], depth);
    fx_terms mean = summed.terms;
    if (summed.layout != PER_ELEMENT || (fx_terms_symbols(mean) & s->vectors))
        return NO_FORM;
    for (int i = 0; i < mean.count; i++)
        if (mean.at[i].powers[DEVIATION] > 2)
            return NO_FORM;
    const fx_terms of_squares = fx_terms_coefficient(mean, DEVIATION, 2);
    mean = fx_terms_coefficient(mean, DEVIATION, 0);
    if (of_squares.count)
        mean = fx_terms_add(mean, 1, fx_terms_mul(of_squares, symbol(VARIANCE)));
    const fx_terms width = fx_dim_is_number(s->width) ? fx_terms_number((double)s->width) : symbol(WIDTH);
    return (form){mean.count ? fx_terms_mul(mean, width) : mean, PER_ROW};
}

/* Where there is one row, any tensor has the shape of a vector. One that is computed is then left to the maps. */
static form form_of_shared(search *s, fx_value *value) {
    const double number = fx_uniform_value(value);
    const fx_dim count = fx_shape_count(&value->shape);
    if (!isnan(number))
        return (form){fx_terms_number(number)};
    if ((count != 1 && count != s->width) || (s->rows == 1 && value->shape.rank > 1 && !fx_is_known(value)))
        return NO_FORM;
    for (int which = FIRST_SHARED; which < FX_SYMBOLS; which++)
        if (!s->shared[which] || s->shared[which] == value) {
            s->shared[which] = value;
            s->vectors |= (uint32_t)(count != 1) << which;
            return (form){symbol(which), count == 1 ? UNIFORM : PER_COLUMN};
        }
    return NO_FORM;
}

/* One that has its offset is complete. */
static bool can_grow(const fx_value *value) {
    return fx_is_row_norm(value->node) && !((const fx_norm_attributes *)value->node->attributes)->offset_input;
}

static form form_of_norm(search *s, const fx_node *node, int depth) {
    const fx_norm_attributes *attributes = node->attributes;
    const bool by_variance = node->op == &fx_op_layer_norm;
    const form x = form_of(s, node->inputs[FX_NORM_ROWS], depth);
    if (last_size(node->outputs[0]) != s->width || x.layout != PER_ELEMENT || !fx_terms_same(x.terms, elements()))
        return NO_FORM;
    const fx_terms epsilon = form_of_shared(s, node->inputs[FX_NORM_EPSILON]).terms;
    const fx_terms root = root_of(s, fx_terms_add(spread(by_variance), 1, epsilon));
    fx_terms y = fx_terms_mul(by_variance && !attributes->keeps_mean ? symbol(DEVIATION) : elements(),
                              inverse_of(s, fx_terms_add(root, 1, fx_terms_number(attributes->margin))));
    if (attributes->scale_input)
        y = fx_terms_mul(y, form_of_shared(s, node->inputs[attributes->scale_input]).terms);
    return (form){y, PER_ELEMENT};
}

static bool is_width(const search *s, const fx_value *value) {
    while (fx_function_of(value->node) == FX_CAST && fx_compute_dtype(value->dtype) == value->dtype && !value->elements)
        value = value->node->inputs[0];
    return value->elements && fx_shape_count(&value->shape) == 1 && value->elements[0] == s->width;
}

/* A node that checks would have to run all the same, so the search ends at one. */
static form form_of(search *s, fx_value *value, int depth) {
    const fx_node *node = value->node;
    form found = NO_FORM;
    if (value == s->unviewed)
        return (form){elements(), PER_ELEMENT};
    if (value->dtype != FX_FLOAT32 || value->shape.rank < 0)
        return found;
    if (fx_is_known(value) || node->checks || ++depth > DEEPEST || ++s->steps > MOST_STEPS)
        return form_of_shared(s, value);
    if (is_width(s, value))
        found.terms = symbol(WIDTH);
    else if (is_view(value))
        found = form_of(s, node->inputs[0], depth);
    else if (node->op == &fx_op_map || node->op == &fx_op_broadcast)
        found = form_of_map(s, node, depth);
    else if (node->op == &fx_op_reduce)
        found = form_of_sum(s, node, depth);
    else if (can_grow(value))
        found = form_of_norm(s, node, depth);
    return found.terms.count < 0 ? form_of_shared(s, value) : found;
}

/* ---- Making the norm ---- */

/* A polynomial in the shared values, as a scalar or as a vector. */
static fx_value *emit_terms(fx_builder *b, const search *s, fx_terms terms) {
    fx_value *sum = terms.count ? NULL : fx_scalar(b, FX_FLOAT32, 0);
    for (int i = 0; i < terms.count; i++) {
        fx_value *product = NULL, *factor = fx_scalar(b, FX_FLOAT32, terms.at[i].factor);
        for (int which = FIRST_SHARED; which < FX_SYMBOLS; which++)
            for (int k = 0; k < terms.at[i].powers[which]; k++) {
                fx_value *shared = s->shared[which];
                if (s->vectors >> which & 1)
                    shared = op_flatten(b, shared);
                else if (shared->shape.rank)
                    shared = op_squeeze(b, shared, (fx_axes){FX_EVERY_AXIS});
                product = product ? op_mul(b, product, shared) : shared;
            }
        product = !product ? factor : (float)terms.at[i].factor == 1 ? product : op_mul(b, product, factor);
        sum = sum ? op_add(b, sum, product) : product;
    }
    return sum;
}

static fx_value *emit_vector(fx_builder *b, const search *s, fx_terms terms, fx_value *rows) {
    fx_value *vector = emit_terms(b, s, terms);
    return vector->shape.rank ? vector : op_broadcast(b, vector, op_expand_dims(b, op_size(b, rows, -1), 0));
}

/* x, or what it is a view of, with a row as its last axis: in the result's shape, or else the earliest. NULL if there
 * is none. */
static fx_value *rows_for(fx_builder *b, fx_value *x, fx_dim width, const fx_shape *result, int reach) {
    const bool fits = last_size(x) == width, is_cast = !fits && FX_MATCH(x, .function = FX_CAST);
    if (fits && fx_shape_same(&x->shape, result))
        return x;
    fx_value *earlier =
        reach && (is_view(x) || is_cast) ? rows_for(b, x->node->inputs[0], width, result, reach - 1) : NULL;
    return earlier ? op_cast(b, earlier, x->dtype) : fits ? x : NULL;
}

static fx_value *sizes_of(fx_builder *b, const search *s, const fx_shape *shape) {
    fx_value *sizes = fx_emit_sizes(b, shape);
    return !sizes && fx_shape_same(shape, &s->x->shape) ? op_shape(b, s->x, FX_INT64) : sizes;
}

static fx_value *emit_norm(fx_builder *b, const search *s, const fx_value *result, fx_terms terms) {
    const fx_terms offset = fx_terms_coefficient(terms, INVERSE, 0);
    const fx_terms scale = fx_terms_coefficient(fx_terms_coefficient(terms, INVERSE, 1), DEVIATION, 1);
    const fx_terms scaled = fx_terms_add(terms, -1, offset), factor = fx_terms_mul(scale, symbol(INVERSE));
    const bool keeps_mean = fx_terms_same(scaled, fx_terms_mul(factor, elements()));
    if (((fx_terms_symbols(scale) | fx_terms_symbols(offset)) & OF_ROWS) ||
        !(keeps_mean || (s->by_variance && fx_terms_same(scaled, fx_terms_mul(factor, symbol(DEVIATION))))))
        return NULL;

    fx_value *rows = rows_for(b, s->x, s->width, &result->shape, FARTHEST_ROOT), *sizes = NULL;
    if (!rows || !fx_shape_same(&rows->shape, &result->shape))
        if (is_view(result) || !(sizes = sizes_of(b, s, &result->shape)))
            return NULL;
    if (!rows) {
        const int split = first_row_axis(&s->x->shape, s->width);
        fx_axes leading = {0}, trailing = {0};
        for (int axis = 0; axis < s->x->shape.rank; axis++) {
            fx_axes *axes = axis < split ? &leading : &trailing;
            axes->at[axes->count++] = axis;
        }
        rows =
            op_reshape(b, s->x, FX_VALUES(op_count(b, s->x, leading, FX_INT64), op_count(b, s->x, trailing, FX_INT64)));
    }
    fx_norm_attributes attributes = {.keeps_mean = s->by_variance && keeps_mean, .margin = (float)s->margin};
    fx_value *inputs[FX_NORM_MOST_INPUTS] = {rows, emit_terms(b, s, s->epsilon)};
    int count = FX_NORM_EPSILON + 1;
    if ((float)fx_terms_value(scale) != 1)
        inputs[attributes.scale_input = count++] = emit_vector(b, s, scale, rows);
    if (offset.count)
        inputs[attributes.offset_input = count++] = emit_vector(b, s, offset, rows);
    const fx_op *op = s->by_variance ? &fx_op_layer_norm : &fx_op_rms_norm;
    fx_value *norm = fx_emit(b, op, &attributes, FX_FLOAT32, count, inputs);
    return sizes ? op_reshape(b, norm, 1, &sizes) : norm;
}

/* ---- Guessing the rows ---- */

static fx_value *as_norm_of(fx_builder *b, fx_value *result, fx_value *x, fx_dim width) {
    const int split = first_row_axis(&x->shape, width);
    if (split < 0 || width == FX_DIM_NONE || width == 0 || width == 1 || fx_is_known(x))
        return NULL;
    search s = {.x = x, .unviewed = x, .rows = fx_shape_product(&x->shape, 0, split), .width = width};
    while (is_view(s.unviewed))
        s.unviewed = s.unviewed->node->inputs[0];
    const form found = s.rows == FX_DIM_NONE ? NO_FORM : form_of(&s, result, 0);
    return found.layout == PER_ELEMENT && s.has_inverse ? emit_norm(b, &s, result, found.terms) : NULL;
}

static bool is_root(const fx_node *node) {
    const fx_function function = fx_function_of(node);
    return function == FX_SQRT || function == FX_RSQRT ||
           (function == FX_POW && fabs(fx_uniform_value(node->inputs[1])) == 0.5);
}

/* How many of its first inputs the search goes on to. */
static int leads_of(const fx_value *value) {
    const fx_node *node = value->node;
    if (fx_is_known(value) || node->checks || value->dtype != FX_FLOAT32)
        return 0;
    switch (fx_function_of(node)) {
    case FX_ADD:
    case FX_SUB:
    case FX_MUL:
    case FX_DIV:
    case FX_MAXIMUM: return 2;
    case FX_NEG:
    case FX_RELU:
    case FX_POW: return 1;
    default: return is_root(node) || is_view(value) || node->op == &fx_op_broadcast;
    }
}

/* The nearest sum of squares, as what is squared and the width; or NULL. */
static fx_value *find_squared(const fx_value *value, int reach, fx_dim *width) {
    const fx_node *node = value->node;
    const uint32_t mask = fx_is_known(value) ? 0 : summed_axes(node);
    fx_value *found = NULL;
    if (!mask) {
        for (int i = 0; reach && !found && i < leads_of(value); i++)
            found = find_squared(node->inputs[i], reach - 1, width);
        return found;
    }
    const fx_value *summed = node->inputs[0];
    const fx_node *square = summed->node;
    *width = 1;
    for (int axis = 0; axis < summed->shape.rank; axis++)
        *width = mask >> axis & 1 ? fx_dim_mul(*width, summed->shape.dims[axis]) : *width;
    return fx_function_of(square) == FX_MUL || fx_function_of(square) == FX_POW ? square->inputs[0] : NULL;
}

/* Tries the rows of each root or norm that lies shortly before the result. */
static fx_value *find_norm(fx_builder *b, fx_value *result, const fx_value *value, int reach) {
    const fx_node *node = value->node;
    fx_value *found = NULL;
    if (fx_is_known(value) || node->region != result->node->region)
        return NULL;
    if (can_grow(value))
        return value->uses > 1 ? NULL : as_norm_of(b, result, node->inputs[FX_NORM_ROWS], last_size(value));
    if (!is_root(node)) {
        for (int i = 0; reach && !found && i < leads_of(value); i++)
            found = find_norm(b, result, node->inputs[i], reach - 1);
        return found;
    }
    fx_dim width;
    fx_value *squared = find_squared(value, FARTHEST_ROOT, &width);
    if (!squared)
        return NULL;
    const fx_function function = fx_function_of(squared->node);
    for (int i = 0; !found && i < 2 && (function == FX_SUB || function == FX_ADD); i++)
        found = as_norm_of(b, result, squared->node->inputs[i], width);
    return found ? found : as_norm_of(b, result, squared, width);
}

/* A narrow model may round a norm before it undoes the reshape that led to it. */
static fx_value *without_views(fx_builder *b, const fx_value *result) {
    const fx_node *cast = FX_MATCH(result->node->inputs[0], .function = FX_CAST, .sole_use = true);
    fx_value *norm = cast && is_view(cast->inputs[0]) ? cast->inputs[0]->node->inputs[0] : NULL;
    return norm && fx_is_row_norm(norm->node) && fx_shape_same(&norm->shape, &result->shape)
               ? op_cast(b, norm, result->dtype)
               : NULL;
}

fx_value *fx_rule_norms(fx_builder *b, fx_node *node) {
    fx_value *result = node->outputs[0];
    if (result->dtype != FX_FLOAT32)
        return is_view(result) ? without_views(b, result) : NULL;
    return leads_of(result) && !is_root(node) ? find_norm(b, result, result, FARTHEST_ROOT) : NULL;
}
