/* The scalar functions that `map` applies, and the ways to combine many elements into one. */
#pragma once

#include "base/status.h"
#include "tensor/dtype.h"

/* New ones go last: hlo/lower/idioms.c knows the expansion of erfc by a hash of these numbers. */
typedef enum fx_function {
    FX_NO_FUNCTION,
    /* One operand. */
    FX_CAST,
    FX_NEG,
    FX_ABS,
    FX_SIGN,
    FX_NOT,
    FX_FLOOR,
    FX_CEIL,
    FX_ROUND, /* halves go to even */
    FX_SQRT,
    FX_RSQRT,
    FX_EXP,
    FX_EXPM1,
    FX_LOG,
    FX_LOG1P,
    FX_SIN,
    FX_COS,
    FX_TANH,
    FX_SIGMOID,
    FX_ERF,
    FX_ERFC,
    FX_RELU,
    FX_TAN,
    FX_ASIN,
    FX_ACOS,
    FX_ATAN,
    FX_SINH,
    FX_COSH,
    FX_ASINH,
    FX_ACOSH,
    FX_ATANH,
    FX_LGAMMA,
    FX_DIGAMMA,
    FX_ERFINV,
    FX_NORMAL_QUANTILE,
    FX_BESSEL_I0E, /* E: scaled by an exponential, so as to stay in range */
    FX_BESSEL_I1E,
    FX_BESSEL_K0E,
    FX_BESSEL_K1E,
    FX_BESSEL_J0,
    FX_BESSEL_J1,
    FX_BESSEL_Y0,
    FX_BESSEL_Y1,
    FX_DAWSON,
    FX_EXPONENTIAL_INTEGRAL,
    FX_FRESNEL_COS,
    FX_FRESNEL_SIN,
    FX_SPENCE,
    FX_BIT_COUNT,
    FX_IMAGINARY, /* with a real result; the real part is a cast */
    /* Two operands. */
    FX_ADD,
    FX_SUB,
    FX_MUL,
    FX_DIV, /* integers truncate */
    FX_MOD, /* with the sign of the dividend */
    FX_FLOOR_DIV,
    FX_FLOOR_MOD,
    FX_POW,
    FX_MINIMUM, /* "and" on booleans */
    FX_MAXIMUM, /* "or" on booleans */
    FX_BIT_AND,
    FX_BIT_OR,
    FX_BIT_XOR,
    FX_SHIFT_LEFT, /* by the count modulo the compute dtype's width */
    FX_SHIFT_RIGHT,
    FX_ATAN2,
    FX_HYPOT,
    FX_NEXT_AFTER,
    FX_LOWER_GAMMA, /* incomplete and regularized, as are the next and FX_INCOMPLETE_BETA */
    FX_UPPER_GAMMA,
    FX_ZETA,
    FX_POLYGAMMA,
    FX_COMPLEX, /* from its real and imaginary parts */
    /* Two operands, and a boolean result. */
    FX_EQUAL,
    FX_NOT_EQUAL,
    FX_LESS,
    FX_LESS_EQUAL,
    /* A boolean and two operands. */
    FX_SELECT,
    /* Three operands. */
    FX_INCOMPLETE_BETA,
    /* On float32, and made only by the CPU's passes. */
    FX_GELU,
    FX_GELU_BY_TANH,
    FX_TIMES_SIGMOID, /* x * sigmoid(y) */
    FX_FUNCTION_COUNT
} fx_function;

int fx_function_arity(fx_function function);

/* Whether some integer operands give no result. */
bool fx_can_fail_on_integers(fx_function function);

/* Whether a map may have this function, if its last operand has this dtype. op_map casts others to one that it may. */
bool fx_function_takes(fx_function function, fx_dtype dtype);

/* The dtype of a function's result, from that of its last operand. */
fx_dtype fx_result_dtype(fx_function function, fx_dtype dtype);

/* Of a float, without its leading 1. */
static inline int fx_fraction_bits(fx_dtype dtype) {
    return dtype == FX_FLOAT64 ? 52 : dtype == FX_FLOAT32 ? 23 : dtype == FX_FLOAT16 ? 10 : 7;
}

/* One map casts between hubs, between a numeric dtype and its hub, or between the two complex dtypes. */
static inline fx_dtype fx_cast_hub(fx_dtype dtype) {
    return fx_part_dtype(fx_compute_dtype(dtype));
}

/* The dtype that a cast goes to next on its way. It takes three steps at most. */
fx_dtype fx_cast_step(fx_dtype from, fx_dtype to);

/* ---- Expressions: several maps as one ---- */

/* Their limits: on inputs, on terms, and on results of terms that are live at once. */
enum { FX_MAP_INPUTS = 12, FX_MAP_LENGTH = 32, FX_MAP_TEMPORARIES = 8 };

typedef struct fx_term {
    fx_function function;
    fx_dtype dtype;          /* of its result */
    uint8_t operands[3];     /* each is the number of an input, or FX_MAP_INPUTS plus that of an earlier term */
    const fx_origin *origin; /* of the map that it was */
} fx_term;

/* Its result is that of its last term. */
typedef struct fx_expression {
    const fx_term *terms;
    int length, input_count;
    fx_dtype input_dtypes[FX_MAP_INPUTS];
} fx_expression;

/* A bit for each term before this one whose result this or a later one reads. */
uint32_t fx_live_terms(const fx_expression *expression, int term);

/* ---- Reductions ---- */

typedef enum fx_reduction { FX_SUM, FX_PRODUCT, FX_MIN, FX_MAX, FX_REDUCTION_COUNT } fx_reduction;

static inline bool fx_is_min_or_max(fx_reduction reduction) {
    return reduction == FX_MIN || reduction == FX_MAX;
}

/* Like the next, of compute dtypes only. */
bool fx_reduction_takes(fx_reduction reduction, fx_dtype dtype);

/* Stores the value that changes nothing when combined: 0, 1, or the dtype's extreme, an infinity if it has one. */
void fx_reduction_identity(fx_reduction reduction, fx_dtype dtype, void *element);
