#include "graph/function.h"

#include <math.h>
#include <string.h>

/* Sets of compute dtypes. */
enum {
    BOOLEANS = 1 << FX_BOOL,
    STRINGS = 1 << FX_STRING,
    F32 = 1 << FX_FLOAT32,
    F64 = 1 << FX_FLOAT64,
    C128 = 1 << FX_COMPLEX128,
    INTEGERS = 1 << FX_INT32 | 1 << FX_INT64 | 1 << FX_UINT64,
    FLOATS = F32 | F64,
    COMPLEXES = 1 << FX_COMPLEX64 | C128,
    REALS = INTEGERS | FLOATS,
    NUMBERS = REALS | COMPLEXES
};

/* A select takes any dense dtype, and casts are as fx_cast_hub says. */
static const struct {
    int arity;
    uint32_t dtypes;
    bool compares, can_fail;
} functions[FX_FUNCTION_COUNT] = {
    [FX_CAST] = {1},
    [FX_NEG] = {1, NUMBERS},
    [FX_ABS] = {1, REALS},
    [FX_SIGN] = {1, REALS | C128},
    [FX_NOT] = {1, BOOLEANS},
    [FX_FLOOR] = {1, FLOATS},
    [FX_CEIL] = {1, FLOATS},
    [FX_ROUND] = {1, FLOATS},
    [FX_EXP] = {1, FLOATS},
    [FX_ERF] = {1, FLOATS},
    [FX_ERFC] = {1, FLOATS},
    [FX_GELU] = {1, F32},
    [FX_GELU_BY_TANH] = {1, F32},
    [FX_SQRT] = {1, FLOATS | C128},
    [FX_RSQRT] = {1, FLOATS | C128},
    [FX_EXPM1] = {1, FLOATS | C128},
    [FX_LOG] = {1, FLOATS | C128},
    [FX_LOG1P] = {1, FLOATS | C128},
    [FX_SIN] = {1, FLOATS | C128},
    [FX_COS] = {1, FLOATS | C128},
    [FX_TAN] = {1, FLOATS | C128},
    [FX_ASIN] = {1, FLOATS | C128},
    [FX_ACOS] = {1, FLOATS | C128},
    [FX_ATAN] = {1, FLOATS | C128},
    [FX_TANH] = {1, FLOATS | C128},
    [FX_SIGMOID] = {1, FLOATS | C128},
    [FX_SINH] = {1, F64 | C128},
    [FX_COSH] = {1, F64 | C128},
    [FX_ASINH] = {1, F64 | C128},
    [FX_ACOSH] = {1, F64 | C128},
    [FX_ATANH] = {1, F64 | C128},
    [FX_LGAMMA] = {1, F64},
    [FX_DIGAMMA] = {1, F64},
    [FX_ERFINV] = {1, F64},
    [FX_NORMAL_QUANTILE] = {1, F64},
    [FX_BESSEL_I0E] = {1, F64},
    [FX_BESSEL_I1E] = {1, F64},
    [FX_BESSEL_K0E] = {1, F64},
    [FX_BESSEL_K1E] = {1, F64},
    [FX_BESSEL_J0] = {1, F64},
    [FX_BESSEL_J1] = {1, F64},
    [FX_BESSEL_Y0] = {1, F64},
    [FX_BESSEL_Y1] = {1, F64},
    [FX_DAWSON] = {1, F64},
    [FX_EXPONENTIAL_INTEGRAL] = {1, F64},
    [FX_FRESNEL_COS] = {1, F64},
    [FX_FRESNEL_SIN] = {1, F64},
    [FX_SPENCE] = {1, F64},
    [FX_RELU] = {1, REALS},
    [FX_BIT_COUNT] = {1, 1 << FX_UINT64},
    [FX_IMAGINARY] = {1, COMPLEXES},
    [FX_ADD] = {2, NUMBERS},
    [FX_SUB] = {2, NUMBERS},
    [FX_MUL] = {2, NUMBERS},
    [FX_DIV] = {2, REALS | C128, .can_fail = true},
    [FX_POW] = {2, REALS | C128, .can_fail = true},
    [FX_MOD] = {2, REALS, .can_fail = true},
    [FX_FLOOR_DIV] = {2, REALS, .can_fail = true},
    [FX_FLOOR_MOD] = {2, REALS, .can_fail = true},
    [FX_MINIMUM] = {2, REALS | BOOLEANS},
    [FX_MAXIMUM] = {2, REALS | BOOLEANS},
    [FX_BIT_AND] = {2, INTEGERS},
    [FX_BIT_OR] = {2, INTEGERS},
    [FX_BIT_XOR] = {2, INTEGERS},
    [FX_SHIFT_LEFT] = {2, INTEGERS},
    [FX_SHIFT_RIGHT] = {2, INTEGERS},
    [FX_ATAN2] = {2, FLOATS},
    [FX_HYPOT] = {2, FLOATS},
    [FX_NEXT_AFTER] = {2, FLOATS},
    [FX_COMPLEX] = {2, FLOATS},
    [FX_TIMES_SIGMOID] = {2, F32},
    [FX_LOWER_GAMMA] = {2, F64},
    [FX_UPPER_GAMMA] = {2, F64},
    [FX_ZETA] = {2, F64},
    [FX_POLYGAMMA] = {2, F64},
    [FX_EQUAL] = {2, NUMBERS | BOOLEANS | STRINGS, .compares = true},
    [FX_NOT_EQUAL] = {2, NUMBERS | BOOLEANS | STRINGS, .compares = true},
    [FX_LESS] = {2, REALS, .compares = true},
    [FX_LESS_EQUAL] = {2, REALS, .compares = true},
    [FX_SELECT] = {3},
    [FX_INCOMPLETE_BETA] = {3, F64},
};

