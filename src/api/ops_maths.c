/* Public ops that work element by element. */
#include "api/op_table.h"
#include "ops/gradient/backward.h"
#include "ops/layers.h"

static fx_value *map(fx_builder *b, const fx_arguments *a) {
    return op_map(b, a->row->variant, fx_function_arity(a->row->variant), a->in);
}

static fx_value *swapped(fx_builder *b, const fx_arguments *a) {
    return op_binary(b, a->row->variant, a->in[1], a->in[0]);
}

static fx_value *logical(fx_builder *b, const fx_arguments *a) {
    fx_expect_dtype(b, a->in[0], FX_BOOL);
    return map(b, a);
}

/* As in NumPy, the sum of booleans is their "or", and their product is their "and". */
static fx_value *add_or_multiply(fx_builder *b, const fx_arguments *a) {
    return a->in[0]->dtype == FX_BOOL ? op_map(b, a->row->variant == FX_ADD ? FX_MAXIMUM : FX_MINIMUM, 2, a->in)
                                      : map(b, a);
}

static fx_value *rounding(fx_builder *b, const fx_arguments *a) {
    return fx_is_integer(a->in[0]->dtype) ? a->in[0] : map(b, a);
}

static fx_value *absolute(fx_builder *b, const fx_arguments *a) {
    fx_value *x = a->in[0];
    return fx_is_complex(x->dtype) ? op_binary(b, FX_HYPOT, op_real(b, x), op_imaginary(b, x)) : map(b, a);
}

static fx_value *divide(fx_builder *b, const fx_arguments *a) {
    return op_div(b, fx_as_real(b, a->in[0]), fx_as_real(b, a->in[1]));
}

static fx_value *square(fx_builder *b, const fx_arguments *a) {
    return op_mul(b, a->in[0], a->in[0]);
}

static fx_value *cast(fx_builder *b, const fx_arguments *a) {
    return op_cast(b, a->in[0], fx_dtype_setting(b, a, 1, FX_UNKNOWN_DTYPE));
}

static fx_value *stop_gradient(fx_builder *b, const fx_arguments *a) {
    return op_stop_gradient(b, a->in[0]);
}

/* A bound has two names, as in NumPy. x comes first, so that it takes the gradient of a tie. */
static fx_value *bounded(fx_builder *b, const fx_arguments *a, fx_function function, fx_value *x, int name, int alias) {
    const fx_formal *formals = a->row->definition.parameters;
    if (a->in[name] && a->in[alias])
        fx_build_fail(b, FX_INVALID_ARGUMENT, "it is given both '%s' and '%s'", formals[name].name,
                      formals[alias].name);
    fx_value *bound = a->in[name] ? a->in[name] : a->in[alias];
    return bound ? op_binary(b, function, x, bound) : x;
}

static fx_value *clip(fx_builder *b, const fx_arguments *a) {
    enum { ARRAY, A_MIN, A_MAX, MIN, MAX };
    return bounded(b, a, FX_MINIMUM, bounded(b, a, FX_MAXIMUM, a->in[ARRAY], A_MIN, MIN), A_MAX, MAX);
}

static fx_value *is_nan(fx_builder *b, const fx_arguments *a) {
    if (!fx_is_numeric(a->in[0]->dtype))
        fx_refuse_dtype(b, a->in[0]->dtype);
    return op_binary(b, FX_NOT_EQUAL, a->in[0], a->in[0]);
}

static fx_value *angle(fx_builder *b, const fx_arguments *a) {
    return op_binary(b, FX_ATAN2, fx_as_real(b, a->in[0]), fx_as_real(b, a->in[1]));
}

enum { ELU, GELU, SILU, SOFTPLUS, LEAKY_RELU };

static fx_value *activation(fx_builder *b, const fx_arguments *a) {
    static fx_value *(*const functions[])(fx_builder *, fx_value *) = {
        [ELU] = op_elu, [GELU] = op_gelu, [SILU] = op_silu, [SOFTPLUS] = op_softplus};
    if (!fx_is_float(a->in[0]->dtype))
        fx_refuse_dtype(b, a->in[0]->dtype);
    if (a->row->variant == GELU && fx_setting(b, a, 1, false))
        return op_gelu_by_tanh(b, a->in[0]);
    if (a->row->variant != LEAKY_RELU)
        return functions[a->row->variant](b, a->in[0]);
    fx_value *x = op_widen(b, a->in[0]);
    return op_cast(b, op_leaky_relu(b, x, a->in[1] ? a->in[1] : op_like(b, x, 0.2)), a->in[0]->dtype);
}

static const fx_formal x[] = {{"x"}, {0}}, x_y[] = {{"x"}, {"y"}, {0}}, features[] = {{"features"}, {0}};

