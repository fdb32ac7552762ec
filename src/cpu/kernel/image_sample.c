/* Reading images at points that data gives: in boxes, and through projections. */
#include <math.h>

#include "base/threads.h"
#include "cpu/kernel/copy.h"
#include "cpu/kernel/image.h"

static void for_each_line(const fx_images *images, fx_range_task task, const void *job, int threads) {
    enum { PIXEL_COST = 64, ELEMENT_COST = 16 };
    int64_t cost = images->output[1] * (PIXEL_COST + images->channels * ELEMENT_COST);
    fx_parallel_ranges(threads, images->count * images->output[0], cost, task, (void *)job);
}

/* Where pixel i of a crop lies along one axis. `low` is -1 outside the image. */
static inline fx_between crop_point(const fx_crop_job *job, const float *box, int axis, int64_t i) {
    const int64_t last = job->images.input[axis] - 1, steps = job->images.output[axis] - 1;
    const float from = box[axis], to = box[axis + 2], size = (float)last;
    float at = steps ? from * size + (float)i * ((to - from) * size / (float)steps) : 0.5F * (from + to) * size;
    if (!(at >= 0 && at <= size))
        return (fx_between){-1};
    int64_t low = fx_min((int64_t)(job->nearest ? roundf(at) : at), last);
    return (fx_between){low, fx_min(low + (at > (float)low), last), at - (float)low};
}

/* Part of one line of a crop. It is inlined for the usual numbers of channels. */
static inline __attribute__((always_inline)) void crop_pixels(const fx_crop_job *job, float *restrict out,
                                                              const float *restrict image, fx_between y,
                                                              const fx_between *points, int64_t count,
                                                              int64_t channels) {
    const int64_t in_line = job->images.input[1] * channels;
    for (const fx_between *x = points; x < points + count; x++, out += channels) {
        if (y.low < 0 || x->low < 0) {
            for (int64_t c = 0; c < channels; c++)
                out[c] = job->fill;
            continue;
        }
        const float *top = image + y.low * in_line + x->low * channels, *bottom = top + (y.high - y.low) * in_line;
        const int64_t right = (x->high - x->low) * channels;
        if (job->nearest) {
            fx_copy_bytes(out, top, (size_t)channels * sizeof *out);
            continue;
        }
#pragma GCC unroll 3
        for (int64_t c = 0; c < channels; c++) {
            float upper = top[c] + (top[c + right] - top[c]) * x->share;
            float lower = bottom[c] + (bottom[c + right] - bottom[c]) * x->share;
            out[c] = upper + (lower - upper) * y.share;
        }
    }
}

/* Lines [begin, end) of one crop, in strips whose columns are placed once. */
static void crop_strips(const fx_crop_job *job, int64_t crop, int64_t begin, int64_t end) {
    enum { STRIP = 128 };
    const fx_images *images = &job->images;
    const int64_t channels = images->channels, width = images->output[1];
    const float *box = job->boxes + 4 * crop;
    const float *image =
        (const float *)images->in + job->sources[crop] * images->input[0] * images->input[1] * channels;
    fx_between points[STRIP];
    for (int64_t first = 0; first < width; first += STRIP) {
        const int64_t count = fx_min(STRIP, width - first);
        for (int64_t i = 0; i < count; i++)
            points[i] = crop_point(job, box, 1, first + i);
        for (int64_t line = begin; line < end; line++) {
            float *out = (float *)images->out + ((crop * images->output[0] + line) * width + first) * channels;
            const fx_between y = crop_point(job, box, 0, line);
            if (channels == 3)
                crop_pixels(job, out, image, y, points, count, 3);
            else
                crop_pixels(job, out, image, y, points, count, channels);
        }
    }
}

static void crop_lines(void *context, int64_t begin, int64_t end) {
    const fx_crop_job *job = context;
    const int64_t height = job->images.output[0];
    for (int64_t crop = begin / height; crop * height < end; crop++)
        crop_strips(job, crop, fx_max(begin - crop * height, 0), fx_min(end - crop * height, height));
}

