/* All goes through KISS FFT's forward complex transform. Its real transforms write to their own tables, so threads
 * could not share those, and it takes quadratic time on a large prime factor. */
#include "cpu/kernel/fourier.h"

#include <kiss_fft.h>
#include <math.h>
#include <string.h>

#include "base/stop.h"
#include "base/threads.h"

typedef kiss_fft_cpx number;

typedef struct {
    int64_t length;
    int64_t points; /* of the complex transform: half the length where real samples go in pairs */
    int64_t padded; /* the length that KISS FFT runs at */
    bool real;
    number *twiddles;       /* exp(-2 pi i k / length), to separate the pairs */
    number *chirp, *filter; /* for Bluestein's algorithm, where padded != points */
    kiss_fft_cfg transform;
} fourier_tables;

static number times(number x, number y) {
    return (number){x.r * y.r - x.i * y.i, x.r * y.i + x.i * y.r};
}

static number conjugate(number x) {
    return (number){x.r, -x.i};
}

/* exp(-2 pi i * part / whole) */
static number twiddle(int64_t part, int64_t whole) {
    double angle = -2 * M_PI * (double)(part % whole) / (double)whole;
    return (number){(float)cos(angle), (float)sin(angle)};
}

static bool has_small_factors(int64_t length) {
    for (int factor = 2; factor <= 5; factor++)
        while (length % factor == 0)
            length /= factor;
    return length == 1;
}

static bool make_chirp(fourier_tables *tables) {
    number *wave = fx_allocate_zeroed((size_t)tables->padded, sizeof *wave);
    if (!wave)
        return false;
    float scale = 1.0F / (float)tables->padded;
    for (int64_t k = 0; k < tables->points; k++) {
        number chirp = tables->chirp[k] = twiddle(k * k, 2 * tables->points);
        wave[k] = wave[k ? tables->padded - k : 0] = (number){chirp.r * scale, -chirp.i * scale};
    }
    kiss_fft(tables->transform, wave, tables->filter);
    fx_free(wave);
    return true;
}

fx_buffer *fx_fourier_tables(int64_t length, bool real) {
    int64_t points = real && length % 2 == 0 ? length / 2 : length, padded = points;
    if (!has_small_factors(points))
        for (padded = 1; padded < 2 * points - 1;)
            padded *= 2;
    int64_t twiddles = points < length ? points + 1 : 0, numbers = twiddles + (padded > points ? points + padded : 0);
    size_t bytes = 0;
    kiss_fft_alloc((int)padded, false, NULL, &bytes);
    fx_buffer *buffer = fx_buffer_new(NULL, sizeof(fourier_tables) + (size_t)numbers * sizeof(number) + bytes);
    if (!buffer)
        return NULL;
    fourier_tables *tables = (fourier_tables *)buffer->data;
    number *space = (number *)(tables + 1);
    *tables = (fourier_tables){
        length, points, padded, real, space, .transform = kiss_fft_alloc((int)padded, false, space + numbers, &bytes)};
    for (int64_t k = 0; k < twiddles; k++)
        tables->twiddles[k] = twiddle(k, length);
    if (padded == points)
        return buffer;
    tables->chirp = space + twiddles;
    tables->filter = tables->chirp + points;
    if (make_chirp(tables))
        return buffer;
    fx_buffer_release(buffer, NULL);
    return NULL;
}

/* Transforms `points` numbers. Both arrays have room for `padded`, and the input is lost. */
static void transform(const fourier_tables *tables, number *in, number *out) {
    if (tables->points == 1) {
        *out = *in;
        return;
    }
    if (!tables->chirp) {
        kiss_fft(tables->transform, in, out);
        return;
    }
    /* A convolution with the chirp. The transform of a conjugate is the conjugate of the inverse transform. */
    for (int64_t k = 0; k < tables->padded; k++)
        in[k] = k < tables->points ? times(in[k], tables->chirp[k]) : (number){0};
    kiss_fft(tables->transform, in, out);
    for (int64_t k = 0; k < tables->padded; k++)
        in[k] = conjugate(times(out[k], tables->filter[k]));
    kiss_fft(tables->transform, in, out);
    for (int64_t k = 0; k < tables->points; k++)
        out[k] = times(conjugate(out[k]), tables->chirp[k]);
}

/* Takes the spectrum of samples in pairs to that of the samples, at one frequency, from its value there and at the
 * mirrored one. On conjugates, it also goes the other way. */
static number separate(number here, number mirrored, number factor) {
    number even = {here.r + mirrored.r, here.i - mirrored.i};
    number odd = times((number){here.i + mirrored.i, mirrored.r - here.r}, factor);
    return (number){(even.r + odd.r) / 2, (even.i + odd.i) / 2};
}

