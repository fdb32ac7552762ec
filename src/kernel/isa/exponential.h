/* exp, sigmoid and tanh on vectors. The float32 ones are our own, so that they inline, and are within 3 ulp wherever
 * the result is a normal number. The float64 ones are SLEEF's. */
#pragma once

#include "kernel/isa/vector.h"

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

INLINE vector_f32 exp_f32(vector_f32 x) {
    x = CHOOSE(x > 89.0F, splat_f32(89), x);
    x = CHOOSE(x < -104.0F, splat_f32(-104), x);
    vector_i32 n;
    vector_f32 near_one = reduced_expm1(x, &n) + 1.0F;
    /* In two steps, since 2^n itself may be out of range. */
    return near_one * power_of_two(n >> 1) * power_of_two(n - (n >> 1));
}

INLINE vector_f32 sigmoid_f32(vector_f32 x) {
    return 1.0F / (1.0F + exp_f32(-x));
}

/* tanh |x| is t / (t + 2) with t = expm1(2 |x|), which loses nothing near 0. */
INLINE vector_f32 tanh_f32(vector_f32 x) {
    vector_i32 sign = (vector_i32)x & INT32_MIN, n;
    vector_f32 size = (vector_f32)((vector_i32)x ^ sign);
    size = CHOOSE(size > 10.0F, splat_f32(10), size);
    vector_f32 small = reduced_expm1(size + size, &n), scale = power_of_two(n);
    vector_f32 t = fma_f32(small, scale, scale - 1.0F);
    return (vector_f32)((vector_i32)(t / (t + 2.0F)) | sign);
}

INLINE vector_f64 exp_f64(vector_f64 x) {
    return SLEEF_F64(exp, u10)(x);
}
INLINE vector_f64 sigmoid_f64(vector_f64 x) {
    return 1.0 / (1.0 + exp_f64(-x));
}
INLINE vector_f64 tanh_f64(vector_f64 x) {
    return SLEEF_F64(tanh, u10)(x);
}
