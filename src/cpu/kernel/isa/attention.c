/* A tile of attention. Many queries lie along the lanes of vectors, so keys and values are read an element at a time
 * from where they are, and the softmax needs no sum across lanes. For a few queries, the keys lie along the lanes. */
#include <math.h>

#include "base/memory.h"
#include "cpu/kernel/attention_loops.h"
#include "cpu/kernel/isa/exponential.h"

#define T float
#define UNROLLED FULLY_UNROLLED

/* A product holds ROWS by VECTORS sums in registers. A block of scores, the queries and the sums share the L1 cache. */
enum { VECTORS = 3, ROWS = VECTOR_REGISTERS / 4, BLOCK_KEYS = 64, FEW_QUERIES = LANES < 16 ? 2 : 4 };

#if VECTOR_BYTES == 64
#define EVERY_OTHER(n)                                                                                                 \
    (n), (n) + 2, (n) + 4, (n) + 6, (n) + 8, (n) + 10, (n) + 12, (n) + 14, (n) + 16, (n) + 18, (n) + 20, (n) + 22,     \
        (n) + 24, (n) + 26, (n) + 28, (n) + 30
#elif VECTOR_BYTES == 32
#define EVERY_OTHER(n) (n), (n) + 2, (n) + 4, (n) + 6, (n) + 8, (n) + 10, (n) + 12, (n) + 14
#else
#define EVERY_OTHER(n) (n), (n) + 2, (n) + 4, (n) + 6
#endif

INLINE vector_f32 even_lanes(vector_f32 a, vector_f32 b) {
    return __builtin_shufflevector(a, b, EVERY_OTHER(0));
}

INLINE vector_f32 odd_lanes(vector_f32 a, vector_f32 b) {
    return __builtin_shufflevector(a, b, EVERY_OTHER(1));
}

INLINE vector_f32 get(const float *from) {
    return (vector_f32)load(from);
}

INLINE void put(float *to, vector_f32 vector) {
    store(to, (vector_i32)vector);
}

/* The first `count` lanes, or all if there are no more. */
INLINE vector_f32 get_some(const float *from, int64_t count) {
    return count >= LANES ? get(from) : (vector_f32)load_part(from, (size_t)count * sizeof(float));
}

INLINE void put_some(float *to, vector_f32 vector, int64_t count) {
    if (count >= LANES)
        put(to, vector);
    else
        store_part(to, (vector_i32)vector, (size_t)count * sizeof(float));
}

INLINE void transpose(vector_f32 rows[LANES]) {
    vector_f32 next[LANES];
    UNROLLED for (int done = 1; done < LANES; done *= 2) {
        UNROLLED for (int i = 0; i < LANES / 2; i++) {
            next[i] = even_lanes(rows[2 * i], rows[2 * i + 1]);
            next[i + LANES / 2] = odd_lanes(rows[2 * i], rows[2 * i + 1]);
        }
        UNROLLED for (int i = 0; i < LANES; i++) rows[i] = next[i];
    }
}

/* Writes rows as columns that lie `stride` apart, and up to a whole square more. The last row fills the spare lanes. */
static void to_columns(float *columns, int64_t stride, const float *const *rows, int count, int64_t length,
                       float scale) {
    for (int first = 0; first < count; first += LANES)
        for (int64_t at = 0; at < length; at += LANES) {
            vector_f32 square[LANES], parts[LANES];
            const float *from[LANES];
            for (int i = 0; i < LANES; i++)
                from[i] = rows[fx_min(first + i, count - 1)] + at;
            for (int i = 0; length - at < LANES && i < LANES; from[i] = (const float *)&parts[i], i++)
                parts[i] = get_some(from[i], length - at);
            UNROLLED for (int i = 0; i < LANES; i++) square[i] = get(from[i]) * scale;
            transpose(square);
            UNROLLED for (int i = 0; i < LANES; i++) put(columns + (at + i) * stride + first, square[i]);
        }
}

/* ---- The steps around the softmax ---- */

