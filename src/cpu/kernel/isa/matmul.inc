/* One step along k, for `rows` by `vectors` of the result. Here and below, those are constants once inlined. */
INLINE void TYPED(add_terms)(VECTOR (*sums)[PANEL_VECTORS], const T *a, int64_t a_stride, const T *b, int rows,
                             int vectors) {
    VECTOR weights[PANEL_VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++) {
        weights[v] = (VECTOR)load(b + v * LANES);
        if (rows > 1)
            IN_REGISTER(weights[v]);
    }
    UNROLLED for (int r = 0; r < rows; r++) {
        VECTOR factor = a[r * a_stride] - (VECTOR){0};
        UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = TYPED(fma)(factor, weights[v], sums[r][v]);
    }
}

/* Adds the addends to the sums, and stores them. The last vector of each row has `last` bytes. */
INLINE void TYPED(put_sums)(const fx_panel_job *job, VECTOR (*sums)[PANEL_VECTORS], int64_t row, int64_t column,
                            int rows, int vectors, size_t last) {
    for (const fx_addend *addend = job->addends; addend < job->addends + job->addend_count; addend++) {
        const T *from = (const T *)addend->data + row * addend->stride + column;
        UNROLLED for (int r = 0; r < rows; r++, from += addend->stride) {
            UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] +=
                (VECTOR)(v < vectors - 1 || last == VECTOR_BYTES ? load(from + v * LANES)
                                                                 : load_part(from + v * LANES, last));
        }
    }
    const int64_t c_stride = job->c_stride;
    T *c = (T *)job->c + row * c_stride + column;
    UNROLLED for (int r = 0; r < rows; r++, c += c_stride) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            if (v < vectors - 1 || last == VECTOR_BYTES)
                store(c + v * LANES, (vector_i32)sums[r][v]);
            else
                store_part(c + v * LANES, (vector_i32)sums[r][v], last);
        }
    }
}

INLINE void TYPED(fetch_rows)(const void *data, int64_t stride, int64_t row, int rows, int vectors) {
    const T *from = (const T *)data + row * stride;
    ROLLED for (int r = 0; r < rows; r++, from += stride) {
        for (int at = 0; at < vectors * VECTOR_BYTES; at += CACHE_LINE)
            __builtin_prefetch((const char *)from + at);
    }
}

INLINE void TYPED(clear)(VECTOR (*sums)[PANEL_VECTORS], int rows, int vectors) {
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = (VECTOR){0};
    }
}

/* The sums stay in registers while k runs. With `fetches`, each step fetches `step` more bytes from `ahead`. */
INLINE void TYPED(tile)(const fx_panel_job *job, int64_t row, int rows, int vectors, bool fetches, uintptr_t ahead,
                        int64_t step) {
    const int64_t a_stride = job->a_stride, b_stride = job->b_stride;
    const T *a = (const T *)job->a + row * a_stride, *b = job->b, *end = a + job->k;
    VECTOR sums[TALL_TILE][PANEL_VECTORS];
    TYPED(clear)(sums, rows, vectors);
    TYPED(fetch_rows)(job->c, job->c_stride, row, rows, vectors);
    const fx_addend *residual = job->addends + fx_max(job->addend_count - 1, 0);
    if (fetches && job->addend_count && residual->stride && residual->data != job->c)
        TYPED(fetch_rows)(residual->data, residual->stride, row, rows, vectors);
    do {
        if (fetches) {
            __builtin_prefetch((const void *)ahead, 0, 2);
            ahead += (uintptr_t)step;
        }
        TYPED(add_terms)(sums, a, a_stride, b, rows, vectors);
        b += b_stride;
    } while (++a < end);
    TYPED(put_sums)(job, sums, row, 0, rows, vectors, (size_t)(job->n - (vectors - 1) * LANES) * sizeof(T));
}

/* The tiles of a whole panel share the fetching. */
INLINE void TYPED(tiles)(const fx_panel_job *job, int vectors) {
    const bool fetches = TUNED && vectors == PANEL_VECTORS;
    const int64_t step =
        fetches && job->ahead_bytes
            ? fx_min(CACHE_LINE, fx_ceil_div(job->ahead_bytes, fx_ceil_div(job->m, TILE_ROWS) * job->k))
            : 0;
    uintptr_t ahead = step ? job->ahead : (uintptr_t)job->a;
    int64_t row = 0;
    for (; TUNED && vectors == 1 && row + TALL_TILE <= job->m; row += TALL_TILE)
        TYPED(tile)(job, row, TALL_TILE, vectors, false, 0, 0);
    for (int rows; row < job->m; row += rows, ahead += (uintptr_t)(step * job->k)) {
        switch (rows = TUNED ? next_height(job->m - row) : job->m - row < TILE_ROWS ? 1 : TILE_ROWS) {
#if TUNED
        case 2: TYPED(tile)(job, row, 2, vectors, fetches, ahead, step); break;
        case 3: TYPED(tile)(job, row, 3, vectors, fetches, ahead, step); break;
        case 4: TYPED(tile)(job, row, 4, vectors, fetches, ahead, step); break;
        case 5: TYPED(tile)(job, row, 5, vectors, fetches, ahead, step); break;
#endif
        case 1: TYPED(tile)(job, row, 1, vectors, false, 0, 0); break;
        default: TYPED(tile)(job, row, TILE_ROWS, vectors, fetches, ahead, step);
        }
    }
}

