/* Elementwise functions, linear algebra and Fourier transforms. */
#include "ops/fourier.h"
#include "ops/linear.h"
#include "ops/linear/primitives.h"
#include "ops/map/primitives.h"
#include "ops/product/primitives.h"
#include "tf/save/rules.h"

/* The ops that take operands of the attribute T, and call their result y if they have one, and else z. */
static const char *const functions[FX_FUNCTION_COUNT] = {[FX_NEG] = "Neg",
                                                         [FX_ABS] = "Abs",
                                                         [FX_SIGN] = "Sign",
                                                         [FX_NOT] = "Invert",
                                                         [FX_FLOOR] = "Floor",
                                                         [FX_CEIL] = "Ceil",
                                                         [FX_ROUND] = "Rint",
                                                         [FX_SQRT] = "Sqrt",
                                                         [FX_RSQRT] = "Rsqrt",
                                                         [FX_EXP] = "Exp",
                                                         [FX_EXPM1] = "Expm1",
                                                         [FX_LOG] = "Log",
                                                         [FX_LOG1P] = "Log1p",
                                                         [FX_SIN] = "Sin",
                                                         [FX_COS] = "Cos",
                                                         [FX_TANH] = "Tanh",
                                                         [FX_SIGMOID] = "Sigmoid",
                                                         [FX_ERF] = "Erf",
                                                         [FX_ERFC] = "Erfc",
                                                         [FX_TAN] = "Tan",
                                                         [FX_ASIN] = "Asin",
                                                         [FX_ACOS] = "Acos",
                                                         [FX_ATAN] = "Atan",
                                                         [FX_SINH] = "Sinh",
                                                         [FX_COSH] = "Cosh",
                                                         [FX_ASINH] = "Asinh",
                                                         [FX_ACOSH] = "Acosh",
                                                         [FX_ATANH] = "Atanh",
                                                         [FX_LGAMMA] = "Lgamma",
                                                         [FX_DIGAMMA] = "Digamma",
                                                         [FX_ERFINV] = "Erfinv",
                                                         [FX_NORMAL_QUANTILE] = "Ndtri",
                                                         [FX_BESSEL_I0E] = "BesselI0e",
                                                         [FX_BESSEL_I1E] = "BesselI1e",
                                                         [FX_BESSEL_K0E] = "BesselK0e",
                                                         [FX_BESSEL_K1E] = "BesselK1e",
                                                         [FX_BESSEL_J0] = "BesselJ0",
                                                         [FX_BESSEL_J1] = "BesselJ1",
                                                         [FX_BESSEL_Y0] = "BesselY0",
                                                         [FX_BESSEL_Y1] = "BesselY1",
                                                         [FX_DAWSON] = "Dawsn",
                                                         [FX_EXPONENTIAL_INTEGRAL] = "Expint",
                                                         [FX_FRESNEL_COS] = "FresnelCos",
                                                         [FX_FRESNEL_SIN] = "FresnelSin",
                                                         [FX_SPENCE] = "Spence",
                                                         [FX_ADD] = "AddV2",
                                                         [FX_SUB] = "Sub",
                                                         [FX_MUL] = "Mul",
                                                         [FX_DIV] = "RealDiv",
                                                         [FX_MOD] = "Mod",
                                                         [FX_FLOOR_DIV] = "FloorDiv",
                                                         [FX_FLOOR_MOD] = "FloorMod",
                                                         [FX_POW] = "Pow",
                                                         [FX_MINIMUM] = "Minimum",
                                                         [FX_MAXIMUM] = "Maximum",
                                                         [FX_BIT_AND] = "BitwiseAnd",
                                                         [FX_BIT_OR] = "BitwiseOr",
                                                         [FX_BIT_XOR] = "BitwiseXor",
                                                         [FX_SHIFT_LEFT] = "LeftShift",
                                                         [FX_SHIFT_RIGHT] = "RightShift",
                                                         [FX_ATAN2] = "Atan2",
                                                         [FX_LOWER_GAMMA] = "Igamma",
                                                         [FX_UPPER_GAMMA] = "Igammac",
                                                         [FX_ZETA] = "Zeta",
                                                         [FX_POLYGAMMA] = "Polygamma",
                                                         [FX_EQUAL] = "Equal",
                                                         [FX_NOT_EQUAL] = "NotEqual",
                                                         [FX_LESS] = "Less",
                                                         [FX_LESS_EQUAL] = "LessEqual",
                                                         [FX_INCOMPLETE_BETA] = "Betainc"};