/* A block of a mask's row, as floats, with zeros up to a whole vector. Returns whether it changes any score. */
static bool read_mask(const fx_attention_tile *tile, int step, int query, int64_t first, int64_t count, float *out) {
    const fx_score_step *how = &tile->steps->at[step];
    const int64_t *positions = tile->positions, stride = tile->masks[step].stride;
    const int64_t start = positions ? positions[first] : first;
    const float *floats = tile->masks[step].rows[query];
    const uint8_t *flags = tile->masks[step].rows[query];
    const bool is_boolean = fx_has_boolean_mask(how);
    put(out + (count - 1) / LANES * LANES, (vector_f32){0});
    if (stride != 1 || (positions && positions[first + count - 1] - start >= count)) {
#pragma GCC unroll 1
        for (int64_t i = 0; i < count; i++) {
            const int64_t at = (positions ? positions[first + i] : first + i) * stride;
            out[i] = is_boolean ? (float)flags[at] : floats[at];
        }
    } else if (is_boolean) {
        for (int64_t i = 0; i < count; i++)
            out[i] = flags[start + i];
    } else {
        memcpy(out, floats + start, (size_t)count * sizeof(float));
    }
    const float neutral = how->function == FX_SCORE_MUL || how->function == FX_SCORE_KEEP_IF;
    vector_i32 same = ~(vector_i32){0};
    for (int64_t i = 0; i < count; i += LANES)
        same &= (get(out + i) == neutral) | ~leading_lanes((size_t)fx_min(count - i, LANES) * sizeof(float));
    return !all_lanes(same);
}

INLINE vector_f32 round_to_bfloat16(vector_f32 x) {
    const vector_i32 bits = (vector_i32)x;
    return CHOOSE(x == x, (vector_f32)((bits + 0x7fff + (bits >> 16 & 1)) & -0x10000), x);
}

/* Adding a power of two that is 2^13 times as large drops the last 13 bits. */
INLINE vector_f32 round_to_float16(vector_f32 x) {
    const vector_f32 size = (vector_f32)((vector_i32)x & INT32_MAX);
    const vector_f32 shift = at_least((vector_f32)((vector_i32)size & 0x7f800000), 0x1p-14F) * 0x1p13F;
    const vector_f32 rounded = CHOOSE(size >= 65520.0F, splat_f32(INFINITY), size + shift - shift);
    return (vector_f32)((vector_i32)rounded | ((vector_i32)x & INT32_MIN));
}

/* On whole vectors. The mask, if the step has one, lies as the scores do. */
static void apply(const fx_score_step *step, float *scores, const float *mask, int64_t count) {
    const vector_f32 constant = splat_f32(step->constant);
    const bool has_mask = step->has_mask;
#define EACH(expression)                                                                                               \
    for (int64_t i = 0; i < count; i += LANES) {                                                                       \
        __attribute__((unused)) const vector_f32 x = get(scores + i), y = has_mask ? get(mask + i) : constant;         \
        put(scores + i, expression);                                                                                   \
    }                                                                                                                  \
    break
    switch (step->function) {
    case FX_SCORE_ADD: EACH(x + y) ;
    case FX_SCORE_SUB: EACH(x - y) ;
    case FX_SCORE_MUL: EACH(x *y) ;
    case FX_SCORE_KEEP_IF: EACH(CHOOSE(y != 0.0F, x, constant)) ;
    case FX_SCORE_KEEP_UNLESS: EACH(CHOOSE(y != 0.0F, constant, x)) ;
    case FX_SCORE_TANH: EACH(tanh_f32(x)) ;
    case FX_SCORE_BFLOAT16: EACH(round_to_bfloat16(x)) ;
    case FX_SCORE_FLOAT16: EACH(round_to_float16(x)) ;
    }
#undef EACH
}

/* A score that is further below the greatest has the weight 0. It would be nearly subnormal, and those are slow. */
#define NEGLIGIBLE (-80.0F)

/* exp of what is not positive, as 2^n times a minimax fit of 2^r for |r| <= 1/2, whose error is 1e-7. Adding `shift`
 * rounds to n, and leaves it in the low bits with the bias of an exponent. */
