#include "cpu/kernel/special.h"

#include <complex.h>
#include <math.h>

#define PLAIN_LOOP(name, Element, expression)                                                                          \
    static bool name(void *out, const void *a, const void *b, const void *c, int64_t count) {                          \
        for (int64_t i = 0; i < count; i++) {                                                                          \
            __attribute__((unused)) Element x = ((const Element *)a)[i], y = ((const Element *)b)[i];                  \
            ((Element *)out)[i] = (expression);                                                                        \
        }                                                                                                              \
        return true;                                                                                                   \
    }

PLAIN_LOOP(real_sinh, double, sinh(x))
PLAIN_LOOP(real_cosh, double, cosh(x))
PLAIN_LOOP(real_asinh, double, asinh(x))
PLAIN_LOOP(real_acosh, double, acosh(x))
PLAIN_LOOP(real_atanh, double, atanh(x))
PLAIN_LOOP(log_gamma, double, fx_log_gamma(x))
PLAIN_LOOP(digamma, double, fx_digamma(x))
PLAIN_LOOP(inverse_erf, double, fx_inverse_erf(x))
PLAIN_LOOP(normal_quantile, double, fx_normal_quantile(x))
PLAIN_LOOP(bessel_i0e, double, fx_scaled_bessel_i(0, x))
PLAIN_LOOP(bessel_i1e, double, fx_scaled_bessel_i(1, x))
/* Below 0, TensorFlow gives K and Y their values at 0. */
PLAIN_LOOP(bessel_k0e, double, x < 0 ? INFINITY : fx_scaled_bessel_k(0, x))
PLAIN_LOOP(bessel_k1e, double, x < 0 ? INFINITY : fx_scaled_bessel_k(1, x))
PLAIN_LOOP(bessel_j0, double, j0(x))
PLAIN_LOOP(bessel_j1, double, j1(x))
PLAIN_LOOP(bessel_y0, double, x < 0 ? -INFINITY : y0(x))
PLAIN_LOOP(bessel_y1, double, x < 0 ? -INFINITY : y1(x))
PLAIN_LOOP(dawson, double, fx_dawson(x))
PLAIN_LOOP(exponential_integral, double, fx_exponential_integral(x))
PLAIN_LOOP(fresnel_cos, double, creal(fx_fresnel(x)))
PLAIN_LOOP(fresnel_sin, double, cimag(fx_fresnel(x)))
PLAIN_LOOP(spence, double, fx_spence(x))
PLAIN_LOOP(lower_gamma, double, fx_incomplete_gamma(x, y, false))
PLAIN_LOOP(upper_gamma, double, fx_incomplete_gamma(x, y, true))
PLAIN_LOOP(zeta, double, fx_hurwitz_zeta(x, y))
PLAIN_LOOP(polygamma, double, fx_polygamma(x, y))
PLAIN_LOOP(incomplete_beta, double, fx_incomplete_beta(x, y, ((const double *)c)[i]))
PLAIN_LOOP(next_double, double, nextafter(x, y))
PLAIN_LOOP(next_float, float, nextafterf(x, y))
PLAIN_LOOP(bit_count, uint64_t, (uint64_t)__builtin_popcountll(x))

/* These two correct for the rounding of 1 + x, and so keep their precision near 0. */
static double complex clog1p(double complex x) {
    double complex sum = 1 + x;
    return sum == 1 ? x : cabs(x) > 0.5 ? clog(sum) : clog(sum) * x / (sum - 1);
}

static double complex cexpm1(double complex x) {
    return cabs(x) > 0.5 ? cexp(x) - 1 : 2 * cexp(x / 2) * csinh(x / 2);
}

