/* `rows` by `vectors` of the result, held in registers while k runs. Both are constants once inlined.
 * Unless `step` is 0, each iteration fetches `step` more bytes from `ahead`. */
INLINE void TYPED(fetching_tile)(const fx_panel_job *job, int64_t first_row, int rows, int vectors, const char *ahead,
                                 int64_t step) {
    const int64_t a_stride = job->a_stride, b_stride = job->b_stride, c_stride = job->c_stride;
    const T *a = (const T *)job->a + first_row * a_stride, *b = job->b;
    T *c = (T *)job->c + first_row * c_stride;
    VECTOR sums[TALL_TILE][PANEL_VECTORS];
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            sums[r][v] = (VECTOR){0};
            __builtin_prefetch(c + r * c_stride + v * LANES, 1);
        }
    }
    for (const T *end = a + job->k; a < end; a++, b += b_stride) {
        if (step) {
            __builtin_prefetch(ahead, 0, 2);
            ahead += step;
        }
        VECTOR weights[PANEL_VECTORS];
        UNROLLED for (int v = 0; v < vectors; v++) weights[v] = (VECTOR)load(b + v * LANES);
        UNROLLED for (int r = 0; r < rows; r++) {
            VECTOR factor = a[r * a_stride] - (VECTOR){0};
            UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = TYPED(fma)(factor, weights[v], sums[r][v]);
        }
    }
    const size_t last = (size_t)(job->n - (vectors - 1) * LANES) * sizeof(T);
    const bool accumulate = job->accumulate;
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            T *place = c + r * c_stride + v * LANES;
            if (v < vectors - 1 || last == VECTOR_BYTES)
                store(place, (vector_i32)(accumulate ? sums[r][v] + (VECTOR)load(place) : sums[r][v]));
            else
                store_part(place, (vector_i32)(accumulate ? sums[r][v] + (VECTOR)load_part(place, last) : sums[r][v]),
                           last);
        }
    }
}

INLINE void TYPED(tile)(const fx_panel_job *job, int64_t first_row, int rows, int vectors) {
    TYPED(fetching_tile)(job, first_row, rows, vectors, NULL, 0);
}

/* The whole tiles share the fetching of the next panel. Returns how many rows are done. */
INLINE int64_t TYPED(fetching_tiles)(const fx_panel_job *job) {
    int64_t tiles = job->m / TILE_ROWS, step = tiles ? fx_min(CACHE_LINE, job->ahead_bytes / (tiles * job->k)) : 0;
    if (!step)
        return 0;
    for (int64_t i = 0; i < tiles; i++)
        TYPED(fetching_tile)(job, i * TILE_ROWS, TILE_ROWS, PANEL_VECTORS, job->ahead + i * job->k * step, step);
    return tiles * TILE_ROWS;
}

INLINE void TYPED(tiles)(const fx_panel_job *job, int vectors) {
    int64_t row = TUNED && vectors == PANEL_VECTORS && job->ahead ? TYPED(fetching_tiles)(job) : 0;
    for (; TUNED && vectors == 1 && row + TALL_TILE <= job->m; row += TALL_TILE)
        TYPED(tile)(job, row, TALL_TILE, vectors);
    for (; row + TILE_ROWS <= job->m; row += TILE_ROWS)
        TYPED(tile)(job, row, TILE_ROWS, vectors);
    switch (TUNED ? job->m - row : 0) {
    case 5: TYPED(tile)(job, row, 5, vectors); break;
    case 4: TYPED(tile)(job, row, 4, vectors); break;
    case 3: TYPED(tile)(job, row, 3, vectors); break;
    case 2: TYPED(tile)(job, row, 2, vectors); break;
    default:
        for (; row < job->m; row++)
            TYPED(tile)(job, row, 1, vectors);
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

INLINE int64_t TYPED(wide_tiles)(const fx_panel_job *job, int64_t panel_stride, int rows) {
    const int vectors = rows == 1 || PANEL_VECTORS == 4 ? WIDE_TILE : WIDE_TILE / 2;
    const T *a = job->a;
    int64_t done = 0;
    for (; done + vectors * LANES <= job->n; done += vectors * LANES) {
        const T *b = (const T *)job->b + done / (PANEL_VECTORS * LANES) * panel_stride;
        VECTOR sums[2][WIDE_TILE] = {0};
        for (int64_t i = 0; i < job->k; i++, b += PANEL_VECTORS * LANES) {
            UNROLLED for (int v = 0; v < vectors; v++) {
                VECTOR weights = (VECTOR)load(b + v / PANEL_VECTORS * panel_stride + v % PANEL_VECTORS * LANES);
                UNROLLED for (int r = 0; r < rows; r++) sums[r][v] =
                    TYPED(fma)(a[r * job->a_stride + i] - (VECTOR){0}, weights, sums[r][v]);
            }
        }
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int v = 0; v < vectors; v++) {
                T *place = (T *)job->c + r * job->c_stride + done + v * LANES;
                store(place, (vector_i32)(job->accumulate ? sums[r][v] + (VECTOR)load(place) : sums[r][v]));
            }
        }
    }
    return done;
}

static int64_t TYPED(panels)(const fx_panel_job *job, int64_t panel_stride) {
    return !TUNED ? 0 : job->m == 1 ? TYPED(wide_tiles)(job, panel_stride, 1) : TYPED(wide_tiles)(job, panel_stride, 2);
}

static const fx_multiplier TYPED(multiplier) = {LANES, (PANEL_VECTORS) * (LANES), TYPED(panel), TYPED(panels)};

#undef T
#undef SUFFIX
#undef TUNED
