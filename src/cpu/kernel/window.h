/* Windows that slide over channels-last images: convolution and pooling. */
#pragma once

#include "cpu/kernel/image_loops.h"
#include "cpu/kernel/matmul.h"

/* Fills in all of a product but its dtype, a, b_data, packed, c and epilogue. b has one matrix for each group of
 * channels, with a row for each tap and channel of the group. */
void fx_convolution_plan(fx_product *product, const fx_window *window);

/* `out` is not empty. */
typedef struct fx_window_job {
    const fx_window *window;
    fx_dtype dtype;
    void *out;
    const void *in;

    /* For fx_window_run alone. */
    const void *weights;        /* one for each tap and channel; or NULL */
    const void *initial;        /* the element that each result starts from */
    const fx_map_job *epilogue; /* run in place on each finished piece of out; or NULL. It cannot fail. */
} fx_window_job;

void fx_window_run(const fx_window_job *job, fx_window_operation operation, int threads);

/* Copies out the taps of each window, with zeros for the padding. */
void fx_extract_patches(const fx_window_job *job, int threads);

/* The transpose of that: `in` holds the patches, and each pixel of `out` sums the taps that lie on it. */
void fx_add_patches(const fx_window_job *job, int threads);
