#include "ops/scatter.h"

#include "base/threads.h"
#include "cpu/kernel/carry.h"
#include "cpu/kernel/copy.h"
#include "ops/gradient/backward.h"
#include "ops/index.h"
#include "ops/layout.h"
#include "ops/map.h"
#include "ops/shape.h"
#include "ops/strings.h"

static const fx_function functions[] = {
    [FX_UPDATE_ADD] = FX_ADD, [FX_UPDATE_SUB] = FX_SUB,     [FX_UPDATE_MUL] = FX_MUL,
    [FX_UPDATE_DIV] = FX_DIV, [FX_UPDATE_MIN] = FX_MINIMUM, [FX_UPDATE_MAX] = FX_MAXIMUM};

static fx_status scatter_shape(fx_call *call) {
    const fx_shape *x = fx_input_shape(call, 0), *indices = fx_input_shape(call, 1), *updates = fx_input_shape(call, 2);
    fx_shape picked = *indices;
    if (((const fx_scatter_attributes *)call->attributes)->addressing == FX_BY_ROW) {
        FX_TRY(fx_require_min_rank(call, 0, 1, "the tensor"));
        fx_shape_extend(&picked, x, 1, x->rank);
    } else {
        FX_TRY(fx_picked_shape(call, &picked));
    }
    if (picked.rank < 0)
        call->node->checks = true;
    else if (picked.rank != updates->rank || !fx_merge_axes(call, &picked, 0, updates, 0, picked.rank))
        return fx_reject("indices of %s into %s need updates of another shape than %s", FX_SHAPE(indices), FX_SHAPE(x),
                         FX_SHAPE(updates));
    return fx_shape_as_input(call);
}

fx_status fx_take_input(fx_call *call) {
    bool alone = fx_owns_input(call, 0);
    for (int i = 1; i < call->input_count; i++)
        alone &= call->inputs[i] != call->inputs[0];
    if (alone)
        return fx_run_view(call);
    const fx_tensor *x = call->inputs[0];
    FX_TRY(fx_allocate_output(call, 0));
    fx_copy copy = {.size = fx_element_size(x)};
    fx_copy_add_axis(&copy, x->count, (int64_t)copy.size, (int64_t)copy.size);
    fx_copy_run(&copy, call->outputs[0]->data, x->data, call->runtime->threads);
    return FX_OK;
}

/* Rows that are negative are skipped. */
typedef struct {
    fx_segment_job rows;
    int64_t row_count, parts;
    size_t bytes;
    const fx_reducer *reducer;
    fx_loop loop;
    atomic_bool failed;
} scatter_job;

/* Each part looks at every index and keeps to its own rows, so that updates apply in their order. */
static void scatter_part(void *context, int64_t part, int worker) {
    scatter_job *job = context;
    fx_segment_job own = job->rows;
    const int64_t share = fx_ceil_div(job->row_count, job->parts);
    const size_t bytes = job->bytes;
    const fx_loop loop = job->loop;
    own.segment_begin = fx_min(part * share, job->row_count);
    own.segment_end = fx_min(own.segment_begin + share, job->row_count);
    if (job->reducer) {
        own.segments = job->row_count;
        job->reducer->scatter(&own);
        return;
    }
    for (int64_t i = 0; i < own.row_end; i++) {
        int64_t row = fx_integer_at(own.ids, own.id_dtype, i);
        if (row < own.segment_begin || row >= own.segment_end)
            continue;
        char *to = (char *)own.out + (size_t)row * bytes;
        const char *update = (const char *)own.data + (size_t)i * bytes;
        if (!loop)
            fx_copy_bytes(to, update, bytes);
        else if (!loop(to, to, update, NULL, own.width))
            job->failed = true;
        if (own.carry)
            fx_carry_count(own.carry, own.carry->counts, row);
    }
}

static const fx_reducer *reducer_for(fx_update how, fx_dtype dtype) {
    const fx_kernels *kernels = fx_chosen_kernels();
    switch (how) {
    case FX_UPDATE_ADD: return kernels->reducer(FX_SUM, dtype);
    case FX_UPDATE_MUL: return kernels->reducer(FX_PRODUCT, dtype);
    case FX_UPDATE_MIN: return kernels->reducer(FX_MIN, dtype);
    case FX_UPDATE_MAX: return kernels->reducer(FX_MAX, dtype);
    default: return NULL;
    }
}