/* One signal and its result, whose elements are `stride` apart, with two arrays to work in. */
typedef struct {
    const fourier_tables *tables;
    void *out;
    const void *in;
    int64_t in_length, stride;
    number *work, *result;
} line;

static void complex_line(const line *at, bool inverse) {
    const int64_t length = at->tables->length;
    const float sign = inverse ? -1 : 1, scale = inverse ? 1 / (float)length : 1;
    for (int64_t k = 0; k < length; k++) {
        number x = k < at->in_length ? ((const number *)at->in)[k * at->stride] : (number){0};
        at->work[k] = (number){x.r, x.i * sign};
    }
    transform(at->tables, at->work, at->result);
    for (int64_t k = 0; k < length; k++)
        ((number *)at->out)[k * at->stride] = (number){at->result[k].r * scale, at->result[k].i * sign * scale};
}

static void real_forward_line(const line *at) {
    const fourier_tables *tables = at->tables;
    const int64_t points = tables->points, given = fx_min(at->in_length, tables->length);
    const bool paired = points < tables->length;
    float *samples = memset(at->work, 0, (size_t)points * sizeof(number));
    for (int64_t k = 0; k < given; k++)
        samples[paired ? k : 2 * k] = ((const float *)at->in)[k * at->stride];
    transform(tables, at->work, at->result);
    at->result[points] = at->result[0];
    for (int64_t k = 0; k <= tables->length / 2; k++)
        ((number *)at->out)[k * at->stride] =
            paired ? separate(at->result[k], at->result[points - k], tables->twiddles[k]) : at->result[k];
}

static void real_inverse_line(const line *at) {
    const fourier_tables *tables = at->tables;
    const int64_t points = tables->points, half = tables->length / 2;
    const bool paired = points < tables->length;
    number *spectrum = at->result;
    for (int64_t k = 0; k <= half; k++)
        spectrum[k] = k < at->in_length ? conjugate(((const number *)at->in)[k * at->stride]) : (number){0};
    spectrum[0].i = 0;
    if (paired)
        spectrum[half].i = 0;
    for (int64_t k = 0; k < points; k++)
        at->work[k] = paired      ? separate(spectrum[k], spectrum[points - k], tables->twiddles[k])
                      : k <= half ? spectrum[k]
                                  : conjugate(spectrum[points - k]);
    transform(tables, at->work, at->result);
    const float scale = 1 / (float)points;
    for (int64_t k = 0; k < tables->length; k++)
        ((float *)at->out)[k * at->stride] = scale * (!paired ? at->result[k].r
                                                      : k % 2 ? -at->result[k / 2].i
                                                              : at->result[k / 2].r);
}

typedef struct {
    const fx_fourier *job;
    number *scratch; /* two arrays for each worker */
    int64_t lines, lines_in_task;
} fourier_work;

static void transform_lines(void *context, int64_t task, int worker) {
    const fourier_work *work = context;
    const fx_fourier *job = work->job;
    const fourier_tables *tables = (const fourier_tables *)job->tables->data;
    const bool from_real = tables->real && !job->inverse, to_real = tables->real && job->inverse;
    const int64_t out_length = from_real ? tables->length / 2 + 1 : tables->length, room = tables->padded + 1;
    line at = {tables, .in_length = job->in_length, .stride = job->inner, .work = work->scratch + 2 * room * worker};
    at.result = at.work + room;
    if (fx_must_stop(work->lines_in_task * room))
        return;
    const int64_t first = task * work->lines_in_task, end = fx_min(first + work->lines_in_task, work->lines);
    for (int64_t i = first; i < end; i++) {
        int64_t inner = i % job->inner, outer = i - inner;
        at.in = (const float *)job->in + (outer * job->in_length + inner) * (from_real ? 1 : 2);
        at.out = (float *)job->out + (outer * out_length + inner) * (to_real ? 1 : 2);
        if (from_real)
            real_forward_line(&at);
        else if (to_real)
            real_inverse_line(&at);
        else
            complex_line(&at, job->inverse);
    }
}

fx_status fx_fourier_run(const fx_fourier *job, int threads, fx_pool *pool) {
    enum { COST_OF_POINT = 128 };
    const int64_t padded = ((const fourier_tables *)job->tables->data)->padded;
    fourier_work work = {job, NULL, job->outer * job->inner, fx_ceil_div(FX_TASK_COST, COST_OF_POINT * padded)};
    const int64_t tasks = fx_ceil_div(work.lines, work.lines_in_task);
    threads = (int)fx_min(threads, tasks);
    fx_buffer *scratch = fx_buffer_new(pool, (size_t)(2 * (padded + 1) * threads) * sizeof(number));
    if (!scratch)
        return fx_out_of_memory();
    work.scratch = (number *)scratch->data;
    fx_parallel(threads, tasks, transform_lines, &work);
    fx_buffer_release(scratch, pool);
    return FX_OK;
}
