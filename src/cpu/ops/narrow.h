/* The CPU's own primitives for matrices that are held in fewer bits than float32. */
#pragma once

#include "cpu/kernel/narrow.h"
#include "graph/backend.h"
#include "ops/product/primitives.h"

/* The attribute of each is an fx_narrow_matrix. The first two pack a weight, as those of cpu/ops/pack.h do, and the
 * second is for where that rounds it. The third gathers lines of the plain tensor from their result. */
extern const fx_op fx_op_pack_narrow, fx_op_round_narrow, fx_op_gather_narrow;

/* A matmul by such a matrix. Its inputs are the first operand, the packed matrix, those of the scales, offsets and
 * biases that it has, and then all the epilogue's but the first. */
extern const fx_op fx_op_narrow_product;
typedef struct fx_narrow_matmul {
    fx_matmul_attributes matmul;
    fx_narrow_matrix matrix;
    fx_narrow_method method;
    fx_dtype rounding; /* this and the next are as in fx_narrow_product */
    int64_t group;
    int scales, offsets, biases; /* which input each is, or 0 */
    int first_operand;           /* of the epilogue */
    const fx_shape *unpacked;    /* of the second operand */
    const fx_expression *epilogue;
} fx_narrow_matmul;

/* Several of those, with the attributes of cpu/ops/projections.h. */
extern const fx_op fx_op_narrow_projections;
