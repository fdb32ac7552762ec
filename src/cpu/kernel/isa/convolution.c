#include "cpu/kernel/convolution_loops.h"
#include "cpu/kernel/isa/vector.h"

#define T float
#define UNROLLED FULLY_UNROLLED

/* Each pixel of a tile takes a general register too, which bounds the tall one. */
enum { PANEL_VECTORS = VECTOR_REGISTERS / 8, SHORT_TILE = 6, TALL_TILE = 10, DOT_PIXELS = 8 };

/* The most terms that are added in a row: 3 by 3 taps of 32 channels. That rounds as much as TensorFlow does,
 * and shorter chains take longer. */
enum { CHAIN = 288 };

/* `channels` is the whole pixel's, and `narrow` says that they are fewer than a vector. */
INLINE vector_f32 fetch(const float *from, bool narrow, int64_t channels) {
    return (vector_f32)(narrow ? load_part(from, (size_t)channels * sizeof(float)) : load(from));
}

INLINE void put(float *to, vector_f32 vector, bool narrow, int64_t channels) {
    if (narrow)
        store_part(to, (vector_i32)vector, (size_t)channels * sizeof(float));
    else
        store(to, (vector_i32)vector);
}

INLINE vector_f32 biases_at(const fx_finish *finish, int64_t channel) {
    return finish->biases ? (vector_f32)load(finish->biases + channel) : (vector_f32){0};
}

INLINE vector_f32 scales_at(const fx_finish *finish, int64_t channel) {
    return finish->scales ? (vector_f32)load(finish->scales + channel) : splat_f32(1);
}

/* Sums start from their biases, unless they are to be scaled first. */
INLINE vector_f32 start_of_sums(const fx_finish *finish, int64_t channel) {
    return finish->scales ? (vector_f32){0} : biases_at(finish, channel);
}

INLINE vector_f32 slope(vector_f32 x, vector_f32 slopes) {
    return fma_f32(at_most_f32(x, (vector_f32){0}), slopes, at_least_f32(x, (vector_f32){0}));
}

INLINE vector_f32 clamp(vector_f32 x, float low, float high) {
    return at_most_f32(at_least_f32(x, splat_f32(low)), splat_f32(high));
}

/* What follows the biases, for `count` vectors of the same channels. */
INLINE void activate(vector_f32 *sums, int count, const fx_finish *finish, int64_t channel) {
    if (finish->slopes) {
        UNROLLED for (int i = 0; i < count; i++) sums[i] = slope(sums[i], (vector_f32)load(finish->slopes + channel));
    }
    if (finish->clamps) {
        UNROLLED for (int i = 0; i < count; i++) sums[i] = clamp(sums[i], finish->low, finish->high);
    }
}

INLINE void finish_sums(vector_f32 *sums, int count, const fx_finish *finish, int64_t channel) {
    if (finish->scales) {
        const vector_f32 scales = scales_at(finish, channel), biases = biases_at(finish, channel);
        UNROLLED for (int i = 0; i < count; i++) sums[i] = fma_f32(sums[i], scales, biases);
    }
    activate(sums, count, finish, channel);
}

/* One panel of weights, and the memory that a tile brings into the cache as it goes. */
typedef struct {
    const float *weights;
    int64_t first_output, ahead_step;
    uintptr_t ahead;
    /* Being volatile, these take no registers from the innermost loop. */
    const int64_t *volatile first_end, *volatile last_end; /* the offsets at which the first and last chain end */
    volatile vector_f32 (*totals)[TALL_TILE];              /* of a tile's earlier chains */
} panel;

/* `rows` pixels by `vectors` of outputs, held in registers. Only `count` of the pixels exist.
 *
 * Each addition rounds in proportion to the sum so far, so a long sum is taken as a total of shorter chains. */
