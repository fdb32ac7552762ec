/* What kernels check of their indices, stated for a report. Each is for a shape rule on a graph, and does nothing
 * unless the builder reports. */
#pragma once

#include "graph/builder.h"

typedef struct fx_index_range {
    fx_dim first, end;    /* either may be FX_DIM_NONE */
    const fx_shape *work; /* nothing is checked if this is empty; NULL stands for the indices' own shape */
} fx_index_range;

void fx_require_indices(fx_call *call, int input, fx_index_range range);

/* The second input's last axis holds coordinates in the first input. */
void fx_require_positions(fx_call *call, const fx_shape *work);

/* All of a boolean input is true. It is stated only if it has a formula. */
void fx_require_all(fx_call *call, int input);
