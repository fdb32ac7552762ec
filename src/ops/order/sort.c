/* Finding extremes, sorting and searching. */
#include <inttypes.h>
#include <string.h>

#include "base/threads.h"
#include "cpu/kernel/kernels.h"
#include "cpu/kernel/order_loops.h"
#include "graph/infer.h"
#include "ops/gradient/backward.h"
#include "ops/index.h"
#include "ops/map.h"
#include "ops/order.h"

static const fx_order_loops *loops_of(const fx_call *call) {
    return fx_chosen_kernels()->order[call->inputs[0]->dtype];
}

/* x in a dtype that the loops compare. */
static fx_value *ordered(fx_builder *b, fx_value *x) {
    fx_dtype dtype = x->dtype == FX_BOOL ? FX_INT32 : fx_compute_dtype(x->dtype);
    if (!fx_chosen_kernels()->order[dtype])
        fx_refuse_dtype(b, x->dtype);
    return op_cast(b, x, dtype);
}

typedef struct {
    int64_t length, inner;
} extreme_plan;

static fx_status extreme_shape(fx_call *call) {
    const fx_shape *input = fx_input_shape(call, 0);
    fx_shape shape = {0};
    int axis;
    FX_TRY(fx_resolve_axis(((const fx_extreme_attributes *)call->attributes)->axis, input->rank, &axis));
    if (!fx_require_at_least(call, input->dims[axis], 1))
        return fx_reject("axis %d of %s is empty, so it has no extreme", axis, FX_SHAPE(input));
    fx_shape_extend(&shape, input, 0, axis);
    fx_shape_extend(&shape, input, axis + 1, input->rank);
    *(extreme_plan *)call->plan = (extreme_plan){input->dims[axis], fx_shape_product(input, axis + 1, input->rank)};
    return fx_set_output(call, 0, &shape);
}

static void find_extremes(void *context, int64_t begin, int64_t end) {
    const fx_call *call = context;
    const extreme_plan *plan = call->plan;
    const bool largest = ((const fx_extreme_attributes *)call->attributes)->largest;
    const int64_t size = (int64_t)fx_element_size(call->inputs[0]);
    const char *in = call->inputs[0]->data;
    int64_t *out = call->outputs[0]->data;
    if (plan->inner == 1) {
        loops_of(call)->extreme_rows(out + begin, in + begin * plan->length * size, end - begin, plan->length, largest);
        return;
    }
    for (int64_t width; begin < end; begin += width) {
        int64_t column = begin % plan->inner;
        width = fx_min(plan->inner - column, end - begin);
        loops_of(call)->extreme_columns(out + begin, in + ((begin - column) * plan->length + column) * size,
                                        plan->length, width, plan->inner, largest);
    }
}

/* An axis too long for the loops is searched in pieces. Each piece's extreme then meets the best so far, as a row of
 * two. */
static void find_extremes_in_pieces(void *context, int64_t begin, int64_t end) {
    const fx_call *call = context;
    const extreme_plan *plan = call->plan;
    const fx_order_loops *loops = loops_of(call);
    const bool largest = ((const fx_extreme_attributes *)call->attributes)->largest;
    const int64_t size = (int64_t)fx_element_size(call->inputs[0]), stride = plan->inner * size;
    for (int64_t i = begin; i < end; i++) {
        const int64_t column = i % plan->inner;
        const char *in = (const char *)call->inputs[0]->data + ((i - column) * plan->length + column) * size;
        int64_t best = 0;
        for (int64_t first = 0; first < plan->length; first += FX_MAX_ORDERED) {
            int64_t length = fx_min(FX_MAX_ORDERED, plan->length - first), found, later;
            if (plan->inner == 1)
                loops->extreme_rows(&found, in + first * stride, 1, length, largest);
            else
                loops->extreme_columns(&found, in + first * stride, length, 1, plan->inner, largest);
            _Alignas(int64_t) char pair[2 * sizeof(int64_t)];
            memcpy(pair, in + best * stride, (size_t)size);
            memcpy(pair + size, in + (first + found) * stride, (size_t)size);
            loops->extreme_rows(&later, pair, 1, 2, largest);
            best = later ? first + found : best;
        }
        ((int64_t *)call->outputs[0]->data)[i] = best;
    }
}

static fx_status extreme_run(fx_call *call) {
    const int64_t length = ((const extreme_plan *)call->plan)->length;
    if (call->outputs[0]->count)
        fx_parallel_ranges(call->runtime->threads, call->outputs[0]->count,
                           length * (int64_t)fx_element_size(call->inputs[0]),
                           length > FX_MAX_ORDERED ? find_extremes_in_pieces : find_extremes, call);
    return FX_OK;
}

const fx_op fx_op_extreme_position = {
    "extreme_position", 0, sizeof(fx_extreme_attributes), sizeof(extreme_plan), extreme_shape, extreme_run};

fx_value *op_extreme_position(fx_builder *b, fx_value *x, int64_t axis, bool largest) {
    return fx_emit(b, &fx_op_extreme_position, &(fx_extreme_attributes){axis, largest}, FX_INT64,
                   FX_VALUES(ordered(b, x)));
}

static fx_status top_shape(fx_call *call) {
    FX_TRY(fx_require_min_rank(call, 0, 1, "the input"));
    FX_TRY(fx_require_rank(call, 1, 0, "k"));
    fx_shape shape = *fx_input_shape(call, 0);
    fx_dim k = fx_input_element(call, 1, 0);
    if (!fx_require_at_least(call, k, 0) || !fx_require_at_least(call, shape.dims[shape.rank - 1], k))
        return fx_reject("cannot take the top %s along the last axis of %s", FX_DIM(k), FX_SHAPE(&shape));
    shape.dims[shape.rank - 1] = k;
    FX_TRY(fx_set_output(call, 0, &shape));
    return fx_set_output(call, 1, &shape);
}

