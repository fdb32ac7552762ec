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

/* The same in a vector that ends with any NaN that it has. NaN is above all, and equals itself. */
fx_value *op_search_nan_last(fx_builder *b, fx_value *sorted, fx_value *values, bool right);

/* ---- NumPy's order, in which NaN is above all. Strings go by their bytes. ---- */

/* Signed integers of x's shape that compare as its elements do. */
fx_value *op_order_keys(fx_builder *b, fx_value *x);

/* The sorted last axis, and the positions that sort it. Equal elements keep their order. */
fx_value *op_sort(fx_builder *b, fx_value *x, bool descending);
fx_value *op_sort_order(fx_builder *b, fx_value *x, bool descending);

/* The distinct slices along axis 0, numbered in their order. */
typedef struct fx_distinct {
    fx_value *firsts, *counts; /* where each first appears, and how often */
    fx_value *ids;             /* which of them each slice is */
} fx_distinct;

/* `size`, unless it is NULL, cuts or pads `firsts` and `counts`. They are padded with x's length and with 0. */
fx_distinct op_distinct(fx_builder *b, fx_value *x, bool equal_nan, fx_value *size);
