/* Padding and cropping become part of a convolution or a pool, and a mean pool goes ahead of a convolution. */
#include <math.h>

#include "pass/convolutions.h"

#include "ops/layout/primitives.h"
#include "ops/map/primitives.h"

bool fx_varies_by_channel(const fx_value *value, const fx_value *x) {
    const fx_shape *shape = &value->shape;
    if (!fx_is_known(value) || value->dtype != FX_FLOAT32 || shape->rank > x->shape.rank)
        return false;
    const fx_dim count = fx_shape_count(shape);
    return count == 1 ||
           (count > 1 && count == x->shape.dims[x->shape.rank - 1] && count == shape->dims[shape->rank - 1]);
}

/* The tensor that such a map is of; else NULL. */
static fx_value *pixels_of(const fx_node *map) {
    const int own = map->input_count > 1 && fx_is_known(map->inputs[0]);
    fx_value *x = map->inputs[own];
    for (int i = 0; i < map->input_count; i++)
        if (i != own && !fx_varies_by_channel(map->inputs[i], x))
            return NULL;
    return x->dtype == FX_FLOAT32 && map->outputs[0]->dtype == FX_FLOAT32 ? x : NULL;
}

fx_value *fx_before_pixel_maps(fx_value *value, fx_pixel_maps *found) {
    for (found->count = 0; found->count < (int)FX_COUNT(found->maps);) {
        const fx_node *map = FX_MATCH(value, .op = &fx_op_map, .sole_use = true, .cannot_fail = true);
        if (!map || !pixels_of(map))
            break;
        found->maps[found->count++] = map;
        value = pixels_of(map);
    }
    return value;
}

fx_value *fx_emit_pixel_maps(fx_builder *b, const fx_pixel_maps *found, fx_value *x) {
    for (int n = found->count; n--;) {
        const fx_node *map = found->maps[n];
        fx_value *operands[3];
        for (int i = 0; i < map->input_count; i++)
            operands[i] = fx_is_known(map->inputs[i]) ? map->inputs[i] : x;
        b->origin = map->origin;
        x = fx_emit_like(b, map, operands);
    }
    return x;
}

fx_value *fx_emit_convolution_for(fx_builder *b, fx_node *convolution, const fx_sliding *sliding, fx_value *x) {
    b->origin = convolution->origin;
    fx_value *result = fx_emit(b, &fx_op_convolution, sliding, x->dtype, FX_VALUES(x, convolution->inputs[1]));
    fx_absorb(result->node, convolution);
    return result;
}

static bool is_layer(const fx_value *convolved) {
    return convolved->dtype == FX_FLOAT32 && fx_is_known(convolved->node->inputs[1]);
}

/* The convolution whose result only this node reads, through maps that it lists; else NULL. */
static fx_node *layer_before(const fx_node *node, fx_pixel_maps *maps) {
    return FX_MATCH(fx_before_pixel_maps(node->inputs[0], maps), .op = &fx_op_convolution, .region = node->region,
                    .sole_use = true, .where = is_layer);
}

/* Adds to a sliding the zeros that were put around an image, and returns the image; or NULL. */
static fx_value *without_zeros(const fx_value *padded, fx_sliding *sliding) {
    const fx_node *pad = FX_MATCH(padded, .op = &fx_op_pad, .cannot_fail = true);
    if (!pad || *(const fx_pad_mode *)pad->attributes != FX_PAD_CONSTANT || sliding->padding != FX_PADDING_EXPLICIT ||
        padded->dtype != FX_FLOAT32 || pad->inputs[FX_PAD_DATA]->shape.rank != sliding->axes + 2)
        return NULL;
    const fx_tensor *amounts = pad->inputs[FX_PAD_AMOUNTS]->constant, *fill = pad->inputs[FX_PAD_FILL]->constant;
    if (!amounts || !fill || *(const float *)fill->data != 0)
        return NULL;
    for (int64_t i = 0; i < amounts->count; i++) {
        int64_t axis = i / 2 - 1, amount = fx_tensor_integer(amounts, i);
        if (amount && (axis < 0 || axis == sliding->axes || amount > INT16_MAX))
            return NULL;
        if (amount)
            (i % 2 ? sliding->after : sliding->before)[axis] += amount;
    }
    return pad->inputs[FX_PAD_DATA];
}

static fx_value *fold_padding(fx_builder *b, fx_node *convolution) {
    fx_sliding sliding = *(const fx_sliding *)convolution->attributes;
    fx_value *x = is_layer(convolution->outputs[0]) ? without_zeros(convolution->inputs[0], &sliding) : NULL;
    return x && fx_has_narrow_margins(&sliding, &convolution->inputs[1]->shape)
               ? fx_emit_convolution_for(b, convolution, &sliding, x)
               : NULL;
}

