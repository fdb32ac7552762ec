#include "ops/linear.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "base/stop.h"
#include "base/threads.h"
#include "cpu/kernel/linear.h"
#include "ops/layout.h"
#include "ops/map.h"

fx_value *op_double(fx_builder *b, fx_value *x) {
    if (!fx_is_float(fx_part_dtype(x->dtype)))
        fx_refuse_dtype(b, x->dtype);
    return op_cast(b, x, fx_is_complex(x->dtype) ? FX_COMPLEX128 : FX_FLOAT64);
}

fx_value *op_adjoint(fx_builder *b, fx_value *x) {
    fx_axes order = {fx_rank(b, x)};
    int rows = fx_axis(b, -2, (int)order.count);
    for (int axis = 0; axis < order.count; axis++)
        order.at[axis] = axis < rows ? axis : axis == rows ? rows + 1 : rows;
    return op_conjugate(b, op_transpose(b, x, order));
}

static fx_status square_input(fx_call *call, fx_shape *shape) {
    FX_TRY(fx_require_min_rank(call, 0, 2, "the matrix"));
    *shape = *fx_input_shape(call, 0);
    fx_dim *sizes = shape->dims + shape->rank - 2;
    if (!fx_merge_size(call, sizes, sizes[1]))
        return fx_reject("the matrix of %s is not square", FX_SHAPE(shape));
    sizes[1] = sizes[0];
    return FX_OK;
}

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
    int64_t own = fx_matrix_index(shape, &job->call->outputs[0]->shape, index);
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

static fx_status cholesky_shape(fx_call *call) {
    fx_shape shape;
    FX_TRY(square_input(call, &shape));
    return fx_set_output(call, 0, &shape);
}

static void factor_definite(batch *job, int64_t index, void *matrix) {
    job->loops->cholesky(matrix, job->rows);
}

static fx_status cholesky_run(fx_call *call) {
    return run_batch(call, factor_definite);
}

const fx_op fx_op_cholesky = {"cholesky", 0, 0, 0, cholesky_shape, cholesky_run, .gradient = fx_cholesky_gradient};

static void expect_double(fx_builder *b, const fx_value *x) {
    if (fx_part_dtype(x->dtype) != FX_FLOAT64)
        fx_refuse_dtype(b, x->dtype);
}

fx_value *op_cholesky(fx_builder *b, fx_value *x) {
    expect_double(b, x);
    return fx_emit(b, &fx_op_cholesky, NULL, x->dtype, FX_VALUES(x));
}

static fx_status lu_shape(fx_call *call) {
    fx_shape shape;
    FX_TRY(square_input(call, &shape));
    for (int output = 0; output < 3; output++, shape.rank--)
        FX_TRY(fx_set_output(call, output, &shape));
    return FX_OK;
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

const fx_op fx_op_lu = {"lu", 0, sizeof(bool), 0, lu_shape, lu_run, .gradient = fx_lu_gradient};

fx_value **op_lu(fx_builder *b, fx_value *x, bool must_be_invertible) {
    expect_double(b, x);
    return fx_emit_many(b, &fx_op_lu, &must_be_invertible, 3, (fx_dtype[]){x->dtype, FX_INT64, x->dtype}, FX_VALUES(x));
}

static fx_status solve_shape(fx_call *call) {
    fx_shape matrix;
    FX_TRY(square_input(call, &matrix));
    FX_TRY(fx_require_min_rank(call, 1, 2, "the right-hand side"));
    const fx_shape *sides = fx_input_shape(call, 1);
    fx_shape shape = *sides;
    fx_dim size = matrix.dims[matrix.rank - 1];
    matrix.rank -= 2;
    shape.rank -= 2;
    if (!fx_merge_size(call, &size, sides->dims[shape.rank]) || !fx_broadcast_shapes(call, &shape, &matrix))
        return fx_reject("cannot solve a matrix of %s for a right-hand side of %s", FX_SHAPE(fx_input_shape(call, 0)),
                         FX_SHAPE(sides));
    fx_shape_append(&shape, size);
    fx_shape_append(&shape, sides->dims[sides->rank - 1]);
    return fx_set_output(call, 0, &shape);
}

static void substitute(batch *job, int64_t index, void *sides) {
    fx_triangle triangle = *(const fx_triangle *)job->call->attributes;
    job->loops->substitute(matrix_for(job, job->call->inputs[0], index), job->rows, sides, job->columns,
                           triangle != FX_UPPER_TRIANGLE, triangle == FX_UNIT_LOWER_TRIANGLE);
}

static fx_status solve_run(fx_call *call) {
    return run_batch(call, substitute);
}

const fx_op fx_op_triangular_solve = {"triangular_solve", 0,         sizeof(fx_triangle),          0,
                                      solve_shape,        solve_run, .gradient = fx_solve_gradient};

fx_value *op_triangular_solve(fx_builder *b, fx_value *matrix, fx_triangle triangle, fx_value *sides) {
    expect_double(b, matrix);
    fx_expect_dtype(b, sides, matrix->dtype);
    return fx_emit(b, &fx_op_triangular_solve, &triangle, matrix->dtype, FX_VALUES(matrix, sides));
}
