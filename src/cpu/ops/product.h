/* The CPU's own primitives for a matmul or a convolution together with the work around it. */
#pragma once

#include "cpu/ops/pack.h"
#include "ops/product/primitives.h"
#include "ops/window/primitives.h"

extern const fx_op fx_op_fused_matmul, fx_op_fused_convolution;

typedef enum fx_packing { FX_NOT_PACKED, FX_PACKED_MATRICES, FX_PACKED_FILTER } fx_packing;

/* The attributes of both. Their inputs are, in this order:
 * - `part_count` tensors, which are joined along their channels to make the first operand;
 * - the weights, which are the second operand;
 * - `operand_count` inputs of the epilogue, whose first input is the product itself;
 * - with `has_points`, the weights from fx_op_filter_points. */
typedef struct fx_fused_product {
    union { /* first, so that these attributes also serve as the plain op's */
        fx_sliding sliding;
        fx_matmul_attributes matmul;
    };
    int part_count, operand_count;
    fx_packing packing;
    int16_t has_points, has_prologue; /* several parts need a prologue, and that needs a pointwise filter */
    const fx_shape *unpacked;         /* of a matmul's second operand, if that is packed */
    fx_finish prologue;

    /* The maps that follow: those that fx_convolve does in registers, and then the others, or NULL. */
    fx_finish finish;
    const fx_expression *epilogue;
} fx_fused_product;

/* Each channel is a group with one output. That is a window of its own kind, and no product of matrices. */
static inline bool fx_is_depthwise(const fx_shape *filter, fx_dim channels) {
    return filter->dims[filter->rank - 2] == 1 && filter->dims[filter->rank - 1] == channels && channels > 1;
}

/* Whether fx_convolve takes a convolution of so many channels. Channels that are a formula are taken as one group. */
bool fx_direct_filter(const fx_sliding *sliding, fx_dtype dtype, const fx_shape *weights, fx_dim channels,
                      fx_filter *filter);

/* Any other convolution is a product with one matrix for each group. */
fx_matrices fx_matrices_of_groups(const fx_shape *filter, int64_t channels);

/* The state of their kernels, and of the plain ops'. */
typedef struct fx_product_state {
    const fx_fused_product *fused;
    fx_product product; /* without its data */
    fx_filter filter;
    bool direct, depthwise;
    fx_map_layout layout; /* of the epilogue, like the rest */
    fx_map_program program;
    fx_instruction code[FX_MAP_LENGTH];
} fx_product_state;

/* The halves of a matmul's kernel. The second gives the work of one run, which may point to `epilogue`. */
fx_status fx_matmul_prepare(fx_call *call);
void fx_describe_matmul(const fx_call *call, fx_product *product, fx_map_job *epilogue);
