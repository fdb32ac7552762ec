/* Matrix products, and the windows that slide over images. */
#pragma once

#include "kernel/window.h"
#include "ops/map.h"

/* Leading axes broadcast. A transposition swaps the last two axes. */
fx_value *op_matmul(fx_builder *b, fx_value *x, fx_value *y, bool transpose_x, bool transpose_y);

/* One or two operands, and an equation with "->". */
fx_value *op_einsum(fx_builder *b, const char *equation, int count, fx_value *const *operands);

typedef enum fx_padding { FX_PADDING_EXPLICIT, FX_PADDING_SAME } fx_padding;

/* For images of [count, spatial axes..., channels]. */
typedef struct fx_sliding {
    int64_t axes, padding;
    int64_t taps[FX_WINDOW_AXES]; /* for pooling; a convolution takes them from its filter */
    int64_t strides[FX_WINDOW_AXES], dilations[FX_WINDOW_AXES], before[FX_WINDOW_AXES], after[FX_WINDOW_AXES];
} fx_sliding;

/* The filter is [spatial axes..., channels of a group, output channels]. */
fx_value *op_convolution(fx_builder *b, fx_value *x, fx_value *filter, const fx_sliding *sliding);

/* The sum or max of the part of each window that lies inside the image. */
fx_value *op_pool(fx_builder *b, fx_reduction reduction, fx_value *x, const fx_sliding *sliding);

/* ---- For passes, and shared by these ops ---- */

extern const fx_op fx_op_matmul, fx_op_convolution;

/* How the attributes of both begin. */
typedef struct fx_product_extras {
    const void *packed;       /* the second input, if it is constant */
    const fx_fused *epilogue; /* whose first input is the product, and whose others are the node's from the third on */
} fx_product_extras;

/* The second input as matrices. False if they cannot be told before the run. */
bool fx_matmul_weights(const fx_node *node, fx_weights *weights);
bool fx_convolution_weights(const fx_node *node, fx_weights *weights);

typedef struct fx_product_plan {
    fx_product product;
    fx_map_layout layout;
} fx_product_plan;

/* The end of a product's shape rule, and its run. Its plan begins with an fx_product_plan. */
fx_status fx_product_output(fx_call *call, const fx_shape *shape);
fx_status fx_product_op_run(fx_call *call);
fx_value *fx_emit_product(fx_builder *b, const fx_op *op, const void *attributes, fx_value *x, fx_value *y);