static void TYPED(panel)(const fx_panel_job *job) {
    switch ((job->n + LANES - 1) / LANES) {
    case 1: TYPED(tiles)(job, 1); break;
#if PANEL_VECTORS == 4
    case 2: TYPED(tiles)(job, 2); break;
    case 3: TYPED(tiles)(job, 3); break;
#endif
    default: TYPED(tiles)(job, PANEL_VECTORS);
    }
}

#if TUNED

/* Each step fetches `step` bytes, which may be as many as it reads. Where the tile has too few sums to keep the
 * multipliers busy, neighbouring steps take turns at several sets of them. */
INLINE void TYPED(streaming_tile)(const fx_panel_job *job, int64_t row, int rows, int lines, uintptr_t ahead,
                                  int64_t step) {
    enum { WIDTH = PANEL_VECTORS * LANES };
    const int sets = rows * PANEL_VECTORS < BUSY_SUMS ? BUSY_SUMS / (rows * PANEL_VECTORS) : 1;
    const int64_t a_stride = job->a_stride;
    const T *a = (const T *)job->a + row * a_stride, *b = job->b, *end = a + job->k;
    VECTOR sums[TILE_ROWS][PANEL_VECTORS];
    TYPED(clear)(sums, rows * sets, PANEL_VECTORS);
    /* GCC would apply an UNROLLED within this loop to the loop itself, which then runs a third slower. */
    for (const T *whole = end - (uint64_t)job->k % (unsigned)sets; a < whole; a += sets, b += sets * WIDTH) {
        for (int line = 0; line < sets * lines; line++)
            __builtin_prefetch((const void *)(ahead + (uintptr_t)line * CACHE_LINE));
        ahead += (uintptr_t)(sets * step);
        for (int set = 0; set < sets; set++)
            TYPED(add_terms)(sums + set * rows, a + set, a_stride, b + set * WIDTH, rows, PANEL_VECTORS);
    }
    for (; sets > 1 && a < end; a++, b += WIDTH)
        TYPED(add_terms)(sums, a, a_stride, b, rows, PANEL_VECTORS);
    UNROLLED for (int r = rows; r < rows * sets; r++) {
        UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) sums[r % rows][v] += sums[r][v];
    }
    TYPED(put_sums)(job, sums, row, 0, rows, PANEL_VECTORS, VECTOR_BYTES);
}

/* The tiles share the fetching. A fetch takes the place of a load, so several tiles issue only half of them each. */
INLINE void TYPED(streaming_tiles)(const fx_panel_job *job, int lines, int64_t step) {
    uintptr_t ahead = job->ahead;
    for (int64_t row = 0, rows; row < job->m; row += rows, ahead += (uintptr_t)(step * job->k)) {
        switch (rows = next_height(job->m - row)) {
        case 3: TYPED(streaming_tile)(job, row, 3, lines, ahead, step); break;
        case 4: TYPED(streaming_tile)(job, row, 4, lines, ahead, step); break;
        case 5: TYPED(streaming_tile)(job, row, 5, lines, ahead, step); break;
        default: TYPED(streaming_tile)(job, row, TILE_ROWS, lines, ahead, step);
        }
    }
}

static void TYPED(stream)(const fx_panel_job *job) {
    enum { BYTES = PANEL_VECTORS * VECTOR_BYTES, LINES = (BYTES + CACHE_LINE - 1) / CACHE_LINE };
    if (job->m == 1)
        TYPED(streaming_tile)(job, 0, 1, LINES, job->ahead, BYTES);
    else if (job->m == 2)
        TYPED(streaming_tile)(job, 0, 2, LINES, job->ahead, BYTES);
    else if (LINES > 1 && job->m <= TILE_ROWS)
        TYPED(streaming_tiles)(job, LINES, BYTES);
    else
        TYPED(streaming_tiles)(job, (LINES + 1) / 2, fx_ceil_div(BYTES, fx_ceil_div(job->m, TILE_ROWS)));
}

INLINE int64_t TYPED(wide_tiles)(const fx_panel_job *job, int64_t panel_stride, int rows) {
    enum { WIDTH = PANEL_VECTORS * LANES };
    const int panels = rows == 1 ? BUSY_SUMS / PANEL_VECTORS : 2;
    const T *a = job->a;
    int64_t done = 0;
    for (; done + panels * WIDTH <= job->n; done += panels * WIDTH) {
        const T *b = (const T *)job->b + done / WIDTH * panel_stride;
        VECTOR sums[BUSY_SUMS / PANEL_VECTORS][2][PANEL_VECTORS];
        UNROLLED for (int p = 0; p < panels; p++) TYPED(clear)(sums[p], rows, PANEL_VECTORS);
        for (int64_t i = 0; i < job->k; i++, b += WIDTH)
            for (int p = 0; p < panels; p++)
                TYPED(add_terms)(sums[p], a + i, job->a_stride, b + p * panel_stride, rows, PANEL_VECTORS);
        UNROLLED for (int p = 0; p < panels; p++)
            TYPED(put_sums)(job, sums[p], 0, done + p * WIDTH, rows, PANEL_VECTORS, VECTOR_BYTES);
    }
    return done;
}

static int64_t TYPED(panels)(const fx_panel_job *job, int64_t panel_stride) {
    return job->m == 1 ? TYPED(wide_tiles)(job, panel_stride, 1) : TYPED(wide_tiles)(job, panel_stride, 2);
}

static const fx_multiplier TYPED(multiplier) = {LANES, (PANEL_VECTORS) * (LANES), TYPED(panel), TYPED(stream),
                                                TYPED(panels)};
#else
static const fx_multiplier TYPED(multiplier) = {LANES, (PANEL_VECTORS) * (LANES), TYPED(panel)};
#endif

#undef T
#undef SUFFIX
#undef TUNED
