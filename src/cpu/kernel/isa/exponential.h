/* exp, log and the functions made from them, on vectors. The float32 ones are our own, so that they inline. Wherever
 * the result is a normal number, erfc is within 6 ulp and the others within 3. The float64 ones are SLEEF's. */
#pragma once

#include "cpu/kernel/isa/vector.h"

#include <sleef.h>

/* Splits x into n * ln 2 + r with |r| <= ln 2 / 2, and returns exp(r) - 1 by its Taylor series. */
INLINE vector_f32 reduced_expm1(vector_f32 x, vector_i32 *n) {
    /* Adding 1.5 * 2^23 rounds to a whole number, and leaves it in the low bits. */
    const vector_f32 shift = splat_f32(0x1.8p23F);
    vector_f32 shifted = fma_f32(x, splat_f32(0x1.715476p0F), shift), whole = shifted - shift;
    *n = (vector_i32)shifted - (vector_i32)shift;
    /* ln 2 in two parts, the first short enough that its product is exact. */
    vector_f32 r = fma_f32(whole, splat_f32(-0x1.62e4p-1F), x);
    r = fma_f32(whole, splat_f32(-0x1.7f7d1cp-20F), r);
    vector_f32 series = fma_f32(splat_f32(1.0F / 5040), r, splat_f32(1.0F / 720));
    series = fma_f32(series, r, splat_f32(1.0F / 120));
    series = fma_f32(series, r, splat_f32(1.0F / 24));
    series = fma_f32(series, r, splat_f32(1.0F / 6));
    series = fma_f32(series, r, splat_f32(0.5F));
    return fma_f32(series, r * r, r);
}

INLINE vector_f32 power_of_two(vector_i32 n) {
    return (vector_f32)((n + 127) * (1 << 23));
}

/* For |x| < 87, where the result is a normal number and its exponent can simply be added to. */
INLINE vector_f32 usual_exp(vector_f32 x) {
    vector_i32 n;
    vector_f32 near_one = reduced_expm1(x, &n) + 1.0F;
    return (vector_f32)((vector_i32)near_one + n * (1 << 23));
}

INLINE bool is_usual(vector_f32 x) {
    return __builtin_expect(all_lanes((vector_f32)((vector_i32)x & INT32_MAX) < 87.0F), 1);
}

/* Both ways give the same bits where both apply. */
INLINE vector_f32 exp_f32(vector_f32 x) {
    if (is_usual(x))
        return usual_exp(x);
    vector_i32 n;
    vector_f32 near_one = reduced_expm1(at_least(at_most(x, 89), -104), &n) + 1.0F;
    /* In two steps, since 2^n itself may be out of range. */
    return near_one * power_of_two(n >> 1) * power_of_two(n - (n >> 1));
}

/* With x = 2^n (1 + f) and 1 + f within a factor of sqrt 2 of 1, log(1 + f) is 2 atanh s for s = f / (2 + f). */
INLINE vector_f32 log_f32(vector_f32 x) {
    const int32_t root_of_half = 0x3f3504f3;
    vector_i32 offset = (vector_i32)x - root_of_half, usual = (x >= 0x1p-126F) & (x <= 0x1.fffffep127F);
    vector_f32 n = __builtin_convertvector(offset >> 23, vector_f32),
               f = (vector_f32)((offset & 0x7fffff) + root_of_half) - 1.0F;
    vector_f32 s = f / (2.0F + f), square = s * s;
    vector_f32 series = fma_f32(fma_f32(splat_f32(2.0F / 9), square, splat_f32(2.0F / 7)), square, splat_f32(2.0F / 5));
    series = fma_f32(series, square, splat_f32(2.0F / 3));
    vector_f32 result = fma_f32(n, splat_f32(0x1.62e43p-1F), fma_f32(s, fma_f32(series, square, -f), f));
    return __builtin_expect(all_lanes(usual), 1) ? result : CHOOSE(usual, result, SLEEF_F32(log, u35)(x));
}

INLINE vector_f32 expm1_f32(vector_f32 x) {
    vector_f32 bounded = at_least(at_most(x, 89), -20);
    vector_i32 n;
    vector_f32 small = reduced_expm1(bounded, &n);
    /* Half of 2^n is always in range, and half of a tiny x may not be. */
    vector_f32 half = power_of_two(n - 1);
    return CHOOSE(n == 0, CHOOSE(x == 0.0F, x, small), 2.0F * fma_f32(small, half, half - 0.5F));
}

INLINE vector_f32 sigmoid_f32(vector_f32 x) {
    return 1.0F / (1.0F + exp_f32(-x));
}

/* tanh |x| is t / (t + 2) with t = expm1(2 |x|), which loses nothing near 0. */
INLINE vector_f32 tanh_f32(vector_f32 x) {
    vector_i32 sign = (vector_i32)x & INT32_MIN, n;
    vector_f32 size = (vector_f32)((vector_i32)x ^ sign);
    size = at_most(size, 10);
    vector_f32 small = reduced_expm1(size + size, &n), scale = power_of_two(n);
    vector_f32 t = fma_f32(small, scale, scale - 1.0F);
    return (vector_f32)((vector_i32)(t / (t + 2.0F)) | sign);
}

/* The highest power comes first. */
INLINE vector_f32 polynomial(vector_f32 x, const float *coefficients, int count) {
    vector_f32 sum = splat_f32(coefficients[0]);
#pragma GCC unroll 16
    for (int i = 1; i < count; i++)
        sum = fma_f32(sum, x, splat_f32(coefficients[i]));
    return sum;
}