INLINE void multiply_tile(const fx_pixels_job *job, panel *at, int64_t first, int64_t count, int rows, int vectors) {
    const int64_t outputs = job->outputs, ahead_step = at->ahead_step;
    const float *weights = at->weights;
    vector_f32 sums[PANEL_VECTORS][TALL_TILE];
    UNROLLED for (int v = 0; v < vectors; v++) {
        vector_f32 start = start_of_sums(job->finish, fx_vector_start(at->first_output + v * LANES, outputs, LANES));
        UNROLLED for (int r = 0; r < rows; r++) sums[v][r] = start;
    }
    uintptr_t ahead = at->ahead;
    for (const int64_t *offset = job->offsets, *end = at->first_end;; end += CHAIN) {
        const float *pixels[TALL_TILE];
        UNROLLED for (int r = 0; r < rows; r++) pixels[r] = job->pixels[first + (r < count ? r : 0)];
        do {
            vector_f32 factors[PANEL_VECTORS];
            UNROLLED for (int v = 0; v < vectors; v++) factors[v] = (vector_f32)load(weights + v * LANES);
            UNROLLED for (int r = 0; r < rows; r++) {
                vector_f32 element = splat_f32(pixels[r][*offset]);
                UNROLLED for (int v = 0; v < vectors; v++) sums[v][r] = fma_f32(element, factors[v], sums[v][r]);
            }
            weights += vectors * LANES;
            if (rows <= SHORT_TILE) {
                /* NOLINTNEXTLINE(performance-no-int-to-ptr): may pass the end */
                __builtin_prefetch((const void *)ahead, 0, 2);
                ahead += (uintptr_t)ahead_step;
            }
        } while (++offset < end);
        if (end != at->first_end) {
            UNROLLED for (int v = 0; v < vectors; v++) {
                UNROLLED for (int r = 0; r < rows; r++) sums[v][r] += at->totals[v][r];
            }
        }
        if (end == at->last_end)
            break;
        UNROLLED for (int v = 0; v < vectors; v++) {
            UNROLLED for (int r = 0; r < rows; r++) {
                at->totals[v][r] = sums[v][r];
                sums[v][r] = (vector_f32){0};
            }
        }
    }
    at->ahead = ahead;
    UNROLLED for (int v = 0; v < vectors; v++) {
        int64_t output = fx_vector_start(at->first_output + v * LANES, outputs, LANES);
        float *out = job->out + first * outputs + output;
        finish_sums(sums[v], rows, job->finish, output);
        UNROLLED for (int r = 0; r < rows; r++) {
            if (r < count)
                put(out + r * outputs, sums[v][r], vectors == 1 && outputs < LANES, outputs);
        }
    }
}

/* Tiles of two heights cover nearly any number of pixels with none to spare. */
INLINE void multiply_panel(const fx_pixels_job *job, int64_t first_output, int vectors,
                           volatile vector_f32 (*totals)[TALL_TILE]) {
    const int rows = vectors * (TALL_TILE + 1) < VECTOR_REGISTERS ? TALL_TILE : SHORT_TILE;
    const int64_t tiles = fx_ceil_div(job->count, rows), full_end = (job->count - tiles * (rows - 1)) * rows;
    panel at = {job->weights + first_output * job->depth, first_output, fx_ceil_div(vectors * VECTOR_BYTES, tiles)};
    at.ahead = (uintptr_t)(at.weights + job->depth * vectors * LANES);
    at.first_end = job->offsets + (job->depth - 1) % CHAIN + 1;
    at.last_end = job->offsets + job->depth;
    at.totals = totals;
    if (job->small) {
        at.ahead = (uintptr_t)job->out + (uintptr_t)((job->outputs + first_output) * job->count) * sizeof(float);
        at.ahead_step = fx_ceil_div(rows * vectors * VECTOR_BYTES, job->depth);
    }
    int64_t first = 0;
    for (; first < full_end; first += rows)
        multiply_tile(job, &at, first, rows, rows, vectors);
    for (; first + rows - 1 <= job->count; first += rows - 1)
        multiply_tile(job, &at, first, rows - 1, rows - 1, vectors);
    if (first < job->count)
        multiply_tile(job, &at, first, job->count - first, rows - 2, vectors);
}

static void multiply(const fx_pixels_job *shared) {
    const fx_finish finish = *shared->finish;
    fx_pixels_job job = *shared; /* copies, which no store can alias */
    job.finish = &finish;
    volatile vector_f32 totals[PANEL_VECTORS][TALL_TILE];
    for (int64_t output = job.begin; output < job.end; output += PANEL_VECTORS * LANES)
        switch (fx_ceil_div(job.outputs - output, LANES)) {
        case 1: multiply_panel(&job, output, 1, totals); break;
#if VECTOR_REGISTERS == 32
        case 2: multiply_panel(&job, output, 2, totals); break;
        case 3: multiply_panel(&job, output, 3, totals); break;
#endif
        default: multiply_panel(&job, output, PANEL_VECTORS, totals);
        }
}

