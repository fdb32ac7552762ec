/* Float32 convolution over one or two axes, of one group or depthwise, that reads its input where it lies. */
#pragma once

#include "cpu/kernel/convolution_loops.h"
#include "cpu/kernel/window.h"

/* Weights of [lines][columns][channels][outputs]. None of those is 0. */
typedef struct fx_filter {
    int64_t lines, columns, channels, outputs;
    bool depthwise;      /* it has one channel, and each output reads its own */
    bool dilated, dense; /* along the last axis; with no stride or dilation along either */
} fx_filter;

typedef struct fx_input_part {
    const float *data;
    int64_t channels;
} fx_input_part;

/* `out` is not empty. */
typedef struct fx_convolution {
    const fx_window *window;
    fx_filter filter;
    const float *weights; /* from fx_pack_filter, unless the filter is depthwise */
    const float *points;  /* from fx_filter_to_points; or NULL */
    const float *in;
    float *out;
    const fx_finish *before;    /* for the input of a filter of one tap with no stride or padding; or NULL */
    const fx_input_part *parts; /* with `before`, in place of `in`: they are joined along the channels */
    const fx_finish *after;
    const fx_map_job *epilogue; /* run in place on finished parts of out; or NULL. It cannot fail. */
} fx_convolution;

/* For a filter that is not depthwise. The size is in elements. */
int64_t fx_packed_filter_size(const fx_filter *filter);
void fx_pack_filter(float *packed, const float *plain, const fx_filter *filter);
void fx_unpack_filter(float *plain, const float *packed, const fx_filter *filter);

fx_status fx_convolve(const fx_convolution *job, int threads, fx_pool *pool);

/* ---- Winograd's method, for filters of three lines ---- */

/* Whether it is the faster way to make so many images of this size. */
bool fx_winograd_pays(const fx_filter *filter, int64_t images, int64_t height, int64_t width);

int64_t fx_filter_points_size(const fx_filter *filter);
void fx_filter_to_points(float *points, const float *plain, const fx_filter *filter);

/* ---- Shared by the methods ---- */

/* Leaves out the epilogue. An infinity or NaN spreads over its whole tile, so the result holds only if `finite`. */
fx_status fx_convolve_by_points(const fx_convolution *job, int threads, fx_pool *pool, bool *finite);

fx_status fx_convolve_depthwise(const fx_convolution *job, int threads, fx_pool *pool);

/* Items [0, count) in a few ranges for each thread. A range is told its worker, for the sake of scratch memory. */
typedef void (*fx_worker_range)(const void *context, int64_t begin, int64_t end, int worker);
void fx_share_ranges(int threads, int64_t count, fx_worker_range task, const void *context);
