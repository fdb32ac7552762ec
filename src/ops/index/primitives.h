/* The primitives behind ops/index.h and ops/scatter.h, for kernels, passes and save rules. */
#pragma once

#include <string.h>

#include "graph/function.h"
#include "ops/index.h"
#include "ops/scatter.h"

extern const fx_op fx_op_range, fx_op_nonzero, fx_op_unique, fx_op_group, fx_op_bincount;
extern const fx_op fx_op_gather_nd; /* its attribute is a bool: whether a position outside gives zeros */

extern const fx_op fx_op_gather; /* its plan is its attributes, with neither counting from the end */
typedef struct fx_gather_attributes {
    int64_t axis, batch_axes;
} fx_gather_attributes;

/* The first serves FX_UPDATE_SET, and the second the other updates, each of which applies its function. */
extern const fx_op fx_op_scatter, fx_op_scatter_combine;
extern const fx_function fx_update_functions[];
enum { FX_SCATTER_DATA, FX_SCATTER_INDICES, FX_SCATTER_UPDATES };
typedef enum fx_addressing { FX_BY_ROW, FX_BY_POSITION, FX_BY_POSITION_IF_INSIDE } fx_addressing;
typedef struct fx_scatter_attributes {
    fx_update how;
    fx_addressing addressing;
} fx_scatter_attributes;

/* For an op whose second input holds positions in the first: the shape of what they pick. */
fx_status fx_picked_shape(fx_call *call, fx_shape *shape);

int64_t fx_count_true(const fx_tensor *mask);

enum { FX_WORD_FLAGS = 8 };

/* Eight flags as bytes that are 1 or 0. */
static inline uint64_t fx_flags_at(const uint8_t *flags) {
    const uint64_t low = UINT64_C(0x7f7f7f7f7f7f7f7f);
    uint64_t word;
    memcpy(&word, flags, sizeof word);
    return ((((word & low) + low) | word) & ~low) >> 7;
}
