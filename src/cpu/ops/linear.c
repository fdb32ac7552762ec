#include <inttypes.h>
#include <string.h>

#include "base/stop.h"
#include "base/threads.h"
#include "cpu/kernel/fourier.h"
#include "cpu/kernel/linear.h"
#include "graph/backend.h"
#include "ops/linear/primitives.h"

/* Each op works in place on the matrices of its first output, which start as copies of those of its last input. */
typedef struct batch {
    fx_call *call;
    void (*work)(struct batch *job, int64_t index, void *matrix);
    const fx_linear_loops *loops;
    int64_t rows, columns;
    _Atomic int64_t singular; /* the index of such a matrix, or -1 */
} batch;

static void *matrix_for(const batch *job, const fx_tensor *tensor, int64_t index) {
    const fx_shape *shape = &tensor->shape;
    int64_t own = fx_operand_index(&job->call->outputs[0]->shape, shape, FX_MATRIX_AXES, index);
    return (char *)tensor->data + (size_t)(own * job->rows * shape->dims[shape->rank - 1]) * fx_element_size(tensor);
}

static void work_on_range(void *context, int64_t begin, int64_t end) {
    batch *job = context;
    const fx_tensor *in = job->call->inputs[job->call->input_count - 1], *out = job->call->outputs[0];
    for (int64_t index = begin; index < end && !fx_must_stop(job->rows * job->rows * job->columns); index++) {
        void *matrix = matrix_for(job, out, index);
        memcpy(matrix, matrix_for(job, in, index), (size_t)(job->rows * job->columns) * fx_element_size(out));
        job->work(job, index, matrix);
    }
}

static fx_status run_batch(fx_call *call, void (*work)(batch *job, int64_t index, void *matrix)) {
    const fx_tensor *out = call->outputs[0];
    const fx_dim *sizes = out->shape.dims + out->shape.rank - 2;
    if (!out->count)
        return FX_OK;
    batch job = {call, work, fx_linear_loops_for(out->dtype), sizes[0], sizes[1], -1};
    int64_t elements = job.rows * job.columns, cost = fx_min(elements, FX_TASK_COST) * fx_min(job.rows, FX_TASK_COST);
    fx_parallel_ranges(call->runtime->threads, out->count / elements, cost * 8, work_on_range, &job);
    int64_t singular = job.singular;
    return singular < 0 ? FX_OK
                        : fx_reject("matrix %" PRId64 " of %s is not invertible", singular, FX_SHAPE(&out->shape));
}

static void factor_definite(batch *job, int64_t index, void *matrix) {
    job->loops->cholesky(matrix, job->rows);
}

static fx_status cholesky_run(fx_call *call) {
    return run_batch(call, factor_definite);
}

static void factor_any(batch *job, int64_t index, void *matrix) {
    const fx_tensor *order = job->call->outputs[1], *signs = job->call->outputs[2];
    bool invertible = job->loops->lu(matrix, job->rows, (int64_t *)order->data + index * job->rows,
                                     (char *)signs->data + (size_t)index * fx_element_size(signs));
    if (!invertible && *(const bool *)job->call->attributes)
        job->singular = index;
}

static fx_status lu_run(fx_call *call) {
    const fx_tensor *signs = call->outputs[2];
    /* A matrix with no rows still has a sign. */
    for (int64_t i = 0; !call->outputs[0]->count && i < signs->count; i++)
        memcpy((char *)signs->data + (size_t)i * fx_element_size(signs), (double[]){1, 0}, fx_element_size(signs));
    return run_batch(call, factor_any);
}

static void substitute(batch *job, int64_t index, void *sides) {
    fx_triangle triangle = *(const fx_triangle *)job->call->attributes;
    job->loops->substitute(matrix_for(job, job->call->inputs[0], index), job->rows, sides, job->columns,
                           triangle != FX_UPPER_TRIANGLE, triangle == FX_UNIT_LOWER_TRIANGLE);
}

static fx_status solve_run(fx_call *call) {
    return run_batch(call, substitute);
}

/* ---- Fourier transforms ---- */

static fx_status make_tables(const fx_call *call, fx_buffer **tables) {
    const fx_fourier_attributes *attributes = call->attributes;
    *tables = fx_fourier_tables(fx_tensor_integer(call->inputs[1], 0), attributes->kind & FX_FOURIER_REAL);
    return *tables ? FX_OK : fx_out_of_memory();
}

static fx_status fourier_run(fx_call *call) {
    const fx_fourier_attributes *attributes = call->attributes;
    const fx_tensor *x = call->inputs[0], *out = call->outputs[0];
    const int axis = *(const int *)call->plan;
    const int64_t length = fx_tensor_integer(call->inputs[1], 0);
    if (!out->count)
        return FX_OK;
    if (!x->count) {
        memset(out->data, 0, fx_tensor_bytes(out));
        return FX_OK;
    }
    if (length > FX_MAX_FOURIER_LENGTH)
        return fx_fail(FX_UNSUPPORTED, "a length of %" PRId64 " is past the limit of %" PRId64, length,
                       FX_MAX_FOURIER_LENGTH);
    fx_buffer *tables;
    FX_TRY(fx_memo_get(attributes->memo, length, make_tables, call, &tables));
    fx_fourier job = {tables,
                      out->data,
                      x->data,
                      fx_shape_product(&x->shape, 0, axis),
                      x->shape.dims[axis],
                      fx_shape_product(&x->shape, axis + 1, x->shape.rank),
                      attributes->kind & FX_FOURIER_INVERSE};
    fx_status status = fx_fourier_run(&job, call->runtime->threads, &call->runtime->pool);
    fx_buffer_release(tables, NULL);
    return status;
}

const fx_kernel fx_cpu_linear_kernels[] = {
    {&fx_op_cholesky, cholesky_run},
    {&fx_op_lu, lu_run},
    {&fx_op_triangular_solve, solve_run},
    {&fx_op_fourier, fourier_run},
    {0},
};
