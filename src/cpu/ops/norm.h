/* The CPU's primitives for normalising the rows of a float32 tensor, which lie along its last axis. Only passes make
 * them. The result is x / (sqrt(spread + epsilon) + margin) * scale + offset. */
#pragma once

#include "graph/op.h"

/* For layer_norm the spread is a row's variance, and x has the row's mean taken off. For rms_norm the spread is the
 * mean of the squares. */
extern const fx_op fx_op_layer_norm, fx_op_rms_norm;

/* x has a rank of 1 or more, and epsilon is a scalar. The vectors that the attributes name follow these. No attribute
 * or other input depends on x's leading axes. */
enum { FX_NORM_ROWS, FX_NORM_EPSILON, FX_NORM_MOST_INPUTS = 4 };

typedef struct fx_norm_attributes {
    int scale_input, offset_input; /* 0 if absent */
    int keeps_mean;                /* a layer_norm only divides */
    float margin;
} fx_norm_attributes;

static inline bool fx_is_row_norm(const fx_node *node) {
    return node->op == &fx_op_layer_norm || node->op == &fx_op_rms_norm;
}
