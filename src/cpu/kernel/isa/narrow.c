/* Products of bytes. The weights are the unsigned operand, 128 above what they stand for, so a row's sums start from
 * -128 times the sum of its own codes. Each block's integer sums are then scaled and added up as floats. */
#include "cpu/kernel/isa/narrow.h"

#include <math.h>

typedef int16_t vector_i16 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t vector_u16 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t vector_u64 __attribute__((vector_size(VECTOR_BYTES)));

enum { BLOCK_WORDS = FX_BYTE_BLOCK / 4, LARGEST_CODE = 127, TALLEST = 6 };

/* A block of one row. Those of a tile's rows lie side by side. */
typedef struct {
    float scale;
    int32_t start;
    int32_t words[]; /* four codes each; as shorts, the even codes of each word, and after all those the odd ones */
} block;

#define BLOCK_BYTES(way) ((int)sizeof(block) + ((way) == FX_BY_SHORTS ? 2 : 1) * FX_BYTE_BLOCK)

/* The sums, a row of weights and what a step needs beside them fill the registers. */
#define TILE_ROWS(way) ((way) == FX_BY_DOTS ? TALLEST : 4)

#if defined(__AVX2__) || defined(__aarch64__)
#define HAS_BYTE_PRODUCTS
#endif

/* NEON multiplies signed bytes, so there the weights get their signs back. */
#if defined(__aarch64__)
#define FLIPS_WEIGHTS(way) ((way) != FX_BY_SHORTS)
#else
#define FLIPS_WEIGHTS(way) false
#endif

/* Each lane of the result is the sum of two products. */
INLINE vector_i32 multiply_shorts(vector_i32 a, vector_i32 b) {
#if defined(__AVX512F__)
    return (vector_i32)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif defined(__AVX2__)
    return (vector_i32)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#elif defined(__aarch64__)
    return vpaddq_s32(vmull_s16(vget_low_s16((int16x8_t)a), vget_low_s16((int16x8_t)b)),
                      vmull_high_s16((int16x8_t)a, (int16x8_t)b));
#else
    return (vector_i32)_mm_madd_epi16((__m128i)a, (__m128i)b);
#endif
}

/* The dot products are written as assembly, so that the rest of the file stays within its instruction set. */
INLINE vector_i32 add_dots(vector_i32 sums, vector_i32 weights, vector_i32 codes) {
#if defined(__AVX512F__)
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(weights), "v"(codes));
#elif defined(__AVX2__)
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(weights), "x"(codes));
#elif defined(__aarch64__)
    __asm__(".arch armv8.2-a\n\t.arch_extension dotprod\n\tsdot %0.4s, %1.16b, %2.16b"
            : "+w"(sums)
            : "w"(weights), "w"(codes));
#endif
    return sums;
}

/* Two weights of up to 255, by codes that each and together are within 128, never saturate 16 bits. */
INLINE vector_i32 add_pairs(vector_i32 sums, vector_i32 weights, vector_i32 codes) {
#if defined(__AVX512F__)
    sums +=
        multiply_shorts((vector_i32)_mm512_maddubs_epi16((__m512i)weights, (__m512i)codes), 0x10001 + (vector_i32){0});
#elif defined(__AVX2__)
    sums +=
        multiply_shorts((vector_i32)_mm256_maddubs_epi16((__m256i)weights, (__m256i)codes), 0x10001 + (vector_i32){0});
#elif defined(__aarch64__)
    const int8x16_t a = (int8x16_t)weights, b = (int8x16_t)codes;
    sums = vpadalq_s16(sums, vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b)));
#endif
    IN_REGISTER(sums);
    return sums;
}

/* ---- Quantising ---- */

/* As an integer, by which a NaN is the largest. */
INLINE int32_t magnitude_of(float value) {
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits & INT32_MAX;
}

static float largest_of(const float *x) {
    int32_t most = 0;
    for (int i = 0; i < FX_BYTE_BLOCK; i++)
        most = magnitude_of(x[i]) > most ? magnitude_of(x[i]) : most;
    float largest;
    memcpy(&largest, &most, sizeof largest);
    return largest;
}