INLINE vector_f32 weight_of(vector_f32 x) {
    static const float fit[] = {0.00132647273F, 0.00967151299F, 0.0555073358F, 0.240222424F, 0.693147004F, 1};
    const vector_f32 bounded = at_least(x, NEGLIGIBLE), log2_e = splat_f32(0x1.715476p0F);
    const vector_f32 shift = splat_f32(0x1.8p23F + 127), shifted = fma_f32(bounded, log2_e, shift);
    const vector_f32 power = polynomial(fma_f32(bounded, log2_e, shift - shifted), fit, FX_COUNT(fit)) *
                             (vector_f32)((vector_i32)shifted * (1 << 23));
    return (vector_f32)((vector_i32)power & ~(x < NEGLIGIBLE));
}

/* ---- A few queries, one at a time ---- */

static void apply_to_row(const fx_attention_tile *tile, int begin, int end, int query, float *scores) {
    enum { BLOCK = 256 };
    float mask[BLOCK];
    for (int step = begin; step < end; step++)
        for (int64_t first = 0; first < tile->key_count; first += BLOCK) {
            const int64_t count = fx_min(BLOCK, tile->key_count - first);
            if (!tile->steps->at[step].has_mask || read_mask(tile, step, query, first, count, mask))
                apply(&tile->steps->at[step], scores + first, mask, count);
        }
}

static void probe(const fx_attention_tile *tile, float score, float *scores) {
    for (int64_t i = 0; i < tile->key_count; i += LANES)
        put(scores + i, splat_f32(score));
    apply_to_row(tile, 0, tile->steps->before_softmax, 0, scores);
    put(scores + tile->key_count, splat_f32(-INFINITY));
}

static float greatest_lane(vector_f32 x) {
    float greatest = x[0];
    for (int lane = 1; lane < LANES; lane++)
        greatest = x[lane] > greatest ? x[lane] : greatest;
    return greatest;
}

/* The steps are monotonic, so what they make of any score lies between what they make of the bounds. */
static bool look(const fx_attention_tile *tile, uint8_t *seen) {
    const int64_t count = tile->key_count;
    float *low = tile->scratch, *high = low + count + LANES;
    probe(tile, -FX_SCORE_BOUND, low);
    probe(tile, FX_SCORE_BOUND, high);
    vector_f32 assured = splat_f32(-INFINITY);
    vector_i32 is_number = ~(vector_i32){0};
    for (int64_t i = 0; i < count; i += LANES) {
        const vector_f32 a = get(low + i), b = get(high + i);
        is_number &= (a < INFINITY) & (b < INFINITY);
        assured = at_least_f32(assured, at_most_f32(a, b));
        put(high + i, at_least_f32(a, b));
    }
    const float threshold = greatest_lane(assured) + NEGLIGIBLE;
    for (int64_t key = 0; seen && key < count; key++)
        seen[key] |= high[key] >= threshold;
    return all_lanes(is_number) && threshold > -INFINITY;
}

/* The values are fetched meanwhile, since two streams from memory are faster than one. */
static void score_row(const fx_attention_tile *tile, const struct fx_key_part *part, const float *query,
                      float *scores) {
    const int64_t depth = tile->depth, whole = depth / LANES * LANES;
    for (int64_t first = 0; first < part->count; first += LANES) {
        vector_f32 sums[LANES];
        for (int i = 0; i < LANES; i++) {
            const int64_t row = fx_min(first + i, part->count - 1);
            const float *key = part->keys + row * part->key_stride;
            vector_f32 sum = {0};
            for (int64_t at = 0; at < tile->width; at += CACHE_LINE / sizeof(float))
                __builtin_prefetch(part->values + row * part->value_stride + at, 0, 2);
            for (int64_t at = 0; at < whole; at += LANES)
                sum = fma_f32(get(query + at), get(key + at), sum);
            if (whole < depth)
                sum = fma_f32(get_some(query + whole, depth - whole), get_some(key + whole, depth - whole), sum);
            sums[i] = sum;
        }
        UNROLLED for (int left = LANES / 2; left; left /= 2) {
            UNROLLED for (int i = 0; i < left; i++) sums[i] =
                even_lanes(sums[2 * i], sums[2 * i + 1]) + odd_lanes(sums[2 * i], sums[2 * i + 1]);
        }
        put(scores + first, sums[0]);
    }
}

