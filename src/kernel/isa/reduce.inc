/* Reductions on one dtype. Each is written once and inlined for every way of combining. */

/* The compiler's own vectorising is not to be relied on for a min or max that keeps NaN. Complex numbers go singly. */
#ifdef UNORDERED
typedef T TYPED(pack);
#else
typedef T TYPED(pack) __attribute__((vector_size(VECTOR_BYTES)));
#endif
#define PACK TYPED(pack)
#define PACKED ((int64_t)(sizeof(PACK) / sizeof(T)))

INLINE PACK TYPED(get)(const T *from) {
    PACK pack;
    memcpy(&pack, from, sizeof pack);
    return pack;
}

INLINE void TYPED(put)(T *to, PACK pack) {
    memcpy(to, &pack, sizeof pack);
}

INLINE PACK TYPED(combine)(fx_reduction reduction, PACK x, PACK y) {
#ifndef UNORDERED
    if (reduction >= FX_MIN)
        return CHOOSE((reduction == FX_MIN ? x < y : x > y) | (x != x), x, y); /* NOLINT: true of NaN alone */
#endif
    return reduction == FX_SUM ? x + y : x * y;
}

/* The same for one element, with no branch but one that is seldom taken. */
INLINE void TYPED(combine_one)(fx_reduction reduction, T *target, T y) {
    T x = *target;
#ifndef UNORDERED
    if (reduction >= FX_MIN) {
        *target = reduction == FX_MIN ? (y < x ? y : x) : (y > x ? y : x);
        if (__builtin_expect(y != y, 0))
            *(volatile T *)target = y;
        return;
    }
#endif
    *target = reduction == FX_SUM ? x + y : x * y;
}

/* `weight` may be NULL. */
INLINE void TYPED(combine_into)(fx_reduction reduction, T *restrict out, const T *restrict in, int64_t count,
                                const T *weight) {
    const T factor = weight ? *weight : 1;
    int64_t i = 0;
    for (; i + PACKED <= count; i += PACKED)
        TYPED(put)
    (out + i,
     TYPED(combine)(reduction, TYPED(get)(out + i), weight ? TYPED(get)(in + i) * factor : TYPED(get)(in + i)));
    for (; i < count; i++)
        TYPED(combine_one)(reduction, &out[i], weight ? in[i] * factor : in[i]);
}

INLINE PACK TYPED(combine_four)(fx_reduction reduction, const T *in, int64_t stride) {
    return TYPED(combine)(reduction, TYPED(combine)(reduction, TYPED(get)(in), TYPED(get)(in + stride)),
                          TYPED(combine)(reduction, TYPED(get)(in + 2 * stride), TYPED(get)(in + 3 * stride)));
}

INLINE T TYPED(reduce_row)(fx_reduction reduction, const T *in, int64_t length) {
    T result = in[0];
    int64_t i = 1;
    if (length >= 2 * PACKED) {
        PACK partial = TYPED(get)(in);
        i = PACKED;
        /* Memory delivers four streams faster than one. */
        if (length * (int64_t)sizeof(T) >= STREAMED_BYTES) {
            const int64_t quarter = (length - i) / (4 * PACKED) * PACKED;
            for (int64_t at = i; at < i + quarter; at += PACKED)
                partial = TYPED(combine)(reduction, partial, TYPED(combine_four)(reduction, in + at, quarter));
            i += 4 * quarter;
        }
        /* Four vectors are combined before they meet the result so far, which hides the latency of an addition. */
        for (; i + 4 * PACKED <= length; i += 4 * PACKED)
            partial = TYPED(combine)(reduction, partial, TYPED(combine_four)(reduction, in + i, PACKED));
        for (; i + PACKED <= length; i += PACKED)
            partial = TYPED(combine)(reduction, partial, TYPED(get)(in + i));
        if (reduction >= FX_MIN && i < length) { /* Meeting an element twice changes no min or max. */
            partial = TYPED(combine)(reduction, partial, TYPED(get)(in + length - PACKED));
            i = length;
        }
        /* Not through combine_into: unrolled here, GCC 12 gets that wrong at -O1 with the sanitizers. */
        T lanes[PACKED];
        TYPED(put)(lanes, partial);
#pragma GCC unroll 8
        for (int64_t half = PACKED / 2; half; half /= 2)
            for (int64_t lane = 0; lane < half; lane++)
                TYPED(combine_one)(reduction, &lanes[lane], lanes[lane + half]);
        result = lanes[0];
    }
    for (; i < length; i++)
        TYPED(combine_one)(reduction, &result, in[i]);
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
    for (const int64_t whole = width / PACKED * PACKED; whole && row + 4 <= rows; row += 4) {
        const T *first = in + row * stride;
        for (int64_t i = 0; i < whole; i += PACKED)
            TYPED(put)
        (out + i, TYPED(combine)(reduction, TYPED(get)(out + i), TYPED(combine_four)(reduction, first + i, stride)));
        for (int64_t i = whole; i < width; i++)
            for (int k = 0; k < 4; k++)
                TYPED(combine_one)(reduction, &out[i], first[k * stride + i]);
    }
    for (; row < rows; row++)
        TYPED(combine_into)(reduction, out, in + row * stride, width, NULL);
}

