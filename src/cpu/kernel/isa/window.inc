INLINE VECTOR TYPED(fetch)(const T *from, size_t bytes) {
    return (VECTOR)(bytes == VECTOR_BYTES ? load(from) : load_part(from, bytes));
}

INLINE VECTOR TYPED(combine)(fx_window_operation operation, VECTOR result, VECTOR tap, VECTOR weight) {
    if (operation == FX_WINDOW_WEIGHTED_SUM)
        return MULTIPLY_ADD(tap, weight, result);
    if (operation == FX_WINDOW_MEAN)
        return result + tap;
    if (operation == FX_WINDOW_MAX_PLUS)
        tap += weight;
    return CHOOSE((tap > result) | (tap != tap), tap, result); /* NOLINT(misc-redundant-expression): finds NaN */
}

/* `pixels` by `vectors` of the result, from output x and channel c on, held in registers while the taps run. Each
 * vector has `bytes`. The operation and the two counts are constants once inlined. */
INLINE void TYPED(window_tile)(const fx_line_job *job, fx_window_operation operation, fx_tap_span taps, int64_t x,
                               int64_t c, int pixels, int vectors, size_t bytes) {
    const int64_t channels = job->channels, pixel_step = job->across.stride * channels;
    const int64_t tap_step = job->across.dilation * channels;
    const int64_t start = fx_tap_position(&job->across, x, taps.first) * channels + c;
    T initial;
    memcpy(&initial, job->initial, sizeof initial);
    VECTOR results[INNER_PIXELS][EDGE_VECTORS];
    UNROLLED for (int p = 0; p < pixels; p++) {
        UNROLLED for (int v = 0; v < vectors; v++) results[p][v] = initial - (VECTOR){0};
    }
    for (int64_t z = 0; z < job->planes.count; z++)
        for (int64_t y = 0; y < job->lines.count; y++) {
            int64_t at = start + z * job->planes.in_stride + y * job->lines.in_stride;
            int64_t weight_at =
                taps.first * channels + c + z * job->planes.weight_stride + y * job->lines.weight_stride;
            for (int64_t tap = 0; tap < taps.count; tap++, at += tap_step, weight_at += channels) {
                UNROLLED for (int v = 0; v < vectors; v++) {
                    const T *in = (const T *)job->in + at + v * LANES;
                    VECTOR weight = {0};
                    if (fx_takes_weights(operation))
                        weight = TYPED(fetch)((const T *)job->weights + weight_at + v * LANES, bytes);
                    UNROLLED for (int p = 0; p < pixels; p++) {
                        results[p][v] =
                            TYPED(combine)(operation, results[p][v], TYPED(fetch)(in + p * pixel_step, bytes), weight);
                    }
                }
            }
        }
    T *out = (T *)job->out + x * channels + c, count = (T)(job->planes.count * job->lines.count * taps.count);
    UNROLLED for (int p = 0; p < pixels; p++) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            VECTOR result = operation == FX_WINDOW_MEAN ? results[p][v] / count : results[p][v];
            if (bytes == VECTOR_BYTES)
                store(out + p * channels + v * LANES, (vector_i32)result);
            else
                store_part(out + p * channels, (vector_i32)result, bytes);
        }
    }
}

INLINE void TYPED(window_tiles)(const fx_line_job *job, fx_window_operation operation, fx_tap_span taps, int64_t x,
                                int64_t length, int pixels, int vectors) {
    int64_t c = 0;
    for (; TUNED && c + vectors * LANES <= length; c += vectors * LANES)
        TYPED(window_tile)(job, operation, taps, x, c, pixels, vectors, VECTOR_BYTES);
    for (; c + LANES <= length; c += LANES)
        TYPED(window_tile)(job, operation, taps, x, c, pixels, 1, VECTOR_BYTES);
    if (c < length)
        TYPED(window_tile)(job, operation, taps, x, c, pixels, 1, (size_t)(length - c) * sizeof(T));
}

INLINE void TYPED(window_line)(const fx_line_job *shared, fx_window_operation operation) {
    const fx_line_job job = *shared; /* which no store can alias */
    const fx_window_axis *across = &job.across;
    const int64_t room = across->input - 1 - fx_tap_position(across, 0, across->taps - 1);
    const int64_t whole_end = room < 0 ? 0 : fx_min(room / across->stride + 1, across->output);
    for (int64_t x = 0, done; x < across->output; x += done) {
        fx_tap_span taps = fx_taps_inside(across, x);
        bool whole = taps.count == across->taps;
        /* With no weights and no stride, whole windows in a row are one pixel of many channels. */
        done = whole && !fx_takes_weights(operation) && across->stride == 1 ? whole_end - x : 1;
        if (TUNED && whole && done == 1 && x + INNER_PIXELS <= whole_end) {
            done = INNER_PIXELS;
            TYPED(window_tiles)(&job, operation, taps, x, job.channels, INNER_PIXELS, INNER_VECTORS);
        } else {
            TYPED(window_tiles)(&job, operation, taps, x, done * job.channels, 1, EDGE_VECTORS);
        }
    }
}

static void TYPED(weighted_sum_line)(const fx_line_job *job) {
    TYPED(window_line)(job, FX_WINDOW_WEIGHTED_SUM);
}
static void TYPED(max_plus_line)(const fx_line_job *job) {
    TYPED(window_line)(job, FX_WINDOW_MAX_PLUS);
}
static void TYPED(mean_line)(const fx_line_job *job) {
    TYPED(window_line)(job, FX_WINDOW_MEAN);
}
static void TYPED(max_line)(const fx_line_job *job) {
    TYPED(window_line)(job, FX_WINDOW_MAX);
}

static const fx_line_loop TYPED(line_loops)[FX_WINDOW_OPERATION_COUNT] = {
    TYPED(weighted_sum_line), TYPED(max_plus_line), TYPED(mean_line), TYPED(max_line)};

#undef T
#undef SUFFIX
#undef TUNED
#undef MULTIPLY_ADD
