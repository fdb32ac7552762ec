/* Arithmetic on complex numbers whose parts are T. */
PARTS_LOOP(TYPED(complex), T, T, z[2 * i] = x[i]; z[2 * i + 1] = y[i])
PARTS_LOOP(TYPED(imaginary), T, T, z[i] = x[2 * i + 1])
PARTS_LOOP(TYPED(complex_equal), T, uint8_t, z[i] = (x[2 * i] == y[2 * i]) & (x[2 * i + 1] == y[2 * i + 1]))
PARTS_LOOP(TYPED(complex_not_equal), T, uint8_t, z[i] = (x[2 * i] != y[2 * i]) | (x[2 * i + 1] != y[2 * i + 1]))

INLINE void TYPED(multiply_parts)(T *z, const T *x, const T *y) {
    T real = x[0] * y[0] - x[1] * y[1], imaginary = x[0] * y[1] + x[1] * y[0];
    z[0] = real;
    z[1] = imaginary;
}

PARTS_LOOP(TYPED(complex_mul), T, T, TYPED(multiply_parts)(z + 2 * i, x + 2 * i, y + 2 * i))

LOOP(TYPED(complex_neg)) {
    return TYPED(neg)(out, a, b, c, 2 * count);
}
LOOP(TYPED(complex_add)) {
    return TYPED(add)(out, a, b, c, 2 * count);
}
LOOP(TYPED(complex_sub)) {
    return TYPED(sub)(out, a, b, c, 2 * count);
}

static const fx_loop TYPED(complex_loops)[FX_FUNCTION_COUNT] = {
    [FX_IMAGINARY] = TYPED(imaginary), [FX_EQUAL] = TYPED(complex_equal), [FX_NOT_EQUAL] = TYPED(complex_not_equal),
    [FX_NEG] = TYPED(complex_neg),     [FX_ADD] = TYPED(complex_add),     [FX_SUB] = TYPED(complex_sub),
    [FX_MUL] = TYPED(complex_mul),
};
