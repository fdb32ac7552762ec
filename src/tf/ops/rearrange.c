/* Reversing, rolling and permuting. */
#include <string.h>

#include "ops/check.h"
#include "ops/scatter.h"
#include "tf/ops/families.h"

/* For each axis of x, the sum of the amounts that go with it in a list of axes. */
static fx_value *total_by_axis(fx_builder *b, fx_value *x, fx_value *axes, fx_value *amounts) {
    fx_value *zeros = op_filled_like(b, op_shape(b, x, FX_INT64), 0);
    return op_scatter(b, FX_UPDATE_ADD, zeros, fx_tf_resolve_axes(b, axes, op_rank(b, x)), amounts);
}

/* The second input is a flag for each axis, or a list of axes. */
static fx_value *reverse(fx_builder *b, fx_tf_node *n) {
    fx_value *x = n->in[0], *one = fx_integer(b, 1), *which = op_ensure_rank(b, n->in[1], 1);
    fx_value *times = which->dtype == FX_BOOL ? op_ensure_size(b, op_cast(b, which, FX_INT64), 0, op_rank(b, x))
                                              : total_by_axis(b, x, which, one);
    times = op_checked(b, times, op_binary(b, FX_LESS_EQUAL, times, one), "no axis may be named more than once", times);
    fx_value *steps = op_sub(b, one, op_add(b, times, times));
    return op_ensure_same_shape(b, op_strided_slice(b, x, steps, steps, steps, (fx_slice_masks){-1, -1}), x);
}

static fx_value *reverse_sequence(fx_builder *b, fx_tf_node *n) {
    const int rank = fx_rank(b, n->in[0]);
    const int batch = fx_axis(b, fx_tf_int(n, "batch_dim"), rank), time = fx_axis(b, fx_tf_int(n, "seq_dim"), rank);
    if (batch == time)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "its batch and sequence axes are both %d", batch);
    fx_axes order = {2, {batch, time}}, back = {rank};
    for (int axis = 0; axis < rank; axis++)
        if (axis != batch && axis != time)
            order.at[order.count++] = axis;
    for (int axis = 0; axis < rank; axis++)
        back.at[order.at[axis]] = axis;
    fx_value *x = op_transpose(b, n->in[0], order), *lengths = op_ensure_rank(b, op_int64(b, n->in[1]), 1);
    fx_value *room = op_size(b, x, 1), *steps = op_positions(b, room);
    fx_value *fits = op_equal(b, lengths, op_maximum(b, op_minimum(b, lengths, room), fx_integer(b, 0)));
    lengths = op_expand_dims(b, op_checked(b, lengths, fits, "each length must fit the sequence axis", lengths), 1);
    fx_value *mirrored = op_sub(b, op_sub(b, lengths, fx_integer(b, 1)), steps);
    return op_transpose(b, op_gather(b, x, op_select(b, op_less(b, steps, lengths), mirrored, steps), 1, 1), back);
}

static fx_value *roll(fx_builder *b, fx_tf_node *n) {
    fx_value *x = n->in[0], *axes = fx_tf_resolve_axes(b, n->in[2], op_rank(b, x));
    fx_value *periods = op_maximum(b, op_shape(b, x, FX_INT64), fx_integer(b, 1));
    fx_value *shifts = op_ensure_same_shape(b, op_int64(b, n->in[1]), axes);
    shifts = total_by_axis(b, x, axes, op_binary(b, FX_FLOOR_MOD, shifts, op_gather(b, periods, axes, 0, 0)));
    const fx_tensor *named = total_by_axis(b, x, axes, fx_integer(b, 1))->constant;
    for (int axis = 0; axis < fx_max(fx_rank(b, x), 1); axis++) {
        if (named && axis < named->count && !fx_tensor_integer(named, axis))
            continue;
        fx_value *at = fx_integer(b, axis);
        fx_value *shift = op_binary(b, FX_FLOOR_MOD, op_take(b, shifts, 0, at), op_take(b, periods, 0, at));
        fx_value **parts = op_split(b, x, axis, 2, op_stack(b, 0, FX_VALUES(fx_integer(b, -1), shift)));
        x = op_ensure_same_shape(b, op_concat(b, axis, FX_VALUES(parts[1], parts[0])), x);
    }
    return x;
}

