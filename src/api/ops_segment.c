/* Public reductions into segments. */
#include "api/op_table.h"
#include "ops/ragged.h"
#include "ops/segment_statistics.h"

/* A variant is an fx_reduction or one of these, perhaps with UNSORTED added. */
enum {
    MEAN = FX_REDUCTION_COUNT,
    ROOT_MEAN,
    ARGMIN,
    ARGMAX,
    SOFTMAX,
    LOGSUMEXP,
    VARIANCE,
    DEVIATION,
    SIZE,
    FIRST,
    LAST
};
enum { UNSORTED = 16 };

/* The parameters that all have in the same place. */
enum { DATA, IDS, COUNT, INDICES, WEIGHTS, AXIS };

/* Of one of the others. An op that lacks it gets the place past its last, where no argument is. */
static int place_of(const fx_arguments *a, const char *name) {
    const fx_formal *formals = a->row->definition.parameters;
    int place = AXIS;
    while (formals[place].name && strcmp(formals[place].name, name) != 0)
        place++;
    return place;
}

/* ---- Checks, made on the arrays as they were given, so that errors show the caller's own shapes. ---- */

/* A rank that is not known passes. */
static void expect_rank(fx_builder *b, const fx_value *x, const char *name, int least, int most) {
    if (!x || x->shape.rank < 0 || (x->shape.rank >= least && x->shape.rank <= most))
        return;
    fx_build_fail(b, FX_INVALID_ARGUMENT, "%s must have rank %s, not %d", name,
                  least == most         ? fx_arena_format(b->arena, "%d", least)
                  : most == FX_MAX_RANK ? fx_arena_format(b->arena, "%d or more", least)
                                        : fx_arena_format(b->arena, "%d to %d", least, most),
                  x->shape.rank);
}

static fx_value *fitted_to_ids(fx_builder *b, fx_value *x, const char *name, int axis, fx_value *ids,
                               const char *ids_name) {
    for (int i = 0; i < ids->shape.rank; i++)
        x = op_ensure_match(b, x, name, axis + i, op_size(b, ids, i), ids_name);
    return x;
}

static void check_shapes(fx_builder *b, fx_segments *s, int axis, bool from_splits) {
    const fx_value *const arrays[] = {s->data, s->ids, s->indices, s->weights};
    for (size_t i = 0; i < FX_COUNT(arrays); i++)
        if (arrays[i] && arrays[i]->shape.rank < 0)
            return;
    const int id_axes = s->ids->shape.rank, taken = s->indices ? 1 : id_axes, row_axes = s->data->shape.rank - taken;
    expect_rank(b, s->data, "data", taken, FX_MAX_RANK);
    expect_rank(b, s->indices, "indices", id_axes, id_axes);
    expect_rank(b, s->weights, "weights", id_axes, id_axes + row_axes);
    if (!from_splits && s->indices)
        s->indices = fitted_to_ids(b, s->indices, "indices", 0, s->ids, "segment_ids");
    else if (!from_splits)
        s->data = fitted_to_ids(b, s->data, "data", axis, s->ids, "segment_ids");
    if (!s->weights)
        return;
    s->weights = fitted_to_ids(b, s->weights, "weights", 0, s->ids, from_splits ? "the number of rows" : "segment_ids");
    for (int head = 0; id_axes + head < s->weights->shape.rank; head++) {
        const int own = head < axis ? head : head + taken;
        s->weights = op_ensure_match(b, s->weights, "weights", id_axes + head, op_size(b, s->data, own),
                                     fx_arena_format(b->arena, "axis %d of data", own));
    }
}

static fx_value *checked_splits(fx_builder *b, fx_value *splits, fx_value *count) {
    expect_rank(b, splits, "row_splits", 1, 1);
    if (splits->shape.rank == 1 && splits->shape.dims[0] == 0)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "the row splits are empty");
    splits = op_index(b, splits);
    return count ? op_ensure_match(b, splits, "row_splits", 0, op_add(b, op_int64(b, count), fx_integer(b, 1)),
                                   "num_segments + 1")
                 : splits;
}

/* ---- The ops ---- */

static fx_dtype working_dtype(fx_builder *b, int variant, fx_value *data) {
    const int kind = variant % UNSORTED;
    const bool mean = kind == MEAN || kind == ROOT_MEAN, boolean = data->dtype == FX_BOOL;
    if (kind == VARIANCE || kind == DEVIATION)
        return boolean || fx_is_integer(data->dtype) ? FX_FLOAT64 : data->dtype;
    if (boolean)
        return mean ? FX_FLOAT64 : kind == FX_SUM ? FX_INT64 : FX_BOOL;
    return mean && variant >= UNSORTED ? fx_as_real(b, data)->dtype : data->dtype;
}