/* The scale at which each element, and with `pairs` the sum of each two, is within the largest code. It stays normal,
 * so its inverse is finite. Rounding adds at most 1 to a pair's sum. */
INLINE float scale_of(const float *x, bool pairs) {
    float scale = largest_of(x) * (1.0F / LARGEST_CODE);
    if (pairs) {
        float sums[FX_BYTE_BLOCK];
        ROLLED for (int i = 0; i < FX_BYTE_BLOCK; i += WORDS) {
            const vector_f32 own = (vector_f32)load(x + i) * (1.0F / LARGEST_CODE);
            store(sums + i, (vector_i32)(own + (vector_f32)((vector_u64)own << 32 | (vector_u64)own >> 32)));
        }
        const float of_sums = largest_of(sums);
        scale = of_sums > scale ? of_sums : scale;
    }
    return !(scale < INFINITY) ? NAN : scale < 0x1p-126F ? 0x1p-126F : scale;
}

/* Next to this power of two, the low bits of a float are the nearest integer. Returns the sum of the codes. */
static int32_t round_block(int8_t *restrict codes, const float *restrict x, float factor) {
    int32_t sum = 0;
    ROLLED for (int i = 0; i < FX_BYTE_BLOCK; i++) {
        const int32_t code = magnitude_of(x[i] * factor + 0x1.8p23F) - magnitude_of(0x1.8p23F);
        codes[i] = (int8_t)code;
        sum += code;
    }
    return sum;
}

static void split_into_shorts(int32_t *words) {
    ROLLED for (int i = 0; i < BLOCK_WORDS; i += WORDS) {
        const vector_u16 codes = (vector_u16)load(words + i);
        store(words + i, (vector_i32)((vector_i16)(codes << 8) >> 8));
        store(words + BLOCK_WORDS + i, (vector_i32)((vector_i16)codes >> 8));
    }
}

static void quantise(const fx_quantise_job *job, fx_byte_way way) {
    const int64_t k = job->k, blocks = fx_ceil_div(k, FX_BYTE_BLOCK), height = TILE_ROWS(way), size = BLOCK_BYTES(way);
    for (int64_t row = 0; row < job->rows; row++) {
        char *place = (char *)job->tiles + (row / height * height * blocks + row % height) * size;
        block *first = (block *)place;
        for (int64_t done = 0; done < k; done += FX_BYTE_BLOCK, place += height * size) {
            block *out = (block *)place;
            const int64_t count = fx_min(FX_BYTE_BLOCK, k - done);
            const float *x = (const float *)job->a + row * k + done;
            float padded[FX_BYTE_BLOCK];
            if (count < FX_BYTE_BLOCK || job->dtype == FX_INT32) {
                if (job->dtype == FX_INT32)
                    FOR_ISA(fx_find_cast)(FX_INT32, FX_FLOAT32)(padded, x, x, x, count);
                else
                    memcpy(padded, x, (size_t)count * sizeof(float));
                memset(padded + count, 0, (size_t)(FX_BYTE_BLOCK - count) * sizeof(float));
                x = padded;
            }
            out->scale = job->exact ? 1 : way == FX_BY_PAIRS ? scale_of(x, true) : scale_of(x, false);
            const int32_t sum = round_block((int8_t *)out->words, x, 1 / out->scale);
            /* Exact sums go on from block to block, and so start only once. */
            out->start = 0;
            (job->exact ? first : out)->start -= FLIPS_WEIGHTS(way) ? 0 : 128 * sum;
            if (way == FX_BY_SHORTS)
                split_into_shorts(out->words);
        }
    }
}

/* ---- Multiplying ---- */

/* What the tiles of one panel share. */
typedef struct {
    const char *a, *b, *ahead; /* the first and last move on with each tile */
    int64_t words, step;       /* of a column; the bytes that are fetched for each */
    bool exact;
    vector_f32 *totals; /* of a tile; integers, if they are exact */
} panel;

