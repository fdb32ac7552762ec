/* Layer and RMS normalisation. A row is read once for its moments, and once more for its result. */
#include <math.h>

#include "cpu/kernel/carry.h"
#include "cpu/kernel/isa/vector.h"
#include "cpu/kernel/norm_loops.h"

enum { WIDTH = VECTOR_BYTES / sizeof(float), SHORT_ROW = 5 };

/* Of a row's elements less a shift, and of the squares of those. */
typedef struct {
    double plain, squares;
} sums;

INLINE float sum_of_lanes(vector_f32 lanes) {
    typedef float four __attribute__((vector_size(16)));
    four parts[WIDTH / 4];
    memcpy(parts, &lanes, sizeof parts);
#pragma GCC unroll 4
    for (int half = WIDTH / 8; half; half /= 2)
#pragma GCC unroll 4
        for (int i = 0; i < half; i++)
            parts[i] += parts[i + half];
    return (parts[0][0] + parts[0][2]) + (parts[0][1] + parts[0][3]);
}

/* For few enough elements that float32 sums do not drift. */
INLINE sums sum_block(const float *in, int64_t count, float shift) {
    vector_f32 plain[2] = {0}, squares[2] = {0};
    int64_t i = 0;
    for (; i + 2 * WIDTH <= count; i += 2 * WIDTH)
#pragma GCC unroll 2
        for (int k = 0; k < 2; k++) {
            const vector_f32 x = (vector_f32)load(in + i + k * WIDTH) - shift;
            plain[k] += x;
            squares[k] = fma_f32(x, x, squares[k]);
        }
    if (i + WIDTH <= count) {
        const vector_f32 x = (vector_f32)load(in + i) - shift;
        plain[0] += x;
        squares[0] = fma_f32(x, x, squares[0]);
        i += WIDTH;
    }
    if (i < count) {
        const size_t bytes = (size_t)(count - i) * sizeof(float);
        const vector_f32 x =
            (vector_f32)((vector_i32)((vector_f32)load_part(in + i, bytes) - shift) & leading_lanes(bytes));
        plain[1] += x;
        squares[1] = fma_f32(x, x, squares[1]);
    }
    return (sums){sum_of_lanes(plain[0] + plain[1]), sum_of_lanes(squares[0] + squares[1])};
}

INLINE sums sum_row(const float *in, int64_t width, float shift) {
    enum { BLOCK = FX_CHAIN * WIDTH };
    sums total = {0};
    for (int64_t i = 0; i < width; i += BLOCK) {
        const sums block = sum_block(in + i, width - i < BLOCK ? width - i : BLOCK, shift);
        total.plain += block.plain;
        total.squares += block.squares;
    }
    return total;
}

/* The mean is coarse + fine, so that taking it off rounds no more than the deviations do. */
typedef struct {
    float coarse, fine, spread;
} moments;

/* The mean of squares less the square of the mean loses a bit at most while the mean is the smaller. Otherwise the row
 * is summed again, about that mean. */
INLINE moments variance_of(const float *in, int64_t width, double share) {
    sums total = sum_row(in, width, 0);
    double mean = total.plain * share, variance = total.squares * share - mean * mean;
    if (__builtin_expect(mean * mean <= variance && variance < INFINITY, 1))
        return (moments){(float)mean, 0, (float)variance};
    const float coarse = (float)mean;
    total = sum_row(in, width, coarse);
    mean = total.plain * share;
    variance = total.squares * share - mean * mean;
    return (moments){coarse, (float)mean, variance < 0 ? 0 : (float)variance};
}

INLINE vector_f32 read_lanes(const float *from, size_t bytes) {
    return (vector_f32)(bytes == VECTOR_BYTES ? load(from) : load_part(from, bytes));
}

INLINE vector_i32 normalised(const fx_norm_job *job, const float *in, int64_t i, size_t bytes, moments row,
                             float factor) {
    const vector_f32 y = (read_lanes(in + i, bytes) - row.coarse - row.fine) * factor;
    if (job->scale && job->offset)
        return (vector_i32)fma_f32(y, read_lanes(job->scale + i, bytes), read_lanes(job->offset + i, bytes));
    if (job->scale)
        return (vector_i32)(y * read_lanes(job->scale + i, bytes));
    return (vector_i32)(job->offset ? y + read_lanes(job->offset + i, bytes) : y);
}

/* Summing the lanes of a vector would take longer than summing such a row. */
static void normalise_short_rows(const fx_norm_job *job, int64_t begin, int64_t end) {
    const int64_t width = job->width;
    const float share = 1 / (float)width;
    for (int64_t r = begin; r < end; r++) {
        const float *in = job->in + r * width;
        float *out = job->out + r * width, coarse = 0, plain = 0, squares = 0;
        for (int64_t i = 0; job->by_variance && i < width; i++)
            coarse += in[i] * share;
        for (int64_t i = 0; i < width; i++) {
            plain += in[i] - coarse;
            squares += (in[i] - coarse) * (in[i] - coarse);
        }
        float fine = job->by_variance ? plain * share : 0;
        const float spread = squares * share - fine * fine;
        const float factor = 1 / (sqrtf((spread < 0 ? 0 : spread) + job->epsilon) + job->margin);
        if (!job->takes_off_mean)
            coarse = fine = 0;
        for (int64_t i = 0; i < width; i++) {
            const float y = (in[i] - coarse - fine) * factor * (job->scale ? job->scale[i] : 1);
            out[i] = job->offset ? y + job->offset[i] : y;
        }
    }
}

static void normalise_rows(void *context, int64_t begin, int64_t end) {
    const fx_norm_job job = *(const fx_norm_job *)context;
    if (job.width <= SHORT_ROW) {
        normalise_short_rows(&job, begin, end);
        return;
    }
    const int64_t width = job.width, whole = width / WIDTH * WIDTH;
    const size_t rest = (size_t)(width - whole) * sizeof(float);
    const double share = 1 / (double)width;
    for (int64_t r = begin; r < end; r++) {
        const float *in = job.in + r * width;
        float *out = job.out + r * width;
        moments row = job.by_variance ? variance_of(in, width, share)
                                      : (moments){.spread = (float)(sum_row(in, width, 0).squares * share)};
        if (!job.takes_off_mean)
            row.coarse = row.fine = 0;
        const float factor = 1 / (sqrtf(row.spread + job.epsilon) + job.margin);
        for (int64_t i = 0; i < whole; i += WIDTH)
            store(out + i, normalised(&job, in, i, VECTOR_BYTES, row, factor));
        if (rest)
            store_part(out + whole, normalised(&job, in, whole, rest, row, factor), rest);
    }
}

const struct fx_norm_loops FOR_ISA(fx_norm_loops) = {.rows = normalise_rows};