static fx_value *reduce(fx_builder *b, const fx_arguments *a, fx_segments s) {
    const int kind = a->row->variant % UNSORTED;
    switch (kind) {
    case MEAN:
    case ROOT_MEAN: s.scaling = kind == MEAN ? FX_BY_COUNT : FX_BY_ROOT_OF_COUNT; return op_segment_reduce(b, s);
    case ARGMIN:
    case ARGMAX: s.reduction = kind == ARGMIN ? FX_MIN : FX_MAX; return op_segment_position(b, s);
    case FIRST:
    case LAST: s.reduction = kind == FIRST ? FX_MIN : FX_MAX; return op_segment_end(b, s);
    case SOFTMAX: return op_segment_softmax(b, s);
    case LOGSUMEXP: return op_segment_logsumexp(b, s);
    case SIZE: return op_segment_count(b, s);
    case VARIANCE:
    case DEVIATION: {
        const int64_t ddof = fx_setting(b, a, place_of(a, "ddof"), 0);
        if (ddof < 0)
            fx_build_fail(b, FX_INVALID_ARGUMENT, "ddof must not be negative");
        return op_segment_variance(b, s, ddof, kind == DEVIATION);
    }
    default: s.reduction = kind; return op_segment_reduce(b, s);
    }
}

static fx_value *reduce_without_nans(fx_builder *b, const fx_arguments *a, fx_segments s) {
    const int kind = a->row->variant % UNSORTED;
    if (kind == FX_SUM && !s.fill)
        return reduce(b, a, op_segments_with_zeros_for_nans(b, s));
    const fx_element_segments flat = op_segments_without_nans(b, s);
    fx_value *result = reduce(b, a, flat.segments);
    if (kind == ARGMIN || kind == ARGMAX)
        result = op_binary(b, FX_FLOOR_DIV, result, op_maximum(b, flat.width, fx_integer(b, 1)));
    return kind == SOFTMAX ? result : op_reshape(b, result, FX_VALUES(flat.shape));
}

static fx_value *segment(fx_builder *b, const fx_arguments *a) {
    fx_value *splits = a->in[place_of(a, "row_splits")];
    fx_segments s = {.data = a->in[DATA],
                     .ids = a->in[IDS],
                     .count = a->in[COUNT],
                     .indices = a->in[INDICES],
                     .weights = a->in[WEIGHTS],
                     .fill = a->in[place_of(a, "fill")],
                     .as_sorted = a->row->variant < UNSORTED};
    if (!s.ids == !splits)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "%s",
                      splits ? "it takes segment_ids or row_splits, and is given both"
                             : "its 'segment_ids' is missing: give that or row_splits");
    if (!s.as_sorted && !s.count && !splits)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "its 'num_segments' is missing");
    expect_rank(b, s.count, "num_segments", 0, 0);
    expect_rank(b, s.fill, "fill", 0, 0);
    const int64_t given_axis = fx_setting(b, a, AXIS, 0);
    const int axis = given_axis ? fx_axis(b, given_axis, fx_rank(b, s.data)) : 0;
    if (splits) {
        splits = checked_splits(b, splits, s.count);
        expect_rank(b, s.data, "data", 1, FX_MAX_RANK);
        expect_rank(b, s.indices, "with row_splits, indices", 1, 1);
        s.ids = op_ids_of_splits(b, splits, s.indices ? op_size(b, s.indices, 0) : op_size(b, s.data, axis));
        s.count = op_sub(b, op_size(b, splits, 0), fx_integer(b, 1));
    }
    if (axis && fx_rank(b, s.ids) != 1)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "along an axis other than 0, segment_ids must be a vector");

    const fx_dtype dtype = working_dtype(b, a->row->variant, s.data);
    if (s.fill && fx_is_integer(dtype) && !fx_is_integer(s.fill->dtype))
        fx_build_fail(b, FX_INVALID_ARGUMENT, "the fill of %s data must be an integer", fx_dtype_name(s.data->dtype));
    const bool skip = fx_setting(b, a, place_of(a, "skipna"), false) && fx_is_float(fx_part_dtype(dtype));
    /* A reduction that is one primitive on the caller's own arrays checks them itself. */
    if (axis || splits || skip || a->row->variant % UNSORTED > ROOT_MEAN)
        check_shapes(b, &s, axis, splits);
    s.data = fx_move_axis(b, op_cast(b, s.data, dtype), axis, 0);
    s.weights = s.weights ? op_cast(b, s.weights, dtype) : NULL;
    return fx_move_axis(b, skip ? reduce_without_nans(b, a, s) : reduce(b, a, s), 0, axis);
}