PLAIN_LOOP(complex_sign, double complex, x == 0 ? 0 : x / cabs(x))
PLAIN_LOOP(complex_sqrt, double complex, csqrt(x))
PLAIN_LOOP(complex_rsqrt, double complex, 1 / csqrt(x))
PLAIN_LOOP(complex_expm1, double complex, cexpm1(x))
PLAIN_LOOP(complex_log, double complex, clog(x))
PLAIN_LOOP(complex_log1p, double complex, clog1p(x))
PLAIN_LOOP(complex_sigmoid, double complex, 1 / (1 + cexp(-x)))
PLAIN_LOOP(complex_sin, double complex, csin(x))
PLAIN_LOOP(complex_cos, double complex, ccos(x))
PLAIN_LOOP(complex_tan, double complex, ctan(x))
PLAIN_LOOP(complex_asin, double complex, casin(x))
PLAIN_LOOP(complex_acos, double complex, cacos(x))
PLAIN_LOOP(complex_atan, double complex, catan(x))
PLAIN_LOOP(complex_sinh, double complex, csinh(x))
PLAIN_LOOP(complex_cosh, double complex, ccosh(x))
PLAIN_LOOP(complex_tanh, double complex, ctanh(x))
PLAIN_LOOP(complex_asinh, double complex, casinh(x))
PLAIN_LOOP(complex_acosh, double complex, cacosh(x))
PLAIN_LOOP(complex_atanh, double complex, catanh(x))
PLAIN_LOOP(complex_div, double complex, x / y)
PLAIN_LOOP(complex_pow, double complex, y == 0 ? 1 : cpow(x, y))

fx_loop fx_special_loop(fx_function function, fx_dtype dtype) {
    static const fx_loop real_loops[FX_FUNCTION_COUNT] = {[FX_SINH] = real_sinh,
                                                          [FX_COSH] = real_cosh,
                                                          [FX_ASINH] = real_asinh,
                                                          [FX_ACOSH] = real_acosh,
                                                          [FX_ATANH] = real_atanh,
                                                          [FX_LGAMMA] = log_gamma,
                                                          [FX_DIGAMMA] = digamma,
                                                          [FX_ERFINV] = inverse_erf,
                                                          [FX_NORMAL_QUANTILE] = normal_quantile,
                                                          [FX_BESSEL_I0E] = bessel_i0e,
                                                          [FX_BESSEL_I1E] = bessel_i1e,
                                                          [FX_BESSEL_K0E] = bessel_k0e,
                                                          [FX_BESSEL_K1E] = bessel_k1e,
                                                          [FX_BESSEL_J0] = bessel_j0,
                                                          [FX_BESSEL_J1] = bessel_j1,
                                                          [FX_BESSEL_Y0] = bessel_y0,
                                                          [FX_BESSEL_Y1] = bessel_y1,
                                                          [FX_DAWSON] = dawson,
                                                          [FX_EXPONENTIAL_INTEGRAL] = exponential_integral,
                                                          [FX_FRESNEL_COS] = fresnel_cos,
                                                          [FX_FRESNEL_SIN] = fresnel_sin,
                                                          [FX_SPENCE] = spence,
                                                          [FX_LOWER_GAMMA] = lower_gamma,
                                                          [FX_UPPER_GAMMA] = upper_gamma,
                                                          [FX_ZETA] = zeta,
                                                          [FX_POLYGAMMA] = polygamma,
                                                          [FX_INCOMPLETE_BETA] = incomplete_beta,
                                                          [FX_NEXT_AFTER] = next_double};
    static const fx_loop complex_loops[FX_FUNCTION_COUNT] = {
        [FX_SIGN] = complex_sign,       [FX_SQRT] = complex_sqrt,   [FX_RSQRT] = complex_rsqrt,
        [FX_EXPM1] = complex_expm1,     [FX_LOG] = complex_log,     [FX_LOG1P] = complex_log1p,
        [FX_SIGMOID] = complex_sigmoid, [FX_SIN] = complex_sin,     [FX_COS] = complex_cos,
        [FX_TAN] = complex_tan,         [FX_ASIN] = complex_asin,   [FX_ACOS] = complex_acos,
        [FX_ATAN] = complex_atan,       [FX_SINH] = complex_sinh,   [FX_COSH] = complex_cosh,
        [FX_TANH] = complex_tanh,       [FX_ASINH] = complex_asinh, [FX_ACOSH] = complex_acosh,
        [FX_ATANH] = complex_atanh,     [FX_DIV] = complex_div,     [FX_POW] = complex_pow};
    switch (dtype) {
    case FX_FLOAT64: return real_loops[function];
    case FX_COMPLEX128: return complex_loops[function];
    case FX_FLOAT32: return function == FX_NEXT_AFTER ? next_float : NULL;
    case FX_UINT64: return function == FX_BIT_COUNT ? bit_count : NULL;
    default: return NULL;
    }
}
