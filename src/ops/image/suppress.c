/* Non-max suppression. Both ops begin with the inputs of an fx_suppression, in its order. */
#include <math.h>

#include "base/stop.h"
#include "ops/image.h"
#include "ops/map.h"

enum { BOXES, SCORES, MOST, MOST_OVERLAP, LEAST_SCORE, SIGMA, TOTAL = SIGMA, INPUT_COUNT };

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
} contest;

static float smaller(float a, float b) {
    return b < a ? b : a;
}

static float larger(float a, float b) {
    return a < b ? b : a;
}

/* The intersection over the union. Either pair of opposite corners gives a box. */
static float overlap_of(const contest *rules, int64_t box, int64_t other) {
    const float *a = rules->boxes + box * rules->box_stride;
    if (rules->pairwise)
        return a[other];
    const float *b = rules->boxes + other * rules->box_stride;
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
static bool survives(const contest *rules, candidate *box, const candidate *kept, int64_t kept_count) {
    for (int64_t i = box->compared; i < kept_count && box->score > rules->least_score; i++) {
        float overlap = overlap_of(rules, box->box, kept[i].box);
        if (rules->sigma > 0)
            box->score *= expf(-0.5F / rules->sigma * overlap * overlap);
        else if (overlap > rules->most_overlap)
            return false;
    }
    box->compared = (int32_t)kept_count;
    return box->score > rules->least_score;
}

/* The heap has room for every box, and `kept` for the most that are wanted. Returns how many were kept. */
static int64_t select_boxes(const contest *rules, int32_t class, candidate *heap, candidate *kept) {
    enum { COMPARISON_WORK = 16 };
    int64_t waiting = 0, count = 0;
    for (int32_t box = 0; box < rules->count; box++)
        if (rules->scores[box * rules->score_stride] > rules->least_score)
            heap[waiting++] = (candidate){rules->scores[box * rules->score_stride], box, class};
    make_heap(heap, waiting);
    while (waiting && count < rules->most) {
        if (fx_must_stop(COMPARISON_WORK * (1 + count - heap->compared)))
            break;
        const float score = heap->score;
        if (!survives(rules, heap, kept, count))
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

static fx_status read_rules(const fx_call *call, int64_t count, contest *rules) {
    *rules = (contest){call->inputs[BOXES]->data,
                       call->inputs[SCORES]->data,
                       count,
                       4,
                       1,
                       fx_min(fx_tensor_integer(call->inputs[MOST], 0), count),
                       float_input(call, MOST_OVERLAP),
                       float_input(call, LEAST_SCORE)};
    return count > INT32_MAX ? fx_reject("it cannot number %s boxes", FX_DIM(count)) : FX_OK;
}

static fx_status suppress_shape(fx_call *call) {
    const fx_shape *boxes = fx_input_shape(call, BOXES), *scores = fx_input_shape(call, SCORES);
    fx_dim count = boxes->dims[0], most = fx_input_element(call, MOST, 0);
    if (!fx_merge_size(call, &count, scores->dims[0]) ||
        !fx_require_equal(call, boxes->dims[1], *(const bool *)call->attributes ? count : 4))
        return fx_reject("the boxes %s do not suit the scores %s", FX_SHAPE(boxes), FX_SHAPE(scores));
    if (!fx_require_at_least(call, most, 0))
        return fx_reject("it cannot keep %s boxes", FX_DIM(most));
    const fx_shape kept = {1, {fx_data_size(call, 0, 0, "kept", 0, fx_dim_min(count, most))}};
    FX_TRY(fx_set_output(call, 0, &kept));
    return fx_set_output(call, 1, &kept);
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

static fx_status check_overlap(const contest *rules) {
    if (rules->pairwise || (rules->most_overlap >= 0 && rules->most_overlap <= 1))
        return FX_OK;
    return fx_reject("the overlap's threshold must be from 0 to 1, not %g", rules->most_overlap);
}

static fx_status suppress_run(fx_call *call) {
    contest rules;
    FX_TRY(read_rules(call, call->inputs[SCORES]->count, &rules));
    rules.sigma = float_input(call, SIGMA);
    rules.pairwise = *(const bool *)call->attributes;
    rules.box_stride = call->inputs[BOXES]->shape.dims[1];
    FX_TRY(check_overlap(&rules));
    if (!(rules.sigma >= 0))
        return fx_reject("sigma must be at least 0, not %g", rules.sigma);
    fx_buffer *scratch = fx_buffer_new(&call->runtime->pool, (size_t)(rules.count + rules.most) * sizeof(candidate));
    if (!scratch)
        return fx_out_of_memory();
    candidate *heap = (candidate *)scratch->data, *kept = heap + rules.count;
    fx_status status = give_kept(call, kept, select_boxes(&rules, 0, heap, kept));
    fx_buffer_release(scratch, &call->runtime->pool);
    return status;
}

const fx_op fx_op_suppress = {"suppress", FX_DATA_SIZED, sizeof(bool), 0, suppress_shape, suppress_run};

static fx_value *float_operand(fx_builder *b, fx_value *x, int rank) {
    if (!fx_is_float(x->dtype))
        fx_refuse_dtype(b, x->dtype);
    return op_cast(b, op_ensure_rank(b, x, rank), FX_FLOAT32);
}

static fx_value *count_operand(fx_builder *b, fx_value *x) {
    fx_expect_dtype(b, x, FX_INT32);
    return op_ensure_rank(b, x, 0);
}

static void gather_inputs(fx_builder *b, const fx_suppression *given, int box_rank, fx_value **inputs) {
    inputs[BOXES] = float_operand(b, given->boxes, box_rank);
    inputs[SCORES] = float_operand(b, given->scores, box_rank - 1);
    inputs[MOST] = count_operand(b, given->most);
    inputs[MOST_OVERLAP] = float_operand(b, given->most_overlap, 0);
    inputs[LEAST_SCORE] = float_operand(b, given->least_score, 0);
}

fx_value **op_suppress(fx_builder *b, fx_suppression suppression, fx_value *sigma, bool pairwise) {
    fx_value *inputs[INPUT_COUNT] = {[SIGMA] = float_operand(b, sigma, 0)};
    gather_inputs(b, &suppression, 2, inputs);
    return fx_emit_many(b, &fx_op_suppress, &pairwise, 2, (fx_dtype[]){FX_INT32, FX_FLOAT32}, INPUT_COUNT, inputs);
}

static fx_status by_class_shape(fx_call *call) {
    const fx_shape *boxes = fx_input_shape(call, BOXES);
    fx_shape shape = *fx_input_shape(call, SCORES);
    const fx_dim classes = shape.dims[2], each = fx_input_element(call, MOST, 0),
                 total = fx_input_element(call, TOTAL, 0);
    if (!fx_merge_axes(call, &shape, 0, boxes, 0, 2) || !fx_require_equal(call, boxes->dims[3], 4) ||
        (boxes->dims[2] != 1 &&
         !fx_require_at_least(call, fx_dim_add(fx_dim_equal(boxes->dims[2], 1), fx_dim_equal(boxes->dims[2], classes)),
                              1)))
        return fx_reject("the boxes %s do not suit the scores %s", FX_SHAPE(boxes), FX_SHAPE(&shape));
    if (!fx_require_at_least(call, each, 1) || !fx_require_at_least(call, total, 1))
        return fx_reject("it cannot keep %s boxes of each class and %s in all", FX_DIM(each), FX_DIM(total));
    shape.dims[1] =
        *(const bool *)call->attributes ? fx_dim_min(total, fx_dim_mul(each, fx_dim_min(classes, INT32_MAX))) : total;
    shape.dims[2] = 4;
    for (int output = 0; output < 4; output++) {
        shape.rank = (int[]){3, 2, 2, 1}[output];
        FX_TRY(fx_set_output(call, output, &shape));
    }
    return FX_OK;
}

/* The scratch has room for every box, and for the most that are wanted of each class. */
static void suppress_image(const fx_call *call, contest rules, int64_t image, candidate *scratch) {
    const int64_t classes = rules.score_stride, room = call->outputs[1]->shape.dims[1];
    const int64_t class_stride = rules.box_stride > 4 ? 4 : 0;
    const float *boxes = rules.boxes + image * rules.count * rules.box_stride;
    const float *scores = rules.scores + image * rules.count * classes;
    candidate *kept = scratch + rules.count;
    int64_t count = 0, given = 0;
    for (int32_t class = 0; class < classes; class ++) {
        rules.boxes = boxes + class * class_stride;
        rules.scores = scores + class;
        count += select_boxes(&rules, class, scratch, kept + count);
    }
    make_heap(kept, count);
    for (; count && given < room; given++) {
        const candidate best = pop_best(kept, &count);
        const int64_t at = image * room + given;
        memcpy((float *)call->outputs[0]->data + 4 * at,
               boxes + best.box * rules.box_stride + best.class * class_stride, 4 * sizeof(float));
        ((float *)call->outputs[1]->data)[at] = best.score;
        ((float *)call->outputs[2]->data)[at] = (float)best.class;
    }
    ((int32_t *)call->outputs[3]->data)[image] = (int32_t)given;
}

static fx_status by_class_run(fx_call *call) {
    const fx_dim *sizes = call->inputs[SCORES]->shape.dims;
    contest rules;
    FX_TRY(read_rules(call, sizes[1], &rules));
    FX_TRY(check_overlap(&rules));
    for (int output = 0; output < call->output_count; output++)
        memset(call->outputs[output]->data, 0, fx_tensor_bytes(call->outputs[output]));
    if (!call->inputs[SCORES]->count)
        return FX_OK;
    if (sizes[2] > INT32_MAX)
        return fx_reject("it cannot number %s classes", FX_DIM(sizes[2]));
    rules.box_stride = 4 * call->inputs[BOXES]->shape.dims[2];
    rules.score_stride = sizes[2];
    fx_buffer *scratch =
        fx_buffer_new(&call->runtime->pool, (size_t)(rules.count + sizes[2] * rules.most) * sizeof(candidate));
    if (!scratch)
        return fx_out_of_memory();
    for (int64_t image = 0; image < sizes[0]; image++)
        suppress_image(call, rules, image, (candidate *)scratch->data);
    fx_buffer_release(scratch, &call->runtime->pool);
    return FX_OK;
}

const fx_op fx_op_suppress_by_class = {"suppress_by_class", 0, sizeof(bool), 0, by_class_shape, by_class_run};

fx_value **op_suppress_by_class(fx_builder *b, fx_suppression suppression, fx_value *total, bool at_most_per_class) {
    static const fx_dtype dtypes[] = {FX_FLOAT32, FX_FLOAT32, FX_FLOAT32, FX_INT32};
    fx_value *inputs[INPUT_COUNT] = {[TOTAL] = count_operand(b, total)};
    gather_inputs(b, &suppression, 4, inputs);
    return fx_emit_many(b, &fx_op_suppress_by_class, &at_most_per_class, 4, dtypes, INPUT_COUNT, inputs);
}