/* erfc |x| is exp(-x^2) t P(t - 1/2) with t = 2 / (2 + |x|), where P is a minimax fit for the relative error. */
INLINE vector_f32 erfc_of_size(vector_f32 x) {
    static const float fit[] = {0.011981735F,  -0.067731522F, 0.0464868881F, 0.0973733962F, -0.102963403F,
                                -0.172022521F, 0.145743608F,  0.558943033F,  0.687160909F,  0.510791361F};
    vector_f32 size = (vector_f32)((vector_i32)x & INT32_MAX);
    size = at_most(size, 10.1F);
    /* exp magnifies what the square loses in rounding. The square of 12 leading bits is exact, and recovers it. */
    vector_f32 square = size * size, leading = (vector_f32)((vector_i32)size & -4096);
    vector_f32 excess = fma_f32(leading - size, leading + size, square - leading * leading);
    vector_f32 t = 2.0F / (2.0F + size), factor = t * polynomial(t - 0.5F, fit, 10);
    return fma_f32(factor, excess, factor) * exp_f32(-square);
}

INLINE vector_f32 erfc_f32(vector_f32 x) {
    vector_f32 tail = erfc_of_size(x);
    return CHOOSE(x < 0.0F, 2.0F - tail, tail);
}

/* Below 1, erf x is x + x P(x^2), by another such fit. */
INLINE vector_f32 erf_f32(vector_f32 x) {
    static const float fit[] = {7.85388838e-05F, -0.000801020244F, 0.00518832868F, -0.0268538129F,
                                0.112835854F,    -0.37612626F,     0.128379166F};
    vector_f32 square = x * x, tail = erfc_of_size(CHOOSE(square > 25.0F, splat_f32(5), x));
    vector_f32 outer = (vector_f32)((vector_i32)(1.0F - tail) | ((vector_i32)x & INT32_MIN));
    return CHOOSE(square < 1.0F, fma_f32(x, polynomial(square, fit, 7), x), outer);
}

/* 2^(a b), for a product from -127.5, where it gives 0, to 128.5, where it gives infinity. */
INLINE vector_f32 two_to_the_product(vector_f32 a, vector_f32 b) {
    static const float fit[] = {0.00132647296F, 0.00967151299F, 0.0555073358F, 0.240222424F, 0.693147004F, 1};
    /* This shift leaves a float's biased exponent in the low bits. */
    const vector_f32 shift = splat_f32(0x1.8p23F + 127), shifted = fma_f32(a, b, shift);
    typedef uint32_t bits __attribute__((vector_size(VECTOR_BYTES)));
    return polynomial(fma_f32(a, b, shift - shifted), fit, 6) * (vector_f32)((bits)shifted << 23);
}

/* Within 4 + |y| ulp. */
INLINE vector_f32 times_sigmoid_f32(vector_f32 x, vector_f32 y) {
    return x / (1.0F + two_to_the_product(at_least(at_most(y, 20), -88.7F), splat_f32(-0x1.715476p0F)));
}

/* Both GELUs are within 4 + x^2 ulp, which is what rounding the argument of erfc or tanh costs a graph that spells them
 * out. As there, they give NaN for -inf, and 0 once the distribution's tail is no normal number. */

/* max(x, 0) - |x| Q(|x|), where the normal distribution's tail Q is exp(-x^2 / 2) times a rational minimax fit. */
INLINE vector_f32 gelu_f32(vector_f32 x) {
    static const float above[] = {-0.0145839779F, -0.109030366F, -0.343532175F, -0.5F};
    static const float below[] = {0.0365679935F, 0.272921652F, 0.902914762F, 1.48494554F, 1};
    const float last = 13.27F;
    const vector_f32 weight = (vector_f32)((vector_i32)at_most(x, last) & INT32_MAX), size = at_most(weight, last);
    const vector_f32 ratio = polynomial(size, above, 4) / polynomial(size, below, 5);
    return fma_f32(weight, ratio * two_to_the_product(size * size, splat_f32(-0x1.715476p-1F)), at_least(x, -0.0F));
}

/* (1 + tanh u) / 2 is 1 / (1 + exp(-2 u)), which loses nothing in the negative tail. */
INLINE vector_f32 gelu_by_tanh_f32(vector_f32 x) {
    const vector_f32 bounded = at_least(at_most(x, 6), -10.06F);
    const vector_f32 slope = fma_f32(bounded * bounded, splat_f32(-0.102943240F), splat_f32(-2.30220820F));
    return x / (1.0F + two_to_the_product(bounded, slope));
}

INLINE vector_f64 exp_f64(vector_f64 x) {
    return SLEEF_F64(exp, u10)(x);
}
INLINE vector_f64 log_f64(vector_f64 x) {
    return SLEEF_F64(log, u35)(x);
}
INLINE vector_f64 sigmoid_f64(vector_f64 x) {
    return 1.0 / (1.0 + exp_f64(-x));
}
INLINE vector_f64 tanh_f64(vector_f64 x) {
    return SLEEF_F64(tanh, u10)(x);
}
INLINE vector_f64 expm1_f64(vector_f64 x) {
    return SLEEF_F64(expm1, u10)(x);
}
INLINE vector_f64 erf_f64(vector_f64 x) {
    return SLEEF_F64(erf, u10)(x);
}
INLINE vector_f64 erfc_f64(vector_f64 x) {
    return SLEEF_F64(erfc, u15)(x);
}
