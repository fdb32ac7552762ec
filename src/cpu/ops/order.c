#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/threads.h"
#include "cpu/kernel/kernels.h"
#include "cpu/kernel/order_loops.h"
#include "cpu/kernel/scan.h"
#include "graph/backend.h"
#include "ops/order/primitives.h"

static fx_status scan_run(fx_call *call) {
    const fx_scan_attributes *attributes = call->attributes;
    const fx_tensor *x = call->inputs[0];
    const int axis = *(const int *)call->plan;
    if (x->count)
        fx_scan_run(&(fx_scan){attributes->kind, x->dtype, attributes->exclusive, attributes->reverse,
                               call->outputs[0]->data, x->data, fx_shape_product(&x->shape, 0, axis),
                               x->shape.dims[axis], fx_shape_product(&x->shape, axis + 1, x->shape.rank)},
                    call->runtime->threads);
    return FX_OK;
}

static const fx_order_loops *loops_of(const fx_call *call) {
    return fx_chosen_kernels()->order[call->inputs[0]->dtype];
}

static void find_extremes(void *context, int64_t begin, int64_t end) {
    const fx_call *call = context;
    const fx_extreme_plan *plan = call->plan;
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
    const fx_extreme_plan *plan = call->plan;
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
    const int64_t length = ((const fx_extreme_plan *)call->plan)->length;
    if (call->outputs[0]->count)
        fx_parallel_ranges(call->runtime->threads, call->outputs[0]->count,
                           length * (int64_t)fx_element_size(call->inputs[0]),
                           length > FX_MAX_ORDERED ? find_extremes_in_pieces : find_extremes, call);
    return FX_OK;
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

static void search_values(void *context, int64_t begin, int64_t end) {
    const fx_call *call = context;
    const fx_tensor *sorted = call->inputs[0], *values = call->inputs[1];
    const int64_t length = sorted->shape.dims[sorted->shape.rank - 1], size = (int64_t)fx_element_size(sorted);
    const int64_t each = values->count / (sorted->count / length);
    for (int64_t count; begin < end; begin += count) {
        count = fx_min(each - begin % each, end - begin);
        loops_of(call)->search((int64_t *)call->outputs[0]->data + begin,
                               (const char *)sorted->data + begin / each * length * size, length,
                               (const char *)values->data + begin * size, count,
                               ((const fx_search_attributes *)call->attributes)->right);
    }
}

static bool is_nan_at(const fx_tensor *x, int64_t index) {
    return x->dtype == FX_FLOAT32 ? isnan(((const float *)x->data)[index]) : isnan(((const double *)x->data)[index]);
}

/* The loop searches only what comes before the first NaN. */
static void search_before_nan(void *context, int64_t begin, int64_t end) {
    const fx_call *call = context;
    const fx_tensor *sorted = call->inputs[0], *values = call->inputs[1];
    const bool right = ((const fx_search_attributes *)call->attributes)->right;
    int64_t *out = call->outputs[0]->data, numbers = 0;
    for (int64_t limit = sorted->count; numbers < limit;) {
        const int64_t middle = numbers + (limit - numbers) / 2;
        if (is_nan_at(sorted, middle))
            limit = middle;
        else
            numbers = middle + 1;
    }
    if (numbers)
        loops_of(call)->search(out + begin, sorted->data, numbers,
                               (const char *)values->data + (size_t)begin * fx_element_size(values), end - begin,
                               right);
    for (int64_t i = begin; i < end; i++)
        if (is_nan_at(values, i))
            out[i] = right ? sorted->count : numbers;
        else if (!numbers)
            out[i] = 0;
}

static fx_status search_run(fx_call *call) {
    const fx_tensor *out = call->outputs[0];
    if (call->inputs[0]->count && out->count)
        fx_parallel_ranges(
            call->runtime->threads, out->count, 128,
            ((const fx_search_attributes *)call->attributes)->nan_last ? search_before_nan : search_values, call);
    else
        memset(out->data, 0, fx_tensor_bytes(out));
    return FX_OK;
}

const fx_kernel fx_cpu_order_kernels[] = {
    {&fx_op_scan, scan_run},
    {&fx_op_extreme_position, extreme_run},
    {&fx_op_top, top_run},
    {&fx_op_search, search_run},
    {0},
};