INLINE const block *block_at(const char *blocks, fx_byte_way way, int row) {
    return (const block *)(blocks + row * BLOCK_BYTES(way));
}

INLINE void add_word(vector_i32 (*sums)[VECTORS], fx_byte_way way, int rows, const char *a, const char *b) {
    const int halves = way == FX_BY_SHORTS ? 2 : 1;
    UNROLLED for (int half = 0; half < halves; half++) {
        vector_i32 weights[VECTORS];
        UNROLLED for (int v = 0; v < VECTORS; v++) {
            weights[v] = load(b + v * VECTOR_BYTES);
            if (way == FX_BY_SHORTS)
                weights[v] = (vector_i32)(half ? (vector_u16)weights[v] >> 8 : (vector_u16)weights[v] & 0xff);
            else if (FLIPS_WEIGHTS(way))
                weights[v] = (vector_i32)((vector_u16)weights[v] ^ 0x8080);
            IN_REGISTER(weights[v]);
        }
        UNROLLED for (int r = 0; r < rows; r++) {
            const vector_i32 codes = block_at(a, way, r)->words[half * BLOCK_WORDS] + (vector_i32){0};
            UNROLLED for (int v = 0; v < VECTORS; v++) {
                if (way == FX_BY_SHORTS) {
                    sums[r][v] += multiply_shorts(weights[v], codes);
                    IN_REGISTER(sums[r][v]);
                } else {
                    sums[r][v] = (way == FX_BY_DOTS ? add_dots : add_pairs)(sums[r][v], weights[v], codes);
                }
            }
        }
    }
}

INLINE void add_block(vector_f32 *totals, const vector_f32 *before, vector_i32 (*sums)[VECTORS], const char *blocks,
                      fx_byte_way way, int rows, bool exact) {
    /* Else the compiler loads every total ahead of the choice between the two kinds, and has no registers for them. */
    __asm__ volatile("" : "+r"(before));
    UNROLLED for (int r = 0; r < rows; r++) {
        const vector_f32 scale = splat_f32(block_at(blocks, way, r)->scale);
        UNROLLED for (int v = 0; v < VECTORS; v++, totals++, before++) {
            *totals = exact ? (vector_f32)((vector_i32)*before + sums[r][v])
                            : fma_f32(__builtin_convertvector(sums[r][v], vector_f32), scale, *before);
        }
    }
}

INLINE void tile(panel *work, fx_byte_way way, int rows) {
    const char *blocks = work->a, *b = work->b, *ahead = work->ahead;
    const int64_t step = work->step;
    static const vector_f32 zeros[TALLEST * VECTORS];
    const vector_f32 *before = zeros;
    for (int64_t left = work->words; left; before = work->totals) {
        vector_i32 sums[TALLEST][VECTORS];
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int v = 0; v < VECTORS; v++) sums[r][v] = block_at(blocks, way, r)->start + (vector_i32){0};
        }
        const int64_t count = fx_min(left, BLOCK_WORDS);
        ROLLED for (const char *a = blocks, *end = a + 4 * count; a < end; a += 4, b += ROW_BYTES, ahead += step) {
            UNROLLED for (int line = 0; line < ROW_BYTES; line += CACHE_LINE) {
                if (!line || rows < TILE_ROWS(way))
                    __builtin_prefetch(ahead + line, 0, 2);
            }
            add_word(sums, way, rows, a, b);
        }
        left -= count;
        if (work->exact)
            add_block(work->totals, before, sums, blocks, way, rows, true);
        else
            add_block(work->totals, before, sums, blocks, way, rows, false);
        blocks += TILE_ROWS(way) * BLOCK_BYTES(way);
    }
    work->a = blocks;
    work->ahead = ahead;
}

/* A store to a line that is not in the cache would hold up the next tile. */
INLINE void fetch_results(const fx_narrow_job *job, int64_t row, int64_t rows) {
    const float *c = (const float *)job->c + row * job->c_stride;
    ROLLED for (; rows--; c += job->c_stride) {
        UNROLLED for (int line = 0; line < ROW_BYTES; line += CACHE_LINE) __builtin_prefetch((const char *)c + line);
    }
}