static void softmax_row(float *scores, int64_t count) {
    put(scores + count, splat_f32(-INFINITY));
    vector_f32 peaks = splat_f32(-INFINITY);
    for (int64_t i = 0; i < count; i += LANES)
        peaks = at_least_f32(peaks, get(scores + i));
    const float peak = greatest_lane(peaks);
    vector_f32 totals = {0};
    for (int64_t first = 0; first < count; first += BLOCK_KEYS * LANES) {
        vector_f32 sums = {0};
        for (int64_t i = first; i < fx_min(count, first + BLOCK_KEYS * LANES); i += LANES) {
            put(scores + i, weight_of(get(scores + i) - peak));
            sums += get(scores + i);
        }
        totals += sums;
    }
    float total = 0;
    for (int lane = 0; lane < LANES; lane++)
        total += totals[lane];
    for (int64_t i = 0; i < count; i += LANES)
        put(scores + i, get(scores + i) * (1 / total));
}

/* Adds to `vectors` of the result, of which the last has `rest` lanes or more. */
INLINE void add_columns(float *result, const float *values, int64_t stride, const float *weights, int64_t count,
                        int vectors, int64_t rest) {
    vector_f32 sums[4] = {0};
    for (int64_t i = 0; i < count; i++, values += stride)
        UNROLLED for (int v = 0; v < vectors; v++) sums[v] =
            fma_f32(splat_f32(weights[i]), get_some(values + v * LANES, rest), sums[v]);
    UNROLLED for (int v = 0; v < vectors; v++)
        put_some(result + v * LANES, get_some(result + v * LANES, rest) + sums[v], rest);
}

static void add_values(const struct fx_key_part *part, const float *weights, float *result, int64_t width) {
    for (int64_t first = 0; first < part->count; first += BLOCK_KEYS) {
        const int64_t count = fx_min(BLOCK_KEYS, part->count - first), stride = part->value_stride;
        const float *values = part->values + first * stride;
        int64_t at = 0;
        for (; at + 4 * LANES <= width; at += 4 * LANES)
            add_columns(result + at, values + at, stride, weights + first, count, 4, LANES);
        for (; at < width; at += LANES)
            add_columns(result + at, values + at, stride, weights + first, count, 1, width - at);
    }
}

static void attend_one(const fx_attention_tile *tile, int query) {
    float *scaled = tile->scratch, *scores = scaled + fx_round_up(tile->depth, LANES);
    for (int64_t at = 0; at < tile->depth; at += LANES)
        put(scaled + at, get_some(tile->queries[query] + at, tile->depth - at) * tile->scale);
    for (int64_t i = 0, first = 0; i < tile->part_count; first += tile->parts[i++].count)
        score_row(tile, &tile->parts[i], scaled, scores + first);
    apply_to_row(tile, 0, tile->steps->before_softmax, query, scores);
    softmax_row(scores, tile->key_count);
    apply_to_row(tile, tile->steps->before_softmax, tile->steps->count, query, scores);
    memset(tile->results[query], 0, (size_t)tile->width * sizeof(float));
    for (int64_t i = 0, first = 0; i < tile->part_count; first += tile->parts[i++].count)
        add_values(&tile->parts[i], scores + first, tile->results[query], tile->width);
}

/* ---- Many queries ---- */

/* c[r] is, or gets added, the sum over i of a[r * row_stride + i * stride] * b[i]. Rows of b and c are vectors of
 * queries, and c has room for a multiple of ROWS. */
typedef struct {
    const float *a, *b;
    float *c;
    int64_t rows, row_stride, length, stride;
    bool accumulates;
} product;

