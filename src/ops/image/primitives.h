/* The primitives behind ops/image.h, for kernels, passes and save rules. The decoders are in ops/decode. */
#pragma once

#include "ops/image.h"

/* The first two inputs of each are the images and the size wanted. */
extern const fx_op fx_op_resize, fx_op_crop_and_resize, fx_op_project;
enum { FX_TRANSFORM_LENGTH = 8 };
typedef struct fx_resizing {
    fx_resize_method method;
    fx_corners corners;
    fx_resize_filter filter;
    int antialias;
} fx_resizing;
typedef struct fx_crop_attributes {
    int nearest;
    float fill;
} fx_crop_attributes;
typedef struct fx_projection_attributes {
    int nearest;
    fx_border border;
} fx_projection_attributes;

fx_value *fx_crop_gradient(fx_builder *b, fx_backward *back, int input);

/* Their attributes are their builders' bools. The last input is sigma for one, and the total for the other. */
extern const fx_op fx_op_suppress, fx_op_suppress_by_class;
enum { FX_NMS_BOXES, FX_NMS_SCORES, FX_NMS_MOST, FX_NMS_MOST_OVERLAP, FX_NMS_LEAST_SCORE, FX_NMS_SIGMA, FX_NMS_INPUTS };
enum { FX_NMS_TOTAL = FX_NMS_SIGMA };
