/* Public ops that count, repeat and place elements by data. Where data decides the size of a result, an optional
 * argument fixes it. The op is then built so that no size inside it depends on data either, which XLA needs. */
#include <inttypes.h>

#include "api/op_table.h"
#include "ops/check.h"
#include "ops/order.h"
#include "ops/ragged.h"
#include "ops/scatter.h"

static const char *about(fx_builder *b, const fx_arguments *a, int index, const char *demand) {
    return fx_arena_format(b->arena, "its %s must %s", a->row->definition.parameters[index].name, demand);
}

static fx_value *at_most(fx_builder *b, fx_value *x, fx_value *y) {
    return op_binary(b, FX_LESS_EQUAL, x, y);
}

/* An argument's integers as int64, once none is negative. */
static fx_value *counts_argument(fx_builder *b, const fx_arguments *a, int index) {
    fx_value *x = a->in[index];
    if (x->dtype != FX_BOOL && !fx_is_integer(x->dtype))
        fx_build_fail(b, FX_INVALID_ARGUMENT, "%s, not %s", about(b, a, index, "have an integer dtype"),
                      fx_dtype_name(x->dtype));
    x = op_cast(b, x, FX_INT64);
    return op_checked(b, x, at_most(b, fx_integer(b, 0), x), about(b, a, index, "not be negative"), x);
}

/* The same for a scalar, or NULL if it is left out. */
static fx_value *size_argument(fx_builder *b, const fx_arguments *a, int index) {
    if (a->in[index] && fx_rank(b, a->in[index]))
        fx_build_fail(b, FX_INVALID_ARGUMENT, "%s", about(b, a, index, "be a scalar"));
    return a->in[index] ? counts_argument(b, a, index) : NULL;
}

/* An argument in a dtype, or else zero. Only a float may be rounded. */
static fx_value *fill_argument(fx_builder *b, const fx_arguments *a, int index, fx_dtype dtype) {
    fx_value *given = a->in[index], *fill = given ? op_cast(b, given, dtype) : fx_scalar(b, dtype, 0);
    if (fill == given || !given || !(fx_is_integer(dtype) || dtype == FX_BOOL))
        return fill;
    return op_checked(b, fill, op_equal(b, op_cast(b, fill, given->dtype), given),
                      about(b, a, index, fx_arena_format(b->arena, "fit %s", fx_dtype_name(dtype))), given);
}

static fx_value *sizes_from(fx_builder *b, fx_value *x, int axis) {
    return op_slice_axis(b, op_shape(b, x, FX_INT64), 0, fx_integer(b, axis), NULL);
}

/* Picks rows. The position after the last stands for a row of `fill`. */
static fx_value *gather_or_fill(fx_builder *b, fx_value *x, fx_value *positions, fx_value *fill) {
    fx_value *spare = op_expand_dims(b, op_broadcast(b, fill, sizes_from(b, x, 1)), 0);
    fx_value *joined = op_concat(b, 0, FX_VALUES(x, spare));
    /* The reshape makes TensorFlow's gradient dense. A concatenation's sparse one has sizes on which XLA may abort. */
    return op_gather(b, op_reshape(b, joined, FX_VALUES(op_shape(b, joined, FX_INT64))), positions, 0, 0);
}

/* x, once it is known that it has something along an axis, or that nothing is wanted of it. */
static fx_value *unless_empty(fx_builder *b, fx_value *x, int axis, fx_value *wanted, const char *message) {
    return op_checked(b, x, at_most(b, op_minimum(b, wanted, fx_integer(b, 1)), op_size(b, x, axis)), message, wanted);
}

/* For each of `size` places, how many of some rising integers are no greater than it. Given where rows end, that is the
 * row of each value, and the number of rows for a place past the last. */
static fx_value *rows_by_ends(fx_builder *b, fx_value *ends, fx_value *size) {
    return op_scan(b, FX_SCAN_SUM, op_count_ids(b, ends, size), 0, false, false);
}