const fx_op_row fx_maths_rows[] = {
    {{"add", "The sum.", x_y}, add_or_multiply, FX_ADD},
    {{"subtract", "The difference.", x_y}, map, FX_SUB},
    {{"multiply", "The product.", x_y}, add_or_multiply, FX_MUL},
    {{"divide", "The quotient. Integers become floats.", x_y}, divide},
    {{"floordiv", "The quotient, rounded down.", x_y}, map, FX_FLOOR_DIV},
    {{"floormod", "The remainder, with the sign of y.", x_y}, map, FX_FLOOR_MOD},
    {{"pow", "x to the power y.", x_y}, map, FX_POW},
    {{"maximum", "The greater, or NaN if either is.", x_y}, map, FX_MAXIMUM},
    {{"minimum", "The lesser, or NaN if either is.", x_y}, map, FX_MINIMUM},
    {{"clip", "The nearest values within the bounds. NaN stays, and the upper bound wins if they cross.",
      FX_FORMALS({"a"}, {"a_min", FX_ROLE_OPERAND, "None"}, {"a_max", FX_ROLE_OPERAND, "None"},
                 {"min", FX_ROLE_OPERAND, "None", true}, {"max", FX_ROLE_OPERAND, "None", true})},
     clip},
    {{"isnan", "Whether x is NaN.", x}, is_nan},
    {{"equal", "x == y.", x_y}, map, FX_EQUAL},
    {{"not_equal", "x != y.", x_y}, map, FX_NOT_EQUAL},
    {{"less", "x < y.", x_y}, map, FX_LESS},
    {{"less_equal", "x <= y.", x_y}, map, FX_LESS_EQUAL},
    {{"greater", "x > y.", x_y}, swapped, FX_LESS},
    {{"greater_equal", "x >= y.", x_y}, swapped, FX_LESS_EQUAL},
    {{"logical_and", "Whether both booleans are true.", x_y}, logical, FX_MINIMUM},
    {{"logical_or", "Whether either boolean is true.", x_y}, logical, FX_MAXIMUM},
    {{"logical_not", "Whether a boolean is false.", x}, logical, FX_NOT},
    {{"where", "x where the condition is true, and y elsewhere.",
      FX_FORMALS({"condition", FX_ROLE_ARRAY}, {"x"}, {"y"})},
     map,
     FX_SELECT},
    {{"cast", "x in another dtype.", FX_FORMALS({"x"}, {"dtype", FX_ROLE_SETTING})}, cast},
    {{"stop_gradient", "x, as a constant to gradients.", x}, stop_gradient},
    {{"negative", "-x.", x}, map, FX_NEG},
    {{"abs", "The magnitude.", x}, absolute, FX_ABS},
    {{"sign", "-1, 0 or 1.", x}, map, FX_SIGN},
    {{"floor", "Rounds down.", x}, rounding, FX_FLOOR},
    {{"ceil", "Rounds up.", x}, rounding, FX_CEIL},
    {{"round", "Rounds to the nearest, and halves to even.", x}, rounding, FX_ROUND},
    {{"square", "x times x.", x}, square},
    {{"sqrt", "The square root.", x}, map, FX_SQRT},
    {{"rsqrt", "One over the square root.", x}, map, FX_RSQRT},
    {{"exp", "The exponential.", x}, map, FX_EXP},
    {{"expm1", "exp(x) - 1, accurate near 0.", x}, map, FX_EXPM1},
    {{"log", "The natural logarithm.", x}, map, FX_LOG},
    {{"log1p", "log(1 + x), accurate near 0.", x}, map, FX_LOG1P},
    {{"sin", "The sine.", x}, map, FX_SIN},
    {{"cos", "The cosine.", x}, map, FX_COS},
    {{"atan2", "The angle of the point (x, y), from -pi to pi. Integers become floats.", FX_FORMALS({"y"}, {"x"})},
     angle},
    {{"erf", "The error function.", x}, map, FX_ERF},
    {{"tanh", "The hyperbolic tangent.", x}, map, FX_TANH},
    {{"sigmoid", "1 / (1 + exp(-x)).", x}, map, FX_SIGMOID},
    {{"relu", "The greater of the features and 0.", features}, map, FX_RELU},
    {{"leaky_relu", "The features, times alpha where they are negative.",
      FX_FORMALS({"features"}, {"alpha", FX_ROLE_NUMBERS, "0.2"})},
     activation,
     LEAKY_RELU},
    {{"elu", "The features, or their expm1 where they are negative.", features}, activation, ELU},
    {{"gelu", "The features times the normal distribution function of them.",
      FX_FORMALS({"features"}, {"approximate", FX_ROLE_SETTING, "False", true})},
     activation,
     GELU},
    {{"silu", "The features times their sigmoid.", features}, activation, SILU},
    {{"softplus", "log(1 + exp(features)).", features}, activation, SOFTPLUS},
    {{0}},
};
