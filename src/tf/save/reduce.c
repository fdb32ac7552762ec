/* Reductions along axes, and into segments. */
#include <math.h>

#include "ops/order/primitives.h"
#include "ops/reduce/primitives.h"
#include "ops/shape/primitives.h"
#include "tf/save/rules.h"

/* As a vector in which none is negative or repeats. */
static fx_wire *put_axes(fx_saver *s, const fx_node *n, fx_wire *x, const fx_axes *axes) {
    const int rank = n->inputs[0]->shape.rank;
    if (rank < 0 && axes->count == FX_EVERY_AXIS)
        return put_positions(s, put_rank(s, x));
    if (rank < 0)
        return put_binary(s, "FloorMod", put_ints(s, (int)axes->count, axes->at), put_rank(s, x));
    uint32_t mask;
    fx_axes plain = {0};
    fx_check(fx_axes_mask(axes, rank, &mask));
    for (; mask; mask &= mask - 1)
        plain.at[plain.count++] = __builtin_ctz(mask);
    return put_ints(s, (int)plain.count, plain.at);
}

static fx_wire *count(fx_saver *s, const fx_node *n, fx_wire **in) {
    const fx_axes *axes = n->attributes;
    fx_wire *product =
        axes->count == FX_EVERY_AXIS ? put_count(s, in[0])
        : axes->count == 1
            ? put_size(s, in[0], axes->at[0])
            : put_reduce_all(s, FX_PRODUCT, put_gather(s, put_shape(s, in[0]), put_axes(s, n, in[0], axes), 0));
    return put_cast(s, product, n->outputs[0]->dtype);
}

static fx_wire *reduce(fx_saver *s, const fx_node *n, fx_wire **in) {
    const fx_reduce_attributes *attributes = n->attributes;
    return with_bool(s, put_reduce(s, attributes->reduction, in[0], put_axes(s, n, in[0], &attributes->axes)),
                     "keep_dims", attributes->keep);
}

static fx_wire *scan(fx_saver *s, const fx_node *n, fx_wire **in) {
    static const char *const prototypes[] = {[FX_SCAN_SUM] = "Cumsum(T Tidx) out",
                                             [FX_SCAN_PRODUCT] = "Cumprod(T Tidx) out",
                                             [FX_SCAN_LOG_SUM_EXP] = "CumulativeLogsumexp(T Tidx) out"};
    const fx_scan_attributes *attributes = n->attributes;
    fx_wire *result = put(s, prototypes[attributes->kind], FX_WIRES(in[0], put_int(s, attributes->axis)));
    return with_bool(s, with_bool(s, result, "exclusive", attributes->exclusive), "reverse", attributes->reverse);
}

static fx_wire *softmax(fx_saver *s, const fx_node *n, fx_wire **in) {
    const bool logarithm = ((const fx_softmax_attributes *)n->attributes)->logarithm;
    return put(s, logarithm ? "LogSoftmax(T) logsoftmax" : "Softmax(T) softmax", 1, in);
}

/* x with trailing axes of size 1, from its own rank up to that of the rows. Either rank may be unknown. */
static fx_wire *up_to_rank(fx_saver *s, fx_wire *x, int rank, fx_wire *rows, int rows_rank) {
    if (rank < 0 || rows_rank < 0) {
        fx_wire *missing = put_vector(s, FX_WIRES(put_binary(s, "Sub", put_rank(s, rows), put_rank(s, x))));
        return put_reshape(s, x, put_concat(s, 0, FX_WIRES(put_shape(s, x), put_fill(s, missing, put_int(s, 1)))));
    }
    for (; rank < rows_rank; rank++)
        x = put_expand_dims(s, x, -1);
    return x;
}

/* A vector, made to broadcast over `rows`, which are like those of the node's result. */
static fx_wire *for_rows(fx_saver *s, fx_wire *x, fx_wire *rows, const fx_node *n) {
    return up_to_rank(s, x, 1, rows, n->outputs[0]->shape.rank);
}

static fx_wire *weighted(fx_saver *s, fx_wire *rows, fx_wire *weights, const fx_node *n) {
    const int input = ((const fx_segment_attributes *)n->attributes)->weights_input, rank = n->outputs[0]->shape.rank;
    const int rows_rank = rank < 0 ? rank : n->inputs[FX_SEGMENT_IDS]->shape.rank + rank - 1;
    return put_binary(s, "Mul", rows, up_to_rank(s, weights, n->inputs[input]->shape.rank, rows, rows_rank));
}

/* TensorFlow's min and max start from the dtype's highest or lowest finite value. Ours may start from an infinity,
 * which stays where a segment has nothing else, or from the extreme of a narrower dtype. */