int fx_function_arity(fx_function function) {
    return functions[function].arity;
}

bool fx_can_fail_on_integers(fx_function function) {
    return functions[function].can_fail;
}

bool fx_function_takes(fx_function function, fx_dtype dtype) {
    return function == FX_SELECT ? fx_is_dense(dtype) : functions[function].dtypes >> dtype & 1;
}

fx_dtype fx_result_dtype(fx_function function, fx_dtype dtype) {
    if (function == FX_COMPLEX)
        return dtype == FX_FLOAT64 ? FX_COMPLEX128 : FX_COMPLEX64;
    return function == FX_IMAGINARY ? fx_part_dtype(dtype) : functions[function].compares ? FX_BOOL : dtype;
}

fx_dtype fx_cast_step(fx_dtype from, fx_dtype to) {
    if (fx_is_complex(from) && fx_is_complex(to))
        return to;
    return from != fx_cast_hub(from) ? fx_cast_hub(from) : from != fx_cast_hub(to) ? fx_cast_hub(to) : to;
}

uint32_t fx_live_terms(const fx_expression *expression, int term) {
    uint64_t read = 0;
    for (const fx_term *reader = expression->terms + term; reader < expression->terms + expression->length; reader++)
        for (int k = 0; k < fx_function_arity(reader->function); k++)
            read |= UINT64_C(1) << reader->operands[k];
    return (uint32_t)(read >> FX_MAP_INPUTS) & ((UINT32_C(1) << term) - 1);
}

bool fx_reduction_takes(fx_reduction reduction, fx_dtype dtype) {
    static const uint32_t dtypes[] = {[FX_SUM] = NUMBERS,
                                      [FX_PRODUCT] = NUMBERS | BOOLEANS,
                                      [FX_MIN] = REALS | BOOLEANS,
                                      [FX_MAX] = REALS | BOOLEANS};
    return dtypes[reduction] >> dtype & 1;
}

void fx_reduction_identity(fx_reduction reduction, fx_dtype dtype, void *element) {
    static const float values[] = {[FX_SUM] = 0, [FX_PRODUCT] = 1, [FX_MIN] = INFINITY, [FX_MAX] = -INFINITY};
    memset(element, 0, fx_dtype_sizes[dtype]);
    if (fx_part_dtype(dtype) == FX_FLOAT32)
        *(float *)element = values[reduction];
    else if (fx_part_dtype(dtype) == FX_FLOAT64)
        *(double *)element = values[reduction];
    else if (fx_is_min_or_max(reduction))
        fx_dtype_extreme(dtype, reduction == FX_MIN, element);
    else
        fx_set_integer(element, dtype, 0, reduction == FX_PRODUCT);
}
