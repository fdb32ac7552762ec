/* `rows` by `vectors` of the result, held in registers while k runs. Both are constants once inlined. */
INLINE void TYPED(tile)(const fx_panel_job *job, int64_t first_row, int rows, int vectors) {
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

INLINE void TYPED(tiles)(const fx_panel_job *job, int vectors) {
    int64_t row = 0;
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

static const fx_multiplier TYPED(multiplier) = {LANES, (PANEL_VECTORS) * (LANES), TYPED(panel)};

#undef T
#undef SUFFIX
#undef TUNED
