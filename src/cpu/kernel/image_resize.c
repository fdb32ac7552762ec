/* Resizing treats the two axes apart: each has a table that says which input pixels make each output one. */
#include <float.h>
#include <math.h>

#include "base/stop.h"
#include "base/threads.h"
#include "cpu/kernel/copy.h"
#include "cpu/kernel/image.h"
#include "cpu/kernel/kernels.h"

typedef struct {
    const fx_resizing *resizing;
    int64_t input, output;
    float step, origin; /* in input pixels */
    /* Nearest and linear resizing have points, and the others terms. */
    fx_between *points;
    fx_weighted_pixel *terms;
    int64_t *bounds;
} resize_axis;

static int64_t clamp_pixel(const resize_axis *axis, float position) {
    return position > 0 ? fx_min((int64_t)fminf(position, (float)axis->input), axis->input - 1) : 0;
}

static float position_of(const resize_axis *axis, int64_t i) {
    bool half = axis->resizing->corners == FX_CORNERS_HALF_PIXEL;
    return half ? ((float)i + 0.5F) * axis->step - 0.5F : (float)i * axis->step;
}

static fx_between point_of(const resize_axis *axis, int64_t i) {
    const fx_corners corners = axis->resizing->corners;
    float at = position_of(axis, i);
    if (axis->resizing->method == FX_RESIZE_LINEAR)
        return (fx_between){clamp_pixel(axis, at), clamp_pixel(axis, ceilf(at)), at - floorf(at)};
    if (corners != FX_CORNERS_LEGACY)
        at = corners == FX_CORNERS_ALIGNED ? roundf(at) : ((float)i + 0.5F) * axis->step;
    return (fx_between){clamp_pixel(axis, at)};
}

static float cubic(float a, float x) {
    if (x <= 1)
        return ((a + 2) * x - (a + 3)) * x * x + 1;
    return x < 2 ? ((a * x - 5 * a) * x + 8 * a) * x - 4 * a : 0;
}

static const float filter_radii[] = {1, 3, 5, 1.5F, 1, 1, 2, 2};

static float filter_weight(fx_resize_filter filter, float x) {
    const float radius = filter_radii[filter], angle = (float)M_PI * x;
    if (x >= radius)
        return 0;
    switch (filter) {
    case FX_FILTER_GAUSSIAN: return expf(-2 * x * x);
    case FX_FILTER_BOX: return x == 0.5F ? 0.5F : (float)(x < 0.5F);
    case FX_FILTER_TRIANGLE: return 1 - x;
    case FX_FILTER_KEYS: return cubic(-0.5F, x);
    case FX_FILTER_MITCHELL:
        return x < 1 ? (7 * x / 6 - 2) * x * x + 8.0F / 9 : ((2 - 7 * x / 18) * x - 10.0F / 3) * x + 16.0F / 9;
    default: return x <= 1e-3F ? 1 : radius * sinf(angle) * sinf(angle / radius) / (angle * angle);
    }
}

static void normalise(fx_weighted_pixel *terms, int64_t count) {
    float total = 0;
    for (int64_t i = 0; i < count; i++)
        total += terms[i].weight;
    for (int64_t i = 0; i < count; i++)
        terms[i].weight = fabsf(total) >= 1000 * FLT_MIN ? terms[i].weight / total : 0;
}

/* Each of these returns the number of terms of output pixel i, and stores them unless `terms` is NULL. */

static int64_t cubic_terms(const resize_axis *axis, int64_t i, fx_weighted_pixel *terms) {
    enum { TAPS = 4, SHARES = 1024 }; /* TensorFlow looks the weights up in a table of this many */
    if (!terms)
        return TAPS;
    const bool half = axis->resizing->corners == FX_CORNERS_HALF_PIXEL;
    const float at = position_of(axis, i), share = rintf((at - floorf(at)) * SHARES) / SHARES;
    for (int tap = 0; tap < TAPS; tap++) {
        int64_t pixel = (int64_t)floorf(at) + tap - 1, inside = fx_max(0, fx_min(pixel, axis->input - 1));
        float weight = cubic(half ? -0.5F : -0.75F, fabsf((float)(tap - 1) - share));
        terms[tap] = (fx_weighted_pixel){(int32_t)inside, half && inside != pixel ? 0 : weight};
    }
    if (half)
        normalise(terms, TAPS);
    return TAPS;
}