/* Leaves the sum of each vector's lanes in the first DOT_PIXELS elements. */
INLINE void add_lanes(float *lanes) {
    UNROLLED for (int count = DOT_PIXELS * LANES / 2; count >= DOT_PIXELS; count /= 2) {
        float pairs[DOT_PIXELS * LANES / 2];
        _Pragma("omp simd") for (int i = 0; i < count; i++) pairs[i] = lanes[2 * i] + lanes[2 * i + 1];
        memcpy(lanes, pairs, (size_t)count * sizeof(float));
    }
}

INLINE void dot_tile(const fx_pixels_job *job, int64_t first, int64_t output) {
    const int64_t count = fx_min(DOT_PIXELS, job->count - first), rest = job->run % LANES;
    const float *pixels[DOT_PIXELS], *weights = job->weights + output * job->depth;
    vector_f32 sums[DOT_PIXELS] = {0};
    UNROLLED for (int p = 0; p < DOT_PIXELS; p++) pixels[p] = job->pixels[first + (p < count ? p : 0)];
    for (int64_t k = 0; k < job->depth; k += job->run, weights += rest) {
        int64_t at = job->offsets[k];
        for (const int64_t end = at + job->run - rest; at < end; at += LANES, weights += LANES) {
            vector_f32 factors = (vector_f32)load(weights);
            UNROLLED for (int p = 0; p < DOT_PIXELS; p++) {
                sums[p] = fma_f32((vector_f32)load(pixels[p] + at), factors, sums[p]);
            }
        }
        if (rest) {
            vector_f32 factors = fetch(weights, true, rest);
            UNROLLED for (int p = 0; p < DOT_PIXELS; p++) {
                sums[p] = fma_f32(fetch(pixels[p] + at, true, rest), factors, sums[p]);
            }
        }
    }
    float lanes[DOT_PIXELS * LANES];
    UNROLLED for (int p = 0; p < DOT_PIXELS; p++) store(lanes + p * LANES, (vector_i32)sums[p]);
    add_lanes(lanes);
    const fx_finish *finish = job->finish;
    UNROLLED for (int p = 0; p < DOT_PIXELS; p += LANES) {
        vector_f32 x = fma_f32((vector_f32)load(lanes + p), splat_f32(finish->scales ? finish->scales[output] : 1),
                               splat_f32(finish->biases ? finish->biases[output] : 0));
        x = finish->slopes ? slope(x, splat_f32(finish->slopes[output])) : x;
        store(lanes + p, (vector_i32)(finish->clamps ? clamp(x, finish->low, finish->high) : x));
    }
    for (int64_t p = 0; p < count; p++)
        job->out[(first + p) * job->outputs + output] = lanes[p];
}

static void dot(const fx_pixels_job *job) {
    for (int64_t first = 0; first < job->count; first += DOT_PIXELS)
        for (int64_t output = job->begin; output < job->end; output++)
            dot_tile(job, first, output);
}

/* Each pixel that is loaded serves all the windows of the tile that lie on it. */
INLINE void depthwise_tile(const fx_depthwise_job *job, int64_t first, int64_t channel, int taps, int stride,
                           bool narrow) {
    enum { MOST_TAPS = 5 };
    const int64_t channels = job->channels;
    const float *const *pixels = job->pixels + first * stride, *weights = job->weights + channel;
    vector_f32 sums[FX_DEPTHWISE_PIXELS], factors[MOST_TAPS], biases = biases_at(job->finish, channel);
    UNROLLED for (int p = 0; p < FX_DEPTHWISE_PIXELS; p++) sums[p] = biases;
    for (int64_t line = 0; line < job->lines; line++, pixels += job->width) {
        UNROLLED for (int t = 0; t < taps; t++, weights += channels) factors[t] = fetch(weights, narrow, channels);
        UNROLLED for (int x = 0; x < (FX_DEPTHWISE_PIXELS - 1) * stride + taps; x++) {
            vector_f32 pixel = fetch(pixels[x] + channel, narrow, channels);
            IN_REGISTER(pixel);
            UNROLLED for (int p = 0; p < FX_DEPTHWISE_PIXELS; p++) {
                if (x >= p * stride && x < p * stride + taps)
                    sums[p] = fma_f32(pixel, factors[x - p * stride], sums[p]);
            }
        }
    }
    activate(sums, FX_DEPTHWISE_PIXELS, job->finish, channel);
    float *out = job->out + first * channels + channel;
    UNROLLED for (int p = 0; p < FX_DEPTHWISE_PIXELS; p++, out += channels) {
        if (first + p >= job->count)
            break;
        put(out, sums[p], narrow, channels);
        __builtin_prefetch(out + FX_DEPTHWISE_PIXELS * channels, 1);
    }
}