static fx_value *invert_permutation(fx_builder *b, fx_tf_node *n) {
    fx_value *x = op_ensure_rank(b, n->in[0], 1), *places = op_positions(b, op_count(b, x, fx_one_axis(0), x->dtype));
    fx_value *inverse = op_scatter(b, FX_UPDATE_SET, places, x, places);
    return op_checked(b, inverse, op_equal(b, op_gather(b, inverse, x, 0, 0), places),
                      "no element of a permutation may repeat", x);
}

/* Where each letter of one format is in the other, leaving out those in `skipped`. */
static fx_value *letter_places(fx_builder *b, const char *of, const char *in, const char *skipped) {
    const size_t length = strlen(of);
    if (length != strlen(in) || length < 4 || length > 5 || strspn(of, in) != length || strspn(in, of) != length)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "the formats '%s' and '%s' are not two orders of 4 or 5 axes", of, in);
    int64_t places[5] = {0};
    int count = 0;
    for (; *of; of++) {
        if (strchr(skipped, *of))
            continue;
        for (const char *before = in; *before != *of; before++)
            places[count] += !strchr(skipped, *before);
        count++;
    }
    return fx_integers(b, count, places);
}

static fx_value *format_axes(fx_builder *b, fx_tf_node *n) {
    fx_value *places = letter_places(b, fx_tf_text(n, "src_format"), fx_tf_text(n, "dst_format"), "");
    fx_value *axes = op_binary(b, FX_FLOOR_MOD, op_int64(b, n->in[0]), op_size(b, places, 0));
    return op_gather(b, op_cast(b, places, n->in[0]->dtype), axes, 0, 0);
}

/* The input has a row for each axis of the format, or for each spatial one. */
static fx_value *format_rows(fx_builder *b, fx_tf_node *n) {
    const char *from = fx_tf_text(n, "src_format"), *to = fx_tf_text(n, "dst_format");
    fx_value *all = letter_places(b, to, from, ""), *spatial = letter_places(b, to, from, "NC");
    fx_value *rows = op_size(b, n->in[0], 0), *first = op_size(b, all, 0);
    fx_value *whole = op_equal(b, rows, first), *fits = op_maximum(b, whole, op_equal(b, rows, op_size(b, spatial, 0)));
    first = op_checked(b, op_select(b, whole, fx_integer(b, 0), first), fits, "the rows must match the format", rows);
    fx_value *order =
        op_gather(b, op_concat(b, 0, FX_VALUES(all, spatial)), op_add(b, op_positions(b, rows), first), 0, 0);
    return op_gather(b, n->in[0], order, 0, 0);
}

static fx_tf_defaults formats = {STRING("src_format", "NHWC"), STRING("dst_format", "NCHW"), {0}};

const fx_tf_op fx_tf_rearrange_ops[] = {
    {"DataFormatDimMap", format_axes, 1, .defaults = formats, .port = "y"},
    {"DataFormatVecPermute", format_rows, 1, .defaults = formats, .port = "y"},
    {"InvertPermutation", invert_permutation, 1, .port = "y"},
    {"Reverse", reverse, 2, .ranks = FX_TF_DATA_ALIKE},
    {"ReverseSequence", reverse_sequence, 2, .defaults = DEFAULTS(INT("batch_dim", 0)), .ranks = FX_TF_DATA_ALIKE},
    {"ReverseV2", reverse, 2, .ranks = FX_TF_DATA_ALIKE},
    {"Roll", roll, 3},
    {0},
};
