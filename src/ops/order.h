/* Ops that go along an axis in order, or by the order of its elements. Positions are int64. */
#pragma once

#include "cpu/kernel/scan.h"
#include "graph/builder.h"

/* Each element combined with all before it, or with `reverse` all after it. `exclusive` leaves its own out. */
fx_value *op_scan(fx_builder *b, fx_scan_kind kind, fx_value *x, int64_t axis, bool exclusive, bool reverse);

/* The first position of the largest or smallest element along an axis. NaN is passed over. */
fx_value *op_extreme_position(fx_builder *b, fx_value *x, int64_t axis, bool largest);

/* Two outputs: the k largest along the last axis, largest first, and their positions. Equal ones keep their order, and
 * NaN is above all. */
fx_value **op_top(fx_builder *b, fx_value *x, fx_value *k);

/* For each value, how many elements along the last axis of `sorted` are less, or with `right` no greater. The values'
 * shape starts with the other axes of `sorted`. */
fx_value *op_search(fx_builder *b, fx_value *sorted, fx_value *values, bool right);

/* ---- For those who read graphs ---- */

extern const fx_op fx_op_extreme_position, fx_op_top, fx_op_search;

typedef struct fx_extreme_attributes {
    int64_t axis, largest;
} fx_extreme_attributes;
