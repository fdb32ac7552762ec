/* Where a window lies on a real image, and what a pool does there. It is the plan of the ops that slide windows. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { FX_WINDOW_AXES = 3 }; /* images of fewer spatial axes have leading ones of size 1 */

/* How a window slides along one axis. `before` is the padding. */
typedef struct fx_window_axis {
    int64_t input, output, taps, stride, dilation, before;
} fx_window_axis;

typedef struct fx_window {
    int64_t images, channels;
    fx_window_axis axes[FX_WINDOW_AXES];
} fx_window;

/* What is done, channel by channel, with the taps that fall inside the image. */
typedef enum fx_window_operation {
    FX_WINDOW_WEIGHTED_SUM,
    FX_WINDOW_MAX_PLUS, /* the largest sum of a tap and its weight */
    FX_WINDOW_MEAN,
    FX_WINDOW_MAX,
    FX_WINDOW_OPERATION_COUNT
} fx_window_operation;

static inline bool fx_takes_weights(fx_window_operation operation) {
    return operation == FX_WINDOW_WEIGHTED_SUM || operation == FX_WINDOW_MAX_PLUS;
}
