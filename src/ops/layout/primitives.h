/* The primitives behind ops/layout.h, for kernels, passes and save rules. */
#pragma once

#include "ops/layout.h"

extern const fx_op fx_op_pad; /* its attribute is an fx_pad_mode */
enum { FX_PAD_DATA, FX_PAD_AMOUNTS, FX_PAD_FILL };
typedef struct fx_pad_plan {
    fx_dim before[FX_MAX_RANK];
} fx_pad_plan;

extern const fx_op fx_op_bitcast, fx_op_broadcast, fx_op_tile;
extern const fx_op fx_op_transpose; /* its plan is an fx_shape that holds the permutation */

extern const fx_op fx_op_concat, fx_op_split;
typedef struct fx_join_attributes {
    int64_t axis;
    int64_t stacked; /* the parts lack the axis, and count 1 along it */
} fx_join_attributes;
typedef struct fx_join_plan {
    int64_t rows; /* the product of the sizes before the axis */
} fx_join_plan;

/* The strided ones have these inputs, and fx_slice_masks as their attributes. */
extern const fx_op fx_op_strided_slice, fx_op_strided_update, fx_op_box;
enum { FX_SLICE_DATA, FX_SLICE_BEGIN, FX_SLICE_END, FX_SLICE_STRIDES, FX_SLICE_VALUE };
typedef struct fx_slice_plan {
    fx_dim begin[FX_MAX_RANK], count[FX_MAX_RANK], step[FX_MAX_RANK]; /* for each axis of the data */
} fx_slice_plan;

/* Of a strided slice or update on a graph. NULL unless it is known for each axis. */
const fx_slice_plan *fx_slice_plan_of(fx_builder *b, fx_node *node);

/* The same for a strided slice or a box, whose bounds may be formulas. Any entry may then be FX_DIM_NONE. */
const fx_slice_plan *fx_plan_of_slice(fx_builder *b, fx_node *node);
