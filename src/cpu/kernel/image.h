/* Resampling channels-last images. Coordinates are worked out in float32, so that each lands where TensorFlow's does.
 */
#pragma once

#include "base/status.h"
#include "cpu/kernel/image_loops.h"

typedef enum fx_resize_method {
    FX_RESIZE_NEAREST,
    FX_RESIZE_LINEAR,
    FX_RESIZE_CUBIC,
    FX_RESIZE_AREA,
    FX_RESIZE_FILTERED
} fx_resize_method;

/* What input and output have in common: the centre of the first pixel, that of the last too, or the outer edges. */
typedef enum fx_corners { FX_CORNERS_LEGACY, FX_CORNERS_ALIGNED, FX_CORNERS_HALF_PIXEL } fx_corners;

typedef enum fx_resize_filter {
    FX_FILTER_LANCZOS1,
    FX_FILTER_LANCZOS3,
    FX_FILTER_LANCZOS5,
    FX_FILTER_GAUSSIAN,
    FX_FILTER_BOX,
    FX_FILTER_TRIANGLE,
    FX_FILTER_KEYS,
    FX_FILTER_MITCHELL
} fx_resize_filter;

typedef struct fx_resizing {
    fx_resize_method method;
    fx_corners corners;
    fx_resize_filter filter;
    int antialias;
} fx_resizing;

/* `out` is not empty, and each height and width fits an int32. Elements are float32, unless they are only moved. */
typedef struct fx_images {
    void *out;
    const void *in;
    int64_t count, channels, element_size; /* the count is that of the output */
    int64_t input[2], output[2];
} fx_images;

/* `scale`, which is positive, and `shift` are for FX_RESIZE_FILTERED. */
fx_status fx_resize(const fx_images *images, const fx_resizing *resizing, const float *scale, const float *shift,
                    int threads);

typedef struct fx_crop_job {
    fx_images images;
    const float *boxes;
    const int32_t *sources; /* each in range */
    bool nearest;
    float fill;
} fx_crop_job;

void fx_crop_and_resize(const fx_crop_job *job, int threads);

/* What lies outside an image. */
typedef enum fx_border { FX_BORDER_CONSTANT, FX_BORDER_REFLECT, FX_BORDER_WRAP, FX_BORDER_NEAREST } fx_border;

typedef struct fx_projection_job {
    fx_images images;
    const float *transforms;
    int64_t transform_stride;
    bool nearest;
    fx_border border;
    const void *fill;
} fx_projection_job;

void fx_project(const fx_projection_job *job, int threads);
