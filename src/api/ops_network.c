/* Public ops that networks are made of. */
#include <math.h>

#include "api/op_table.h"
#include "ops/layers.h"
#include "ops/norm.h"
#include "ops/product.h"
#include "ops/random.h"
#include "ops/window.h"

/* As in NumPy, a vector is a row on the left and a column on the right, and transposing it changes nothing. */
static fx_value *matmul(fx_builder *b, const fx_arguments *a) {
    fx_value *x = a->in[0], *y = a->in[1];
    const bool row = x->shape.rank == 1, column = y->shape.rank == 1;
    fx_value *product = op_matmul(b, row ? op_expand_dims(b, x, 0) : x, column ? op_expand_dims(b, y, 1) : y,
                                  fx_setting(b, a, 2, false) && !row, fx_setting(b, a, 3, false) && !column);
    product = row ? op_squeeze(b, product, fx_one_axis(-2)) : product;
    return column ? op_squeeze(b, product, fx_one_axis(-1)) : product;
}

static fx_value *einsum(fx_builder *b, const fx_arguments *a) {
    return op_numpy_einsum(b, fx_text_setting(b, a, 1, ""), a->count, a->operands);
}

enum { NORM_ORDER = 1, NORM_AXIS, NORM_KEEP };

static double numeric_order(fx_builder *b, const fx_arguments *a) {
    const fx_tensor *given = fx_known(b, a->in[NORM_ORDER], "ord");
    double order = NAN;
    if (given->count == 1 && (fx_is_float(given->dtype) || fx_is_integer(given->dtype)))
        fx_convert_element(b, &order, FX_FLOAT64, given->data, given->dtype);
    if (isnan(order))
        fx_build_fail(b, FX_INVALID_ARGUMENT, "its ord must be a number, or for a matrix 'fro'");
    return order;
}

static fx_value *matrix_norm(fx_builder *b, const fx_arguments *a, fx_value *x, fx_axes axes, bool keep) {
    const int rows = fx_axis(b, axes.at[0], fx_rank(b, x)), columns = fx_axis(b, axes.at[1], x->shape.rank);
    if (rows == columns)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "it is given axis %d twice", rows);
    const bool named = !a->in[NORM_ORDER] || a->in[NORM_ORDER]->dtype == FX_STRING;
    const char *name = named ? fx_text_setting(b, a, NORM_ORDER, "fro") : "";
    if (!strcmp(name, "fro") || !strcmp(name, "f"))
        return op_vector_norm(b, x, 2, axes, keep);
    const double order = named ? 0 : numeric_order(b, a);
    if (fabs(order) == 1 || isinf(order))
        return op_extreme_sum(b, x, order > 0, isinf(order) ? columns : rows, isinf(order) ? rows : columns, keep);
    const bool singular = fabs(order) == 2 || !strcmp(name, "nuc");
    fx_build_fail(b, singular ? FX_UNSUPPORTED : FX_INVALID_ARGUMENT,
                  "the matrix norm of ord %s %s. It takes 'fro', 1, -1, inf and -inf",
                  named ? fx_arena_format(b->arena, "'%s'", name) : fx_arena_format(b->arena, "%g", order),
                  singular ? "needs singular values, which it cannot find" : "does not exist");
}

static fx_value *norm(fx_builder *b, const fx_arguments *a) {
    fx_value *x = a->in[0];
    x = fx_is_integer(x->dtype) || x->dtype == FX_BOOL ? op_cast(b, x, FX_FLOAT64) : x;
    const bool keep = fx_setting(b, a, NORM_KEEP, false);
    fx_axes axes = fx_axes_setting(b, a, NORM_AXIS);
    if (axes.count == FX_EVERY_AXIS && a->in[NORM_ORDER])
        axes = (fx_axes){fx_rank(b, x), {0, 1}};
    if (axes.count == 2)
        return matrix_norm(b, a, x, axes, keep);
    if (axes.count != 1 && axes.count != FX_EVERY_AXIS)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "it goes along one axis or two, not %d", (int)axes.count);
    return op_vector_norm(b, x, a->in[NORM_ORDER] ? numeric_order(b, a) : 2, axes, keep);
}

static fx_value *logsumexp(fx_builder *b, const fx_arguments *a) {
    return op_logsumexp(b, fx_as_real(b, a->in[0]), fx_axes_setting(b, a, 1), fx_setting(b, a, 2, false));
}

static fx_value *layer_norm(fx_builder *b, const fx_arguments *a) {
    const fx_layer_norm layer = {.axes = a->in[3] ? fx_axes_setting(b, a, 3) : fx_one_axis(-1),
                                 .scale = a->in[1],
                                 .offset = a->in[2],
                                 .epsilon = a->in[4] ? a->in[4] : fx_scalar(b, FX_FLOAT64, 1e-5)};
    return op_layer_norm(b, a->in[0], &layer);
}

