/* The innermost loops over channels-last images, which are built once for each instruction set. */
#pragma once

#include "base/memory.h"
#include "ops/window_geometry.h"
#include "tensor/dtype.h"

static inline int64_t fx_tap_position(const fx_window_axis *axis, int64_t output, int64_t tap) {
    return output * axis->stride + tap * axis->dilation - axis->before;
}

typedef struct fx_tap_span {
    int64_t first, count;
} fx_tap_span;

/* The taps of the window at this output that fall inside the input. */
static inline fx_tap_span fx_taps_inside(const fx_window_axis *axis, int64_t output) {
    int64_t start = fx_tap_position(axis, output, 0);
    int64_t first = fx_max(-start, 0), end = fx_max(axis->input - start, 0);
    if (axis->dilation > 1) {
        first = fx_ceil_div(first, axis->dilation);
        end = fx_ceil_div(end, axis->dilation);
    }
    end = fx_min(end, axis->taps);
    return first < end ? (fx_tap_span){first, end - first} : (fx_tap_span){0, 0};
}

/* The lines of taps that fall inside the image, along one of its outer axes. Strides count elements. */
typedef struct fx_tap_lines {
    int64_t count, in_stride, weight_stride;
} fx_tap_lines;

/* One line of output pixels. */
typedef struct fx_line_job {
    void *out;
    const void *in, *weights; /* at the start of the first line of taps that falls inside the image */
    const void *initial;      /* the element that each result starts from */
    int64_t channels;
    fx_window_axis across;
    fx_tap_lines planes, lines;
} fx_line_job;

typedef void (*fx_line_loop)(const fx_line_job *job);

/* A point that lies a share of the way from one pixel to another. */
typedef struct fx_between {
    int64_t low, high;
    float share;
} fx_between;

typedef struct fx_weighted_pixel {
    int32_t index;
    float weight;
} fx_weighted_pixel;

/* With a whole line as one pixel, the two that resample also work down an image. */
typedef struct fx_image_loops {
    fx_line_loop (*window)(fx_window_operation operation, fx_dtype dtype);
    fx_line_loop long_mean; /* for float32 windows whose sums would drift */
    void (*interpolate)(float *out, const float *in, const fx_between *points, int64_t count, int64_t channels);
    /* Pixel i of out is the sum of the terms from bounds[i] up to bounds[i + 1]. */
    void (*weigh)(float *out, const float *in, const fx_weighted_pixel *terms, const int64_t *bounds, int64_t count,
                  int64_t channels);
} fx_image_loops;
