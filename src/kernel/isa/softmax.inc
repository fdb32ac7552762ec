static void TYPED(softmax)(void *results, const void *inputs, int64_t rows, int64_t length, bool logarithm) {
    const fx_reducer *largest = FOR_ISA(fx_find_reducer)(FX_MAX, DTYPE);
    int64_t whole = length / LANES * LANES;
    size_t tail = (size_t)(length - whole) * sizeof(T);
    for (int64_t row = 0; row < rows; row++) {
        const T *in = (const T *)inputs + row * length;
        T *out = (T *)results + row * length, peak, total = 0;
        largest->rows(&peak, in, 1, length);
        VECTOR totals = {0};
        for (int64_t i = 0; i < whole; i += LANES) {
            VECTOR shifted = (VECTOR)load(in + i) - peak, power = TYPED(exp)(shifted);
            totals += power;
            store(out + i, (vector_i32)(logarithm ? shifted : power));
        }
        VECTOR shifted = (VECTOR)((vector_i32)((VECTOR)load_part(in + whole, tail) - peak) & leading_lanes(tail));
        VECTOR power = tail ? (VECTOR)((vector_i32)TYPED(exp)(shifted) & leading_lanes(tail)) : shifted;
        totals += power;
        for (int lane = 0; lane < LANES; lane++)
            total += totals[lane];
        T offset = logarithm ? (T)log(total) : 0, scale = logarithm ? 1 : 1 / total;
        for (int64_t i = 0; i < whole; i += LANES)
            store(out + i, (vector_i32)((VECTOR)load(out + i) * scale - offset));
        store_part(out + whole, (vector_i32)((logarithm ? shifted : power) * scale - offset), tail);
    }
}

#undef T
#undef SUFFIX
#undef DTYPE