/* It needs no data, so the ids may come first: segment_count(ids) and segment_count(ids, num_segments). */
static fx_value *count(fx_builder *b, const fx_arguments *a) {
    fx_value *data = a->in[DATA], *ids = a->in[IDS], *segments = a->in[COUNT],
             *splits = a->in[place_of(a, "row_splits")];
    if (data && !splits && fx_is_integer(data->dtype) && (!ids || (ids->shape.rank == 0 && !segments))) {
        segments = ids ? ids : segments;
        ids = data;
        data = NULL;
    }
    if (data || !ids == !splits)
        return segment(b, a);
    if (a->in[INDICES] || a->in[WEIGHTS] || fx_setting(b, a, AXIS, 0))
        fx_build_fail(b, FX_INVALID_ARGUMENT, "with no data, it takes no indices, weights or axis");
    expect_rank(b, segments, "num_segments", 0, 0);
    if (ids)
        return op_segment_count(b, (fx_segments){.ids = ids, .count = segments});
    splits = checked_splits(b, splits, segments);
    fx_value *lengths = op_lengths_of_splits(b, splits, op_longest(b, op_int64(b, splits)));
    return op_ensure_size(b, lengths, 0, op_sub(b, op_size(b, splits, 0), fx_integer(b, 1)));
}

#define AFTER_DATA                                                                                                     \
    {"segment_ids", FX_ROLE_ARRAY, "None"}, {"num_segments", FX_ROLE_NUMBERS, "None"},                                 \
        {"indices", FX_ROLE_ARRAY, "None", true}, {"weights", FX_ROLE_OPERAND, "None", true}, {                        \
        "axis", FX_ROLE_SETTING, "0", true                                                                             \
    }
#define FILL                                                                                                           \
    { "fill", FX_ROLE_NUMBERS, "None", true }
#define AFTER_FILL                                                                                                     \
    {"row_splits", FX_ROLE_ARRAY, "None", true}, {                                                                     \
        "skipna", FX_ROLE_SETTING, "False", true                                                                       \
    }

static const fx_formal filled[] = {{"data"}, AFTER_DATA, FILL, AFTER_FILL, {0}};
static const fx_formal unfilled[] = {{"data"}, AFTER_DATA, AFTER_FILL, {0}};
static const fx_formal with_ddof[] = {{"data"}, AFTER_DATA, FILL, AFTER_FILL, {"ddof", FX_ROLE_SETTING, "0", true},
                                      {0}};
static const fx_formal optional_data[] = {{"data", FX_ROLE_OPERAND, "None"}, AFTER_DATA, AFTER_FILL, {0}};

const fx_op_row fx_segment_rows[] = {
    {{"unsorted_segment_sum", "The sum of the rows with each id; 0 if none.", filled}, segment, UNSORTED + FX_SUM},
    {{"unsorted_segment_prod", "The product of the rows with each id; 1 if none.", filled},
     segment,
     UNSORTED + FX_PRODUCT},
    {{"unsorted_segment_min", "The least of the rows with each id, and of the highest finite value.", filled},
     segment,
     UNSORTED + FX_MIN},
    {{"unsorted_segment_max", "The greatest of the rows with each id, and of the lowest finite value.", filled},
     segment,
     UNSORTED + FX_MAX},
    {{"unsorted_segment_mean", "The mean of the rows with each id; 0 if none. Integers become floats.", filled},
     segment,
     UNSORTED + MEAN},
    {{"unsorted_segment_sqrt_n", "The sum of the rows with each id, over the root of their number.", filled},
     segment,
     UNSORTED + ROOT_MEAN},
    {{"segment_sum", "The sum of the rows with each id; 0 if none.", filled}, segment, FX_SUM},
    {{"segment_prod", "The product of the rows with each id; 1 if none.", filled}, segment, FX_PRODUCT},
    {{"segment_min", "The least of the rows with each id; 0 if none.", filled}, segment, FX_MIN},
    {{"segment_max", "The greatest of the rows with each id; 0 if none.", filled}, segment, FX_MAX},
    {{"segment_mean", "The mean of the rows with each id; 0 if none. That of integers is truncated.", filled},
     segment,
     MEAN},
    {{"segment_argmin", "The first position of each segment's least, as int64; -1 if none.", unfilled},
     segment,
     ARGMIN},
    {{"segment_argmax", "The first position of each segment's greatest, as int64; -1 if none.", unfilled},
     segment,
     ARGMAX},
    {{"segment_softmax", "Each row's share of the exponentials of its segment; 0 for a negative id.", unfilled},
     segment,
     SOFTMAX},
    {{"segment_logsumexp", "The logarithm of the sum of each segment's exponentials; -inf if none.", filled},
     segment,
     LOGSUMEXP},
    {{"segment_var", "The variance of the rows with each id; 0 if none. Integers become float64.", with_ddof},
     segment,
     VARIANCE},
    {{"segment_std", "The standard deviation of the rows with each id; 0 if none. Integers become float64.", with_ddof},
     segment,
     DEVIATION},
    {{"segment_count", "How many rows have each id, as int64. With no data, the ids may come first.", optional_data},
     count,
     SIZE},
    {{"segment_first", "The first of the rows with each id; 0 if none.", filled}, segment, FIRST},
    {{"segment_last", "The last of the rows with each id; 0 if none.", filled}, segment, LAST},
    {{0}},
};
