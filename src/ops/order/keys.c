/* NumPy's order, and what follows from it. All is ordered by integer keys, so that NaN, the two zeros and ties come out
 * alike wherever a saved graph runs. */
#include "ops/index.h"
#include "ops/layout.h"
#include "ops/map.h"
#include "ops/order.h"
#include "ops/scatter.h"
#include "ops/shape.h"
#include "ops/sparse.h"

/* Rows of a fixed width up to this are sorted once for each column, which XLA can compile. */
enum { MOST_SORTED_COLUMNS = 16 };

/* By way of a vector, since XLA misorders the elements when it folds a bitcast of a transposed constant. */
static fx_value *bits_of(fx_builder *b, fx_value *x, fx_dtype dtype) {
    fx_value *bits = op_bitcast(b, op_flatten(b, x), dtype);
    return x->shape.rank == 1 ? bits : op_reshape(b, bits, FX_VALUES(op_shape(b, x, FX_INT64)));
}

/* The bits of a float's magnitude rise with it. */
static fx_value *keys_of_floats(fx_builder *b, fx_value *x) {
    const fx_dtype dtype = x->dtype == FX_FLOAT32 ? FX_INT32 : FX_INT64;
    fx_value *highest = op_cast(b, fx_integer(b, dtype == FX_INT32 ? INT32_MAX : INT64_MAX), dtype);
    fx_value *bits = bits_of(b, x, dtype), *magnitude = op_binary(b, FX_BIT_AND, bits, highest);
    fx_value *keys = op_select(b, op_less(b, bits, op_like(b, bits, 0)), op_unary(b, FX_NEG, magnitude), magnitude);
    return op_select(b, op_equal(b, x, x), keys, highest);
}

fx_value *op_order_keys(fx_builder *b, fx_value *x) {
    if (x->dtype == FX_STRING) {
        fx_value *flat = op_flatten(b, x), *shape = op_stack(b, 0, FX_VALUES(op_size(b, flat, 0), fx_integer(b, 0)));
        fx_value *ranks = op_sparse_groups(b, op_broadcast(b, fx_integer(b, 0), shape), flat).ids;
        return op_reshape(b, ranks, FX_VALUES(op_shape(b, x, FX_INT64)));
    }
    if (x->dtype == FX_UINT64)
        return op_binary(b, FX_BIT_XOR, bits_of(b, x, FX_INT64), fx_integer(b, INT64_MIN));
    if (fx_is_float(x->dtype))
        return keys_of_floats(b, op_widen(b, x));
    if (x->dtype != FX_BOOL && !fx_is_integer(x->dtype))
        fx_refuse_dtype(b, x->dtype);
    return x->dtype == FX_BOOL ? op_cast(b, x, FX_INT32) : op_widen(b, x);
}

/* Reverses the order of signed integers, and cannot overflow as negation can. */
static fx_value *inverted(fx_builder *b, fx_value *keys) {
    return op_sub(b, op_like(b, keys, -1), keys);
}

fx_value *op_sort_order(fx_builder *b, fx_value *x, bool descending) {
    fx_value *keys = op_order_keys(b, x);
    return op_top(b, descending ? keys : inverted(b, keys), op_size(b, x, -1))[1];
}

fx_value *op_sort(fx_builder *b, fx_value *x, bool descending) {
    const int last = fx_rank(b, x) - 1;
    if (!fx_is_index(x->dtype))
        return op_gather(b, x, op_sort_order(b, x, descending), last, last);
    fx_value *length = op_size(b, x, -1);
    return descending ? op_top(b, x, length)[0] : inverted(b, op_top(b, inverted(b, x), length)[0]);
}

/* Each slice along axis 0 as one row. */
static fx_value *as_matrix(fx_builder *b, fx_value *x) {
    fx_axes others = {fx_rank(b, x) - 1};
    for (int i = 0; i < others.count; i++)
        others.at[i] = i + 1;
    return op_reshape(b, x, FX_VALUES(op_size(b, x, 0), op_count(b, x, others, FX_INT64)));
}

/* The stable lexicographic order of the slices along axis 0. */
static fx_value *order_of_slices(fx_builder *b, fx_value *x) {
    if (fx_rank(b, x) == 1)
        return op_sort_order(b, x, false);
    fx_value *keys = op_order_keys(b, as_matrix(b, x));
    const fx_dim width = fx_shape_product(&x->shape, 1, x->shape.rank);
    if (!fx_dim_is_number(width) || width > MOST_SORTED_COLUMNS)
        return op_sparse_order(b, op_int64(b, keys), NULL);
    fx_value *order = op_positions(b, op_size(b, x, 0));
    for (int64_t column = width; column--;) {
        fx_value *arranged = op_gather(b, op_take(b, keys, 1, fx_integer(b, column)), order, 0, 0);
        order = op_gather(b, order, op_sort_order(b, arranged, false), 0, 0);
    }
    return order;
}

/* A vector with values[i] at order[i]. */
static fx_value *put_back(fx_builder *b, fx_value *values, fx_value *order) {
    return op_scatter(b, FX_UPDATE_SET, op_filled_like(b, values, 0), order, values);
}

/* Hashing finds the distinct slices, so that only those are sorted. */
static fx_distinct all_distinct(fx_builder *b, fx_value *x) {
    fx_value **found = op_unique(b, x, FX_INT64);
    fx_value *order = order_of_slices(b, found[0]), *count = op_size(b, found[0], 0);
    fx_value *firsts = op_segment_reduce(
        b, (fx_segments){FX_MIN, .data = op_positions(b, op_size(b, x, 0)), .ids = found[1], .count = count});
    return (fx_distinct){.firsts = op_gather(b, firsts, order, 0, 0),
                         .ids = op_gather(b, put_back(b, op_positions(b, count), order), found[1], 0, 0),
                         .counts = op_gather(b, found[2], order, 0, 0)};
}

/* All is sorted, so that no size depends on the data. A group starts at each slice that differs from the one before. */
static fx_distinct first_distinct(fx_builder *b, fx_value *x, fx_value *size) {
    fx_value *order = order_of_slices(b, x), *total = op_size(b, x, 0), *places = op_positions(b, total);
    fx_value *zero = fx_integer(b, 0), *sorted = op_gather(b, as_matrix(b, x), order, 0, 0);
    fx_value *before = op_gather(b, sorted, op_maximum(b, op_sub(b, places, fx_integer(b, 1)), zero), 0, 0);
    fx_value *differs = op_reduce(b, FX_MAX, op_binary(b, FX_NOT_EQUAL, sorted, before), fx_one_axis(1), false);
    fx_value *starts = op_cast(b, op_minimum(b, differs, op_less(b, zero, places)), FX_INT64);
    fx_value *ids = op_scan(b, FX_SCAN_SUM, starts, 0, false, false);
    fx_value *kept = op_select(b, op_less(b, ids, size), ids, fx_integer(b, -1));
    return (fx_distinct){
        .firsts = op_segment_reduce(b, (fx_segments){FX_MIN, .data = order, .ids = kept, .count = size, .fill = total}),
        .ids = put_back(b, ids, order),
        .counts = op_count_ids(b, ids, size)};
}

fx_distinct op_distinct(fx_builder *b, fx_value *x, bool equal_nan, fx_value *size) {
    x = equal_nan && fx_is_float(x->dtype) ? op_order_keys(b, x) : x;
    return size ? first_distinct(b, x, size) : all_distinct(b, x);
}
