/* One step that stands for several products of the same first operand. Each member keeps its own op, attributes and
 * weights, and output i is that of member i. */
#pragma once

#include "cpu/ops/product.h"

enum { FX_MOST_PROJECTIONS = 4, FX_PROJECTION_INPUTS = 16 };

typedef struct fx_projection {
    const fx_op *op;
    const void *attributes;
    const fx_origin *origin;
    int input_count;

    /* For each of its inputs, the step's input that it is; or ~i for the output of an earlier member i, which then has
     * the shape of its own. So a kernel must finish a block of that member before the same block of this one. */
    int sources[FX_PROJECTION_INPUTS];
} fx_projection;

/* The attributes. The step's first input is the operand that all share. */
typedef struct fx_projections {
    fx_projection members[FX_MOST_PROJECTIONS];
} fx_projections;

/* Its members are fx_op_fused_matmul, each by one packed matrix. */
extern const fx_op fx_op_projections;

/* The call that a member would be alone, with the step's own `state`. `inputs` has room for FX_PROJECTION_INPUTS. */
fx_call fx_projection_call(const fx_call *call, int member, fx_tensor **inputs);

/* The shape rule, for members of any op. */
fx_status fx_projections_shape(fx_call *call);