INLINE void multiply_vectors(const product *job, int vectors) {
    const int64_t stride = job->stride;
    for (int64_t first = 0; first < job->rows; first += ROWS) {
        const float *rows[ROWS], *b = job->b, *end = b + job->length * vectors * LANES;
        vector_f32 sums[ROWS][VECTORS];
        UNROLLED for (int r = 0; r < ROWS; r++) {
            rows[r] = job->a + fx_min(first + r, job->rows - 1) * job->row_stride;
            UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = (vector_f32){0};
        }
        for (int64_t at = 0; b < end; at += stride, b += vectors * LANES) {
            vector_f32 queries[VECTORS];
            UNROLLED for (int v = 0; v < vectors; v++) {
                queries[v] = get(b + v * LANES);
                IN_REGISTER(queries[v]);
            }
            UNROLLED for (int r = 0; r < ROWS; r++) {
                const vector_f32 factor = splat_f32(rows[r][at]);
                UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = fma_f32(factor, queries[v], sums[r][v]);
            }
        }
        float *c = job->c + first * vectors * LANES;
        UNROLLED for (int r = 0; r < ROWS; r++) {
            UNROLLED for (int v = 0; v < vectors; v++, c += LANES)
                put(c, job->accumulates ? get(c) + sums[r][v] : sums[r][v]);
        }
    }
}

static void multiply(const product *job, int vectors) {
    if (vectors == 1)
        multiply_vectors(job, 1);
    else if (vectors == 2)
        multiply_vectors(job, 2);
    else
        multiply_vectors(job, VECTORS);
}

/* The parts of the scratch. All but mask_rows have rows of `stride` floats, with a lane for each query. */
typedef struct {
    vector_f32 peaks[VECTORS], totals[VECTORS];
    const fx_attention_tile *tile;
    float *queries, *sums, *mask, *mask_rows, *scores;
    int64_t stride;
    int vectors;
    bool has_sums;
} workspace;

static int64_t scratch_size(int64_t queries, int64_t keys, int64_t depth, int64_t width) {
    if (queries <= FEW_QUERIES)
        return fx_round_up(depth, LANES) + keys + 2 * LANES;
    const int64_t rows = fx_round_up(depth, LANES) + fx_round_up(width, ROWS) + 2 * BLOCK_KEYS;
    return (rows + keys + ROWS) * fx_min(fx_round_up(queries, LANES), VECTORS * LANES);
}

/* Lays a block of a mask out as the scores are. False if it would change none. */
static bool spread_mask(const workspace *work, int step, int64_t first, int64_t count) {
    const fx_attention_tile *tile = work->tile;
    if (tile->masks[step].is_shared) {
        if (!read_mask(tile, step, 0, first, count, work->mask_rows))
            return false;
        for (int64_t key = 0; key < count; key++)
            for (int64_t lane = 0; lane < work->stride; lane += LANES)
                put(work->mask + key * work->stride + lane, splat_f32(work->mask_rows[key]));
        return true;
    }
    const float *rows[FX_MOST_TILE_QUERIES];
    const int64_t read = tile->masks[step].stride ? count : 1;
    bool changes = false;
    for (int query = 0; query < tile->query_count; query++) {
        rows[query] = work->mask_rows + query * BLOCK_KEYS;
        changes |= read_mask(tile, step, query, first, read, work->mask_rows + query * BLOCK_KEYS);
    }
    if (changes)
        to_columns(work->mask, work->stride, rows, tile->query_count, read, 1);
    for (int64_t at = work->stride; changes && read < count && at < count * work->stride; at += LANES)
        put(work->mask + at, get(work->mask + at - work->stride));
    return changes;
}

static void apply_to_block(const workspace *work, int begin, int end, int64_t first, int64_t count) {
    for (int step = begin; step < end; step++)
        if (!work->tile->steps->at[step].has_mask || spread_mask(work, step, first, count))
            apply(&work->tile->steps->at[step], work->scores + first * work->stride, work->mask, count * work->stride);
}

INLINE void fetch_row(const float *row, int64_t length) {
    for (int64_t at = 0; at < length; at += CACHE_LINE / sizeof(float))
        __builtin_prefetch(row + at);
}

/* Whether a step replaces every score of a block, as a causal mask does for half of them. */
static bool replaces_block(const fx_attention_tile *tile, int step, int64_t first, int64_t count) {
    const int64_t begin = tile->positions ? tile->positions[first] : first;
    const int64_t last = tile->positions ? tile->positions[first + count - 1] : first + count - 1;
    const int keeps = tile->steps->at[step].function == FX_SCORE_KEEP_IF;
    bool replaces = fx_has_boolean_mask(&tile->steps->at[step]) && tile->masks[step].stride == 1;
    for (int query = tile->masks[step].is_shared ? 1 : tile->query_count; replaces && query--;)
        replaces = !memchr((const char *)tile->masks[step].rows[query] + begin, keeps, (size_t)(last + 1 - begin));
    return replaces;
}

