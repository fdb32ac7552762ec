/* Windows that slide over channels-last images: convolution and pooling. */
#pragma once

#include "kernel/matmul.h"

enum { FX_WINDOW_AXES = 3 }; /* images of fewer spatial axes have leading ones of size 1 */

typedef struct fx_window {
    int64_t images, channels;
    struct fx_window_axis {
        int64_t input, output, taps, stride, dilation, before; /* `before` is the padding */
    } axes[FX_WINDOW_AXES];
} fx_window;

/* Fills in all of a product but its dtype, a, b, packed, c and epilogue. b has one matrix for each group of channels,
 * with a row for each tap and channel of the group. */
void fx_convolution_plan(fx_product *product, const fx_window *window);

/* Combines the taps that fall inside the image, starting from `initial`. */
void fx_pool_run(const fx_window *window, fx_loop combine, size_t size, const void *initial, void *out, const void *in,
                 int threads);
