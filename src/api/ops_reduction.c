/* Public reductions, along axes. */
#include "api/op_table.h"
#include "ops/order.h"

/* A variant is an fx_reduction or one of these. */
enum { MEAN = FX_REDUCTION_COUNT, ARGMIN, ARGMAX };

static fx_value *reduce(fx_builder *b, const fx_arguments *a) {
    fx_axes axes = fx_axes_setting(b, a, 1);
    bool keep = fx_setting(b, a, 2, false);
    const int kind = a->row->variant;
    fx_value *x = a->in[0];
    if (x->dtype == FX_BOOL && (kind == FX_SUM || kind == MEAN))
        x = op_cast(b, x, kind == MEAN ? FX_FLOAT64 : FX_INT64);
    return kind == MEAN ? op_mean(b, x, axes, keep) : op_reduce(b, kind, x, axes, keep);
}

static fx_value *reduce_booleans(fx_builder *b, const fx_arguments *a) {
    fx_expect_dtype(b, a->in[0], FX_BOOL);
    return reduce(b, a);
}

static fx_value *position(fx_builder *b, const fx_arguments *a) {
    return op_extreme_position(b, a->in[0], fx_setting(b, a, 1, 0), a->row->variant == ARGMAX);
}

static const fx_formal along_axes[] = {
    {"input_tensor"}, {"axis", FX_ROLE_SETTING, "None"}, {"keepdims", FX_ROLE_SETTING, "False"}, {0}};
static const fx_formal along_axis[] = {{"input"}, {"axis", FX_ROLE_SETTING, "0"}, {0}};

const fx_op_row fx_reduction_rows[] = {
    {{"reduce_sum", "The sum along some axes, or all. That of booleans is int64.", along_axes}, reduce, FX_SUM},
    {{"reduce_prod", "The product along some axes, or all.", along_axes}, reduce, FX_PRODUCT},
    {{"reduce_min", "The least along some axes, or all. NaN wins.", along_axes}, reduce, FX_MIN},
    {{"reduce_max", "The greatest along some axes, or all. NaN wins.", along_axes}, reduce, FX_MAX},
    {{"reduce_mean",
      "The mean along some axes, or all. That of integers is truncated, and that of booleans is float64.", along_axes},
     reduce,
     MEAN},
    {{"reduce_all", "Whether every boolean along some axes is true.", along_axes}, reduce_booleans, FX_MIN},
    {{"reduce_any", "Whether any boolean along some axes is true.", along_axes}, reduce_booleans, FX_MAX},
    {{"argmin", "The first position of the least along an axis, as int64.", along_axis}, position, ARGMIN},
    {{"argmax", "The first position of the greatest along an axis, as int64.", along_axis}, position, ARGMAX},
    {{0}},
};