void fx_crop_and_resize(const fx_crop_job *job, int threads) {
    for_each_line(&job->images, crop_lines, job, threads);
}

static float bring_inside(fx_border border, float at, int64_t length) {
    const float size = (float)length, last = size - 1;
    if (border == FX_BORDER_CONSTANT || (at >= 0 && at <= last))
        return at;
    if (border == FX_BORDER_REFLECT) {
        at -= 2 * size * truncf(at / (2 * size));
        if (at < 0)
            at = at < -size ? at + 2 * size : -at - 1;
        else if (at >= size)
            at = 2 * size - at - 1;
    } else if (border == FX_BORDER_WRAP) {
        at -= size * (truncf(at / last) - (float)(at < 0));
    }
    return fminf(fmaxf(at, 0), last);
}

/* For whole coordinates. NULL outside the image. */
static const void *pixel_at(const fx_images *images, int64_t image, float y, float x) {
    if (!(y >= 0 && y < (double)images->input[0] && x >= 0 && x < (double)images->input[1]))
        return NULL;
    int64_t pixel = (image * images->input[0] + (int64_t)y) * images->input[1] + (int64_t)x;
    return (const char *)images->in + pixel * images->channels * images->element_size;
}

static void copy_or_fill(const fx_projection_job *job, char *out, const void *pixel) {
    const int64_t size = job->images.element_size;
    if (pixel)
        fx_copy_bytes(out, pixel, (size_t)(job->images.channels * size));
    for (int64_t c = 0; !pixel && c < job->images.channels; c++)
        fx_copy_bytes(out + c * size, job->fill, (size_t)size);
}

static void blend_corners(const fx_projection_job *job, float *out, int64_t image, float y, float x) {
    const float top = floorf(y), left = floorf(x), bottom = top + 1, right = left + 1, fill = *(const float *)job->fill;
    const float *corners[] = {pixel_at(&job->images, image, top, left), pixel_at(&job->images, image, top, right),
                              pixel_at(&job->images, image, bottom, left),
                              pixel_at(&job->images, image, bottom, right)};
    for (int64_t c = 0; c < job->images.channels; c++) {
        float values[4];
        for (int corner = 0; corner < 4; corner++)
            values[corner] = corners[corner] ? corners[corner][c] : fill;
        out[c] = (bottom - y) * ((right - x) * values[0] + (x - left) * values[1]) +
                 (y - top) * ((right - x) * values[2] + (x - left) * values[3]);
    }
}

static void project_lines(void *context, int64_t begin, int64_t end) {
    const fx_projection_job *job = context;
    const fx_images *images = &job->images;
    const int64_t pixel_bytes = images->channels * images->element_size;
    char *out = (char *)images->out + begin * images->output[1] * pixel_bytes;
    for (int64_t line = begin; line < end; line++) {
        const int64_t image = line / images->output[0];
        const float *matrix = job->transforms + image * job->transform_stride, row = (float)(line % images->output[0]);
        for (int64_t i = 0; i < images->output[1]; i++, out += pixel_bytes) {
            const float column = (float)i, depth = matrix[6] * column + matrix[7] * row + 1;
            float x =
                bring_inside(job->border, (matrix[0] * column + matrix[1] * row + matrix[2]) / depth, images->input[1]);
            float y =
                bring_inside(job->border, (matrix[3] * column + matrix[4] * row + matrix[5]) / depth, images->input[0]);
            if (depth == 0 || job->nearest)
                copy_or_fill(job, out, depth == 0 ? NULL : pixel_at(images, image, roundf(y), roundf(x)));
            else
                blend_corners(job, (float *)out, image, y, x);
        }
    }
}

void fx_project(const fx_projection_job *job, int threads) {
    for_each_line(&job->images, project_lines, job, threads);
}
