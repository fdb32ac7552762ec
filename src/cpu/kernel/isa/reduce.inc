/* Reductions on one dtype. Each is written once and inlined for every way of combining. */

/* The compiler's own vectorising is not to be relied on for a min or max that keeps NaN. Complex numbers go singly. */
#ifdef UNORDERED
typedef T TYPED(pack);
#else
typedef T TYPED(pack) __attribute__((vector_size(VECTOR_BYTES)));
#endif
#define PACK TYPED(pack)
#define PUT TYPED(put)
#define PACKED ((int64_t)(sizeof(PACK) / sizeof(T)))

#ifdef TOTAL
#define DRIFTS(reduction) ((reduction) == FX_SUM)
#else
#define DRIFTS(reduction) false
#define TOTAL T
#define SUM_FIELDS
#endif

INLINE PACK TYPED(get)(const T *from) {
    PACK pack;
    memcpy(&pack, from, sizeof pack);
    return pack;
}

INLINE void PUT(T *to, PACK pack) {
    memcpy(to, &pack, sizeof pack);
}

INLINE PACK TYPED(combine)(fx_reduction reduction, PACK x, PACK y) {
#ifdef FLOAT_ROWS
    if (fx_is_min_or_max(reduction))
        return extreme_f32(reduction, x, y);
#elif !defined(UNORDERED)
    if (fx_is_min_or_max(reduction))
        return CHOOSE((reduction == FX_MIN ? x < y : x > y) | (x != x), x, y); /* NOLINT: true of NaN alone */
#endif
    return reduction == FX_SUM ? x + y : x * y;
}

/* The same for one element, with no branch but one that is seldom taken. */
INLINE void TYPED(combine_one)(fx_reduction reduction, T *target, T y) {
    T x = *target;
#ifndef UNORDERED
    if (fx_is_min_or_max(reduction)) {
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
        PUT(out + i,
            TYPED(combine)(reduction, TYPED(get)(out + i), weight ? TYPED(get)(in + i) * factor : TYPED(get)(in + i)));
    for (; i < count; i++)
        TYPED(combine_one)(reduction, &out[i], weight ? in[i] * factor : in[i]);
}

INLINE PACK TYPED(combine_four)(fx_reduction reduction, const T *in, int64_t stride) {
#if defined(FLOAT_ROWS) && defined(__AVX512F__)
    /* Steps that wait on masks keep fewer loads in flight than additions do. */
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++)
        if (fx_is_min_or_max(reduction))
            PREFETCH_AT(in + i * stride, PREFETCH_BYTES, 3);
#endif
    return TYPED(combine)(reduction, TYPED(combine)(reduction, TYPED(get)(in), TYPED(get)(in + stride)),
                          TYPED(combine)(reduction, TYPED(get)(in + 2 * stride), TYPED(get)(in + 3 * stride)));
}

/* Not through combine_into: unrolled here, GCC 12 gets that wrong at -O1 with the sanitizers. */
INLINE T TYPED(combine_lanes)(fx_reduction reduction, PACK pack) {
    T lanes[PACKED];
    PUT(lanes, pack);
#pragma GCC unroll 8
    for (int64_t half = PACKED / 2; half; half /= 2)
        for (int64_t lane = 0; lane < half; lane++)
            TYPED(combine_one)(reduction, &lanes[lane], lanes[lane + half]);
    return lanes[0];
}

