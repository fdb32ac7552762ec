/* Casts from one real compute dtype to the others. */
SCALAR_LOOP(TYPED(to_bool), T, uint8_t, x != 0)
#ifdef FLOATING
/* C leaves the cast of NaN or of a float out of range undefined. They become the lowest integer, as on x86-64. */
INLINE T TYPED(within)(T x, T limit) {
    return (x < 0 ? -x : x) < limit ? x : -limit;
}
SCALAR_LOOP(TYPED(to_i32), T, int32_t, TYPED(within)(x, 0x1p31F))
SCALAR_LOOP(TYPED(to_i64), T, int64_t, TYPED(within)(x, 0x1p63F))
SCALAR_LOOP(TYPED(to_u64), T, uint64_t,
            x >= 0x1p63F && x < 0x1p64F ? (uint64_t)x : (uint64_t)(int64_t)TYPED(within)(x, 0x1p63F))
#else
SCALAR_LOOP(TYPED(to_i32), T, int32_t, x)
SCALAR_LOOP(TYPED(to_i64), T, int64_t, x)
SCALAR_LOOP(TYPED(to_u64), T, uint64_t, x)
#endif
SCALAR_LOOP(TYPED(to_f32), T, float, x)
SCALAR_LOOP(TYPED(to_f64), T, double, x)

static const fx_loop TYPED(casts)[FX_DTYPE_COUNT] = {
    [FX_BOOL] = TYPED(to_bool),  [FX_INT32] = TYPED(to_i32),   [FX_INT64] = TYPED(to_i64),
    [FX_UINT64] = TYPED(to_u64), [FX_FLOAT32] = TYPED(to_f32), [FX_FLOAT64] = TYPED(to_f64)};

#undef T
#undef SUFFIX
