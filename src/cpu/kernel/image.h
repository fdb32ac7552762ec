/* Resampling channels-last images. Coordinates are worked out in float32, so that each lands where TensorFlow's does.
 */
#pragma once

#include "cpu/kernel/image_loops.h"
#include "ops/image/primitives.h"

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

typedef struct fx_projection_job {
    fx_images images;
    const float *transforms;
    int64_t transform_stride;
    bool nearest;
    fx_border border;
    const void *fill;
} fx_projection_job;

void fx_project(const fx_projection_job *job, int threads);
