/* Dimensions. One word holds a number, or a handle to an interned formula, so equal formulas are equal words and
 * the shape of a real tensor is an array of plain sizes. Arithmetic on numbers is inline and allocates nothing.
 * Arithmetic on formulas may raise on their algebra's arena. */
#pragma once

#include "base/arena.h"
#include "base/limits.h"

typedef int64_t fx_dim;

/* Numbers go up to this magnitude, which also stands for "unbounded" in a range. */
#define FX_DIM_LIMIT (INT64_C(1) << 62)

/* No dimension: nothing is known, or the arithmetic overflowed. Every operation passes it on. */
#define FX_DIM_NONE INT64_MIN

static inline bool fx_dim_is_number(fx_dim dim) {
    return dim >= -FX_DIM_LIMIT && dim <= FX_DIM_LIMIT;
}
static inline bool fx_dim_is_formula(fx_dim dim) {
    return dim > FX_DIM_LIMIT;
}

/* Any integer as a dimension. One that is out of range is clamped, which keeps it past every size and index. */
static inline fx_dim fx_dim_of(int64_t value) {
    return value > FX_DIM_LIMIT ? FX_DIM_LIMIT : value < -FX_DIM_LIMIT ? -FX_DIM_LIMIT : value;
}

/* Division that rounds down. b is not 0, and the quotient fits. */
static inline int64_t fx_floor_div(int64_t a, int64_t b) {
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

fx_dim fx_formula_add(fx_dim a, int64_t factor, fx_dim b); /* a + factor * b */
fx_dim fx_formula_mul(fx_dim a, fx_dim b);
fx_dim fx_formula_div(fx_dim a, fx_dim b);
fx_dim fx_formula_extreme(fx_dim a, fx_dim b, bool largest);

static inline bool fx_dims_are_numbers(fx_dim a, fx_dim b) {
    return fx_dim_is_number(a) && fx_dim_is_number(b);
}

static inline fx_dim fx_dim_add(fx_dim a, fx_dim b) {
    int64_t sum;
    if (!fx_dims_are_numbers(a, b))
        return fx_formula_add(a, 1, b);
    return __builtin_add_overflow(a, b, &sum) || !fx_dim_is_number(sum) ? FX_DIM_NONE : sum;
}

static inline fx_dim fx_dim_sub(fx_dim a, fx_dim b) {
    return fx_dims_are_numbers(a, b) ? fx_dim_add(a, -b) : fx_formula_add(a, -1, b);
}

static inline fx_dim fx_dim_mul(fx_dim a, fx_dim b) {
    int64_t product;
    if (!fx_dims_are_numbers(a, b))
        return fx_formula_mul(a, b);
    return __builtin_mul_overflow(a, b, &product) || !fx_dim_is_number(product) ? FX_DIM_NONE : product;
}

/* Rounds down. The result holds wherever b is not 0. */
static inline fx_dim fx_dim_div(fx_dim a, fx_dim b) {
    if (b == 1)
        return a;
    if (!fx_dims_are_numbers(a, b))
        return fx_formula_div(a, b);
    return b ? fx_floor_div(a, b) : FX_DIM_NONE;
}

static inline fx_dim fx_dim_mod(fx_dim a, fx_dim b) {
    return fx_dim_sub(a, fx_dim_mul(fx_dim_div(a, b), b));
}

/* For b > 0. */
static inline fx_dim fx_dim_ceil_div(fx_dim a, fx_dim b) {
    return fx_dim_div(fx_dim_add(a, fx_dim_sub(b, 1)), b);
}

static inline fx_dim fx_dim_min(fx_dim a, fx_dim b) {
    return fx_dims_are_numbers(a, b) ? (a < b ? a : b) : fx_formula_extreme(a, b, false);
}

static inline fx_dim fx_dim_max(fx_dim a, fx_dim b) {
    return fx_dims_are_numbers(a, b) ? (a > b ? a : b) : fx_formula_extreme(a, b, true);
}

/* b where a is 1, else a. It holds wherever the two sizes can be broadcast. */
fx_dim fx_dim_broadcast(fx_dim a, fx_dim b);

/* Whether one size is the other, or a broadcast of it with further sizes. */
bool fx_broadcast_includes(fx_dim whole, fx_dim part);

/* Conditions are dimensions that are 1 or 0. A product is "and". */
fx_dim fx_dim_at_least(fx_dim a, fx_dim b);
fx_dim fx_dim_equal(fx_dim a, fx_dim b);
fx_dim fx_dim_not(fx_dim condition);
fx_dim fx_dim_either(fx_dim a, fx_dim b);
fx_dim fx_dim_select(fx_dim condition, fx_dim then, fx_dim otherwise);

/* ---- Questions, answered from the atoms' ranges and the facts in force ---- */

typedef enum fx_answer { FX_NO, FX_YES, FX_MAYBE } fx_answer;

typedef struct fx_range {
    int64_t low, high; /* inclusive */
} fx_range;

fx_range fx_dim_range(fx_dim dim);
fx_answer fx_formula_is_at_least(fx_dim a, fx_dim b);
fx_answer fx_formula_is_equal(fx_dim a, fx_dim b);

static inline fx_answer fx_dim_is_at_least(fx_dim a, fx_dim b) {
    return fx_dims_are_numbers(a, b) ? (a >= b ? FX_YES : FX_NO) : fx_formula_is_at_least(a, b);
}

static inline fx_answer fx_dim_is_equal(fx_dim a, fx_dim b) {
    return fx_dims_are_numbers(a, b) ? (a == b ? FX_YES : FX_NO) : fx_formula_is_equal(a, b);
}

/* ---- Text ---- */

void fx_dim_print(fx_text *text, fx_dim dim);
fx_brief fx_dim_brief(fx_dim dim);
#define FX_DIM(dim) (fx_dim_brief(dim).text)