static fx_wire *from_own_start(fx_saver *s, const fx_segment_attributes *attributes, fx_wire *result,
                               fx_wire *const *given) {
    double infinity[2];
    fx_reduction_identity(attributes->reduction, result->dtype, infinity);
    fx_wire *start = put_element(s, result->dtype, attributes->initial);
    const bool infinite = !memcmp(infinity, attributes->initial, fx_dtype_sizes[result->dtype]);
    const bool keeps_nan = fx_may_be_tracked(s, result);
    if (!infinite)
        result = put_binary(s, attributes->reduction == FX_MIN ? "Minimum" : "Maximum", result, start);
    if (!infinite && !keeps_nan)
        return result;
    /* A row's mark is 1 if it is not the start, and 2 if it is NaN, which TensorFlow may pass over. */
    fx_wire *marks = put_cast(s, put_compare(s, "NotEqual", given[0], start), FX_INT32);
    if (keeps_nan)
        marks = put_select(s, put_compare(s, "Equal", given[0], given[0]), marks, put_like(s, marks, 2));
    fx_wire *found = put_segments(s, FX_MAX, marks, given[1], given[2]);
    if (keeps_nan)
        start = put_select(s, put_compare(s, "Equal", found, put_like(s, found, 2)), put_like(s, start, NAN), start);
    return put_select(s, put_compare(s, "Equal", found, put_like(s, found, 1)), result, start);
}

static fx_wire *checked_ids(fx_saver *s, const fx_segment_attributes *attributes, fx_wire *ids) {
    if (attributes->sorted)
        return put_checked_ids(s, ids);
    if (attributes->all_rows)
        return put_checked(s, ids, put_compare(s, "LessEqual", put_like(s, ids, 0), ids), "a segment id is negative");
    return ids;
}

/* Each id's row of a table, or zeros for a negative one. */
static fx_wire *put_spread(fx_saver *s, fx_wire *table, fx_wire *ids) {
    fx_wire *row = put_concat(s, 0, FX_WIRES(put_ints(s, 1, (int64_t[]){1}), put_slice(s, put_shape(s, table), 1, 0)));
    fx_wire *padded = put_concat(s, 0, FX_WIRES(put_fill(s, row, put_like(s, table, 0)), table));
    ids = put_binary(s, "Maximum", ids, put_like(s, ids, -1));
    return put_gather(s, padded, put_binary(s, "AddV2", ids, put_like(s, ids, 1)), 0);
}

static fx_wire *is_negative(fx_saver *s, fx_wire *x) {
    return put_compare(s, "Less", x, put_like(s, x, 0));
}

/* -1 where the index is negative. */
static fx_wire *paired_ids(fx_saver *s, fx_wire *ids, fx_wire *indices) {
    return put_select(s, is_negative(s, indices), put_like(s, ids, -1), ids);
}

static fx_wire *segment_reduce(fx_saver *s, const fx_node *n, fx_wire **in) {
    const fx_segment_attributes *attributes = n->attributes;
    const fx_dtype dtype = in[0]->dtype;
    fx_wire *ids = checked_ids(s, attributes, in[FX_SEGMENT_IDS]), *data = in[FX_SEGMENT_DATA],
            *segments = in[attributes->count_input];
    if (!attributes->count_input)
        segments =
            put_binary(s, "AddV2", put_binary(s, "Maximum", put_reduce_all(s, FX_MAX, ids), put_like(s, ids, -1)),
                       put_like(s, ids, 1));
    if (attributes->indices_drop) {
        data = put_spread(s, data, in[attributes->indices_input]);
        ids = paired_ids(s, ids, in[attributes->indices_input]);
    } else if (attributes->indices_input) {
        data = put_gather(s, data, in[attributes->indices_input], 0);
    }
    if (attributes->weights_input)
        data = weighted(s, data, in[attributes->weights_input], n);
    if (dtype == FX_BOOL) {
        fx_wire *found = put_segments(s, attributes->reduction, put_cast(s, data, FX_INT32), ids, segments);
        fx_wire *filled = put_compare(s, "Less", put_int(s, 0), for_rows(s, put_tally(s, ids, segments), found, n));
        return put_select(s, filled, put_cast(s, found, FX_BOOL), in[FX_SEGMENT_FILL]);
    }
    fx_wire *result = put_segments(s, attributes->reduction, data, ids, segments);

    double usual[2] = {0}; /* what TensorFlow starts from, and so gives an empty segment */
    const size_t size = fx_dtype_sizes[dtype];
    if (fx_is_min_or_max(attributes->reduction))
        fx_dtype_extreme(dtype, attributes->reduction == FX_MIN, usual);
    else
        fx_reduction_identity(attributes->reduction, dtype, usual);
    const bool same_start = !fx_is_min_or_max(attributes->reduction) || !memcmp(usual, attributes->initial, size);
    if (!same_start || (fx_is_min_or_max(attributes->reduction) && fx_may_be_tracked(s, result)))
        result = from_own_start(s, attributes, result, (fx_wire *[]){data, ids, segments});
    const fx_tensor *fill = n->inputs[FX_SEGMENT_FILL]->constant;
    if (same_start && fill && !memcmp(fill->data, usual, size) && !attributes->scaling)
        return result;

    fx_wire *counts = for_rows(s, put_tally(s, ids, segments), result, n);
    if (attributes->scaling) {
        fx_wire *divisor = put_cast(s, put_binary(s, "Maximum", counts, put_int(s, 1)), dtype);
        if (attributes->scaling == FX_BY_ROOT_OF_COUNT)
            divisor = put(s, "Sqrt(T) y", FX_WIRES(divisor));
        result = put_binary(s, fx_is_integer(dtype) ? "Div" : "RealDiv", result, divisor);
    }
    return put_select(s, put_compare(s, "Less", put_int(s, 0), counts), result, in[FX_SEGMENT_FILL]);
}

