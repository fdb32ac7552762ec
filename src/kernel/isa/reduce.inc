/* Reductions on one dtype. Each is written once and inlined for every way of combining. */

INLINE T TYPED(combine)(fx_reduction reduction, T x, T y) {
#ifndef UNORDERED
    if (reduction == FX_MIN)
        return (x < y) | (x != x) ? x : y;
    if (reduction == FX_MAX)
        return (x > y) | (x != x) ? x : y;
#endif
    return reduction == FX_SUM ? x + y : x * y;
}

/* The same for code that is not vectorised, where the only branch must be one that is seldom taken. */
INLINE void TYPED(combine_one)(fx_reduction reduction, T *target, T y) {
#ifndef UNORDERED
    if (reduction >= FX_MIN) {
        T x = *target;
        *target = reduction == FX_MIN ? (y < x ? y : x) : (y > x ? y : x);
        if (__builtin_expect(y != y, 0))
            *(volatile T *)target = y;
        return;
    }
#endif
    *target = TYPED(combine)(reduction, *target, y);
}

INLINE void TYPED(combine_into)(fx_reduction reduction, T *restrict out, const T *restrict in, int64_t count) {
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
#pragma omp simd
        for (int lane = 0; lane < LANES; lane++)
            out[i + lane] = TYPED(combine)(reduction, out[i + lane], in[i + lane]);
    }
    for (; i < count; i++)
        TYPED(combine_one)(reduction, &out[i], in[i]);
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
    int64_t row = 1;
    /* Four rows at a time keep more of memory's latency in flight, and store a quarter as often. */
    for (; width >= LANES && row + 4 <= rows; row += 4) {
        const T *first = in + row * stride;
#pragma omp simd
        for (int64_t i = 0; i < width; i++)
            out[i] =
                TYPED(combine)(reduction, out[i],
                               TYPED(combine)(reduction, TYPED(combine)(reduction, first[i], first[stride + i]),
                                              TYPED(combine)(reduction, first[2 * stride + i], first[3 * stride + i])));
    }
    for (; row < rows; row++)
        TYPED(combine_into)(reduction, out, in + row * stride, width);
}

INLINE void TYPED(add_row)(fx_reduction reduction, const fx_segment_job *job, T *restrict target, int64_t row) {
    const T *restrict source = (const T *)job->data + source_of(job, row) * job->width;
    if (!job->weights) {
        TYPED(combine_into)(reduction, target, source, job->width);
        return;
    }
    T weight = ((const T *)job->weights)[row];
#pragma omp simd
    for (int64_t i = 0; i < job->width; i++)
        target[i] = TYPED(combine)(reduction, target[i], source[i] * weight);
}

/* Rows of one element, into all the segments. */
INLINE bool TYPED(scatter_elements)(fx_reduction reduction, const fx_segment_job *job, bool narrow) {
    T *out = job->out;
    const T *data = job->data;
#pragma GCC unroll 4
    for (int64_t row = job->row_begin; row < job->row_end; row++) {
        int64_t id = index_at(job->ids, narrow, row);
        if (__builtin_expect((uint64_t)id < (uint64_t)job->segments, 1))
            TYPED(combine_one)(reduction, &out[id], data[row]);
        else if (id >= 0)
            return false;
    }
    return true;
}

INLINE bool TYPED(scatter)(fx_reduction reduction, const fx_segment_job job) {
    if (job.width == 1 && !job.indices && !job.weights && job.segment_end - job.segment_begin == job.segments)
        return job.id_dtype == FX_INT32 ? TYPED(scatter_elements)(reduction, &job, true)
                                        : TYPED(scatter_elements)(reduction, &job, false);
    T *out = job.out;
    const size_t bytes = (size_t)job.width * sizeof(T);
    const int ahead = rows_ahead(bytes);
    const bool far_out = (size_t)(job.segment_end - job.segment_begin) * bytes > CACHED_BYTES;
    const bool far_data = job.indices || (size_t)(job.row_end - job.row_begin) * bytes > CACHED_BYTES;
    segment_batch batch;
    for (int64_t begin = job.row_begin; begin < job.row_end; begin += SEGMENT_BATCH) {
        if (!pick_rows(&job, begin, &batch))
            return false;
        for (int i = 0; i < batch.count; i++) {
            if (far_out && i + ahead < batch.count)
                prefetch_row(out + batch.segments[i + ahead] * job.width, bytes);
            if (far_data && i + ahead < batch.count)
                prefetch_row((const T *)job.data + source_of(&job, batch.rows[i + ahead]) * job.width, bytes);
            TYPED(add_row)(reduction, &job, out + batch.segments[i] * job.width, batch.rows[i]);
        }
    }
    return true;
}

INLINE void TYPED(runs)(fx_reduction reduction, const fx_segment_job job) {
    const size_t bytes = (size_t)job.width * sizeof(T);
    const int ahead = rows_ahead(bytes);
    const bool narrow = job.id_dtype == FX_INT32, elements = job.width == 1 && !job.indices && !job.weights;
    int64_t row = job.row_begin;
    for (int64_t segment = job.segment_begin; segment < job.segment_end; segment++) {
        T *target = (T *)job.out + segment * job.width;
        int64_t end = row;
        while (end < job.row_end && index_at(job.ids, narrow, end) == segment)
            end++;
        const T start = *(const T *)(end > row ? job.initial : job.empty);
        for (int64_t i = 0; i < job.width; i++)
            target[i] = start;
        if (elements && end > row) {
            TYPED(combine_one)(reduction, target, TYPED(reduce_row)(reduction, (const T *)job.data + row, end - row));
            row = end;
        }
        for (; row < end; row++) {
            if (row + ahead < job.row_end)
                prefetch_row((const T *)job.data + source_of(&job, row + ahead) * job.width, bytes);
            TYPED(add_row)(reduction, &job, target, row);
        }
    }
}

SPECIALISE(sum, FX_SUM)
SPECIALISE(product, FX_PRODUCT)

#ifdef UNORDERED
static const fx_reducer *const TYPED(reducers)[FX_REDUCTION_COUNT] = {&TYPED(sum), &TYPED(product)};
#else
SPECIALISE(min, FX_MIN)
SPECIALISE(max, FX_MAX)

static const fx_reducer *const TYPED(reducers)[FX_REDUCTION_COUNT] = {&TYPED(sum), &TYPED(product), &TYPED(min),
                                                                      &TYPED(max)};
#endif

#undef T
#undef SUFFIX
