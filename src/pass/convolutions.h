/* What the rewrites of convolutions share. */
#pragma once

#include "ops/window/primitives.h"
#include "pass/rewrite.h"

/* Whether a value is known and float32, varies along x's last axis at most, and broadcasts to x's shape. */
bool fx_varies_by_channel(const fx_value *value, const fx_value *x);

/* Maps of one tensor and such values, which treat all pixels alike, as a bias or a ReLU does. The last is first. */
typedef struct fx_pixel_maps {
    const fx_node *maps[8];
    int count;
} fx_pixel_maps;

/* Lists those that make a value, with no other use of any, and returns the tensor that they start from. */
fx_value *fx_before_pixel_maps(fx_value *value, fx_pixel_maps *found);

/* Emits them again, on another tensor of as many channels. */
fx_value *fx_emit_pixel_maps(fx_builder *b, const fx_pixel_maps *found, fx_value *x);

/* Emits a convolution in place of another, whose filter, origin and checks it takes. */
fx_value *fx_emit_convolution_for(fx_builder *b, fx_node *convolution, const fx_sliding *sliding, fx_value *x);