/* Outputs that are cut off again need not be made, where that only takes less padding. */
static fx_value *fold_crop(fx_builder *b, const fx_node *box) {
    fx_pixel_maps maps;
    fx_node *convolution = layer_before(box, &maps);
    const fx_tensor *begin = box->inputs[1]->constant;
    if (!convolution || !begin || box->checks)
        return NULL;
    fx_sliding sliding = *(const fx_sliding *)convolution->attributes;
    for (int i = 0, axis = -1; i < begin->count; i++, axis++) {
        fx_dim cut = fx_dim_sub(box->inputs[0]->shape.dims[i], box->outputs[0]->shape.dims[i]);
        if (cut == 0)
            continue;
        if (!fx_dim_is_number(cut) || axis < 0 || axis == sliding.axes || sliding.padding != FX_PADDING_EXPLICIT ||
            sliding.strides[axis] > 1 || (sliding.before[axis] -= fx_tensor_integer(begin, i)) < 0 ||
            (sliding.after[axis] -= cut - fx_tensor_integer(begin, i)) < 0)
            return NULL;
    }
    return fx_emit_pixel_maps(b, &maps, fx_emit_convolution_for(b, convolution, &sliding, convolution->inputs[0]));
}

static bool is_never_negative(const fx_value *value, int most_maps) {
    if (value->constant)
        return value->constant->count == 1 && *(const float *)value->constant->data >= 0;
    const fx_function function = fx_function_of(value->node);
    if (!most_maps || (function != FX_MINIMUM && function != FX_MAXIMUM))
        return function == FX_RELU;
    const bool first = is_never_negative(value->node->inputs[0], most_maps - 1),
               second = is_never_negative(value->node->inputs[1], most_maps - 1);
    return function == FX_MINIMUM ? first && second : first || second;
}

/* Zeros around an image that has nothing less only matter to a maximum as its start. */
static fx_value *pool_without_padding(fx_builder *b, const fx_node *pool) {
    enum { MOST_BOUNDS = 4 };
    fx_pool_attributes attributes = *(const fx_pool_attributes *)pool->attributes;
    fx_value *x = without_zeros(pool->inputs[0], &attributes.sliding);
    attributes.initial = 0;
    return x && is_never_negative(x, MOST_BOUNDS) ? fx_emit(b, &fx_op_pool, &attributes, FX_FLOAT32, FX_VALUES(x))
                                                  : NULL;
}

static bool is_affine(const fx_node *map) {
    const bool divides = fx_function_of(map) == FX_DIV;
    for (int i = 0; i < map->input_count; i++) {
        const fx_tensor *known = map->inputs[i]->constant;
        for (int64_t k = 0; known && known->dtype == FX_FLOAT32 && k < known->count; k++)
            if (!isfinite(((const float *)known->data)[k]) || (divides && ((const float *)known->data)[k] == 0))
                return false;
    }
    switch (fx_function_of(map)) {
    case FX_NEG:
    case FX_ADD:
    case FX_SUB:
    case FX_MUL: return true;
    case FX_DIV: return fx_is_known(map->inputs[1]);
    default: return false;
    }
}

/* A mean commutes with an affine map of the channels, which then has fewer pixels to do. */
static fx_value *pool_first(fx_builder *b, const fx_node *pool) {
    const fx_sliding *sliding = &((const fx_pool_attributes *)pool->attributes)->sliding;
    fx_pixel_maps maps;
    fx_node *convolution = layer_before(pool, &maps);
    if (!convolution || !fx_is_pointwise(convolution->attributes, &convolution->inputs[1]->shape) ||
        sliding->strides[sliding->axes - 1] == 1)
        return NULL;
    for (int i = 0; i < maps.count; i++)
        if (!is_affine(maps.maps[i]))
            return NULL;
    fx_value *pooled = fx_emit_like(b, pool, convolution->inputs);
    pooled->node->effect |= pool->effect;
    return fx_emit_pixel_maps(b, &maps, fx_emit_convolution_for(b, convolution, convolution->attributes, pooled));
}

fx_value *fx_rule_convolutions(fx_builder *b, fx_node *node) {
    if (node->op == &fx_op_convolution)
        return fold_padding(b, node);
    if (node->op == &fx_op_box)
        return fold_crop(b, node);
    if (node->op != &fx_op_pool)
        return NULL;
    int64_t operation = ((const fx_pool_attributes *)node->attributes)->operation;
    return operation == FX_WINDOW_MEAN  ? pool_first(b, node)
           : operation == FX_WINDOW_MAX ? pool_without_padding(b, node)
                                        : NULL;
}
