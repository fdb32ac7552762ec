/* Elementwise loops that every real dtype has. x != x finds NaN, which max and min pass on. */
SCALAR_LOOP(TYPED(minimum), T, T, ((x < y) | (x != x)) ? x : y)
SCALAR_LOOP(TYPED(maximum), T, T, ((x > y) | (x != x)) ? x : y)
SCALAR_LOOP(TYPED(equal), T, uint8_t, x == y)
SCALAR_LOOP(TYPED(not_equal), T, uint8_t, x != y)
SCALAR_LOOP(TYPED(less), T, uint8_t, x < y)
SCALAR_LOOP(TYPED(less_equal), T, uint8_t, x <= y)
SCALAR_LOOP(TYPED(add), T, T, x + y)
SCALAR_LOOP(TYPED(sub), T, T, x - y)
SCALAR_LOOP(TYPED(mul), T, T, (x) * (y))
SCALAR_LOOP(TYPED(neg), T, T, -x)
SCALAR_LOOP(TYPED(sign), T, T, x != x ? x : (T)((x > 0) - (x < 0)))
SCALAR_LOOP(TYPED(relu), T, T, x < 0 ? 0 : x)

#define ORDERED_LOOPS                                                                                                  \
    [FX_MINIMUM] = TYPED(minimum), [FX_MAXIMUM] = TYPED(maximum), [FX_EQUAL] = TYPED(equal),                           \
    [FX_NOT_EQUAL] = TYPED(not_equal), [FX_LESS] = TYPED(less), [FX_LESS_EQUAL] = TYPED(less_equal),                   \
    [FX_ADD] = TYPED(add), [FX_SUB] = TYPED(sub), [FX_MUL] = TYPED(mul), [FX_NEG] = TYPED(neg),                        \
    [FX_SIGN] = TYPED(sign), [FX_RELU] = TYPED(relu)
