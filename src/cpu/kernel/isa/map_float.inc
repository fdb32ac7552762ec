/* Elementwise loops on floats. The includer also defines SLEEF, LIBM for the C library's name of a function, and
 * OWN_LOOPS for those that only this dtype has. */
#include "cpu/kernel/isa/map_ordered.inc"

INLINE T TYPED(floored_remainder)(T x, T y) {
    T remainder = LIBM(fmod)(x, y);
    return remainder != 0 && (y < 0) != (remainder < 0) ? remainder + y : remainder;
}

SCALAR_LOOP(TYPED(abs), T, T, LIBM(fabs)(x))
SCALAR_LOOP(TYPED(floor), T, T, LIBM(floor)(x))
SCALAR_LOOP(TYPED(ceil), T, T, LIBM(ceil)(x))
SCALAR_LOOP(TYPED(round), T, T, LIBM(rint)(x))
SCALAR_LOOP(TYPED(sqrt), T, T, LIBM(sqrt)(x))
SCALAR_LOOP(TYPED(rsqrt), T, T, 1 / LIBM(sqrt)(x))
SCALAR_LOOP(TYPED(div), T, T, x / y)
SCALAR_LOOP(TYPED(mod), T, T, LIBM(fmod)(x, y))
SCALAR_LOOP(TYPED(floor_div), T, T, LIBM(floor)(x / y))
SCALAR_LOOP(TYPED(floor_mod), T, T, TYPED(floored_remainder)(x, y))
VECTOR_LOOP(TYPED(exp_loop), TYPED(exp)(x))
VECTOR_LOOP(TYPED(tanh_loop), TYPED(tanh)(x))
VECTOR_LOOP(TYPED(sigmoid_loop), TYPED(sigmoid)(x))
VECTOR_LOOP(TYPED(expm1_loop), TYPED(expm1)(x))
VECTOR_LOOP(TYPED(log_loop), TYPED(log)(x))
VECTOR_LOOP(TYPED(log1p), CHOOSE(x > (T)1e30, SLEEF(log, u35)(x), SLEEF(log1p, u10)(x))) /* SLEEF's overflows early */
VECTOR_LOOP(TYPED(sin), SLEEF(sin, u35)(x))
VECTOR_LOOP(TYPED(cos), SLEEF(cos, u35)(x))
VECTOR_LOOP(TYPED(tan), SLEEF(tan, u35)(x))
VECTOR_LOOP(TYPED(asin), SLEEF(asin, u35)(x))
VECTOR_LOOP(TYPED(acos), SLEEF(acos, u35)(x))
VECTOR_LOOP(TYPED(atan), SLEEF(atan, u35)(x))
VECTOR_LOOP(TYPED(atan2), SLEEF(atan2, u35)(x, y))
VECTOR_LOOP(TYPED(hypot), SLEEF(hypot, u35)(x, y))
VECTOR_LOOP(TYPED(erf_loop), TYPED(erf)(x))
VECTOR_LOOP(TYPED(erfc_loop), TYPED(erfc)(x))
VECTOR_LOOP(TYPED(pow), SLEEF(pow, u10)(x, y))

#include "cpu/kernel/isa/map_complex.inc"

static const fx_loop TYPED(loops)[FX_FUNCTION_COUNT] = {ORDERED_LOOPS,
                                                        [FX_ABS] = TYPED(abs),
                                                        [FX_FLOOR] = TYPED(floor),
                                                        [FX_CEIL] = TYPED(ceil),
                                                        [FX_ROUND] = TYPED(round),
                                                        [FX_SQRT] = TYPED(sqrt),
                                                        [FX_RSQRT] = TYPED(rsqrt),
                                                        [FX_DIV] = TYPED(div),
                                                        [FX_MOD] = TYPED(mod),
                                                        [FX_FLOOR_DIV] = TYPED(floor_div),
                                                        [FX_FLOOR_MOD] = TYPED(floor_mod),
                                                        [FX_EXP] = TYPED(exp_loop),
                                                        [FX_TANH] = TYPED(tanh_loop),
                                                        [FX_SIGMOID] = TYPED(sigmoid_loop),
                                                        [FX_EXPM1] = TYPED(expm1_loop),
                                                        [FX_LOG] = TYPED(log_loop),
                                                        [FX_LOG1P] = TYPED(log1p),
                                                        [FX_SIN] = TYPED(sin),
                                                        [FX_COS] = TYPED(cos),
                                                        [FX_ERF] = TYPED(erf_loop),
                                                        [FX_ERFC] = TYPED(erfc_loop),
                                                        [FX_POW] = TYPED(pow),
                                                        [FX_TAN] = TYPED(tan),
                                                        [FX_ASIN] = TYPED(asin),
                                                        [FX_ACOS] = TYPED(acos),
                                                        [FX_ATAN] = TYPED(atan),
                                                        [FX_ATAN2] = TYPED(atan2),
                                                        [FX_HYPOT] = TYPED(hypot),
                                                        [FX_COMPLEX] = TYPED(complex),
                                                        OWN_LOOPS};

#undef T
#undef SUFFIX
#undef SLEEF
#undef LIBM
#undef OWN_LOOPS
