/* Windows that keep the channels apart, and resampling. Vectors run along the channels. */
#include "cpu/kernel/carry.h"
#include "cpu/kernel/image_loops.h"
#include "cpu/kernel/isa/vector.h"

/* Eight sums keep the multipliers busy. Pixels whose windows lie whole inside the line share their weights. */
#define INNER_PIXELS 4
#define INNER_VECTORS 2
#define EDGE_VECTORS 4

#define UNROLLED _Pragma("GCC unroll 4")
#define PLAIN_MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))

typedef uint64_t vector_u64 __attribute__((vector_size(VECTOR_BYTES)));

/* Only a TUNED dtype has tiles of more than one vector. */
#define T float
#define SUFFIX f32
#define TUNED true
#define MULTIPLY_ADD fma_f32
#include "cpu/kernel/isa/window.inc"

#define T double
#define SUFFIX f64
#define TUNED false
#define MULTIPLY_ADD fma_f64
#include "cpu/kernel/isa/window.inc"

#define T int32_t
#define SUFFIX i32
#define TUNED false
#define MULTIPLY_ADD PLAIN_MULTIPLY_ADD
#include "cpu/kernel/isa/window.inc"

#define T int64_t
#define SUFFIX i64
#define TUNED false
#define MULTIPLY_ADD PLAIN_MULTIPLY_ADD
#include "cpu/kernel/isa/window.inc"

#define T uint64_t
#define SUFFIX u64
#define TUNED false
#define MULTIPLY_ADD PLAIN_MULTIPLY_ADD
#include "cpu/kernel/isa/window.inc"

static fx_line_loop find_window_loop(fx_window_operation operation, fx_dtype dtype) {
    static const fx_line_loop *const loops[FX_DTYPE_COUNT] = {[FX_FLOAT32] = line_loops_f32,
                                                              [FX_FLOAT64] = line_loops_f64,
                                                              [FX_INT32] = line_loops_i32,
                                                              [FX_INT64] = line_loops_i64,
                                                              [FX_UINT64] = line_loops_u64};
    return loops[dtype] && (operation != FX_WINDOW_MEAN || fx_is_float(dtype)) ? loops[dtype][operation] : NULL;
}

/* The mean of `bytes` of channels over one window, with each FX_CHAIN taps carried out to float64. */
INLINE void long_mean(const fx_line_job *job, float *out, const float *in, int64_t taps, int vectors, size_t bytes) {
    const int64_t tap_step = job->across.dilation * job->channels;
    const int64_t count = job->planes.count * job->lines.count * taps;
    enum { FLOATS = VECTOR_BYTES / sizeof(float) };
    double totals[EDGE_VECTORS][FLOATS] = {0};
    for (int64_t z = 0, y = 0, tap = 0, done = 0; done < count;) {
        vector_f32 sums[EDGE_VECTORS] = {0};
        for (const int64_t end = fx_min(done + FX_CHAIN, count); done < end;) {
            const float *from = in + z * job->planes.in_stride + y * job->lines.in_stride;
            const int64_t run = fx_min(taps - tap, end - done);
            for (const int64_t last = tap + run; tap < last; tap++) {
                UNROLLED for (int v = 0; v < vectors; v++) sums[v] +=
                    fetch_f32(from + tap * tap_step + v * FLOATS, bytes);
            }
            done += run;
            if (tap < taps)
                continue;
            tap = 0;
            y = y + 1 < job->lines.count ? y + 1 : 0;
            z += !y;
        }
        UNROLLED for (int v = 0; v < vectors; v++) {
            for (int lane = 0; lane < FLOATS; lane++)
                totals[v][lane] += sums[v][lane];
        }
    }
    for (int v = 0; v < vectors; v++)
        for (size_t lane = 0; lane < bytes / sizeof(float); lane++)
            *out++ = (float)(totals[v][lane] / (double)count);
}

static void long_mean_line(const fx_line_job *job) {
    const int64_t channels = job->channels, wide = EDGE_VECTORS * VECTOR_BYTES / sizeof(float);
    for (int64_t x = 0; x < job->across.output; x++) {
        const fx_tap_span taps = fx_taps_inside(&job->across, x);
        const float *in = (const float *)job->in + fx_tap_position(&job->across, x, taps.first) * channels;
        float *out = (float *)job->out + x * channels;
        int64_t c = 0;
        for (; c + wide <= channels; c += wide)
            long_mean(job, out + c, in + c, taps.count, EDGE_VECTORS, VECTOR_BYTES);
        for (; c < channels; c += wide / EDGE_VECTORS)
            long_mean(job, out + c, in + c, taps.count, 1,
                      (size_t)fx_min(wide / EDGE_VECTORS, channels - c) * sizeof(float));
    }
}

/* This form is exact between equal pixels, which matters to a later cast that truncates. */
INLINE void interpolate_pixels(float *restrict out, const float *restrict in, const fx_between *points, int64_t count,
                               int64_t channels) {
    for (const fx_between *point = points; point < points + count; point++, out += channels) {
        const float *low = in + point->low * channels, *high = in + point->high * channels, share = point->share;
        for (int64_t c = 0; c < channels; c++)
            out[c] = low[c] + (high[c] - low[c]) * share;
    }
}

static void interpolate(float *out, const float *in, const fx_between *points, int64_t count, int64_t channels) {
    switch (channels) {
    case 1: interpolate_pixels(out, in, points, count, 1); break;
    case 3: interpolate_pixels(out, in, points, count, 3); break;
    default: interpolate_pixels(out, in, points, count, channels);
    }
}

INLINE void weigh_pixels(float *restrict out, const float *restrict in, const fx_weighted_pixel *terms,
                         const int64_t *bounds, int64_t count, int64_t channels) {
    for (int64_t i = 0; i < count; i++, out += channels) {
        for (int64_t c = 0; c < channels; c++)
            out[c] = 0;
        for (int64_t term = bounds[i]; term < bounds[i + 1]; term++) {
            const float *pixel = in + terms[term].index * channels, weight = terms[term].weight;
            for (int64_t c = 0; c < channels; c++)
                out[c] += pixel[c] * weight;
        }
    }
}

static void weigh(float *out, const float *in, const fx_weighted_pixel *terms, const int64_t *bounds, int64_t count,
                  int64_t channels) {
    switch (channels) {
    case 1: weigh_pixels(out, in, terms, bounds, count, 1); break;
    case 3: weigh_pixels(out, in, terms, bounds, count, 3); break;
    default: weigh_pixels(out, in, terms, bounds, count, channels);
    }
}

const fx_image_loops FOR_ISA(fx_image_loops) = {find_window_loop, long_mean_line, interpolate, weigh};