INLINE T TYPED(reduce_block)(fx_reduction reduction, const T *in, int64_t length) {
    T result = in[0];
    int64_t i = 1;
    if (length >= 2 * PACKED) {
        PACK partial = TYPED(get)(in);
        i = PACKED;
        /* Memory delivers four streams faster than one. */
        if (!DRIFTS(reduction) && length * (int64_t)sizeof(T) >= STREAMED_BYTES) {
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
        if (fx_is_min_or_max(reduction) && i < length) { /* Meeting an element twice changes no min or max. */
            partial = TYPED(combine)(reduction, partial, TYPED(get)(in + length - PACKED));
            i = length;
        }
        result = TYPED(combine_lanes)(reduction, partial);
    }
    for (; i < length; i++)
        TYPED(combine_one)(reduction, &result, in[i]);
    return result;
}

/* A block's chain of additions is a quarter of FX_CHAIN, since a reduction may sum such sums again. */
#define BLOCK (FX_CHAIN * PACKED)

static inline T TYPED(sum_blocks)(const T *in, int64_t length) {
    const int64_t quarter = length * (int64_t)sizeof(T) >= STREAMED_BYTES ? length / (4 * PACKED) * PACKED : 0;
    TOTAL total = -(TOTAL)0;
    for (int64_t at = 0; at < quarter;) {
        const int64_t end = fx_min(at + BLOCK / 4, quarter);
        PACK partial = TYPED(combine_four)(FX_SUM, in + at, quarter);
        for (at += PACKED; at < end; at += PACKED)
            partial += TYPED(combine_four)(FX_SUM, in + at, quarter);
        total += TYPED(combine_lanes)(FX_SUM, partial);
    }
    for (int64_t at = 4 * quarter; at < length; at += BLOCK)
        total += TYPED(reduce_block)(FX_SUM, in + at, fx_min(BLOCK, length - at));
    return (T)total;
}

INLINE T TYPED(reduce_row)(fx_reduction reduction, const T *in, int64_t length) {
    return DRIFTS(reduction) && length > BLOCK ? TYPED(sum_blocks)(in, length)
                                               : TYPED(reduce_block)(reduction, in, length);
}

INLINE void TYPED(rows)(fx_reduction reduction, T *out, const T *in, int64_t rows, int64_t length) {
    for (int64_t row = 0; row < rows; row++)
        out[row] = TYPED(reduce_row)(reduction, in + row * length, length);
}

INLINE void TYPED(columns)(fx_reduction reduction, T *out, const T *in, int64_t rows, int64_t width, int64_t stride) {
    memcpy(out, in, (size_t)width * sizeof(T));
    int64_t row = 1;
    /* Four rows at a time keep more of memory's latency in flight, and store a quarter as often. */
    for (const int64_t whole = width / PACKED * PACKED; row + 4 <= rows; row += 4) {
        const T *first = in + row * stride;
        for (int64_t i = 0; i < whole; i += PACKED)
            PUT(out + i,
                TYPED(combine)(reduction, TYPED(get)(out + i), TYPED(combine_four)(reduction, first + i, stride)));
        for (int64_t i = whole; i < width; i++) {
            T one = first[i], other = first[2 * stride + i];
            TYPED(combine_one)(reduction, &one, first[stride + i]);
            TYPED(combine_one)(reduction, &other, first[3 * stride + i]);
            TYPED(combine_one)(reduction, &one, other);
            TYPED(combine_one)(reduction, &out[i], one);
        }
    }
    for (; row < rows; row++)
        TYPED(combine_into)(reduction, out, in + row * stride, width, NULL);
}

INLINE void TYPED(add_row)(fx_reduction reduction, const fx_segment_job *job, T *restrict target, int64_t row) {
    const T *restrict source = (const T *)job->data + source_of(job, row) * job->width;
#ifdef FLOAT_ROWS
    if (reduction != FX_PRODUCT) {
        if (job->weights)
            combine_weighted(reduction, job, (row_places){target, source}, row, false);
        else
            combine_span(reduction, (row_places){target, source}, 0, job->width, NULL, false);
        return;
    }
#endif
    if (!job->weights) {
        TYPED(combine_into)(reduction, target, source, job->width, NULL);
        return;
    }
    const T *weight = (const T *)job->weights + row * job->heads;
    for (int64_t at = 0; at < job->width; at += job->head_width, weight++)
        TYPED(combine_into)(reduction, target + at, source + at, job->head_width, &(T){*weight});
}

INLINE uint8_t *TYPED(counts_of)(fx_reduction reduction, const fx_segment_job *job) {
    return DRIFTS(reduction) && job->carry ? job->carry->counts : NULL;
}

/* Rows of one element, into all the segments. */
INLINE bool TYPED(scatter_elements)(fx_reduction reduction, const fx_segment_job *job, bool narrow) {
    T *out = job->out;
    const T *data = job->data;
    const void *ids = job->ids;
    const uint64_t segments = (uint64_t)job->segments;
    uint8_t *counts = TYPED(counts_of)(reduction, job);
#pragma GCC unroll 4
    for (int64_t row = job->row_begin, end = job->row_end; row < end; row++) {
        int64_t id = index_at(ids, narrow, row);
        if (__builtin_expect((uint64_t)id < segments, 1)) {
            TYPED(combine_one)(reduction, &out[id], data[row]);
            if (counts)
                fx_carry_count(job->carry, counts, id);
        } else if (id >= 0) {
            return false;
        }
    }
    return true;
}

/* Consecutive rows of whole cache lines, into all the segments. Each line prefetches one further on. */
INLINE bool TYPED(scatter_lines)(fx_reduction reduction, const fx_segment_job *job) {
    const int64_t width = job->width, ahead = rows_ahead((size_t)width * sizeof(T)), line = CACHE_LINE / sizeof(T);
    const bool narrow = job->id_dtype == FX_INT32;
    const uint64_t segments = (uint64_t)job->segments;
    uint8_t *counts = TYPED(counts_of)(reduction, job);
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
        if (counts && width > line && (uint64_t)later_id < segments)
            __builtin_prefetch(counts + later_id);
        for (int64_t i = 0; i < width; i += line) {
            __builtin_prefetch(later_out + i);
            __builtin_prefetch(data + later * width + i);
            TYPED(combine_into)(reduction, out + id * width + i, data + row * width + i, line, NULL);
        }
        if (counts)
            fx_carry_count(job->carry, counts, id);
    }
    return true;
}

