/* Shapes: of real tensors, where every dimension is a number, and of values in a graph. */
#pragma once

#include "dim/dim.h"

#define FX_UNKNOWN_RANK (-1)

typedef struct fx_shape {
    int rank;
    fx_dim dims[FX_MAX_RANK];
} fx_shape;

/* The product of the dimensions from `begin` up to `end`; FX_DIM_NONE if it overflows. */
static inline fx_dim fx_shape_product(const fx_shape *shape, int begin, int end) {
    fx_dim product = 1;
    for (int axis = begin; axis < end; axis++)
        product = fx_dim_mul(product, shape->dims[axis]);
    return product;
}

static inline fx_dim fx_shape_count(const fx_shape *shape) {
    return shape->rank < 0 ? FX_DIM_NONE : fx_shape_product(shape, 0, shape->rank);
}

/* Appending past FX_MAX_RANK counts the axis without storing it, and the shape is refused as an output. */
static inline void fx_shape_append(fx_shape *shape, fx_dim dim) {
    if (shape->rank < FX_MAX_RANK)
        shape->dims[shape->rank] = dim;
    shape->rank++;
}

static inline void fx_shape_extend(fx_shape *shape, const fx_shape *other, int begin, int end) {
    for (int axis = begin; axis < end; axis++)
        fx_shape_append(shape, other->dims[axis]);
}

static inline bool fx_shape_same(const fx_shape *a, const fx_shape *b) {
    bool same = a->rank == b->rank;
    for (int axis = 0; same && axis < a->rank; axis++)
        same = a->dims[axis] == b->dims[axis];
    return same;
}

/* A shape of which only the rank is known. */
static inline fx_shape fx_shape_of_rank(int rank) {
    fx_shape shape;
    shape.rank = rank;
#pragma GCC unroll 16
    for (int axis = 0; axis < FX_MAX_RANK; axis++)
        shape.dims[axis] = FX_DIM_NONE;
    return shape;
}

/* Whether the rank and every dimension is a number. */
bool fx_shape_is_fixed(const fx_shape *shape);

/* Whether no rank or size that both give as a number differs. */
bool fx_shape_fits(const fx_shape *a, const fx_shape *b);

/* What both have in common, leaving out formulas that belong to a scope deeper than `scope`. */
fx_shape fx_shape_join(const fx_shape *a, const fx_shape *b, int scope);
fx_shape fx_shape_resolve(const fx_shape *shape);

/* Row-major strides of a real tensor, in units of `size`. */
void fx_shape_strides(const fx_shape *shape, int64_t size, int64_t *strides);

/* "[x.0, 5]", or "unknown" for an unknown rank. */
fx_brief fx_shape_brief(const fx_shape *shape);
#define FX_SHAPE(shape) (fx_shape_brief(shape).text)

enum { FX_MATRIX_AXES = 2 };

/* Which item of an operand goes with an item of the result that it is broadcast to. An item is the last `item_axes`
 * axes: 0 for an element, or FX_MATRIX_AXES for a matrix. */
int64_t fx_operand_index(const fx_shape *result, const fx_shape *operand, int item_axes, int64_t index);