/* The least position among each segment's rows that hold its extreme, or NaN. */
static fx_wire *segment_position(fx_saver *s, const fx_node *n, fx_wire **in) {
    fx_wire *ids = put_flatten(s, in[1]), *row = put_slice(s, put_shape(s, in[2]), 1, 0), *none = put_count(s, ids);
    fx_wire *data = put_reshape(s, in[0], put_concat(s, 0, FX_WIRES(put_shape(s, ids), row)));
    fx_wire *passed_over =
        put_and(s, put_compare(s, "NotEqual", data, put_spread(s, in[2], ids)), put_compare(s, "Equal", data, data));
    fx_wire *places = put_select(s, passed_over, none, for_rows(s, put_positions(s, none), data, n));
    fx_wire *first = put_segments(s, FX_MIN, places, ids, put_size(s, in[2], 0));
    return put_select(s, put_compare(s, "Less", first, none), first, put_int(s, -1));
}

static fx_wire *segment_spread(fx_saver *s, const fx_node *n, fx_wire **in) {
    return put_spread(s, in[0], in[1]);
}

static fx_wire *segment_softmax(fx_saver *s, const fx_node *n, fx_wire **in) {
    fx_wire *data = in[FX_SEGMENT_DATA], *ids = in[FX_SEGMENT_IDS], *count = in[FX_SOFTMAX_COUNT];
    fx_wire *zero = put_like(s, data, 0);
    fx_wire *dropped =
        up_to_rank(s, is_negative(s, ids), n->inputs[FX_SEGMENT_IDS]->shape.rank, data, n->outputs[0]->shape.rank);
    data = put_select(s, dropped, zero, data);
    fx_wire *greatest = put(s, "StopGradient(T) output", FX_WIRES(put_segments(s, FX_MAX, data, ids, count)));
    fx_wire *shift = put_select(s, put_compare(s, "Less", greatest, put_like(s, data, INFINITY)), greatest, zero);
    fx_wire *powers = put(s, "Exp(T) y", FX_WIRES(put_binary(s, "Sub", data, put_spread(s, shift, ids))));
    fx_wire *totals = put_spread(s, put_segments(s, FX_SUM, powers, ids, count), ids);
    return put_binary(s, "RealDiv", put_select(s, dropped, zero, powers),
                      put_select(s, dropped, put_like(s, data, 1), totals));
}

static fx_wire *pair_dots(fx_saver *s, const fx_node *n, fx_wire **in) {
    fx_wire *ids = paired_ids(s, in[FX_PAIR_IDS], in[FX_PAIR_INDICES]),
            *indices = paired_ids(s, in[FX_PAIR_INDICES], in[FX_PAIR_IDS]);
    fx_wire *products =
        put_binary(s, "Mul", put_spread(s, in[FX_PAIR_PARTNERS], ids), put_spread(s, in[FX_PAIR_DATA], indices));
    /* The axes after the heads', counted from the end. */
    const int rank = n->inputs[FX_PAIR_DATA]->shape.rank, kept = 1 + *(const int *)n->attributes;
    int64_t axes[FX_MAX_RANK];
    for (int axis = kept; axis < rank; axis++)
        axes[axis - kept] = axis - rank;
    return rank > kept ? put_reduce(s, FX_SUM, products, put_ints(s, rank - kept, axes)) : products;
}

static fx_wire *pair_matches(fx_saver *s, const fx_node *n, fx_wire **in) {
    fx_wire *ids = in[FX_PAIR_IDS], *indices = in[FX_PAIR_INDICES], *data = in[FX_PAIR_DATA];
    fx_wire *hits =
        put_compare(s, "Equal", put_spread(s, in[FX_PAIR_PARTNERS], ids), put_spread(s, in[FX_PAIR_KEYS], indices));
    return put_segments(s, FX_SUM, put_select(s, hits, put_spread(s, data, indices), put_like(s, data, 0)), ids,
                        put_size(s, in[FX_PAIR_PARTNERS], 0));
}

const fx_save_rule fx_save_reduce_rules[] = {
    {&fx_op_count, count},
    {&fx_op_reduce, reduce},
    {&fx_op_scan, scan},
    {&fx_op_softmax, softmax},
    {&fx_op_segment_reduce, segment_reduce},
    {&fx_op_segment_position, segment_position},
    {&fx_op_segment_spread, segment_spread},
    {&fx_op_segment_softmax, segment_softmax},
    {&fx_op_pair_dots, pair_dots},
    {&fx_op_pair_matches, pair_matches},
    {0},
};