INLINE void TYPED(add_row)(fx_reduction reduction, const fx_segment_job *job, T *restrict target, int64_t row) {
    const T *restrict source = (const T *)job->data + source_of(job, row) * job->width;
    if (job->weights)
        TYPED(combine_into)(reduction, target, source, job->width, &(T){((const T *)job->weights)[row]});
    else
        TYPED(combine_into)(reduction, target, source, job->width, NULL);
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

/* Consecutive rows of whole cache lines, into all the segments. Each line prefetches one further on. */
INLINE bool TYPED(scatter_lines)(fx_reduction reduction, const fx_segment_job *job, int64_t width) {
    const int64_t ahead = rows_ahead((size_t)width * sizeof(T)), line = CACHE_LINE / sizeof(T);
    const bool narrow = job->id_dtype == FX_INT32;
    const uint64_t segments = (uint64_t)job->segments;
    for (int64_t row = job->row_begin; row < job->row_end; row++) {
        const int64_t later = row + ahead < job->row_end ? row + ahead : row, id = index_at(job->ids, narrow, row);
        if (__builtin_expect((uint64_t)id >= segments, 0)) {
            if (id >= 0)
                return false;
            continue;
        }
        const int64_t later_id = index_at(job->ids, narrow, later);
        const T *data = job->data;
        T *out = job->out, *later_out = out + ((uint64_t)later_id < segments ? later_id : id) * width;
        for (int64_t i = 0; i < width; i += line) {
            __builtin_prefetch(later_out + i);
            __builtin_prefetch(data + later * width + i);
            TYPED(combine_into)(reduction, out + id * width + i, data + row * width + i, line, NULL);
        }
    }
    return true;
}

INLINE bool TYPED(scatter)(fx_reduction reduction, const fx_segment_job job) {
    const size_t bytes = (size_t)job.width * sizeof(T);
    if (!job.indices && !job.weights && job.segment_end - job.segment_begin == job.segments) {
        if (job.width == 1)
            return job.id_dtype == FX_INT32 ? TYPED(scatter_elements)(reduction, &job, true)
                                            : TYPED(scatter_elements)(reduction, &job, false);
        if (bytes == CACHE_LINE)
            return TYPED(scatter_lines)(reduction, &job, CACHE_LINE / sizeof(T));
        if (bytes % CACHE_LINE == 0)
            return TYPED(scatter_lines)(reduction, &job, job.width);
    }
    T *out = job.out;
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

/* A whole segment whose rows are `packs` vectors wide, held in registers. */
INLINE void TYPED(held_run)(fx_reduction reduction, const fx_segment_job *job, T *target, int64_t row, int64_t end,
                            int packs) {
    const int ahead = rows_ahead(packs * sizeof(PACK));
    PACK held[HELD_PACKS];
#pragma GCC unroll 8
    for (int i = 0; i < packs; i++)
        held[i] = *(const T *)job->initial - (PACK){0};
    for (; row < end; row++) {
        const T *source = (const T *)job->data + source_of(job, row) * packs * PACKED;
        if (row + ahead < job->row_end)
            prefetch_row((const T *)job->data + source_of(job, row + ahead) * packs * PACKED, packs * sizeof(PACK));
#pragma GCC unroll 8
        for (int i = 0; i < packs; i++)
            held[i] = TYPED(combine)(reduction, held[i], TYPED(get)(source + i * PACKED));
    }
#pragma GCC unroll 8
    for (int i = 0; i < packs; i++)
        TYPED(put)(target + i * PACKED, held[i]);
}

/* For the usual widths of 4-byte elements. False if it has not done the segment. */
INLINE bool TYPED(try_held_run)(fx_reduction reduction, const fx_segment_job *job, T *target, int64_t row,
                                int64_t end) {
    if (sizeof(T) != 4 || job->weights || row == end)
        return false;
    if (job->width == HELD_PACKS * PACKED)
        TYPED(held_run)(reduction, job, target, row, end, HELD_PACKS);
    else if (job->width == HELD_PACKS / 2 * PACKED)
        TYPED(held_run)(reduction, job, target, row, end, HELD_PACKS / 2);
    else
        return false;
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
        if (TYPED(try_held_run)(reduction, &job, target, row, end)) {
            row = end;
            continue;
        }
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

#undef PACK
#undef PACKED
#undef T
#undef SUFFIX