static int64_t area_terms(const resize_axis *axis, int64_t i, fx_weighted_pixel *terms) {
    const float begin = (float)i * axis->step, end = (float)(i + 1) * axis->step;
    const int64_t first = (int64_t)begin, count = fx_max((int64_t)ceilf(end) - first, 1);
    for (int64_t pixel = first; terms && pixel < first + count; pixel++) {
        float covered = fminf((float)(pixel + 1), end) - fmaxf((float)pixel, begin);
        *terms++ = (fx_weighted_pixel){(int32_t)fx_min(pixel, axis->input - 1), count > 1 ? covered / axis->step : 1};
    }
    return count;
}

static int64_t filtered_terms(const resize_axis *axis, int64_t i, fx_weighted_pixel *terms) {
    const float at = ((float)i + 0.5F) * axis->step + axis->origin;
    const float width = axis->resizing->antialias ? fmaxf(axis->step, 1) : 1;
    const float reach = filter_radii[axis->resizing->filter] * width;
    if (!axis->input || !(at >= 0 && at <= (float)axis->input))
        return 0;
    const int64_t first = clamp_pixel(axis, ceilf(at - reach - 0.5F));
    const int64_t count = fx_max(clamp_pixel(axis, at + reach - 0.5F) + 1 - first, 0);
    if (!terms)
        return count;
    for (int64_t tap = 0; tap < count; tap++) {
        float distance = fabsf(((float)(first + tap) + 0.5F - at) * (1 / width));
        terms[tap] = (fx_weighted_pixel){(int32_t)(first + tap), filter_weight(axis->resizing->filter, distance)};
    }
    normalise(terms, count);
    return count;
}

/* False if memory runs out. */
static bool fill_tables(resize_axis *axis) {
    static int64_t (*const makers[])(const resize_axis *, int64_t, fx_weighted_pixel *) = {
        [FX_RESIZE_CUBIC] = cubic_terms, [FX_RESIZE_AREA] = area_terms, [FX_RESIZE_FILTERED] = filtered_terms};
    const fx_resize_method method = axis->resizing->method;
    if (!makers[method]) {
        axis->points = fx_allocate((size_t)axis->output * sizeof *axis->points);
        for (int64_t i = 0; axis->points && i < axis->output; i++)
            axis->points[i] = point_of(axis, i);
        return axis->points;
    }
    axis->bounds = fx_allocate_zeroed((size_t)axis->output + 1, sizeof *axis->bounds);
    if (!axis->bounds)
        return false;
    for (int64_t i = 0; i < axis->output; i++)
        axis->bounds[i + 1] = axis->bounds[i] + makers[method](axis, i, NULL);
    axis->terms = fx_allocate_zeroed((size_t)axis->bounds[axis->output] + 1, sizeof *axis->terms);
    for (int64_t i = 0; axis->terms && i < axis->output; i++)
        makers[method](axis, i, axis->terms + axis->bounds[i]);
    return axis->terms;
}

typedef struct {
    const fx_images *images;
    resize_axis down, across;
    int64_t parts, in_line, out_line, scratch_length; /* lengths in elements */
    float *scratch;
} resize_job;

static void pick_lines(const resize_job *job, int64_t begin, int64_t end) {
    const int64_t size = job->images->element_size, pixel = job->images->channels * size, bytes = job->out_line * size;
    for (int64_t line = begin, held = -1; line < end; line++) {
        int64_t source = line / job->down.output * job->down.input + job->down.points[line % job->down.output].low;
        const char *in = (const char *)job->images->in + source * job->in_line * size;
        char *out = (char *)job->images->out + line * bytes;
        if (source == held)
            memcpy(out, out - bytes, (size_t)bytes);
        else
            for (int64_t x = 0; x < job->across.output; x++)
                fx_copy_bytes(out + x * pixel, in + job->across.points[x].low * pixel, (size_t)pixel);
        held = source;
    }
}

