#include <math.h>

#include "base/stop.h"
#include "cpu/kernel/copy.h"
#include "cpu/kernel/image.h"
#include "graph/backend.h"

static fx_images images_of(const fx_call *call) {
    const fx_tensor *in = call->inputs[0], *out = call->outputs[0];
    const fx_dim *from = in->shape.dims, *to = out->shape.dims;
    return (fx_images){out->data,          in->data,      to[0], to[3], (int64_t)fx_element_size(in),
                       {from[1], from[2]}, {to[1], to[2]}};
}

static fx_status resize_run(fx_call *call) {
    const float *scale = call->input_count > 2 ? call->inputs[2]->data : NULL;
    if (scale && !(scale[0] > 0 && scale[1] > 0))
        return fx_reject("the scales must be positive, not %g and %g", scale[0], scale[1]);
    if (!call->outputs[0]->count)
        return FX_OK;
    fx_images images = images_of(call);
    return fx_resize(&images, call->attributes, scale, scale ? call->inputs[3]->data : NULL, call->runtime->threads);
}

static fx_status crop_run(fx_call *call) {
    const fx_crop_attributes *attributes = call->attributes;
    const fx_crop_job job = {images_of(call), call->inputs[2]->data, call->inputs[3]->data, attributes->nearest,
                             attributes->fill};
    FX_TRY(fx_check_indices(call->inputs[3], "box_index", 0, call->inputs[0]->shape.dims[0]));
    for (int64_t i = 0; i < call->inputs[2]->count; i++)
        if (!isfinite(job.boxes[i]))
            return fx_reject("boxes%s is %g", FX_POSITION(&call->inputs[2]->shape, i), job.boxes[i]);
    if (call->outputs[0]->count)
        fx_crop_and_resize(&job, call->runtime->threads);
    return FX_OK;
}

static fx_status projection_run(fx_call *call) {
    const fx_projection_attributes *attributes = call->attributes;
    const fx_tensor *transforms = call->inputs[2];
    const fx_projection_job job = {
        images_of(call),     transforms->data,   transforms->shape.dims[0] > 1 ? FX_TRANSFORM_LENGTH : 0,
        attributes->nearest, attributes->border, call->inputs[3]->data};
    if (call->outputs[0]->count)
        fx_project(&job, call->runtime->threads);
    return FX_OK;
}

/* ---- Non-max suppression ---- */

typedef struct {
    float score;
    int32_t box, class;
    int32_t compared; /* with this many of the boxes kept */
} candidate;

typedef struct {
    const float *boxes, *scores;
    int64_t count, box_stride, score_stride, most;
    float most_overlap, least_score, sigma;
    bool pairwise;
} selection;

static float smaller(float a, float b) {
    return b < a ? b : a;
}

static float larger(float a, float b) {
    return a < b ? b : a;
}

/* The intersection over the union. Either pair of opposite corners gives a box. */
static float overlap_of(const selection *job, int64_t box, int64_t other) {
    const float *a = job->boxes + box * job->box_stride;
    if (job->pairwise)
        return a[other];
    const float *b = job->boxes + other * job->box_stride;
    float shared = 1, area_a = 1, area_b = 1;
    for (int axis = 0; axis < 2; axis++) {
        float begin = larger(smaller(a[axis], a[axis + 2]), smaller(b[axis], b[axis + 2]));
        shared *= larger(smaller(larger(a[axis], a[axis + 2]), larger(b[axis], b[axis + 2])) - begin, 0);
        area_a *= fabsf(a[axis + 2] - a[axis]);
        area_b *= fabsf(b[axis + 2] - b[axis]);
    }
    return area_a <= 0 || area_b <= 0 ? 0 : shared / (area_a + area_b - shared);
}

static bool is_better(const candidate *a, const candidate *b) {
    if (a->score != b->score)
        return a->score > b->score;
    return a->class != b->class ? a->class < b->class : a->box < b->box;
}