static fx_value *rms_norm(fx_builder *b, const fx_arguments *a) {
    const fx_layer_norm layer = {.axes = a->in[2] ? fx_axes_setting(b, a, 2) : fx_one_axis(-1),
                                 .scale = a->in[1],
                                 .epsilon = a->in[3] ? a->in[3] : fx_scalar(b, FX_FLOAT64, 1e-6),
                                 .by_squares = true};
    return op_layer_norm(b, a->in[0], &layer);
}

static fx_value *attention(fx_builder *b, const fx_arguments *a) {
    const fx_attending layer = {.query = a->in[0],
                                .key = a->in[1],
                                .value = a->in[2],
                                .bias = a->in[3],
                                .mask = a->in[4],
                                .scale = a->in[5],
                                .is_causal = fx_setting(b, a, 6, false)};
    return op_attention(b, &layer);
}

static fx_value *cross_entropy(fx_builder *b, const fx_arguments *a) {
    const int64_t axis = fx_setting(b, a, 2, -1);
    fx_value *labels = fx_rank(b, a->in[1]) == fx_rank(b, a->in[0]) ? fx_move_axis(b, a->in[1], axis, -1) : a->in[1];
    return op_cross_entropy(b, fx_move_axis(b, a->in[0], axis, -1), labels);
}

static fx_value *dropout(fx_builder *b, const fx_arguments *a) {
    return op_dropout(b, a->in[0], a->in[1], op_seed_random(b, a->in[2]));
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
    {{"matmul", "The product of the matrices in the last two axes, or of vectors. Leading axes broadcast.",
      FX_FORMALS({"a"}, {"b"}, {"transpose_a", FX_ROLE_SETTING, "False", true},
                 {"transpose_b", FX_ROLE_SETTING, "False", true})},
     matmul},
    {{"einsum", "Sums of products over the axes that NumPy's subscripts name.",
      FX_FORMALS({"operands", FX_ROLE_OPERANDS}, {"subscripts", FX_ROLE_SETTING})},
     einsum},
    {{"norm", "NumPy's norm of vectors along one axis, or of matrices along two. Integers become float64.",
      FX_FORMALS({"x"}, {"ord", FX_ROLE_SETTING, "None"}, {"axis", FX_ROLE_SETTING, "None"},
                 {"keepdims", FX_ROLE_SETTING, "False"})},
     norm},
    {{"reduce_logsumexp", "The logarithm of the sum of exponentials along some axes, or all; -inf if there are none.",
      FX_FORMALS({"input_tensor"}, {"axis", FX_ROLE_SETTING, "None"}, {"keepdims", FX_ROLE_SETTING, "False"})},
     logsumexp},
    {{"softmax", "Exponentials that sum to 1 along an axis.", logits}, softmax, false},
    {{"log_softmax", "The logarithm of the softmax.", logits}, softmax, true},
    {{"cross_entropy", "The loss of each row of logits, against an integer label or a row of probabilities.",
      FX_FORMALS({"logits"}, {"labels", FX_ROLE_ARRAY}, {"axis", FX_ROLE_SETTING, "-1"})},
     cross_entropy},
    {{"layer_norm", "The input with a mean of 0 and a variance of 1 along some axes, times scale, plus offset.",
      FX_FORMALS({"input"}, {"scale", FX_ROLE_OPERAND, "None"}, {"offset", FX_ROLE_OPERAND, "None"},
                 {"axis", FX_ROLE_SETTING, "-1"}, {"epsilon", FX_ROLE_NUMBERS, "1e-05", true})},
     layer_norm},
    {{"rms_norm", "The input over the root of the mean of its squares along some axes, times scale.",
      FX_FORMALS({"input"}, {"scale", FX_ROLE_OPERAND, "None"}, {"axis", FX_ROLE_SETTING, "-1"},
                 {"epsilon", FX_ROLE_NUMBERS, "1e-06", true})},
     rms_norm},
    {{"attention", "Scaled dot-product attention on [batch, time, heads, width]. Heads may share keys and values.",
      FX_FORMALS({"query"}, {"key"}, {"value"}, {"bias", FX_ROLE_ARRAY, "None"}, {"mask", FX_ROLE_ARRAY, "None"},
                 {"scale", FX_ROLE_NUMBERS, "None", true}, {"is_causal", FX_ROLE_SETTING, "False", true})},
     attention},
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
    {{"dropout", "Zeroes each element with the probability rate, for a seed of two integers, and divides by 1 - rate.",
      FX_FORMALS({"input"}, {"rate", FX_ROLE_NUMBERS}, {"seed", FX_ROLE_NUMBERS})},
     dropout},
    {{0}},
};
