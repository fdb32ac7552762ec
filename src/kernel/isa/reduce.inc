/* Reductions on one dtype. Each is written once and inlined for every way of combining. */

INLINE T TYPED(combine)(fx_reduction reduction, T x, T y) {
    switch (reduction) {
    case FX_SUM: return x + y;
    case FX_PRODUCT: return x * y;
    case FX_MIN: return (x < y) | (x != x) ? x : y;
    default: return (x > y) | (x != x) ? x : y;
    }
}

INLINE void TYPED(combine_into)(fx_reduction reduction, T *restrict out, const T *restrict in, int64_t count) {
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
#pragma omp simd
        for (int lane = 0; lane < LANES; lane++)
            out[i + lane] = TYPED(combine)(reduction, out[i + lane], in[i + lane]);
    }
    for (; i < count; i++)
        out[i] = TYPED(combine)(reduction, out[i], in[i]);
}

INLINE T TYPED(reduce_row)(fx_reduction reduction, const T *in, int64_t length) {
    T result = in[0];
    int64_t i = 1;
    if (length >= 2 * LANES) {
        /* Four independent vectors hide the latency of an addition. */
        T partial[4 * LANES];
        if (length >= 4 * LANES) {
            memcpy(partial, in, sizeof partial);
            for (i = 4 * LANES; i + 4 * LANES <= length; i += 4 * LANES)
                TYPED(combine_into)(reduction, partial, in + i, 4 * LANES);
            TYPED(combine_into)(reduction, partial, partial + 2 * LANES, 2 * LANES);
            TYPED(combine_into)(reduction, partial, partial + LANES, LANES);
        } else {
            memcpy(partial, in, VECTOR_BYTES);
            i = LANES;
        }
        for (; i + LANES <= length; i += LANES)
            TYPED(combine_into)(reduction, partial, in + i, LANES);
#pragma GCC unroll 8
        for (int half = LANES / 2; half; half /= 2)
            TYPED(combine_into)(reduction, partial, partial + half, half);
        result = partial[0];
    }
    for (; i < length; i++)
        result = TYPED(combine)(reduction, result, in[i]);
    return result;
}

INLINE void TYPED(rows)(fx_reduction reduction, T *out, const T *in, int64_t rows, int64_t length) {
    for (int64_t row = 0; row < rows; row++)
        out[row] = TYPED(reduce_row)(reduction, in + row * length, length);
}

INLINE void TYPED(columns)(fx_reduction reduction, T *out, const T *in, int64_t rows, int64_t width, int64_t stride) {
    memcpy(out, in, (size_t)width * sizeof(T));
    for (int64_t row = 1; row < rows; row++)
        TYPED(combine_into)(reduction, out, in + row * stride, width);
}

INLINE void TYPED(segments)(fx_reduction reduction, const fx_segment_job *job) {
    int64_t width = job->width;
    T *out = job->out;
    const T *data = job->data, *weights = job->weights;
    segment_batch batch;
    for (int64_t begin = job->row_begin; begin < job->row_end; begin += SEGMENT_BATCH) {
        pick_rows(job, begin, &batch);
        if (width == 1 && !weights) {
            for (int i = 0; i < batch.count; i++)
                out[batch.segments[i]] = TYPED(combine)(reduction, out[batch.segments[i]], data[batch.sources[i]]);
            continue;
        }
        for (int i = 0; i < batch.count; i++) {
            if (i + SEGMENT_LOOKAHEAD < batch.count) {
                prefetch_row(out + batch.segments[i + SEGMENT_LOOKAHEAD] * width, (size_t)width * sizeof(T));
                prefetch_row(data + batch.sources[i + SEGMENT_LOOKAHEAD] * width, (size_t)width * sizeof(T));
            }
            T *restrict target = out + batch.segments[i] * width;
            const T *restrict source = data + batch.sources[i] * width;
            if (!weights)
                TYPED(combine_into)(reduction, target, source, width);
            else
                for (int64_t j = 0; j < width; j++)
                    target[j] = TYPED(combine)(reduction, target[j], source[j] * weights[batch.rows[i]]);
        }
    }
}

SPECIALISE(sum, FX_SUM)
SPECIALISE(product, FX_PRODUCT)
SPECIALISE(min, FX_MIN)
SPECIALISE(max, FX_MAX)

static const fx_reducer *const TYPED(reducers)[FX_REDUCTION_COUNT] = {&TYPED(sum), &TYPED(product), &TYPED(min),
                                                                      &TYPED(max)};

#undef T
#undef SUFFIX