static void sift_down(candidate *heap, int64_t count, int64_t at) {
    const candidate moving = heap[at];
    for (int64_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_better(&heap[child + 1], &heap[child]);
        if (!is_better(&heap[child], &moving))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

static void make_heap(candidate *heap, int64_t count) {
    for (int64_t at = count / 2; at--;)
        sift_down(heap, count, at);
}

static candidate pop_best(candidate *heap, int64_t *count) {
    const candidate best = heap[0];
    heap[0] = heap[--*count];
    sift_down(heap, *count, 0);
    return best;
}

/* Compares a candidate with the boxes kept since it was last seen. False if it drops out. */
static bool survives(const selection *job, candidate *box, const candidate *kept, int64_t kept_count) {
    for (int64_t i = box->compared; i < kept_count && box->score > job->least_score; i++) {
        float overlap = overlap_of(job, box->box, kept[i].box);
        if (job->sigma > 0)
            box->score *= expf(-0.5F / job->sigma * overlap * overlap);
        else if (overlap > job->most_overlap)
            return false;
    }
    box->compared = (int32_t)kept_count;
    return box->score > job->least_score;
}

/* The heap has room for every box, and `kept` for the most that are wanted. Returns how many were kept. */
static int64_t select_boxes(const selection *job, int32_t class, candidate *heap, candidate *kept) {
    enum { COMPARISON_WORK = 16 };
    int64_t waiting = 0, count = 0;
    for (int32_t box = 0; box < job->count; box++)
        if (job->scores[box * job->score_stride] > job->least_score)
            heap[waiting++] = (candidate){job->scores[box * job->score_stride], box, class};
    make_heap(heap, waiting);
    while (waiting && count < job->most) {
        if (fx_must_stop(COMPARISON_WORK * (1 + count - heap->compared)))
            break;
        const float score = heap->score;
        if (!survives(job, heap, kept, count))
            pop_best(heap, &waiting);
        else if (heap->score == score)
            kept[count++] = pop_best(heap, &waiting);
        else
            sift_down(heap, waiting, 0);
    }
    return count;
}

static float float_input(const fx_call *call, int input) {
    return *(const float *)call->inputs[input]->data;
}

static fx_status read_job(const fx_call *call, int64_t count, selection *job) {
    *job = (selection){call->inputs[FX_NMS_BOXES]->data,
                       call->inputs[FX_NMS_SCORES]->data,
                       count,
                       4,
                       1,
                       fx_min(fx_tensor_integer(call->inputs[FX_NMS_MOST], 0), count),
                       float_input(call, FX_NMS_MOST_OVERLAP),
                       float_input(call, FX_NMS_LEAST_SCORE)};
    return count > INT32_MAX ? fx_reject("it cannot number %s boxes", FX_DIM(count)) : FX_OK;
}

static fx_status give_kept(fx_call *call, const candidate *kept, int64_t count) {
    FX_TRY(fx_create_output(call, 0, &(fx_shape){1, {count}}));
    FX_TRY(fx_create_output(call, 1, &(fx_shape){1, {count}}));
    for (int64_t i = 0; i < count; i++) {
        ((int32_t *)call->outputs[0]->data)[i] = kept[i].box;
        ((float *)call->outputs[1]->data)[i] = kept[i].score;
    }
    return FX_OK;
}

static fx_status check_overlap(const selection *job) {
    if (job->pairwise || (job->most_overlap >= 0 && job->most_overlap <= 1))
        return FX_OK;
    return fx_reject("the overlap's threshold must be from 0 to 1, not %g", job->most_overlap);
}

static fx_status suppress_run(fx_call *call) {
    selection job;
    FX_TRY(read_job(call, call->inputs[FX_NMS_SCORES]->count, &job));
    job.sigma = float_input(call, FX_NMS_SIGMA);
    job.pairwise = *(const bool *)call->attributes;
    job.box_stride = call->inputs[FX_NMS_BOXES]->shape.dims[1];
    FX_TRY(check_overlap(&job));
    if (!(job.sigma >= 0))
        return fx_reject("sigma must be at least 0, not %g", job.sigma);
    fx_buffer *scratch = fx_buffer_new(&call->runtime->pool, (size_t)(job.count + job.most) * sizeof(candidate));
    if (!scratch)
        return fx_out_of_memory();
    candidate *heap = (candidate *)scratch->data, *kept = heap + job.count;
    fx_status status = give_kept(call, kept, select_boxes(&job, 0, heap, kept));
    fx_buffer_release(scratch, &call->runtime->pool);
    return status;
}

/* The scratch has room for every box, and for the most that are wanted of each class. */
static void suppress_image(const fx_call *call, selection job, int64_t image, candidate *scratch) {
    const int64_t classes = job.score_stride, room = call->outputs[1]->shape.dims[1];
    const int64_t class_stride = job.box_stride > 4 ? 4 : 0;
    const float *boxes = job.boxes + image * job.count * job.box_stride;
    const float *scores = job.scores + image * job.count * classes;
    candidate *kept = scratch + job.count;
    int64_t count = 0, given = 0;
    for (int32_t class = 0; class < classes; class ++) {
        job.boxes = boxes + class * class_stride;
        job.scores = scores + class;
        count += select_boxes(&job, class, scratch, kept + count);
    }
    make_heap(kept, count);
    for (; count && given < room; given++) {
        const candidate best = pop_best(kept, &count);
        const int64_t at = image * room + given;
        memcpy((float *)call->outputs[0]->data + 4 * at, boxes + best.box * job.box_stride + best.class * class_stride,
               4 * sizeof(float));
        ((float *)call->outputs[1]->data)[at] = best.score;
        ((float *)call->outputs[2]->data)[at] = (float)best.class;
    }
    ((int32_t *)call->outputs[3]->data)[image] = (int32_t)given;
}

static fx_status by_class_run(fx_call *call) {
    const fx_dim *sizes = call->inputs[FX_NMS_SCORES]->shape.dims;
    selection job;
    FX_TRY(read_job(call, sizes[1], &job));
    FX_TRY(check_overlap(&job));
    for (int output = 0; output < call->output_count; output++)
        memset(call->outputs[output]->data, 0, fx_tensor_bytes(call->outputs[output]));
    if (!call->inputs[FX_NMS_SCORES]->count)
        return FX_OK;
    if (sizes[2] > INT32_MAX)
        return fx_reject("it cannot number %s classes", FX_DIM(sizes[2]));
    job.box_stride = 4 * call->inputs[FX_NMS_BOXES]->shape.dims[2];
    job.score_stride = sizes[2];
    fx_buffer *scratch =
        fx_buffer_new(&call->runtime->pool, (size_t)(job.count + sizes[2] * job.most) * sizeof(candidate));
    if (!scratch)
        return fx_out_of_memory();
    for (int64_t image = 0; image < sizes[0]; image++)
        suppress_image(call, job, image, (candidate *)scratch->data);
    fx_buffer_release(scratch, &call->runtime->pool);
    return FX_OK;
}

const fx_kernel fx_cpu_image_kernels[] = {
    {&fx_op_resize, resize_run},     {&fx_op_crop_and_resize, crop_run},       {&fx_op_project, projection_run},
    {&fx_op_suppress, suppress_run}, {&fx_op_suppress_by_class, by_class_run}, {0},
};