INLINE void depthwise_line(const fx_depthwise_job *shared, int taps, int stride) {
    const fx_finish finish = *shared->finish;
    fx_depthwise_job job = *shared;
    job.finish = &finish;
    for (int64_t first = 0; first < job.count; first += FX_DEPTHWISE_PIXELS)
        if (job.channels < LANES)
            depthwise_tile(&job, first, 0, taps, stride, true);
        else
            for (int64_t channel = 0; channel < job.channels; channel += LANES)
                depthwise_tile(&job, first, fx_min(channel, job.channels - LANES), taps, stride, false);
}

static void depthwise_single(const fx_depthwise_job *job) {
    depthwise_line(job, 1, 1);
}
static void depthwise_three(const fx_depthwise_job *job) {
    depthwise_line(job, 3, 1);
}
static void depthwise_three_strided(const fx_depthwise_job *job) {
    depthwise_line(job, 3, 2);
}
static void depthwise_five(const fx_depthwise_job *job) {
    depthwise_line(job, 5, 1);
}

static fx_depthwise_loop find_depthwise(int64_t taps, int64_t stride) {
    if (stride != 1)
        return stride == 2 && taps == 3 ? depthwise_three_strided : NULL;
    return taps == 1 ? depthwise_single : taps == 3 ? depthwise_three : taps == 5 ? depthwise_five : NULL;
}

INLINE vector_f32 finished(vector_f32 x, int64_t channel, const fx_finish *finish) {
    x = fma_f32(x, scales_at(finish, channel), biases_at(finish, channel));
    activate(&x, 1, finish, channel);
    return x;
}

static void finish_pixels(float *out, int64_t stride, const float *in, int64_t pixels, int64_t channels,
                          const fx_finish *shared) {
    const fx_finish finish = *shared;
    const int64_t last = fx_max(0, channels - LANES);
    for (int64_t p = 0; p < pixels; p++, in += channels, out += stride) {
        vector_f32 overlapping = fetch(in + last, channels < LANES, channels);
        for (int64_t c = 0; c < last; c += LANES)
            store(out + c, (vector_i32)finished((vector_f32)load(in + c), c, &finish));
        put(out + last, finished(overlapping, last, &finish), channels < LANES, channels);
    }
}

INLINE vector_f32 plus_times(vector_f32 sum, float factor, vector_f32 x) {
    return fma_f32(splat_f32(factor), x, sum);
}

/* Each point's value is the pixels weighted by the polynomial that is 0 at all the other points. */
INLINE void line_to_points(vector_f32 *points, const vector_f32 *x) {
    const float near = FX_NEAR_POINT * FX_NEAR_POINT, far = FX_FAR_POINT * FX_FAR_POINT;
    vector_f32 near_even = plus_times(x[4], -far, x[2]), near_odd = plus_times(x[3], -far, x[1]);
    vector_f32 far_even = plus_times(x[4], -near, x[2]), far_odd = plus_times(x[3], -near, x[1]);
    points[0] = plus_times(near_even, -near, plus_times(x[2], -far, x[0]));
    points[1] = plus_times(near_even, FX_NEAR_POINT, near_odd);
    points[2] = plus_times(near_even, -FX_NEAR_POINT, near_odd);
    points[3] = plus_times(far_even, FX_FAR_POINT, far_odd);
    points[4] = plus_times(far_even, -FX_FAR_POINT, far_odd);
    points[5] = plus_times(plus_times(x[5], -far, x[3]), -near, near_odd);
}