static fx_value *ends_of(fx_builder *b, fx_value *splits) {
    return op_slice_axis(b, splits, 0, fx_integer(b, 1), NULL);
}

static fx_value *repeat_evenly(fx_builder *b, fx_value *x, int axis, fx_value *times) {
    fx_value *before = op_slice_axis(b, op_shape(b, x, FX_INT64), 0, NULL, fx_integer(b, axis));
    fx_value *length = op_size(b, x, axis), *after = sizes_from(b, x, axis + 1);
    fx_value *shape = op_concat(b, 0, FX_VALUES(before, op_stack(b, 0, FX_VALUES(length, times)), after));
    return op_reshape(b, op_broadcast(b, op_expand_dims(b, x, axis + 1), shape),
                      FX_VALUES(before, op_mul(b, length, times), after));
}

static fx_value *repeat(fx_builder *b, const fx_arguments *a) {
    enum { DATA, REPEATS, AXIS, TOTAL };
    fx_value *x = a->in[AXIS] && fx_rank(b, a->in[DATA]) ? a->in[DATA] : op_flatten(b, a->in[DATA]);
    fx_value *repeats = counts_argument(b, a, REPEATS), *total = size_argument(b, a, TOTAL);
    const int axis = fx_axis(b, fx_setting(b, a, AXIS, 0), fx_rank(b, x));
    if (fx_rank(b, repeats) > 1)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "%s", about(b, a, REPEATS, "be a scalar or a vector"));
    if (!repeats->shape.rank && !total)
        return repeat_evenly(b, x, axis, repeats);
    fx_value *length = op_size(b, x, axis);
    repeats = op_broadcast(b, repeats, op_expand_dims(b, length, 0));
    if (!total && x->shape.rank == 1 && fx_is_index(x->dtype))
        return op_ranges(b, x, op_like(b, x, 0), repeats);
    if (!total)
        return op_gather(b, x, op_row_ids(b, repeats), axis, 0);
    x = unless_empty(b, x, axis, total, "the total_repeat_length of an empty axis must be 0");
    fx_value *rows = rows_by_ends(b, ends_of(b, op_splits_of_lengths(b, repeats, FX_INT64)), total);
    return op_gather(b, x, op_minimum(b, rows, op_sub(b, length, fx_integer(b, 1))), axis, 0);
}

static fx_value *split(fx_builder *b, const fx_arguments *a) {
    fx_value *x = a->in[0], *cuts = a->in[1];
    const int axis = fx_axis(b, fx_setting(b, a, 2, 0), fx_rank(b, x));
    const bool equal = !fx_rank(b, cuts);
    if (!equal && (cuts->shape.rank > 1 || !fx_dim_is_number(cuts->shape.dims[0])))
        fx_build_fail(b, FX_INVALID_ARGUMENT, "%s", about(b, a, 1, "be a number, or a vector of a fixed length"));
    const int64_t count = equal ? fx_setting(b, a, 1, 0) : cuts->shape.dims[0] + 1;
    if (count < 1 || count > FX_MAX_OUTPUTS)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "it makes 1 to %d parts, not %" PRId64, FX_MAX_OUTPUTS, count);
    if (equal) {
        fx_value **parts = op_split(b, x, axis, (int)count, NULL);
        for (int i = 0; i < count; i++)
            fx_add_result(b, a, parts[i]);
        return NULL;
    }
    fx_value **at = count > 1 ? op_unstack(b, op_int64(b, cuts), 0, (int)count - 1) : NULL;
    for (int i = 0; i < count; i++)
        fx_add_result(b, a, op_slice_axis(b, x, axis, i ? at[i - 1] : NULL, i + 1 < count ? at[i] : NULL));
    return NULL;
}

