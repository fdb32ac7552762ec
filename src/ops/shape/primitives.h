/* The primitives behind ops/shape.h and ops/check.h, for kernels, passes and save rules. */
#pragma once

#include "ops/shape.h"

extern const fx_op fx_op_reshape, fx_op_expand_dims, fx_op_squeeze, fx_op_shape;
extern const fx_op fx_op_count;    /* its plan is the count, as an fx_dim */
extern const fx_op fx_op_formulas; /* its plan holds the output's elements */
extern const fx_op fx_op_checked;  /* its attribute is a pointer to the message */

extern const fx_op fx_op_ensure_shape;
typedef struct fx_wanted_shape {
    int64_t rank;
    fx_dim dims[FX_MAX_RANK];
} fx_wanted_shape;

extern const fx_op fx_op_ensure_size;
typedef struct fx_wanted_size {
    int64_t axis;
    const char *name, *other; /* for the message; or NULL */
} fx_wanted_size;