INLINE void vector_to_points(float *points, int64_t stride, const float *const *pixels, int64_t shift, int64_t channels,
                             bool narrow) {
    vector_f32 halfway[FX_TILE_SIDE][FX_TILE_SIDE], line[FX_TILE_SIDE], result[FX_TILE_SIDE];
    for (int y = 0; y < FX_TILE_SIDE; y++, pixels += FX_TILE_SIDE) {
        UNROLLED for (int x = 0; x < FX_TILE_SIDE; x++) line[x] = fetch(pixels[x] + shift, narrow, channels);
        line_to_points(result, line);
        UNROLLED for (int x = 0; x < FX_TILE_SIDE; x++) halfway[x][y] = result[x];
    }
    for (int x = 0; x < FX_TILE_SIDE; x++) {
        line_to_points(result, halfway[x]);
        UNROLLED for (int y = 0; y < FX_TILE_SIDE; y++, points += stride) put(points, result[y], narrow, channels);
    }
}

/* The points go column by column. */
static void to_points(float *points, int64_t stride, const float *const *pixels, int64_t shift, int64_t channels) {
    if (channels < LANES)
        vector_to_points(points, stride, pixels, shift, channels, true);
    for (int64_t channel = 0; channels >= LANES && channel < channels; channel += LANES) {
        int64_t start = fx_min(channel, channels - LANES);
        vector_to_points(points + start, stride, pixels, shift + start, channels, false);
    }
}

/* Output i weights each product by its point to the power i. */
INLINE void line_from_points(vector_f32 *y, const vector_f32 *points) {
    const float near = FX_NEAR_POINT, far = FX_FAR_POINT;
    vector_f32 near_even = points[1] + points[2], near_odd = points[1] - points[2];
    vector_f32 far_even = points[3] + points[4], far_odd = points[3] - points[4];
    y[0] = points[0] + near_even + far_even;
    y[1] = plus_times(near * near_odd, far, far_odd);
    y[2] = plus_times(near * near * near_even, far * far, far_even);
    y[3] = plus_times(plus_times(points[5], near * near * near, near_odd), far * far * far, far_odd);
}

/* Returns the sum of the sums. */
INLINE vector_f32 vector_from_points(const fx_tile_job *job, int64_t channel, bool narrow) {
    vector_f32 halfway[FX_TILE_OUTPUTS][FX_TILE_SIDE], line[FX_TILE_SIDE], result[FX_TILE_OUTPUTS], total = {0};
    const vector_f32 scales = scales_at(job->finish, channel), biases = biases_at(job->finish, channel);
    const float *points = job->points + channel;
    for (int x = 0; x < FX_TILE_SIDE; x++) {
        UNROLLED for (int y = 0; y < FX_TILE_SIDE; y++, points += job->stride) line[y] =
            fetch(points, narrow, job->channels);
        line_from_points(result, line);
        UNROLLED for (int y = 0; y < FX_TILE_OUTPUTS; y++) halfway[y][x] = result[y];
    }
    for (int64_t y = 0; y < job->lines; y++) {
        line_from_points(result, halfway[y]);
        total += (result[0] + result[1]) + (result[2] + result[3]);
        UNROLLED for (int x = 0; x < FX_TILE_OUTPUTS; x++) result[x] = fma_f32(result[x], scales, biases);
        activate(result, FX_TILE_OUTPUTS, job->finish, channel);
        UNROLLED for (int x = 0; x < FX_TILE_OUTPUTS; x++) {
            if (x < job->columns)
                put(job->out + y * job->line_stride + x * job->channels + channel, result[x], narrow, job->channels);
        }
    }
    return total;
}

static bool from_points(const fx_tile_job *shared) {
    const fx_finish finish = *shared->finish;
    fx_tile_job job = *shared;
    job.finish = &finish;
    vector_f32 total = {0};
    if (job.channels < LANES)
        total = vector_from_points(&job, 0, true);
    else
        for (int64_t channel = 0; channel < job.channels; channel += LANES)
            total += vector_from_points(&job, fx_min(channel, job.channels - LANES), false);
    vector_i64 faults = (vector_i64)(total * 0 != 0);
    int64_t any = 0;
    UNROLLED for (int i = 0; i < LANES / 2; i++) any |= faults[i];
    return !any;
}

const fx_convolution_loops FOR_ISA(fx_convolution_loops) = {
    LANES, (PANEL_VECTORS) * (LANES), multiply, dot, find_depthwise, finish_pixels, to_points, from_points};
