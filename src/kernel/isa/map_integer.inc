/* Elementwise loops on integers, which wrap. */
#include "kernel/isa/map_ordered.inc"

/* The lowest value over -1 traps in hardware. */
INLINE T TYPED(quotient)(T x, T y) {
    return y < 0 && y == (T)-1 ? -x : x / y;
}
INLINE T TYPED(remainder)(T x, T y) {
    return x - TYPED(quotient)(x, y) * y;
}
INLINE bool TYPED(rounds_up)(T x, T y) {
    return TYPED(remainder)(x, y) && (x < 0) != (y < 0);
}

static T TYPED(power)(T base, T exponent) {
    T result = 1;
    for (; exponent; exponent /= 2, base *= base)
        if (exponent % 2)
            result *= base;
    return result;
}

SCALAR_LOOP(TYPED(abs), T, T, x < 0 ? -x : x)
CHECKED_LOOP(TYPED(div), y != 0, TYPED(quotient)(x, y))
CHECKED_LOOP(TYPED(mod), y != 0, TYPED(remainder)(x, y))
CHECKED_LOOP(TYPED(floor_div), y != 0, TYPED(quotient)(x, y) - TYPED(rounds_up)(x, y))
CHECKED_LOOP(TYPED(floor_mod), y != 0, TYPED(remainder)(x, y) + (TYPED(rounds_up)(x, y) ? y : 0))
CHECKED_LOOP(TYPED(pow), y >= 0, TYPED(power)(x, y))

static const fx_loop TYPED(loops)[FX_FUNCTION_COUNT] = {
    ORDERED_LOOPS,
    [FX_ABS] = TYPED(abs),
    [FX_DIV] = TYPED(div),
    [FX_MOD] = TYPED(mod),
    [FX_FLOOR_DIV] = TYPED(floor_div),
    [FX_FLOOR_MOD] = TYPED(floor_mod),
    [FX_POW] = TYPED(pow),
};

#undef T
#undef SUFFIX