/* Each of the next three gives NULL unless TensorFlow writes the function in another way on its dtypes. */

static fx_wire *on_booleans(fx_saver *s, fx_function function, fx_wire **in) {
    switch (function) {
    case FX_NOT: return put(s, "LogicalNot(-) y", 1, in);
    case FX_MINIMUM: return put_and(s, in[0], in[1]);
    case FX_MAXIMUM: return put(s, "LogicalOr(*) z", 2, in);
    default: return NULL;
    }
}

static fx_wire *on_unsigned(fx_saver *s, fx_function function, fx_wire **in) {
    switch (function) {
    case FX_NEG: return put_binary(s, "Sub", put_like(s, in[0], 0), in[0]);
    case FX_ABS:
    case FX_RELU: return in[0];
    case FX_SIGN: return put_binary(s, "Minimum", in[0], put_like(s, in[0], 1));
    case FX_MOD: return put_binary(s, "FloorMod", in[0], in[1]);
    case FX_POW:
        return put_cast(s, put_binary(s, "Pow", put_cast(s, in[0], FX_INT64), put_cast(s, in[1], FX_INT64)), FX_UINT64);
    default: return NULL;
    }
}

static fx_wire *on_integers(fx_saver *s, fx_function function, fx_wire **in) {
    switch (function) {
    case FX_FLOOR:
    case FX_CEIL:
    case FX_ROUND: return in[0];
    case FX_DIV: return put_binary(s, "Div", in[0], in[1]);
    case FX_BIT_COUNT: return put_cast(s, put_as(s, FX_UINT8, "PopulationCount(T) y", 1, in), in[0]->dtype);
    default: return in[0]->dtype == FX_UINT64 ? on_unsigned(s, function, in) : NULL;
    }
}

static fx_wire *put_complex(fx_saver *s, fx_wire **in) {
    return put_as(s, fx_result_dtype(FX_COMPLEX, in[0]->dtype), "Complex(T T) out:Tout", 2, in);
}

/* Betainc broadcasts only scalars. */
static void broadcast_together(fx_saver *s, int count, fx_wire **in) {
    fx_wire *shape = put_shape(s, in[0]);
    for (int i = 1; i < count; i++)
        shape = put(s, "BroadcastArgs(T T) r0", FX_WIRES(shape, put_shape(s, in[i])));
    for (int i = 0; i < count; i++)
        in[i] = put(s, "BroadcastTo(T Tidx) output", FX_WIRES(in[i], shape));
}

/* The same result, with our gradient where TensorFlow has none. */
static fx_wire *with_own_gradient(fx_saver *s, fx_function function, fx_wire **in, fx_wire *result) {
    switch (function) {
    case FX_FLOOR:
    case FX_CEIL:
    case FX_ROUND: return put_select(s, put_number(s, FX_BOOL, 1), result, in[0]);
    case FX_FLOOR_DIV: return put_select(s, put_number(s, FX_BOOL, 1), result, put_binary(s, "AddV2", in[0], in[1]));
    case FX_MOD: {
        fx_wire *size = put_binary(s, "FloorMod", put(s, "Abs(T) y", 1, in), put(s, "Abs(T) y", 1, in + 1));
        return put_binary(s, "Mul", size, put(s, "Sign(T) y", 1, in));
    }
    default: return result;
    }
}

