/* Casts from one real compute dtype to the others. */
SCALAR_LOOP(TYPED(to_bool), T, uint8_t, x != 0)
SCALAR_LOOP(TYPED(to_i32), T, int32_t, x)
SCALAR_LOOP(TYPED(to_i64), T, int64_t, x)
SCALAR_LOOP(TYPED(to_u64), T, uint64_t, x)
SCALAR_LOOP(TYPED(to_f32), T, float, x)
SCALAR_LOOP(TYPED(to_f64), T, double, x)

static const fx_loop TYPED(casts)[FX_DTYPE_COUNT] = {
    [FX_BOOL] = TYPED(to_bool),  [FX_INT32] = TYPED(to_i32),   [FX_INT64] = TYPED(to_i64),
    [FX_UINT64] = TYPED(to_u64), [FX_FLOAT32] = TYPED(to_f32), [FX_FLOAT64] = TYPED(to_f64)};

#undef T
#undef SUFFIX
