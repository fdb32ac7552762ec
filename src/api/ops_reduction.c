/* Public reductions, along axes and into segments. */
#include "api/op_table.h"
#include "ops/order.h"

/* A variant is an fx_reduction or one of these, and for segments perhaps with UNSORTED added. */
enum { MEAN = FX_REDUCTION_COUNT, ROOT_MEAN, ARGMIN, ARGMAX, SOFTMAX, LOGSUMEXP, UNSORTED = 16 };

static fx_value *reduce(fx_builder *b, const fx_arguments *a) {
    fx_axes axes = fx_axes_setting(b, a, 1);
    bool keep = fx_setting(b, a, 2, false);
    return a->row->variant == MEAN ? op_mean(b, a->in[0], axes, keep)
                                   : op_reduce(b, a->row->variant, a->in[0], axes, keep);
}

static fx_value *reduce_booleans(fx_builder *b, const fx_arguments *a) {
    fx_expect_dtype(b, a->in[0], FX_BOOL);
    return reduce(b, a);
}

static fx_value *position(fx_builder *b, const fx_arguments *a) {
    return op_extreme_position(b, a->in[0], fx_setting(b, a, 1, 0), a->row->variant == ARGMAX);
}

static fx_value *reduce_segments(fx_builder *b, int kind, fx_segments segments) {
    switch (kind) {
    case MEAN:
    case ROOT_MEAN:
        segments.scaling = kind == MEAN ? FX_BY_COUNT : FX_BY_ROOT_OF_COUNT;
        segments.data = segments.as_sorted ? segments.data : fx_as_real(b, segments.data);
        return op_segment_reduce(b, segments);
    case ARGMIN:
    case ARGMAX: segments.reduction = kind == ARGMIN ? FX_MIN : FX_MAX; return op_segment_position(b, segments);
    case SOFTMAX: return op_segment_softmax(b, segments);
    case LOGSUMEXP: return op_segment_logsumexp(b, segments);
    default: segments.reduction = kind; return op_segment_reduce(b, segments);
    }
}

enum { DATA, IDS, COUNT, INDICES, WEIGHTS, AXIS, FILL };

static fx_value *segment(fx_builder *b, const fx_arguments *a) {
    int kind = a->row->variant % UNSORTED;
    int64_t axis = fx_setting(b, a, AXIS, 0);
    axis = axis ? fx_axis(b, axis, fx_rank(b, a->in[DATA])) : 0;
    if (axis && fx_rank(b, a->in[IDS]) != 1)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "along an axis other than 0, segment_ids must be a vector");
    if (a->in[FILL] && fx_is_integer(a->in[DATA]->dtype) && !fx_is_integer(a->in[FILL]->dtype) &&
        !(a->row->variant >= UNSORTED + MEAN))
        fx_build_fail(b, FX_INVALID_ARGUMENT, "the fill of %s data must be an integer",
                      fx_dtype_name(a->in[DATA]->dtype));
    fx_segments segments = {.data = fx_move_axis(b, a->in[DATA], axis, 0),
                            .ids = a->in[IDS],
                            .count = a->in[COUNT],
                            .indices = a->in[INDICES],
                            .weights = a->in[WEIGHTS],
                            .fill = a->in[FILL],
                            .as_sorted = a->row->variant < UNSORTED};
    return fx_move_axis(b, reduce_segments(b, kind, segments), 0, axis);
}

static const fx_formal along_axes[] = {
    {"input_tensor"}, {"axis", FX_ROLE_SETTING, "None"}, {"keepdims", FX_ROLE_SETTING, "False"}, {0}};
static const fx_formal along_axis[] = {{"input"}, {"axis", FX_ROLE_SETTING, "0"}, {0}};

#define SEGMENT_FORMALS(count_fallback)                                                                                \
    {"data"}, {"segment_ids", FX_ROLE_ARRAY}, {"num_segments", FX_ROLE_NUMBERS, count_fallback},                       \
        {"indices", FX_ROLE_ARRAY, "None", true}, {"weights", FX_ROLE_OPERAND, "None", true}, {                        \
        "axis", FX_ROLE_SETTING, "0", true                                                                             \
    }

static const fx_formal counted[] = {SEGMENT_FORMALS(NULL), {"fill", FX_ROLE_NUMBERS, "None", true}, {0}};
static const fx_formal filled[] = {SEGMENT_FORMALS("None"), {"fill", FX_ROLE_NUMBERS, "None", true}, {0}};
static const fx_formal unfilled[] = {SEGMENT_FORMALS("None"), {0}};

const fx_op_row fx_reduction_rows[] = {
    {{"reduce_sum", "The sum along some axes, or all.", along_axes}, reduce, FX_SUM},
    {{"reduce_prod", "The product along some axes, or all.", along_axes}, reduce, FX_PRODUCT},
    {{"reduce_min", "The least along some axes, or all. NaN wins.", along_axes}, reduce, FX_MIN},
    {{"reduce_max", "The greatest along some axes, or all. NaN wins.", along_axes}, reduce, FX_MAX},
    {{"reduce_mean", "The mean along some axes, or all. That of integers is truncated.", along_axes}, reduce, MEAN},
    {{"reduce_all", "Whether every boolean along some axes is true.", along_axes}, reduce_booleans, FX_MIN},
    {{"reduce_any", "Whether any boolean along some axes is true.", along_axes}, reduce_booleans, FX_MAX},
    {{"argmin", "The first position of the least along an axis, as int64.", along_axis}, position, ARGMIN},
    {{"argmax", "The first position of the greatest along an axis, as int64.", along_axis}, position, ARGMAX},
    {{"unsorted_segment_sum", "The sum of the rows with each id; 0 if none.", counted}, segment, UNSORTED + FX_SUM},
    {{"unsorted_segment_prod", "The product of the rows with each id; 1 if none.", counted},
     segment,
     UNSORTED + FX_PRODUCT},
    {{"unsorted_segment_min", "The least of the rows with each id, and of the highest finite value.", counted},
     segment,
     UNSORTED + FX_MIN},
    {{"unsorted_segment_max", "The greatest of the rows with each id, and of the lowest finite value.", counted},
     segment,
     UNSORTED + FX_MAX},
    {{"unsorted_segment_mean", "The mean of the rows with each id; 0 if none. Integers become floats.", counted},
     segment,
     UNSORTED + MEAN},
    {{"unsorted_segment_sqrt_n", "The sum of the rows with each id, over the root of their number.", counted},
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
    {{0}},
};