static fx_value *unique(fx_builder *b, const fx_arguments *a) {
    enum { DATA, WITH_INDEX, WITH_INVERSE, WITH_COUNTS, AXIS, EQUAL_NAN, SORTED, SIZE, FILL };
    const int axis = a->in[AXIS] ? fx_axis(b, fx_setting(b, a, AXIS, 0), fx_rank(b, a->in[DATA])) : 0;
    fx_value *x = a->in[AXIS] ? fx_move_axis(b, a->in[DATA], axis, 0) : op_flatten(b, a->in[DATA]);
    fx_value *size = size_argument(b, a, SIZE);
    fx_setting(b, a, SORTED, true);
    /* NumPy takes no slice with a NaN to equal another. */
    const fx_distinct found = op_distinct(b, x, fx_setting(b, a, EQUAL_NAN, true) && x->shape.rank == 1, size);
    fx_value *firsts = found.firsts, *values;
    if (size)
        firsts = op_select(b, op_less(b, firsts, op_size(b, x, 0)), firsts,
                           op_slice_axis(b, firsts, 0, NULL, fx_integer(b, 1)));
    if (size && a->in[FILL]) {
        values = gather_or_fill(b, x, found.firsts, fill_argument(b, a, FILL, x->dtype));
    } else {
        x = size ? unless_empty(b, x, 0, size, "with no fill_value, the size for an empty input must be 0") : x;
        values = op_gather(b, x, firsts, 0, 0);
    }
    fx_add_result(b, a, fx_move_axis(b, values, 0, axis));
    if (fx_setting(b, a, WITH_INDEX, false))
        fx_add_result(b, a, firsts);
    if (fx_setting(b, a, WITH_INVERSE, false))
        fx_add_result(
            b, a, a->in[AXIS] ? found.ids : op_reshape(b, found.ids, FX_VALUES(op_shape(b, a->in[DATA], FX_INT64))));
    if (fx_setting(b, a, WITH_COUNTS, false))
        fx_add_result(b, a, found.counts);
    return NULL;
}

static fx_value *bincount(fx_builder *b, const fx_arguments *a) {
    enum { IDS, WEIGHTS, MINLENGTH, LENGTH };
    fx_vector_argument(b, a, IDS);
    fx_value *ids = counts_argument(b, a, IDS), *least = size_argument(b, a, MINLENGTH),
             *size = size_argument(b, a, LENGTH);
    if (!size) {
        fx_value *greatest = op_reduce(b, FX_MAX, ids, fx_one_axis(0), false);
        /* Adding 1 to the highest int64 would wrap. */
        greatest = op_checked(b, greatest, op_less(b, greatest, fx_integer(b, FX_MAX_AXIS)),
                              about(b, a, IDS, "be within the limit on an axis"), greatest);
        size = op_maximum(b, op_add(b, greatest, fx_integer(b, 1)), least ? least : fx_integer(b, 0));
    }
    if (!a->in[WEIGHTS])
        return op_count_ids(b, ids, size);
    if (fx_is_complex(a->in[WEIGHTS]->dtype))
        fx_refuse_dtype(b, a->in[WEIGHTS]->dtype);
    fx_value *weights = op_ensure_size(b, fx_vector_argument(b, a, WEIGHTS), 0, op_size(b, ids, 0));
    if (a->in[LENGTH])
        ids = op_select(b, op_less(b, ids, size), ids, fx_integer(b, -1));
    return op_segment_reduce(b,
                             (fx_segments){FX_SUM, .data = op_cast(b, weights, FX_FLOAT64), .ids = ids, .count = size});
}

/* The flat position of hit i is the number of elements that have no more than i hits up to them. */
static void first_nonzero(fx_builder *b, fx_value *mask, fx_value *size, fx_value *fill, fx_value **coordinates) {
    fx_value *flat = op_cast(b, op_flatten(b, mask), FX_INT64);
    fx_value *rest = rows_by_ends(b, op_scan(b, FX_SCAN_SUM, flat, 0, false, false), size);
    fx_value *found = op_less(b, rest, op_size(b, flat, 0));
    const int rank = mask->shape.rank;
    fx_value **fills = op_unstack(b, op_broadcast(b, fill, fx_integers(b, 1, (int64_t[]){rank})), 0, rank);
    for (int axis = rank; axis--;) {
        fx_value *length = op_maximum(b, op_size(b, mask, axis), fx_integer(b, 1));
        coordinates[axis] = op_select(b, found, axis ? op_binary(b, FX_FLOOR_MOD, rest, length) : rest, fills[axis]);
        rest = op_binary(b, FX_FLOOR_DIV, rest, length);
    }
}

