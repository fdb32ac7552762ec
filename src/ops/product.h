/* Matrix products, and the windows that slide over images. */
#pragma once

#include "cpu/kernel/convolution.h"
#include "ops/map.h"

/* Leading axes broadcast. A transposition swaps the last two axes. */
fx_value *op_matmul(fx_builder *b, fx_value *x, fx_value *y, bool transpose_x, bool transpose_y);

/* One or two operands, and an equation with "->". */
fx_value *op_einsum(fx_builder *b, const char *equation, int count, fx_value *const *operands);

typedef enum fx_padding { FX_PADDING_EXPLICIT, FX_PADDING_SAME } fx_padding;

/* For images of [count, spatial axes..., channels]. */
typedef struct fx_sliding {
    int64_t axes, padding;
    int64_t taps[FX_WINDOW_AXES]; /* for ops that have no filter to take them from */
    int64_t strides[FX_WINDOW_AXES], dilations[FX_WINDOW_AXES], before[FX_WINDOW_AXES], after[FX_WINDOW_AXES];
} fx_sliding;

/* The filter is [spatial axes..., channels of a group, output channels]. */
fx_value *op_convolution(fx_builder *b, fx_value *x, fx_value *filter, const fx_sliding *sliding);

/* The transpose of op_convolution: from what that gives to an image whose shape is the vector `sizes`. */
fx_value *op_transposed_convolution(fx_builder *b, fx_value *y, fx_value *filter, fx_value *sizes,
                                    const fx_sliding *sliding);

/* Its transpose in the filter, whose shape is the vector `sizes`: from an image and what op_convolution gives. */
fx_value *op_convolution_filter(fx_builder *b, fx_value *x, fx_value *y, fx_value *sizes, const fx_sliding *sliding);

/* The mean or max of the part of each window that lies inside the image. A max starts from the lowest finite value. */
fx_value *op_mean_pool(fx_builder *b, fx_value *x, const fx_sliding *sliding);
fx_value *op_max_pool(fx_builder *b, fx_value *x, const fx_sliding *sliding);

/* The transpose of op_mean_pool, to an image whose shape is the vector `sizes`. */
fx_value *op_transposed_mean_pool(fx_builder *b, fx_value *y, fx_value *sizes, const fx_sliding *sliding);

/* Where each window has its first maximum: an int64 index into its flattened image, or into all the images. */
fx_value *op_max_pool_positions(fx_builder *b, fx_value *x, const fx_sliding *sliding, bool across_images);

/* Adds y into zeros of x's shape, at positions across all the images. This is the gradient of a max pool. */
fx_value *op_unpool(fx_builder *b, fx_value *x, fx_value *positions, fx_value *y);

/* A max pool that first adds a filter of [spatial axes..., channels] to each window. */
fx_value *op_dilate(fx_builder *b, fx_value *x, fx_value *filter, const fx_sliding *sliding);

/* The windows themselves, as [count, spatial axes..., taps, channels], with zeros for the padding. */
fx_value *op_patches(fx_builder *b, fx_value *x, const fx_sliding *sliding);

/* Its transpose, from [count, spatial axes..., the window's axes..., channels] of a compute dtype. */
fx_value *op_add_patches(fx_builder *b, fx_value *windows, fx_value *sizes, const fx_sliding *sliding);

/* ---- For passes, and shared by these ops ---- */

extern const fx_op fx_op_matmul, fx_op_convolution, fx_op_pool, fx_op_patches, fx_op_add_patches;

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

/* For shape rules: the image's shape with the windows' count along each spatial axis, and at run time their plan. */
fx_status fx_slide(fx_call *call, const fx_sliding *sliding, const fx_shape *image, const fx_dim *taps, fx_shape *shape,
                   fx_window *window);

fx_value *fx_dilation_gradient(fx_builder *b, fx_backward *back, int input);

/* Raises unless every amount is in range; with `has_taps`, the window's size too. */
void fx_check_sliding(fx_builder *b, const fx_sliding *sliding, bool has_taps);

typedef struct fx_convolution_attributes {
    fx_product_extras extras;
    fx_sliding sliding;
    const fx_layer *layer; /* from passes, and only where fx_direct_filter holds; or NULL */
} fx_convolution_attributes;

/* Whether fx_convolve takes a convolution of such an input. Channels that are a formula are taken as one group. */
bool fx_direct_filter(const fx_shape *input, const fx_tensor *weights, const fx_sliding *sliding, fx_filter *filter);

typedef struct fx_pool_attributes {
    fx_sliding sliding;
    int64_t operation;
    int64_t initial; /* room for one element */
} fx_pool_attributes;

typedef struct fx_matmul_attributes {
    fx_product_extras extras;
    int transpose_x, transpose_y;
} fx_matmul_attributes;
