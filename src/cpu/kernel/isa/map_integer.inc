/* Elementwise loops on integers, which wrap. */
#include "cpu/kernel/isa/map_ordered.inc"

/* The lowest value over -1 traps in hardware. */
INLINE T TYPED(quotient)(T x, T y) {
    return y + 1 == 0 && y < 1 ? -x : x / y;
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
SCALAR_LOOP(TYPED(bit_and), T, T, (x) & (y))
SCALAR_LOOP(TYPED(bit_or), T, T, x | y)
SCALAR_LOOP(TYPED(bit_xor), T, T, x ^ y)
SCALAR_LOOP(TYPED(shift_left), T, T, (uint64_t)x << (y & (T)(8 * sizeof x - 1)))
SCALAR_LOOP(TYPED(shift_right), T, T, x >> (y & (T)(8 * sizeof x - 1)))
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
    [FX_BIT_AND] = TYPED(bit_and),
    [FX_BIT_OR] = TYPED(bit_or),
    [FX_BIT_XOR] = TYPED(bit_xor),
    [FX_SHIFT_LEFT] = TYPED(shift_left),
    [FX_SHIFT_RIGHT] = TYPED(shift_right),
};

#undef T
#undef SUFFIX
