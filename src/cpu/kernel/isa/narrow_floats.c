/* Widens narrow weights to float32: to memory, or in the registers of a product's tile. */
#include "cpu/kernel/isa/narrow.h"

/* A stream of weights is fetched this far ahead. */
enum { AHEAD_BYTES = 4096 };

void FOR_ISA(fx_load_columns)(vector_f32 *row, const float *from, int64_t n, float otherwise) {
    if (from && n == WIDTH) {
        UNROLLED for (int v = 0; v < VECTORS; v++) row[v] = (vector_f32)load(from + v * WORDS);
        return;
    }
    UNROLLED for (int v = 0; v < VECTORS; v++) row[v] = splat_f32(otherwise);
    if (from)
        memcpy(row, from, (size_t)n * sizeof(float));
}

void FOR_ISA(fx_store_columns)(float *c, int64_t stride, const vector_f32 *from, int64_t rows, int64_t n) {
    for (; rows--; c += stride, from += VECTORS) {
        if (n == WIDTH) {
            UNROLLED for (int v = 0; v < VECTORS; v++) store(c + v * WORDS, (vector_i32)from[v]);
        } else {
            memcpy(c, from, (size_t)n * sizeof(float));
        }
    }
}

INLINE vector_f32 load_halves(const void *from) {
#if defined(__AVX512F__)
    return _mm512_cvtph_ps(_mm256_loadu_si256(from));
#elif defined(__F16C__)
    return _mm256_cvtph_ps(_mm_loadu_si128(from));
#elif defined(__aarch64__)
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from)));
#else
    const vector_i32 half = (vector_i32)_mm_unpacklo_epi16(_mm_loadl_epi64(from), _mm_setzero_si128());
    const vector_i32 size = half & 0x7fff, normal = (size << 13) + ((127 - 15) << 23);
    const vector_i32 subnormal = (vector_i32)(__builtin_convertvector(size, vector_f32) * 0x1p-24F);
    return (vector_f32)((vector_i32)((vector_u32)(half ^ size) << 16) | CHOOSE(size < 0x400, subnormal, normal) |
                        ((size >= 0x7c00) & 0x7f800000));
#endif
}

typedef struct {
    vector_f32 scales[VECTORS], offsets[VECTORS];
} factors;

INLINE void load_factors(factors *by, const fx_narrow_job *job) {
    FOR_ISA(fx_load_columns)(by->scales, job->scales, job->n, 1);
    FOR_ISA(fx_load_columns)(by->offsets, job->offsets, job->n, 0);
    UNROLLED for (int v = 0; v < VECTORS; v++) by->offsets[v] -= job->zero * by->scales[v];
}

/* Floats are taken two rows at a time, which both formats have in ROW_BYTES. */
INLINE vector_f32 float_at(fx_narrow_format format, const char *b, int row, int v) {
    if (format == FX_HALVES)
        return load_halves(b + (row * ROW_BYTES + v * VECTOR_BYTES) / 2);
    const vector_u32 words = (vector_u32)load(b + v * VECTOR_BYTES);
    return (vector_f32)(row ? words & 0xffff0000 : words << 16);
}

/* Takes the lowest code out of the words. */
INLINE vector_f32 next_code(vector_u32 *words, int bits, const factors *by, int v) {
    const vector_f32 code = __builtin_convertvector((vector_i32)(*words & ((1U << bits) - 1)), vector_f32);
    *words >>= bits;
    return fma_f32(code, by->scales[v], by->offsets[v]);
}

INLINE void widen_floats(const fx_narrow_job *job, fx_narrow_format format) {
    const char *b = job->b;
    float *out = job->c;
    for (int64_t left = job->k; left > 0; left -= 2, b += ROW_BYTES) {
        UNROLLED for (int row = 0; row < 2; row++, out += WIDTH) {
            if (row < left) {
                UNROLLED for (int v = 0; v < VECTORS; v++)
                    store(out + v * WORDS, (vector_i32)float_at(format, b, row, v));
            }
        }
    }
}

