/* The primitives behind ops/order.h, for kernels, passes and save rules. They take compute dtypes. */
#pragma once

#include "ops/order.h"

/* The plan of a scan is the resolved axis, as an int. */
extern const fx_op fx_op_scan, fx_op_extreme_position, fx_op_top, fx_op_search;
typedef struct fx_extreme_attributes {
    int64_t axis, largest;
} fx_extreme_attributes;
typedef struct fx_extreme_plan {
    int64_t length, inner;
} fx_extreme_plan;

typedef struct fx_search_attributes {
    bool right;
    bool nan_last; /* only for a vector of floats */
} fx_search_attributes;

typedef struct fx_scan_attributes {
    int64_t axis;
    fx_scan_kind kind;
    int16_t exclusive, reverse;
} fx_scan_attributes;
