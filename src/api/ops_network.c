/* Public ops that networks are made of. */
#include "api/op_table.h"
#include "ops/layers.h"
#include "ops/product.h"
#include "ops/random.h"
#include "ops/window.h"

static fx_value *matmul(fx_builder *b, const fx_arguments *a) {
    return op_matmul(b, a->in[0], a->in[1], fx_setting(b, a, 2, false), fx_setting(b, a, 3, false));
}

static fx_value *softmax(fx_builder *b, const fx_arguments *a) {
    int64_t axis = fx_setting(b, a, 1, -1);
    return fx_move_axis(b, op_softmax(b, fx_move_axis(b, a->in[0], axis, -1), a->row->variant), -1, axis);
}

/* A setting with one amount for all the spatial axes, or one for each. It is 1 if it is left out. */
static void read_amounts(fx_builder *b, const fx_arguments *a, int index, int axes, int64_t *amounts) {
    fx_axes given = a->in[index] ? fx_axes_setting(b, a, index) : fx_one_axis(1);
    if (given.count != 1 && given.count != axes)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "its %s must have 1 or %d elements, not %d",
                      a->row->definition.parameters[index].name, axes, (int)given.count);
    for (int axis = 0; axis < axes; axis++)
        amounts[axis] = given.at[given.count > 1 ? axis : 0];
}

enum { CONVOLUTION, MAX_POOL, MEAN_POOL };

static fx_value *slide(fx_builder *b, const fx_arguments *a) {
    int axes = fx_rank(b, a->in[0]) - 2;
    const char *padding = fx_text_setting(b, a, 3, "VALID");
    fx_sliding sliding = {axes, strcmp(padding, "SAME") != 0 ? FX_PADDING_EXPLICIT : FX_PADDING_SAME};
    if (axes < 1 || axes > FX_WINDOW_AXES)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "its input must have a rank from 3 to %d, not %d", FX_WINDOW_AXES + 2,
                      axes + 2);
    if (sliding.padding != FX_PADDING_SAME && strcmp(padding, "VALID") != 0)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "its padding must be 'VALID' or 'SAME', not '%s'", padding);
    read_amounts(b, a, 2, axes, sliding.strides);
    read_amounts(b, a, 4, axes, sliding.dilations);
    if (a->row->variant == CONVOLUTION)
        return op_convolution(b, a->in[0], a->in[1], &sliding);
    read_amounts(b, a, 1, axes, sliding.taps);
    return (a->row->variant == MAX_POOL ? op_max_pool : op_mean_pool)(b, a->in[0], &sliding);
}

static fx_value *uniform(fx_builder *b, const fx_arguments *a) {
    fx_dtype dtype = fx_dtype_setting(b, a, 4, FX_FLOAT32);
    fx_random source = op_seed_random(b, a->in[1]);
    fx_value *low = a->in[2] ? op_cast(b, a->in[2], dtype) : fx_scalar(b, dtype, 0);
    fx_value *high = a->in[3] ? op_cast(b, a->in[3], dtype) : fx_scalar(b, dtype, 1);
    if (fx_is_integer(dtype))
        return op_uniform_integers(b, source, a->in[0], low, high);
    return op_add(b, op_mul(b, op_uniform(b, source, a->in[0], dtype), op_sub(b, high, low)), low);
}

static fx_value *normal(fx_builder *b, const fx_arguments *a) {
    fx_dtype dtype = fx_dtype_setting(b, a, 4, FX_FLOAT32);
    fx_value *x = op_normal(b, op_seed_random(b, a->in[1]), a->in[0], dtype);
    x = a->in[3] ? op_mul(b, x, op_cast(b, a->in[3], dtype)) : x;
    return a->in[2] ? op_add(b, x, op_cast(b, a->in[2], dtype)) : x;
}

static const fx_formal logits[] = {{"logits"}, {"axis", FX_ROLE_SETTING, "-1"}, {0}};
static const fx_formal pooled[] = {
    {"input"}, {"ksize", FX_ROLE_SETTING}, {"strides", FX_ROLE_SETTING}, {"padding", FX_ROLE_SETTING, "'VALID'"}, {0}};

const fx_op_row fx_network_rows[] = {
    {{"matmul", "The product of the matrices in the last two axes. Leading axes broadcast.",
      FX_FORMALS({"a"}, {"b"}, {"transpose_a", FX_ROLE_SETTING, "False", true},
                 {"transpose_b", FX_ROLE_SETTING, "False", true})},
     matmul},
    {{"softmax", "Exponentials that sum to 1 along an axis.", logits}, softmax, false},
    {{"log_softmax", "The logarithm of the softmax.", logits}, softmax, true},
    {{"conv", "Convolves [batch, 1 to 3 axes, channels] with filters of [axes, channels, outputs].",
      FX_FORMALS({"input"}, {"filters"}, {"strides", FX_ROLE_SETTING, "1"}, {"padding", FX_ROLE_SETTING, "'VALID'"},
                 {"dilations", FX_ROLE_SETTING, "1", true})},
     slide,
     CONVOLUTION},
    {{"max_pool", "The greatest in each window of [batch, 1 to 3 axes, channels].", pooled}, slide, MAX_POOL},
    {{"avg_pool", "The mean of each window of [batch, 1 to 3 axes, channels].", pooled}, slide, MEAN_POOL},
    {{"stateless_uniform", "TensorFlow's uniform numbers in [minval, maxval) for a seed of two integers.",
      FX_FORMALS({"shape", FX_ROLE_NUMBERS}, {"seed", FX_ROLE_NUMBERS}, {"minval", FX_ROLE_NUMBERS, "0", true},
                 {"maxval", FX_ROLE_NUMBERS, "1", true}, {"dtype", FX_ROLE_SETTING, "'float32'", true})},
     uniform},
    {{"stateless_normal", "TensorFlow's normal numbers for a seed of two integers.",
      FX_FORMALS({"shape", FX_ROLE_NUMBERS}, {"seed", FX_ROLE_NUMBERS}, {"mean", FX_ROLE_NUMBERS, "0", true},
                 {"stddev", FX_ROLE_NUMBERS, "1", true}, {"dtype", FX_ROLE_SETTING, "'float32'", true})},
     normal},
    {{0}},
};