static fx_status update_rows(fx_call *call, const fx_tensor *rows, int depth) {
    const fx_update how = ((const fx_scatter_attributes *)call->attributes)->how;
    const fx_tensor *updates = call->inputs[2], *out = call->outputs[0];
    FX_TRY(fx_take_input(call));
    if (!updates->count || !out->count)
        return FX_OK;
    const int64_t width = updates->count / rows->count;
    scatter_job job = {.rows = {.out = out->data,
                                .data = updates->data,
                                .ids = rows->data,
                                .id_dtype = rows->dtype,
                                .width = width,
                                .row_end = rows->count},
                       .row_count = fx_shape_product(&out->shape, 0, depth),
                       .bytes = (size_t)width * fx_element_size(out),
                       .reducer = reducer_for(how, out->dtype),
                       .loop = how ? fx_chosen_kernels()->loop(functions[how], out->dtype) : NULL};
    /* With narrow rows, reading the indices is most of the work, and every part would repeat it. */
    job.parts = job.bytes < FX_ALIGNMENT
                    ? 1
                    : fx_min(call->runtime->threads, 1 + (int64_t)fx_tensor_bytes(updates) / FX_TASK_COST);
    if (how == FX_UPDATE_ADD || how == FX_UPDATE_SUB)
        FX_TRY(fx_carry_begin(
            &job.rows.carry,
            &(fx_sums){out->data, out->dtype, job.row_count, width, rows->data, rows->dtype, rows->count},
            &call->runtime->pool));
    fx_parallel(call->runtime->threads, job.parts, scatter_part, &job);
    fx_carry_end(job.rows.carry, &call->runtime->pool);
    return job.failed ? fx_reject("an integer is divided by zero") : FX_OK;
}

static fx_status scatter_run(fx_call *call) {
    const fx_addressing by = ((const fx_scatter_attributes *)call->attributes)->addressing;
    const fx_tensor *x = call->inputs[0], *indices = call->inputs[1];
    if (by == FX_BY_ROW) {
        FX_TRY(fx_check_indices(indices, "indices", 0, x->shape.dims[0]));
        return update_rows(call, indices, 1);
    }
    fx_tensor rows = {0};
    fx_status status = call->inputs[2]->count ? fx_rows_at(call, by == FX_BY_POSITION_IF_INSIDE, &rows) : FX_OK;
    if (!status)
        status = update_rows(call, &rows, (int)indices->shape.dims[indices->shape.rank - 1]);
    fx_tensor_release(&rows, &call->runtime->pool);
    return status;
}

static fx_value *scatter(fx_builder *b, fx_scatter_attributes attributes, fx_value *x, fx_value *indices,
                         fx_value *updates);

static fx_value *picked_from(fx_builder *b, fx_addressing by, fx_value *x, fx_value *indices) {
    if (by == FX_BY_ROW)
        return op_gather(b, x, indices, 0, 0);
    return (by == FX_BY_POSITION ? op_gather_nd : op_gather_nd_or_zero)(b, x, indices);
}

/* An element and the updates that equal the result share its gradient evenly. */
static fx_value *extreme_gradient(fx_builder *b, fx_backward *back, int input, fx_addressing by, fx_value *indices) {
    fx_value *y = fx_recall_output(back, 0), *stayed = op_cast(b, op_equal(b, fx_recall_input(back, 0), y), y->dtype);
    fx_value *won = op_cast(b, op_equal(b, fx_recall_input(back, 2), picked_from(b, by, y, indices)), y->dtype);
    fx_value *share =
        op_div(b, back->given[0], scatter(b, (fx_scatter_attributes){FX_UPDATE_ADD, by}, stayed, indices, won));
    return input ? op_mul(b, won, picked_from(b, by, share, indices)) : op_mul(b, stayed, share);
}

static fx_value *scatter_gradient(fx_builder *b, fx_backward *back, int input) {
    const fx_scatter_attributes *attributes = back->node->attributes;
    fx_value *given = back->given[0], *indices = fx_recall_input(back, 1);
    if (attributes->how >= FX_UPDATE_MIN)
        return extreme_gradient(b, back, input, attributes->addressing, indices);
    if (attributes->how >= FX_UPDATE_MUL)
        fx_refuse_gradient(b, "a scatter that multiplies or divides");
    if (!input && attributes->how != FX_UPDATE_SET)
        return given;
    if (!input)
        return scatter(b, *attributes, given, indices, fx_tape_zeros(back->tape, back->node->inputs[2]));
    given = picked_from(b, attributes->addressing, given, indices);
    return attributes->how == FX_UPDATE_SUB ? op_unary(b, FX_NEG, given) : given;
}