static fx_wire *map(fx_saver *s, const fx_node *n, fx_wire **in) {
    const fx_function function = fx_function_of(n);
    const fx_dtype dtype = in[0]->dtype;
    fx_wire *special = dtype == FX_BOOL       ? on_booleans(s, function, in)
                       : fx_is_integer(dtype) ? on_integers(s, function, in)
                                              : NULL;
    if (special)
        return special;
    switch (function) {
    case FX_CAST: return put_cast(s, in[0], n->outputs[0]->dtype);
    case FX_SELECT: return put_select(s, in[0], in[1], in[2]);
    case FX_RELU: return put(s, "Relu(T) activations", 1, in);
    case FX_NEXT_AFTER: return put(s, "NextAfter(T T) output", 2, in);
    case FX_COMPLEX: return put_complex(s, in);
    case FX_HYPOT: return put_for(s, n, "ComplexAbs(T) y:Tout", FX_WIRES(put_complex(s, in)));
    case FX_IMAGINARY: return put_for(s, n, fx_is_complex(dtype) ? "Imag(T) output:Tout" : "ZerosLike(T) y", 1, in);
    case FX_INCOMPLETE_BETA: broadcast_together(s, n->input_count, in); break;
    default: break;
    }
    if (!functions[function])
        fx_cannot_save(s, "TensorFlow has no op for its elementwise function on %s", fx_dtype_name(dtype));
    for (int i = 0; dtype == FX_BOOL && (function == FX_LESS || function == FX_LESS_EQUAL) && i < 2; i++)
        in[i] = put_cast(s, in[i], FX_INT32);
    fx_wire *result =
        put_for(s, n, fx_arena_format(s->arena, "%s(T *) %c", functions[function], n->input_count > 1 ? 'z' : 'y'),
                n->input_count, in);
    return fx_may_be_tracked(s, result) ? with_own_gradient(s, function, in, result) : result;
}

static fx_wire *matmul(fx_saver *s, const fx_node *n, fx_wire **in) {
    const fx_matmul_attributes *attributes = n->attributes;
    const bool plain = n->inputs[0]->shape.rank == 2 && n->inputs[1]->shape.rank == 2;
    fx_wire *product = put(s, plain ? "MatMul(T T) product" : "BatchMatMulV2(T T) output",
                           FX_WIRES(put_signed(s, in[0]), put_signed(s, in[1])));
    with_bool(s, product, plain ? "transpose_a" : "adj_x", attributes->transpose_x);
    with_bool(s, product, plain ? "transpose_b" : "adj_y", attributes->transpose_y);
    return put_cast(s, product, in[0]->dtype);
}

/* The sign of the permutation is the determinant of its matrix. */
static fx_wire *put_lu(fx_saver *s, fx_wire **in) {
    fx_wire *factors = put_node(s, "Lu(T) lu p:output_idx_type", 2, (fx_dtype[]){in[0]->dtype, FX_INT64}, 1, in);
    fx_wire *places = put_positions(s, put_size(s, in[0], -1));
    fx_wire *matrix = put_compare(s, "Equal", put_expand_dims(s, &factors[1], -1), places);
    fx_wire *sign = put(s, "MatrixDeterminant(T) output", FX_WIRES(put_cast(s, matrix, in[0]->dtype)));
    return fx_bundle(s, FX_WIRES(&factors[0], &factors[1], sign));
}

/* TensorFlow refuses a singular matrix. Only determinants allow one, and for them zeros serve as its factors. */
static fx_wire *lu(fx_saver *s, const fx_node *n, fx_wire **in) {
    if (*(const bool *)n->attributes)
        return put_lu(s, in);
    const fx_dtype dtype = in[0]->dtype;
    fx_wire *sign =
        put_node(s, "LogMatrixDeterminant(T) sign log_abs_determinant", 2, (fx_dtype[]){dtype, dtype}, 1, in);
    fx_wire *zero = put_like(s, sign, 0), *places = put_positions(s, put_size(s, in[0], -1));
    fx_wire *singular = put_expand_dims(s, put_expand_dims(s, put_compare(s, "Equal", sign, zero), -1), -1);
    fx_wire *identity = put_cast(s, put_compare(s, "Equal", put_expand_dims(s, places, -1), places), dtype);
    fx_wire *outputs = put_lu(s, (fx_wire *[]){put_select(s, singular, identity, in[0])});
    return fx_bundle(s, FX_WIRES(put_select(s, singular, zero, &outputs[0]), &outputs[1], &outputs[2]));
}

