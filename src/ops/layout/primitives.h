/* The primitives behind ops/layout.h, for kernels, passes and save rules. */
#pragma once

#include "ops/layout.h"

extern const fx_op fx_op_pad; /* its attribute is an fx_pad_mode */
enum { FX_PAD_DATA, FX_PAD_AMOUNTS, FX_PAD_FILL };
typedef struct fx_pad_plan {
    fx_dim before[FX_MAX_RANK];
} fx_pad_plan;
