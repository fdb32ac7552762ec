/* Ops that go along an axis in order, or by the order of its elements. Positions are int64. */
#pragma once

#include "graph/builder.h"

typedef enum fx_scan_kind { FX_SCAN_SUM, FX_SCAN_PRODUCT, FX_SCAN_LOG_SUM_EXP, FX_SCAN_KINDS } fx_scan_kind;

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