static fx_wire *triangular_solve(fx_saver *s, const fx_node *n, fx_wire **in) {
    const fx_triangle triangle = *(const fx_triangle *)n->attributes;
    if (triangle == FX_UNIT_LOWER_TRIANGLE) {
        fx_wire *ones = put_fill(s, put_slice(s, put_shape(s, in[0]), 0, -1), put_like(s, in[0], 1));
        in[0] = put(s, "MatrixSetDiag(T T) output", FX_WIRES(in[0], ones));
    }
    return with_bool(s, put(s, "MatrixTriangularSolve(T T) output", 2, in), "lower", triangle != FX_UPPER_TRIANGLE);
}

/* Swaps an axis with the last. */
static fx_wire *swap_with_last(fx_saver *s, fx_wire *x, const fx_value *model, int64_t axis) {
    if (axis == -1)
        return x;
    const int rank = fx_saved_rank(s, model);
    int64_t order[FX_MAX_RANK];
    axis += axis < 0 ? rank : 0;
    for (int i = 0; i < rank; i++)
        order[i] = i == axis ? rank - 1 : i == rank - 1 ? axis : i;
    return put_transpose(s, x, rank, order);
}

/* Cuts the last axis to a size, or pads it with zeros. */
static fx_wire *fit_last_axis(fx_saver *s, fx_wire *x, fx_wire *size) {
    fx_wire *kept = put_binary(s, "Minimum", size, put_size(s, x, -1));
    fx_wire *missing = put_vector(s, FX_WIRES(put_binary(s, "Sub", size, kept)));
    fx_wire *zeros =
        put_fill(s, put_concat(s, 0, FX_WIRES(put_slice(s, put_shape(s, x), 0, -1), missing)), put_like(s, x, 0));
    return put_concat(s, -1, FX_WIRES(put_gather(s, x, put_positions(s, kept), -1), zeros));
}

static fx_wire *fourier(fx_saver *s, const fx_node *n, fx_wire **in) {
    static const char *const prototypes[] = {[0] = "FFT(Tcomplex) output",
                                             [FX_FOURIER_INVERSE] = "IFFT(Tcomplex) output",
                                             [FX_FOURIER_REAL] = "RFFT(Treal -) output:Tcomplex",
                                             [FX_FOURIER_REAL | FX_FOURIER_INVERSE] = "IRFFT(Tcomplex -) output:Treal"};
    const fx_fourier_attributes *attributes = n->attributes;
    fx_wire *size = put_cast(s, in[1], FX_INT64);
    if (attributes->kind == (FX_FOURIER_REAL | FX_FOURIER_INVERSE))
        size = put_binary(s, "AddV2", put_binary(s, "FloorDiv", size, put_int(s, 2)), put_int(s, 1));
    fx_wire *inputs[2] = {fit_last_axis(s, swap_with_last(s, in[0], n->inputs[0], attributes->axis), size)};
    if (attributes->kind & FX_FOURIER_REAL)
        inputs[1] = put_vector(s, FX_WIRES(put_cast(s, in[1], FX_INT32)));
    fx_wire *result = put_for(s, n, prototypes[attributes->kind], inputs[1] ? 2 : 1, inputs);
    return swap_with_last(s, result, n->inputs[0], attributes->axis);
}

const fx_save_rule fx_save_maths_rules[] = {
    {&fx_op_map, map},
    {&fx_op_matmul, matmul},
    {&fx_op_cholesky, NULL, "Cholesky(T) output"},
    {&fx_op_lu, lu},
    {&fx_op_triangular_solve, triangular_solve},
    {&fx_op_fourier, fourier},
    {0},
};