INLINE bool TYPED(scatter)(fx_reduction reduction, const fx_segment_job *shared) {
#ifdef FLOAT_ROWS
    if (reduction != FX_PRODUCT)
        return FOR_ISA(fx_scatter_floats)(reduction, shared);
#endif
    const fx_segment_job job = *shared;
    const size_t bytes = (size_t)job.width * sizeof(T);
    if (!job.indices && !job.weights && job.segment_end - job.segment_begin == job.segments) {
        if (job.width == 1)
            return job.id_dtype == FX_INT32 ? TYPED(scatter_elements)(reduction, &job, true)
                                            : TYPED(scatter_elements)(reduction, &job, false);
        if (bytes % CACHE_LINE == 0)
            return TYPED(scatter_lines)(reduction, &job);
    }
    T *out = job.out;
    const int ahead = rows_ahead(bytes);
    const bool far_out = (size_t)(job.segment_end - job.segment_begin) * bytes > CACHED_BYTES;
    const bool far_data = job.indices || (size_t)(job.row_end - job.row_begin) * bytes > CACHED_BYTES;
    uint8_t *counts = TYPED(counts_of)(reduction, &job);
    segment_batch batch;
    for (int64_t begin = job.row_begin; begin < job.row_end; begin += SEGMENT_BATCH) {
        if (!FOR_ISA(fx_pick_rows)(shared, begin, &batch))
            return false;
        for (int i = 0; i < batch.count; i++) {
            if (stops_gathering(&job, bytes, i))
                return true;
            if (far_out) {
                prefetch_row(out + batch.segments[i + ahead] * job.width, bytes);
                if (counts)
                    __builtin_prefetch(counts + batch.segments[i + ahead]);
            }
            if (far_data)
                prefetch_row((const T *)job.data + batch.sources[i + ahead] * job.width, bytes);
            TYPED(add_row)(reduction, &job, out + batch.segments[i] * job.width, batch.rows[i]);
            if (counts)
                fx_carry_count(job.carry, counts, batch.segments[i]);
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
        PUT(target + i * PACKED, held[i]);
}

/* For the usual widths of 4-byte elements. False if it has not done the segment. */
INLINE bool TYPED(try_held_run)(fx_reduction reduction, const fx_segment_job *job, T *target, int64_t row,
                                int64_t end) {
    if (sizeof(T) != 4 || job->weights || row == end)
        return false;
#ifdef FLOAT_ROWS
    if (reduction != FX_PRODUCT && job->width > 1 && job->width <= LINE_FLOATS) {
        FOR_ISA(fx_narrow_run)(reduction, job, target, row, end);
        return true;
    }
#endif
    if (job->width == HELD_PACKS * PACKED)
        TYPED(held_run)(reduction, job, target, row, end, HELD_PACKS);
    else if (job->width == HELD_PACKS / 2 * PACKED)
        TYPED(held_run)(reduction, job, target, row, end, HELD_PACKS / 2);
    else
        return false;
    return true;
}

INLINE void TYPED(run)(fx_reduction reduction, const fx_segment_job *job, T *target, int64_t row, int64_t end) {
    if (TYPED(try_held_run)(reduction, job, target, row, end))
        return;
    const size_t bytes = (size_t)job->width * sizeof(T);
    const int ahead = rows_ahead(bytes);
    const T start = *(const T *)(end > row ? job->initial : job->empty);
    for (int64_t i = 0; i < job->width; i++)
        target[i] = start;
    for (; row < end && !stops_gathering(job, bytes, row); row++) {
        if (row + ahead < job->row_end)
            prefetch_row((const T *)job->data + source_of(job, row + ahead) * job->width, bytes);
        TYPED(add_row)(reduction, job, target, row);
    }
}

static inline void TYPED(long_sum)(const fx_segment_job job, T *target, int64_t row, int64_t end) {
    TOTAL *totals = memset(job.totals, 0, (size_t)job.width * sizeof(TOTAL));
    for (; row < end && !stops_gathering(&job, (size_t)job.width * sizeof(T), 0); row += FX_CHAIN) {
        TYPED(run)(FX_SUM, &job, target, row, fx_min(row + FX_CHAIN, end));
        for (int64_t i = 0; i < job.width; i++)
            totals[i] += target[i];
    }
    for (int64_t i = 0; i < job.width; i++)
        target[i] = (T)totals[i];
}

INLINE void TYPED(runs)(fx_reduction reduction, const fx_segment_job job) {
    const bool narrow = job.id_dtype == FX_INT32, elements = job.width == 1 && !job.indices && !job.weights;
    for (int64_t segment = job.segment_begin, row = job.row_begin, end = row; segment < job.segment_end;
         segment++, row = end) {
        T *target = (T *)job.out + segment * job.width;
        while (end < job.row_end && index_at(job.ids, narrow, end) == segment)
            end++;
        if (elements && end > row) {
            *target = *(const T *)job.initial;
            TYPED(combine_one)(reduction, target, TYPED(reduce_row)(reduction, (const T *)job.data + row, end - row));
        } else if (DRIFTS(reduction) && end - row > FX_CHAIN) {
            TYPED(long_sum)(job, target, row, end);
        } else {
            TYPED(run)(reduction, &job, target, row, end);
        }
    }
}

#ifndef EXTREMES_ONLY
SPECIALISE(sum, FX_SUM, SUM_FIELDS)
SPECIALISE(product, FX_PRODUCT)
#endif

#ifndef UNORDERED
SPECIALISE(min, FX_MIN)
SPECIALISE(max, FX_MAX)
#endif

#undef FLOAT_ROWS
#undef EXTREMES_ONLY
#undef BLOCK
#undef DRIFTS
#undef SUM_FIELDS
#undef TOTAL
#undef PACK
#undef PUT
#undef PACKED
#undef T
#undef SUFFIX
