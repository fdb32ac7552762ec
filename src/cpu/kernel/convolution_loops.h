/* The innermost loops of float32 convolution, which are built once for each instruction set.
 *
 * They find pixels through tables of pointers, so strides, dilation and padding are their callers' concern. Vectors run
 * along channels. Where those are not a whole number of vectors, the last vector overlaps the one before it. */
#pragma once

#include <stdbool.h>

#include "base/memory.h"

/* What is done to an element of each channel, in this order. Each array has FX_FINISH_SLACK more that can be read. */
typedef struct fx_finish {
    const float *scales, *biases; /* each may be NULL */
    const float *slopes;          /* the factors of negative elements; or NULL */
    float low, high;
    int64_t clamps;
} fx_finish;

enum { FX_FINISH_SLACK = 16 };

/* The first channel of the vector that would start at `channel` if there were enough of them. */
static inline int64_t fx_vector_start(int64_t channel, int64_t channels, int64_t lanes) {
    return fx_max(0, fx_min(channel, channels - lanes));
}

/* Output n of pixel p is the sum of pixels[p][offsets[k]] times weight [k][n]. */
typedef struct fx_pixels_job {
    const float *const *pixels;
    const int64_t *offsets;
    const float *weights;
    float *out;
    int64_t count, depth, outputs;
    int64_t begin, end; /* the outputs to compute, from the start of a panel */
    int64_t run;        /* for `dot`: the offsets go up by one in runs of this length */
    const fx_finish *finish;
    bool small; /* the weights stay in the L1 cache, so it is the next outputs that are worth fetching ahead */
} fx_pixels_job;

/* The pixels that a depthwise loop computes at once. */
enum { FX_DEPTHWISE_PIXELS = 7 };

/* Pixel p sums, for each line and each tap t, pixels[line * width + p * stride + t] times its weights. The table is
 * wide enough for a whole number of FX_DEPTHWISE_PIXELS. The weights include the scales. */
typedef struct fx_depthwise_job {
    const float *const *pixels;
    const float *weights;
    float *out;
    int64_t count, channels, lines, width;
    const fx_finish *finish;
} fx_depthwise_job;

typedef void (*fx_depthwise_loop)(const fx_depthwise_job *job);

/* Winograd's method makes 4 by 4 outputs of 3 by 3 taps from 6 by 6 products. It evaluates polynomials at 0, infinity
 * and plus and minus these two, which lose less to rounding than 1 and 2 do. */
enum { FX_TILE_OUTPUTS = 4, FX_TILE_TAPS = 3, FX_TILE_SIDE = 6, FX_TILE_POINTS = FX_TILE_SIDE * FX_TILE_SIDE };
#define FX_NEAR_POINT 0.625F
#define FX_FAR_POINT 1.5F

typedef struct fx_tile_job {
    const float *points; /* `stride` apart */
    float *out;
    int64_t stride, channels, line_stride;
    int64_t lines, columns; /* that lie inside the image */
    const fx_finish *finish;
} fx_tile_job;

typedef struct fx_convolution_loops {
    int lanes, panel_width;
    /* The weights are panels of outputs, each [depth][whole vectors]. */
    void (*multiply)(const fx_pixels_job *job);
    /* For outputs too few to fill a vector. The weights are [outputs][depth]. */
    void (*dot)(const fx_pixels_job *job);
    /* NULL if there is no loop for such a line of taps. There is one for 1 and 1. */
    fx_depthwise_loop (*depthwise)(int64_t taps, int64_t stride);
    /* The pixels of `out` are `stride` apart. It may be `in`. */
    void (*finish)(float *out, int64_t stride, const float *in, int64_t pixels, int64_t channels,
                   const fx_finish *finish);
    /* The tile lies `shift` elements on from its 6 by 6 pixels. */
    void (*to_points)(float *points, int64_t stride, const float *const *pixels, int64_t shift, int64_t channels);
    /* False if a sum is not finite. */
    bool (*from_points)(const fx_tile_job *job);
} fx_convolution_loops;