static fx_value *nonzero(fx_builder *b, const fx_arguments *a) {
    fx_value *x = a->in[0], *size = size_argument(b, a, 1), *fixed[FX_MAX_RANK] = {0}, **coordinates = fixed;
    const int rank = fx_rank(b, x);
    if (!rank)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "a scalar has no positions");
    fx_value *mask = x->dtype == FX_STRING || fx_is_complex(x->dtype) ? op_binary(b, FX_NOT_EQUAL, x, op_like(b, x, 0))
                                                                      : op_cast(b, x, FX_BOOL);
    if (size)
        first_nonzero(b, mask, size, fill_argument(b, a, 2, FX_INT64), fixed);
    else if (rank == 1)
        fixed[0] = op_squeeze(b, op_nonzero(b, mask), fx_one_axis(1));
    else
        coordinates = op_unstack(b, op_nonzero(b, mask), 1, rank);
    for (int axis = 0; axis < rank; axis++)
        fx_add_result(b, a, coordinates[axis]);
    return NULL;
}

static fx_value *scatter_nd(fx_builder *b, const fx_arguments *a) {
    fx_value *updates = a->in[1], *zeros = op_broadcast(b, op_like(b, updates, 0), op_flatten(b, a->in[2]));
    return op_scatter_nd(b, FX_UPDATE_ADD, zeros, a->in[0], updates, false);
}

enum { ROWS, LENGTHS, RESULT_LENGTH, ROW_FILL };

static fx_value *lengths_argument(fx_builder *b, const fx_arguments *a, int least_rank) {
    if (fx_rank(b, a->in[ROWS]) < least_rank)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "%s %d, not %d", about(b, a, ROWS, "have at least the rank"), least_rank,
                      a->in[ROWS]->shape.rank);
    fx_vector_argument(b, a, LENGTHS);
    return counts_argument(b, a, LENGTHS);
}

static fx_value *ragged_to_padded(fx_builder *b, const fx_arguments *a) {
    fx_value *lengths = lengths_argument(b, a, 1), *width = size_argument(b, a, RESULT_LENGTH), *values = a->in[ROWS];
    fx_value *count = op_size(b, values, 0), *total = op_reduce(b, FX_SUM, lengths, fx_one_axis(0), false);
    values =
        op_checked(b, values, op_equal(b, total, count), "the sum of its lengths must be the number of values", total);
    fx_value *starts = op_slice_axis(b, op_splits_of_lengths(b, lengths, FX_INT64), 0, NULL, fx_integer(b, -1));
    fx_value *columns = op_positions(b, width ? width : op_longest(b, lengths));
    fx_value *positions = op_select(b, op_less(b, columns, op_expand_dims(b, lengths, 1)),
                                    op_add(b, op_expand_dims(b, starts, 1), columns), count);
    return gather_or_fill(b, values, positions, fill_argument(b, a, ROW_FILL, values->dtype));
}