const fx_op fx_op_scatter = {"scatter",   FX_ALLOCATES,   sizeof(fx_scatter_attributes), 0, scatter_shape,
                             scatter_run, .moves = 1 | 4, .gradient = scatter_gradient};
const fx_op fx_op_scatter_combine = {"scatter_combine", FX_ALLOCATES, sizeof(fx_scatter_attributes), 0,
                                     scatter_shape,     scatter_run,  .gradient = scatter_gradient};

/* The elements are numbered from 1, so that the updates of positions outside x collect in segment 0. */
static fx_value *append_strings(fx_builder *b, fx_addressing by, fx_value *x, fx_value *indices, fx_value *updates) {
    fx_value *shape = op_shape(b, x, FX_INT64), *one = fx_integer(b, 1), *nothing = op_like(b, x, 0);
    fx_value *end = op_add(b, op_count(b, x, (fx_axes){FX_EVERY_AXIS}, FX_INT64), one);
    fx_value *ids = picked_from(b, by, op_reshape(b, op_range(b, one, end, one), 1, &shape), indices);
    updates = op_flatten(b, op_ensure_same_shape(b, updates, ids));
    fx_value *added = op_slice_axis(b, op_join_segments(b, updates, op_flatten(b, ids), end, nothing), 0, one, NULL);
    return op_join(b, nothing, FX_VALUES(x, op_reshape(b, added, 1, &shape)));
}

static fx_value *scatter(fx_builder *b, fx_scatter_attributes attributes, fx_value *x, fx_value *indices,
                         fx_value *updates) {
    fx_expect_dense(b, x);
    fx_expect_dtype(b, updates, x->dtype);
    if (attributes.how == FX_UPDATE_SET)
        return fx_emit(b, &fx_op_scatter, &attributes, x->dtype, FX_VALUES(x, op_index(b, indices), updates));
    if (x->dtype == FX_STRING && attributes.how == FX_UPDATE_ADD)
        return append_strings(b, attributes.addressing, x, indices, updates);
    if (x->dtype == FX_BOOL && attributes.how == FX_UPDATE_ADD)
        attributes.how = FX_UPDATE_MAX;
    fx_dtype compute = fx_compute_dtype(x->dtype);
    if (!fx_chosen_kernels()->loop(functions[attributes.how], compute))
        fx_refuse_dtype(b, x->dtype);
    fx_value *inputs[] = {op_widen(b, x), op_index(b, indices), op_widen(b, updates)};
    return op_cast(b, fx_emit(b, &fx_op_scatter_combine, &attributes, compute, 3, inputs), x->dtype);
}

/* The sizes of x's axes from `first` on, after those in a vector. */
static fx_value *shape_with_rows_of(fx_builder *b, fx_value *leading, fx_value *x, fx_value *first) {
    return op_concat(b, 0, FX_VALUES(leading, op_slice_axis(b, op_shape(b, x, FX_INT64), 0, first, NULL)));
}

fx_value *op_scatter(fx_builder *b, fx_update how, fx_value *x, fx_value *indices, fx_value *updates) {
    if (updates->shape.rank == 0)
        updates = op_broadcast(b, updates, shape_with_rows_of(b, op_shape(b, indices, FX_INT64), x, fx_integer(b, 1)));
    return scatter(b, (fx_scatter_attributes){how, FX_BY_ROW}, x, indices, updates);
}

fx_value *op_scatter_nd(fx_builder *b, fx_update how, fx_value *x, fx_value *indices, fx_value *updates, bool lenient) {
    return scatter(b, (fx_scatter_attributes){how, lenient ? FX_BY_POSITION_IF_INSIDE : FX_BY_POSITION}, x, indices,
                   updates);
}

fx_value *op_stitch(fx_builder *b, int count, fx_value *const *indices, fx_value *const *parts) {
    fx_value *greatest = op_reduce(b, FX_MAX, op_all_elements(b, count, indices), (fx_axes){FX_EVERY_AXIS}, false);
    fx_value *rows = op_maximum(b, op_add(b, op_int64(b, greatest), fx_integer(b, 1)), fx_integer(b, 0));
    fx_value *x = op_broadcast(b, op_like(b, parts[0], 0),
                               shape_with_rows_of(b, op_expand_dims(b, rows, 0), parts[0], op_rank(b, indices[0])));
    for (int i = 0; i < count; i++)
        x = scatter(b, (fx_scatter_attributes){FX_UPDATE_SET, FX_BY_ROW}, x, indices[i], parts[i]);
    return x;
}