/* The scratch holds an even and an odd input line, resized across, for as long as output lines lie between them. */
static void interpolate_lines(const resize_job *job, int64_t begin, int64_t end, float *scratch) {
    const fx_image_loops *loops = fx_chosen_kernels()->images;
    int64_t held[2] = {-1, -1};
    for (int64_t line = begin; line < end; line++) {
        const fx_between point = job->down.points[line % job->down.output];
        const int64_t top = line / job->down.output * job->down.input, sources[] = {top + point.low, top + point.high};
        for (const int64_t *source = sources; source < sources + 2; source++) {
            if (held[*source % 2] != *source)
                loops->interpolate(scratch + *source % 2 * job->out_line,
                                   (const float *)job->images->in + *source * job->in_line, job->across.points,
                                   job->across.output, job->images->channels);
            held[*source % 2] = *source;
        }
        loops->interpolate((float *)job->images->out + line * job->out_line, scratch,
                           &(fx_between){sources[0] % 2, sources[1] % 2, point.share}, 1, job->out_line);
    }
}

static void weigh_lines(const resize_job *job, int64_t begin, int64_t end, float *scratch) {
    const fx_image_loops *loops = fx_chosen_kernels()->images;
    for (int64_t line = begin; line < end && !fx_must_stop(job->in_line + job->out_line); line++) {
        const float *image = (const float *)job->images->in + line / job->down.output * job->down.input * job->in_line;
        loops->weigh(scratch, image, job->down.terms, job->down.bounds + line % job->down.output, 1, job->in_line);
        loops->weigh((float *)job->images->out + line * job->out_line, scratch, job->across.terms, job->across.bounds,
                     job->across.output, job->images->channels);
    }
}

static void resize_part(void *context, int64_t part, int worker) {
    const resize_job *job = context;
    const int64_t lines = job->images->count * job->down.output, each = fx_ceil_div(lines, job->parts);
    const int64_t begin = part * each, end = fx_min(begin + each, lines);
    float *scratch = job->scratch + part * job->scratch_length;
    switch (job->down.resizing->method) {
    case FX_RESIZE_NEAREST: pick_lines(job, begin, end); break;
    case FX_RESIZE_LINEAR: interpolate_lines(job, begin, end, scratch); break;
    default: weigh_lines(job, begin, end, scratch);
    }
}

fx_status fx_resize(const fx_images *images, const fx_resizing *resizing, const float *scale, const float *shift,
                    int threads) {
    resize_axis axes[2];
    bool ready = true;
    for (int i = 0; i < 2; i++) {
        const int64_t input = images->input[i], output = images->output[i];
        const int64_t ends = resizing->corners == FX_CORNERS_ALIGNED && output > 1;
        const float step = scale ? 1 / scale[i] : (float)(input - ends) / (float)(output - ends);
        axes[i] = (resize_axis){resizing, input, output, step, scale ? -step * shift[i] : 0};
        ready = ready && fill_tables(&axes[i]);
    }
    resize_job job = {
        images, axes[0], axes[1], 1, images->input[1] * images->channels, images->output[1] * images->channels};
    const int64_t lines = images->count * images->output[0],
                  line_cost = (job.in_line + job.out_line) * images->element_size;
    job.parts = fx_max(1, fx_min(threads, lines / fx_ceil_div(FX_TASK_COST, line_cost)));
    if (resizing->method != FX_RESIZE_NEAREST)
        job.scratch_length =
            fx_round_up(resizing->method == FX_RESIZE_LINEAR ? 2 * job.out_line : job.in_line, FX_ALIGNMENT);
    job.scratch = fx_allocate((size_t)(job.parts * job.scratch_length + 1) * sizeof(float));
    ready = ready && job.scratch;
    if (ready)
        fx_parallel(threads, job.parts, resize_part, &job);
    fx_free(job.scratch);
    for (int i = 0; i < 2; i++) {
        fx_free(axes[i].points);
        fx_free(axes[i].terms);
        fx_free(axes[i].bounds);
    }
    return ready ? FX_OK : fx_out_of_memory();
}