/* `first` counts in the part, and `key` in all. */
static void score_block(workspace *work, const struct fx_key_part *part, int64_t first, int64_t key, int64_t count) {
    const fx_attention_tile *tile = work->tile;
    float *scores = work->scores + key * work->stride;
    int next_step = tile->steps->before_softmax;
    while (next_step && !replaces_block(tile, next_step - 1, key, count))
        next_step--;
    for (int64_t at = 0; next_step && at < count * work->stride; at += LANES)
        put(scores + at, splat_f32(tile->steps->at[next_step - 1].constant));
    for (int64_t done = 0; !next_step && done < count; done += ROWS) {
        const int64_t row = first + done;
        for (int64_t ahead = row + ROWS; ahead < fx_min(row + 2 * ROWS, part->count); ahead++)
            fetch_row(part->keys + ahead * part->key_stride, tile->depth);
        multiply(&(product){part->keys + row * part->key_stride, work->queries, scores + done * work->stride,
                            fx_min(ROWS, count - done), part->key_stride, tile->depth, 1},
                 work->vectors);
    }
    apply_to_block(work, next_step, tile->steps->before_softmax, key, count);
    for (int v = 0; v < work->vectors; v++) {
        vector_f32 even = work->peaks[v], odd = get(scores + (count - 1) * work->stride + v * LANES);
        for (int64_t i = 0; i + 1 < count; i += 2) {
            even = at_least_f32(even, get(scores + i * work->stride + v * LANES));
            odd = at_least_f32(odd, get(scores + (i + 1) * work->stride + v * LANES));
        }
        work->peaks[v] = at_least_f32(even, odd);
    }
}

INLINE void weigh_vectors(workspace *work, const float *scores, float *weights, const float *values, int64_t stride,
                          int64_t count, int vectors) {
    const int64_t width = work->tile->width;
    vector_f32 peaks[VECTORS], totals[VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++) {
        peaks[v] = work->peaks[v];
        totals[v] = (vector_f32){0};
    }
    for (int64_t i = 0; i < count; i++, values += stride) {
        fetch_row(values, width);
        UNROLLED for (int v = 0; v < vectors; v++, scores += LANES, weights += LANES) {
            const vector_f32 weight = weight_of(get(scores) - peaks[v]);
            put(weights, weight);
            totals[v] += weight;
        }
    }
    UNROLLED for (int v = 0; v < vectors; v++) work->totals[v] += totals[v];
}

/* Turns scores into weights that are yet to be divided by their totals, and fetches their values meanwhile. */
static void weigh(workspace *work, const struct fx_key_part *part, int64_t first, int64_t key, int64_t count,
                  float *weights) {
    const float *scores = work->scores + key * work->stride, *values = part->values + first * part->value_stride;
    if (work->vectors == 1)
        weigh_vectors(work, scores, weights, values, part->value_stride, count, 1);
    else if (work->vectors == 2)
        weigh_vectors(work, scores, weights, values, part->value_stride, count, 2);
    else
        weigh_vectors(work, scores, weights, values, part->value_stride, count, VECTORS);
}

static void weigh_block(workspace *work, const struct fx_key_part *part, int64_t first, int64_t key, int64_t count) {
    weigh(work, part, first, key, count, work->scores + key * work->stride);
}

static void add_block(workspace *work, const struct fx_key_part *part, int64_t first, const float *weights,
                      int64_t count) {
    multiply(&(product){part->values + first * part->value_stride, weights, work->sums, work->tile->width, 1, count,
                        part->value_stride, work->has_sums},
             work->vectors);
    work->has_sums = true;
}

static void divide_rows(const workspace *work, float *rows, int64_t count) {
    for (int v = 0; v < work->vectors; v++) {
        const vector_f32 factor = 1.0F / work->totals[v];
        for (int64_t at = v * LANES; at < count * work->stride; at += work->stride)
            put(rows + at, get(rows + at) * factor);
    }
}