typedef struct {
    const fx_call *call;
    int64_t rows, length, k, parts;
    char *scratch;
    size_t scratch_bytes; /* of each part */
} top_job;

static void top_part(void *context, int64_t part, int worker) {
    const top_job *job = context;
    const fx_call *call = job->call;
    const int64_t size = (int64_t)fx_element_size(call->inputs[0]), share = fx_ceil_div(job->rows, job->parts);
    for (int64_t row = part * share; row < fx_min(job->rows, (part + 1) * share); row++)
        loops_of(call)->top((char *)call->outputs[0]->data + row * job->k * size,
                            (int64_t *)call->outputs[1]->data + row * job->k,
                            (const char *)call->inputs[0]->data + row * job->length * size, job->length, job->k,
                            job->scratch + (size_t)part * job->scratch_bytes);
}

static fx_status top_run(fx_call *call) {
    const fx_tensor *x = call->inputs[0], *out = call->outputs[0];
    if (!out->count)
        return FX_OK;
    top_job job = {call, .length = x->shape.dims[x->shape.rank - 1], .k = out->shape.dims[x->shape.rank - 1]};
    if (job.length > FX_MAX_ORDERED)
        return fx_fail(FX_UNSUPPORTED, "an axis of %" PRId64 " elements is past the limit of %d for ordering",
                       job.length, FX_MAX_ORDERED);
    job.rows = out->count / job.k;
    int64_t cost = (int64_t)(fx_tensor_bytes(x) + 32 * fx_tensor_bytes(out));
    job.parts = fx_min(fx_min(job.rows, call->runtime->threads), 1 + cost / FX_TASK_COST);
    job.scratch_bytes = fx_top_scratch_bytes(job.length, job.k, fx_element_size(x));
    fx_buffer *scratch = fx_buffer_new(&call->runtime->pool, (size_t)job.parts * job.scratch_bytes);
    if (!scratch)
        return fx_out_of_memory();
    job.scratch = scratch->data;
    fx_parallel(call->runtime->threads, job.parts, top_part, &job);
    fx_buffer_release(scratch, &call->runtime->pool);
    return FX_OK;
}

/* The largest is always among them, and a full sort only rearranges. */
static fx_dim top_measure(fx_builder *b, fx_value *output, fx_aspect measure) {
    fx_value *x = output->node->inputs[0];
    if (output->index || x->shape.rank < 1)
        return FX_DIM_NONE;
    bool kept =
        fx_shape_same(&x->shape, &output->shape) || (measure == FX_ASPECT_MAX && fx_assume_not_empty(b, output));
    return kept ? fx_measure(b, x, measure) : FX_DIM_NONE;
}

static fx_value *top_gradient(fx_builder *b, fx_backward *back, int input) {
    const int last = fx_rank(b, back->node->inputs[0]) - 1;
    return fx_ungather(b, back, back->given[0], fx_recall_output(back, 1), last, last);
}

const fx_op fx_op_top = {"top", 0, 0, 0, top_shape, top_run, .measure = top_measure, .gradient = top_gradient};

fx_value **op_top(fx_builder *b, fx_value *x, fx_value *k) {
    fx_value *wide = ordered(b, x);
    fx_value **found =
        fx_emit_many(b, &fx_op_top, NULL, 2, (fx_dtype[]){wide->dtype, FX_INT64}, FX_VALUES(wide, op_index(b, k)));
    return fx_arena_copy(b->arena, (fx_value *[]){op_cast(b, found[0], x->dtype), found[1]}, 2 * sizeof(fx_value *));
}

static fx_status search_shape(fx_call *call) {
    const fx_shape *sorted = fx_input_shape(call, 0);
    fx_shape shape = *fx_input_shape(call, 1);
    FX_TRY(fx_require_min_rank(call, 0, 1, "the sorted input"));
    if (!fx_merge_axes(call, &shape, 0, sorted, 0, sorted->rank - 1))
        return fx_reject("cannot search rows of %s for values of %s", FX_SHAPE(sorted), FX_SHAPE(&shape));
    return fx_set_output(call, 0, &shape);
}

static void search_values(void *context, int64_t begin, int64_t end) {
    const fx_call *call = context;
    const fx_tensor *sorted = call->inputs[0], *values = call->inputs[1];
    const int64_t length = sorted->shape.dims[sorted->shape.rank - 1], size = (int64_t)fx_element_size(sorted);
    const int64_t each = values->count / (sorted->count / length);
    for (int64_t count; begin < end; begin += count) {
        count = fx_min(each - begin % each, end - begin);
        loops_of(call)->search((int64_t *)call->outputs[0]->data + begin,
                               (const char *)sorted->data + begin / each * length * size, length,
                               (const char *)values->data + begin * size, count, *(const bool *)call->attributes);
    }
}

static fx_status search_run(fx_call *call) {
    const fx_tensor *out = call->outputs[0];
    if (call->inputs[0]->count && out->count)
        fx_parallel_ranges(call->runtime->threads, out->count, 128, search_values, call);
    else
        memset(out->data, 0, fx_tensor_bytes(out));
    return FX_OK;
}

const fx_op fx_op_search = {"search", 0, sizeof(bool), 0, search_shape, search_run};

fx_value *op_search(fx_builder *b, fx_value *sorted, fx_value *values, bool right) {
    fx_expect_dtype(b, values, sorted->dtype);
    return fx_emit(b, &fx_op_search, &right, FX_INT64, FX_VALUES(ordered(b, sorted), ordered(b, values)));
}