static void finish_tile(const fx_narrow_job *job, const vector_f32 *totals, const vector_f32 *scales,
                        const vector_f32 *biases, int64_t row, int64_t rows) {
    float *c = (float *)job->c + row * job->c_stride;
    const bool whole = job->n == WIDTH, exact = job->exact, integers = job->dtype == FX_INT32;
    ROLLED for (int64_t r = 0; r < rows; r++, c += job->c_stride) {
        vector_f32 results[VECTORS];
        UNROLLED for (int v = 0; v < VECTORS; v++) {
            const vector_f32 total = totals[r * VECTORS + v];
            const vector_f32 sum = exact ? __builtin_convertvector((vector_i32)total, vector_f32) : total;
            store(whole ? (void *)(c + v * WORDS) : &results[v],
                  (vector_i32)(integers ? total : fma_f32(sum, scales[v], biases[v])));
        }
        if (!whole)
            memcpy(c, results, (size_t)job->n * sizeof(float));
    }
}

INLINE void multiply(const fx_narrow_job *job, fx_byte_way way) {
    enum { STREAMED_BYTES = 4096 };
    const int height = TILE_ROWS(way);
    const int64_t tiles = fx_ceil_div(job->rows, height);
    vector_f32 scales[VECTORS], biases[VECTORS], totals[TALLEST * VECTORS];
    FOR_ISA(fx_load_columns)(scales, job->scales, job->n, 1);
    FOR_ISA(fx_load_columns)(biases, job->biases, job->n, 0);
    /* One tile fetches just ahead of itself. Several share the fetching of the next panel. */
    panel work = {.a = job->a,
                  .b = job->b,
                  .ahead = tiles == 1 ? job->b + STREAMED_BYTES : job->ahead,
                  .words = fx_ceil_div(job->k, 4),
                  .step = tiles == 1 ? ROW_BYTES : fx_min(CACHE_LINE, fx_ceil_div(ROW_BYTES, tiles)),
                  .exact = job->exact,
                  .totals = totals};
    for (int64_t row = 0; row < job->rows; row += height) {
        const int64_t rows = fx_min(height, job->rows - row);
        fetch_results(job, row, rows);
        switch (rows) {
        case 1: tile(&work, way, 1); break;
        case 2: tile(&work, way, 2); break;
        case 3: tile(&work, way, 3); break;
        default:
            if (height == 4 || rows == 4)
                tile(&work, way, 4);
            else if (rows == 5)
                tile(&work, way, 5);
            else
                tile(&work, way, TALLEST);
        }
        finish_tile(job, totals, scales, biases, row, rows);
    }
}

#define DEFINE_WAY(name, way)                                                                                          \
    static void quantise_for_##name(const fx_quantise_job *job) {                                                      \
        quantise(job, way);                                                                                            \
    }                                                                                                                  \
    static void multiply_by_##name(const fx_narrow_job *job) {                                                         \
        multiply(job, way);                                                                                            \
    }
#define WAY(name, way) [way] = {TILE_ROWS(way), BLOCK_BYTES(way), quantise_for_##name, multiply_by_##name}

DEFINE_WAY(shorts, FX_BY_SHORTS)
#ifdef HAS_BYTE_PRODUCTS
DEFINE_WAY(dots, FX_BY_DOTS)
DEFINE_WAY(pairs, FX_BY_PAIRS)
#endif

const fx_narrow_loops FOR_ISA(fx_narrow_loops) = {
    .width = WIDTH,
    .widen = FOR_ISA(fx_widen_panel),
    .multiply = FOR_ISA(fx_multiply_widening),
    .tile_rows = WIDENING_ROWS,
#ifdef HAS_BYTE_PRODUCTS
    .bytes = {WAY(dots, FX_BY_DOTS), WAY(pairs, FX_BY_PAIRS), WAY(shorts, FX_BY_SHORTS)},
#else
    .bytes = {WAY(shorts, FX_BY_SHORTS)},
#endif
};