/* Whether all weights of a block are 0, and all its values finite. */
static bool adds_nothing(const workspace *work, const struct fx_key_part *part, int64_t first, int64_t key,
                         int64_t count) {
    for (int64_t i = 0; i < count; i++)
        for (int v = work->vectors; v--;)
            if (!all_lanes(get(work->scores + (key + i) * work->stride + v * LANES) - work->peaks[v] < NEGLIGIBLE))
                return false;
    vector_i32 is_finite = ~(vector_i32){0};
    for (int64_t i = first, width = work->tile->width; i < first + count; i++)
        for (int64_t at = 0; at < width; at += LANES)
            is_finite &= get_some(part->values + i * part->value_stride + at, width - at) * 0.0F == 0.0F;
    return all_lanes(is_finite);
}

static void weigh_and_add(workspace *work, const struct fx_key_part *part, int64_t first, int64_t key, int64_t count) {
    if (adds_nothing(work, part, first, key, count))
        return;
    weigh(work, part, first, key, count, work->mask);
    add_block(work, part, first, work->mask, count);
}

static void finish_and_add(workspace *work, const struct fx_key_part *part, int64_t first, int64_t key, int64_t count) {
    divide_rows(work, work->scores + key * work->stride, count);
    apply_to_block(work, work->tile->steps->before_softmax, work->tile->steps->count, key, count);
    add_block(work, part, first, work->scores + key * work->stride, count);
}

__attribute__((noinline)) static void
for_each_block(workspace *work, void (*visit)(workspace *, const struct fx_key_part *, int64_t, int64_t, int64_t)) {
    const fx_attention_tile *tile = work->tile;
    for (int64_t i = 0, start = 0; i < tile->part_count; start += tile->parts[i++].count)
        for (int64_t first = 0; first < tile->parts[i].count; first += BLOCK_KEYS)
            visit(work, &tile->parts[i], first, start + first, fx_min(BLOCK_KEYS, tile->parts[i].count - first));
}

static void write_results(const workspace *work, bool divides) {
    const fx_attention_tile *tile = work->tile;
    const int64_t width = tile->width, stride = work->stride;
    for (int first = 0; first < tile->query_count; first += LANES) {
        const vector_f32 factor = divides ? 1.0F / work->totals[first / LANES] : splat_f32(1);
        const int count = (int)fx_min(LANES, tile->query_count - first);
        for (int64_t at = 0; at < width; at += LANES) {
            vector_f32 square[LANES];
            UNROLLED for (int i = 0; i < LANES; i++) square[i] =
                get(work->sums + fx_min(at + i, width - 1) * stride + first) * factor;
            transpose(square);
#pragma GCC unroll 1
            for (int i = 0; i < count; i++)
                put_some(tile->results[first + i] + at, square[i], width - at);
        }
    }
}

static void attend_many(const fx_attention_tile *tile) {
    workspace work = {.tile = tile, .vectors = (tile->query_count + LANES - 1) / LANES, .queries = tile->scratch};
    work.stride = (int64_t)work.vectors * LANES;
    work.sums = work.queries + fx_round_up(tile->depth, LANES) * work.stride;
    work.mask = work.sums + fx_round_up(tile->width, ROWS) * work.stride;
    work.mask_rows = work.mask + BLOCK_KEYS * work.stride;
    work.scores = work.mask_rows + BLOCK_KEYS * work.stride;
    for (int v = 0; v < VECTORS; v++)
        work.peaks[v] = splat_f32(-INFINITY);
    to_columns(work.queries, work.stride, tile->queries, tile->query_count, tile->depth, tile->scale);
    for_each_block(&work, score_block);
    const bool changes_weights = tile->steps->before_softmax < tile->steps->count;
    for_each_block(&work, changes_weights ? weigh_block : weigh_and_add);
    if (changes_weights)
        for_each_block(&work, finish_and_add);
    write_results(&work, !changes_weights);
}

static void attend(const fx_attention_tile *tile) {
    if (tile->query_count > FEW_QUERIES)
        attend_many(tile);
    else
        for (int query = 0; query < tile->query_count; query++)
            attend_one(tile, query);
}

const fx_attention_loops FOR_ISA(fx_attention_loops) = {LANES, (VECTORS) * (LANES), scratch_size, attend, look};
