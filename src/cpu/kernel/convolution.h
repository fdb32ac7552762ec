/* Float32 convolution over one or two axes, of one group or depthwise, that reads its input where it lies. */
#pragma once

#include "cpu/kernel/convolution_loops.h"
#include "cpu/kernel/window.h"

/* Weights of [lines][columns][channels][outputs]. None of those is 0. */
typedef struct fx_filter {
    const float *data;
    int64_t lines, columns, channels, outputs;
    bool depthwise;      /* it has one channel, and each output reads its own */
    bool dilated, dense; /* along the last axis; with no stride or dilation along either */
} fx_filter;

/* What passes have folded into a convolution, and made ahead of its runs. */
typedef struct fx_layer {
    int64_t channels;        /* of the input that the rest was made for */
    const fx_finish *before; /* for the input of a filter of one tap with no stride or padding; or NULL */
    bool joins;              /* that input comes in parts, to be joined along the channels */
    fx_finish after;
    const float *packed, *points; /* from fx_pack_filter and fx_filter_to_points; or NULL */
} fx_layer;

enum { FX_MOST_PARTS = 64 };

typedef struct fx_input_part {
    const float *data;
    int64_t channels;
} fx_input_part;

/* `out` is not empty. */
typedef struct fx_convolution {
    const fx_window *window;
    fx_filter filter;
    const fx_layer *layer;
    const float *in;
    float *out;
    const fx_map_job *epilogue; /* run in place on finished parts of out; or NULL. It cannot fail. */
    const fx_input_part *parts; /* in place of `in`, for a layer with a `before` */
} fx_convolution;

/* In elements. Each output's weights are multiplied by its scale, unless those are NULL. */
int64_t fx_packed_filter_size(const fx_filter *filter);
void fx_pack_filter(float *packed, const fx_filter *filter, const float *scales);

fx_status fx_convolve(const fx_convolution *job, int threads, fx_pool *pool);

/* ---- Winograd's method, for filters of three lines ---- */

/* Whether it is the faster way to make so many images of this size. */
bool fx_winograd_pays(const fx_filter *filter, int64_t images, int64_t height, int64_t width);

int64_t fx_filter_points_size(const fx_filter *filter);
void fx_filter_to_points(float *points, const fx_filter *filter, const float *scales);

/* ---- Shared by the methods ---- */

/* Leaves out the epilogue. An infinity or NaN spreads over its whole tile, so the result holds only if `finite`. */
fx_status fx_convolve_by_points(const fx_convolution *job, int threads, fx_pool *pool, bool *finite);

fx_status fx_convolve_depthwise(const fx_convolution *job, const float *weights, int threads, fx_pool *pool);

/* Puts row k of a matrix of `depth` rows in its places in the panels that `multiply` reads. */
void fx_pack_filter_row(float *panels, int64_t depth, int64_t k, const float *row, const float *scales,
                        int64_t outputs);

/* Items [0, count) in a few ranges for each thread. A range is told its worker, for the sake of scratch memory. */
typedef void (*fx_worker_range)(const void *context, int64_t begin, int64_t end, int worker);
void fx_share_ranges(int threads, int64_t count, fx_worker_range task, const void *context);