INLINE vector_f32 to_nearest_bfloat(vector_f32 x) {
    const vector_u32 bits = (vector_u32)x;
    return (vector_f32)((bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000);
}

INLINE void widen_codes(const fx_narrow_job *job, int bits, bool rounds) {
    factors loaded;
    load_factors(&loaded, job);
    const factors by = loaded;
    const char *b = job->b;
    float *out = job->c;
    for (int64_t left = job->k; left > 0; left -= 32 / bits, b += ROW_BYTES) {
        vector_u32 words[VECTORS];
        __builtin_prefetch(b + AHEAD_BYTES);
        UNROLLED for (int v = 0; v < VECTORS; v++) words[v] = (vector_u32)load(b + v * VECTOR_BYTES);
        ROLLED for (int left_bits = 32; left_bits; left_bits -= bits, out += WIDTH) {
            UNROLLED for (int v = 0; v < VECTORS; v++) {
                const vector_f32 weights = next_code(&words[v], bits, &by, v);
                store(out + v * WORDS, (vector_i32)(rounds ? to_nearest_bfloat(weights) : weights));
            }
        }
    }
}

static void round_to_halves(float *floats, int64_t count) {
    enum { PIECE = 1024 };
    uint16_t halves[PIECE];
    const fx_loop narrow = FOR_ISA(fx_find_cast)(FX_FLOAT32, FX_FLOAT16);
    for (; count > 0; count -= PIECE, floats += PIECE) {
        narrow(halves, floats, floats, floats, fx_min(PIECE, count));
        for (int64_t i = 0; i < fx_min(PIECE, count); i += WORDS)
            store(floats + i, (vector_i32)load_halves(halves + i));
    }
}

void FOR_ISA(fx_widen_panel)(const fx_narrow_job *job) {
    const bool rounds = job->rounding == FX_BFLOAT16;
    switch (job->format) {
    case FX_BFLOATS: widen_floats(job, FX_BFLOATS); break;
    case FX_HALVES: widen_floats(job, FX_HALVES); break;
    case FX_BYTES: rounds ? widen_codes(job, 8, true) : widen_codes(job, 8, false); break;
    default: rounds ? widen_codes(job, 4, true) : widen_codes(job, 4, false);
    }
    if (job->rounding == FX_FLOAT16)
        round_to_halves(job->c, job->k * WIDTH);
}

INLINE void add_products(vector_f32 (*sums)[VECTORS], int rows, const float *a, int64_t stride,
                         const vector_f32 *weights) {
    UNROLLED for (int r = 0; r < rows; r++) {
        const vector_f32 factor = splat_f32(a[r * stride]);
        UNROLLED for (int v = 0; v < VECTORS; v++) sums[r][v] = fma_f32(factor, weights[v], sums[r][v]);
    }
}

/* Adds the products of some rows to `totals`. One or two rows have too few sums to keep the multipliers busy, so their
 * odd terms have sums of their own. */
INLINE void tile(const fx_narrow_job *job, const float *a, const factors *by, vector_f32 (*totals)[VECTORS],
                 fx_narrow_format format, int rows) {
    const int odd = 2 * rows <= WIDENING_ROWS && rows * VECTORS < 8 ? rows : 0, bits = format == FX_BYTES ? 8 : 4;
    const int64_t stride = job->a_stride;
    vector_f32 sums[WIDENING_ROWS][VECTORS] = {0}, weights[VECTORS];
    const char *b = job->b;
    for (const float *end = a + job->k; a < end; b += ROW_BYTES) {
        UNROLLED for (int line = 0; line < ROW_BYTES; line += CACHE_LINE) __builtin_prefetch(b + AHEAD_BYTES + line);
        vector_u32 words[VECTORS];
        UNROLLED for (int v = 0; v < VECTORS; v++) words[v] = (vector_u32)load(b + v * VECTOR_BYTES);
        ROLLED for (const float *last = a + (format < FX_BYTES ? 2 : 32 / bits); a < last; a += 2) {
            UNROLLED for (int row = 0; row < 2; row++) {
                UNROLLED for (int v = 0; v < VECTORS; v++) weights[v] =
                    format < FX_BYTES ? float_at(format, b, row, v) : next_code(&words[v], bits, by, v);
                add_products(sums + row * odd, rows, a + row, stride, weights);
            }
        }
    }
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int v = 0; v < VECTORS; v++) totals[r][v] += odd ? sums[r][v] + sums[r + odd][v] : sums[r][v];
    }
}

INLINE void tile_of_format(const fx_narrow_job *job, const float *a, const factors *by, vector_f32 (*totals)[VECTORS],
                           int rows) {
    switch (job->format) {
    case FX_BFLOATS: tile(job, a, by, totals, FX_BFLOATS, rows); break;
    case FX_HALVES: tile(job, a, by, totals, FX_HALVES, rows); break;
    case FX_BYTES: tile(job, a, by, totals, FX_BYTES, rows); break;
    default: tile(job, a, by, totals, FX_NIBBLES, rows);
    }
}

void FOR_ISA(fx_multiply_widening)(const fx_narrow_job *job) {
    factors by;
    if (job->format >= FX_BYTES)
        load_factors(&by, job);
    for (int64_t row = 0; row < job->rows; row += WIDENING_ROWS) {
        const int64_t rows = fx_min(WIDENING_ROWS, job->rows - row);
        const float *a = (const float *)job->a + row * job->a_stride;
        float *c = (float *)job->c + row * job->c_stride;
        vector_f32 totals[WIDENING_ROWS][VECTORS];
        ROLLED for (int64_t r = 0; r < rows; r++)
            FOR_ISA(fx_load_columns)(totals[r], job->accumulate ? c + r * job->c_stride : job->biases, job->n, 0);
        switch (rows) {
        case 1: tile_of_format(job, a, &by, totals, 1); break;
        case 2: tile_of_format(job, a, &by, totals, 2); break;
        case 3: tile_of_format(job, a, &by, totals, 3); break;
        default: tile_of_format(job, a, &by, totals, WIDENING_ROWS);
        }
        FOR_ISA(fx_store_columns)(c, job->c_stride, totals[0], rows, job->n);
    }
}
