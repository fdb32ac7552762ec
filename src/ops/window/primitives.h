/* The primitives behind ops/window.h, for kernels, passes and save rules. The plan of each is an fx_window. */
#pragma once

#include "ops/window.h"

extern const fx_op fx_op_convolution, fx_op_patches, fx_op_add_patches; /* their attribute is an fx_sliding */

extern const fx_op fx_op_pool; /* a second input is the weights */
typedef struct fx_pool_attributes {
    fx_sliding sliding;
    int64_t operation; /* an fx_window_operation */
    int64_t initial;   /* room for one element */
} fx_pool_attributes;

/* For shape rules: the image's shape with the windows' count along each spatial axis. It fills the plan. */
fx_status fx_slide(fx_call *call, const fx_sliding *sliding, const fx_shape *image, const fx_dim *taps,
                   fx_shape *shape);

/* The same for a convolution, with its output channels. */
fx_status fx_convolution_shape(fx_call *call, const fx_sliding *sliding, const fx_shape *image, const fx_shape *filter,
                               fx_shape *shape);

/* Whether a convolution has one tap, and no stride or padding. */
bool fx_is_pointwise(const fx_sliding *sliding, const fx_shape *filter);

/* Whether its padding is little enough for a kernel to write out. The filter's sizes are numbers. */
bool fx_has_narrow_margins(const fx_sliding *sliding, const fx_shape *filter);

fx_value *fx_dilation_gradient(fx_builder *b, fx_backward *back, int input);

/* Raises unless every amount is in range; with `has_taps`, the window's size too. */
void fx_check_sliding(fx_builder *b, const fx_sliding *sliding, bool has_taps);
