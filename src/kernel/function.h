/* The scalar functions that `map` applies, and the ways to combine many elements into one. */
#pragma once

#include "tensor/dtype.h"

typedef enum fx_function {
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
    /* Two operands, and a boolean result. */
    FX_EQUAL,
    FX_NOT_EQUAL,
    FX_LESS,
    FX_LESS_EQUAL,
    /* A boolean and two operands. */
    FX_SELECT,
    FX_FUNCTION_COUNT
} fx_function;

static inline int fx_function_arity(fx_function function) {
    return function < FX_ADD ? 1 : function < FX_SELECT ? 2 : 3;
}
static inline bool fx_function_compares(fx_function function) {
    return function >= FX_EQUAL && function < FX_SELECT;
}

typedef enum fx_reduction { FX_SUM, FX_PRODUCT, FX_MIN, FX_MAX, FX_REDUCTION_COUNT } fx_reduction;