static fx_value *padded_to_ragged(fx_builder *b, const fx_arguments *a) {
    fx_value *lengths = lengths_argument(b, a, 2), *total = size_argument(b, a, RESULT_LENGTH), *padded = a->in[ROWS];
    fx_value *rows = op_size(b, padded, 0), *width = op_size(b, padded, 1), *count = op_mul(b, rows, width);
    lengths = op_checked(b, op_ensure_size(b, lengths, 0, rows), at_most(b, lengths, width),
                         about(b, a, LENGTHS, "not exceed the padded length"), lengths);
    fx_value *flat = op_reshape(b, padded, FX_VALUES(count, sizes_from(b, padded, 2))), *one = fx_integer(b, 1);
    if (!total)
        return op_gather(b, flat, op_ranges(b, op_mul(b, op_positions(b, rows), width), one, lengths), 0, 0);
    /* A value lies as much later in the batch as there is padding before its row. */
    fx_value *splits = op_splits_of_lengths(b, lengths, FX_INT64);
    fx_value *padding = op_sub(b, op_mul(b, op_positions(b, op_add(b, rows, one)), width), splits);
    fx_value *shifts = op_gather(b, padding, rows_by_ends(b, ends_of(b, splits), total), 0, 0);
    return gather_or_fill(b, flat, op_minimum(b, op_add(b, op_positions(b, total), shifts), count),
                          fill_argument(b, a, ROW_FILL, padded->dtype));
}

const fx_op_row fx_index_rows[] = {
    {{"repeat", "Repeats each element, or each slice along an axis, its own number of times.",
      FX_FORMALS({"a"}, {"repeats", FX_ROLE_ARRAY}, {"axis", FX_ROLE_SETTING, "None"},
                 {"total_repeat_length", FX_ROLE_NUMBERS, "None", true})},
     repeat},
    {{"split", "A list of parts along an axis: so many equal ones, or those between some positions.",
      FX_FORMALS({"ary"}, {"indices_or_sections", FX_ROLE_SETTING}, {"axis", FX_ROLE_SETTING, "0"}),
      .results = FX_RESULTS_LIST},
     split},
    {{"unique", "The distinct elements or slices in order. With more asked for, a tuple that starts with them.",
      FX_FORMALS({"ar"}, {"return_index", FX_ROLE_SETTING, "False"}, {"return_inverse", FX_ROLE_SETTING, "False"},
                 {"return_counts", FX_ROLE_SETTING, "False"}, {"axis", FX_ROLE_SETTING, "None"},
                 {"equal_nan", FX_ROLE_SETTING, "True", true}, {"sorted", FX_ROLE_SETTING, "True", true},
                 {"size", FX_ROLE_NUMBERS, "None", true}, {"fill_value", FX_ROLE_NUMBERS, "None", true}),
      .results = FX_RESULTS_ONE_OR_TUPLE},
     unique},
    {{"bincount", "How often each integer from 0 occurs, as int64; or the sum of its weights, as float64.",
      FX_FORMALS({"x", FX_ROLE_ARRAY}, {"weights", FX_ROLE_OPERAND, "None"}, {"minlength", FX_ROLE_NUMBERS, "0"},
                 {"length", FX_ROLE_NUMBERS, "None", true})},
     bincount},
    {{"nonzero", "The positions of the elements that are not zero: a tuple with an int64 vector for each axis.",
      FX_FORMALS({"a"}, {"size", FX_ROLE_NUMBERS, "None", true}, {"fill_value", FX_ROLE_NUMBERS, "0", true}),
      .results = FX_RESULTS_TUPLE},
     nonzero},
    {{"scatter_nd", "Zeros of a shape, with updates added where gather_nd would pick.",
      FX_FORMALS({"indices", FX_ROLE_ARRAY}, {"updates"}, {"shape", FX_ROLE_NUMBERS})},
     scatter_nd},
    {{"ragged_to_padded", "Rows that lie one after another, as a batch in which each is padded or cut to one length.",
      FX_FORMALS({"values"}, {"lengths", FX_ROLE_ARRAY}, {"maxlen", FX_ROLE_NUMBERS, "None"},
                 {"fill", FX_ROLE_NUMBERS, "0", true})},
     ragged_to_padded},
    {{"padded_to_ragged", "The rows of a padded batch without their padding, one after another.",
      FX_FORMALS({"padded"}, {"lengths", FX_ROLE_ARRAY}, {"total_length", FX_ROLE_NUMBERS, "None"},
                 {"fill", FX_ROLE_NUMBERS, "0", true})},
     padded_to_ragged},
    {{0}},
};
