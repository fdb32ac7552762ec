/* Stores exp(in - peak), or for a logarithm in - peak, and adds the first to the totals. */
INLINE VECTOR TYPED(powers)(VECTOR totals, T *out, const T *in, int64_t count, T peak, bool logarithm) {
    for (int64_t i = 0; i < count; i += LANES) {
        VECTOR shifted = (VECTOR)load(in + i) - peak, power = TYPED(exp)(shifted);
        totals += power;
        store(out + i, (vector_i32)(logarithm ? shifted : power));
    }
    return totals;
}

/* The same for whole blocks, whose sum is taken in double precision so that it does not drift. */
static T TYPED(sum_blocks)(T *out, const T *in, int64_t count, T peak, bool logarithm) {
    double total = 0;
    for (int64_t i = 0; i < count; i += FX_CHAIN * LANES) {
        const VECTOR totals = TYPED(powers)((VECTOR){0}, out + i, in + i, FX_CHAIN * LANES, peak, logarithm);
        for (int lane = 0; lane < LANES; lane++)
            total += totals[lane];
    }
    return (T)total;
}

/* The last vector of a row overlaps the one before it, or in a row that is shorter is padded with -inf. A NaN need not
 * be the peak, since it reaches every element through the total. */
INLINE void TYPED(softmax_row)(T *out, const T *in, int64_t length, bool logarithm, bool is_short, bool is_long) {
    const int64_t whole = (length - 1) / LANES * LANES;
    const size_t rest = (size_t)(length - whole) * sizeof(T);
    const vector_i32 fresh = is_short ? leading_lanes(rest) : ~leading_lanes(VECTOR_BYTES - rest);
    VECTOR last = is_short ? CHOOSE(fresh, (VECTOR)load_part(in, rest), TYPED(splat)(-INFINITY))
                           : (VECTOR)load(in + length - LANES),
           peaks = last;
    for (int64_t i = 0; i < whole; i += LANES)
        peaks = CHOOSE((VECTOR)load(in + i) > peaks, (VECTOR)load(in + i), peaks);
    T peak = peaks[0];
    for (int lane = 1; lane < LANES; lane++)
        peak = peaks[lane] > peak ? peaks[lane] : peak;
    /* Padding is kept out of exp, where it would make slow subnormal numbers. */
    last = is_short ? (VECTOR)((vector_i32)(last - peak) & fresh) : last - peak;
    VECTOR last_power = TYPED(exp)(last), totals = (VECTOR)((vector_i32)last_power & fresh);
    const int64_t carried = is_long ? whole - whole % (FX_CHAIN * LANES) : 0;
    T total = is_long ? TYPED(sum_blocks)(out, in, carried, peak, logarithm) : 0;
    totals = TYPED(powers)(totals, out + carried, in + carried, whole - carried, peak, logarithm);
    for (int lane = 0; lane < LANES; lane++)
        total += totals[lane];
    T offset = logarithm ? (T)log((double)total) : 0, scale = logarithm ? 1 : 1 / total;
    for (int64_t i = 0; i < whole; i += LANES)
        store(out + i, (vector_i32)((VECTOR)load(out + i) * scale - offset));
    last = (logarithm ? last : last_power) * scale - offset;
    if (is_short)
        store_part(out, (vector_i32)last, rest);
    else
        store(out + length - LANES, (vector_i32)last);
}

static void TYPED(softmax)(void *results, const void *inputs, int64_t rows, int64_t length, bool logarithm) {
    T *out = results;
    const T *in = inputs, *end = in + rows * length;
    for (; length < LANES && in < end; in += length, out += length)
        TYPED(softmax_row)(out, in, length, logarithm, true, false);
    for (; length <= FX_CHAIN * LANES && in < end; in += length, out += length)
        TYPED(softmax_row)(out, in, length, logarithm, false, false);
    for (; in < end; in += length, out += length)
        TYPED(softmax_row)(out, in, length, logarithm, false, true);
}

#undef T
#undef SUFFIX
