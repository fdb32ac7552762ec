#include <inttypes.h>

#include "cpu/kernel/copy.h"
#include "cpu/ops/indexing.h"
#include "ops/index/primitives.h"

static fx_status gather_prepare(fx_call *call) {
    const fx_gather_attributes *plan = call->plan;
    const int axis = (int)plan->axis, batch = (int)plan->batch_axes;
    const fx_shape *data = fx_input_shape(call, 0), *indices = fx_input_shape(call, 1);
    *(fx_gather *)call->state = (fx_gather){.index_dtype = call->inputs[1]->dtype,
                                            .batches = fx_shape_product(data, 0, batch),
                                            .outer = fx_shape_product(data, batch, axis),
                                            .rows = data->dims[axis],
                                            .picks = fx_shape_product(indices, batch, indices->rank),
                                            .row_bytes = (size_t)fx_shape_product(data, axis + 1, data->rank) *
                                                         fx_element_size(call->inputs[0])};
    return FX_OK;
}

static fx_status gather_run(fx_call *call) {
    fx_gather *gather = call->state;
    if (!call->outputs[0]->count)
        return FX_OK;
    FX_TRY(fx_check_indices(call->inputs[1], "indices", 0, gather->rows));
    gather->out = call->outputs[0]->data;
    gather->data = call->inputs[0]->data;
    gather->indices = call->inputs[1]->data;
    fx_gather_run(gather, call->runtime->threads);
    return FX_OK;
}

/* Returns whether all positions are inside. It goes axis by axis, with no branch on the data. */
static inline bool number_rows(int64_t *rows, int64_t count, const void *indices, fx_dtype dtype, int64_t depth,
                               const fx_dim *sizes) {
    int64_t any = 0;
    memset(rows, 0, (size_t)count * sizeof *rows);
    for (int axis = 0; axis < depth; axis++) {
        const uint64_t size = (uint64_t)sizes[axis];
        for (int64_t pick = 0; pick < count; pick++) {
            uint64_t index = (uint64_t)fx_integer_at(indices, dtype, pick * depth + axis);
            int64_t outside = -(int64_t)(index >= size) | -(int64_t)(rows[pick] < 0);
            rows[pick] = (int64_t)((uint64_t)rows[pick] * size + index) | outside;
            any |= outside;
        }
    }
    return !any;
}

fx_status fx_rows_at(fx_call *call, bool lenient, fx_tensor *rows) {
    const fx_tensor *indices = call->inputs[1];
    const fx_shape *data = fx_input_shape(call, 0);
    fx_shape shape = indices->shape;
    const int64_t depth = shape.dims[--shape.rank];
    FX_TRY(fx_tensor_create(rows, FX_INT64, &shape, &call->runtime->pool));
    bool inside = indices->dtype == FX_INT32
                      ? number_rows(rows->data, rows->count, indices->data, FX_INT32, depth, data->dims)
                      : number_rows(rows->data, rows->count, indices->data, FX_INT64, depth, data->dims);
    for (int64_t i = 0; !inside && !lenient && i < indices->count; i++) {
        const int64_t index = fx_tensor_integer(indices, i);
        if (index < 0 || index >= data->dims[i % depth])
            return fx_reject("indices%s = %" PRId64 " is out of range for axis %d of %s",
                             FX_POSITION(&indices->shape, i), index, (int)(i % depth), FX_SHAPE(data));
    }
    return FX_OK;
}

static void copy_rows(fx_call *call, const fx_tensor *rows) {
    const fx_tensor *out = call->outputs[0];
    const char *data = call->inputs[0]->data;
    const size_t bytes = fx_tensor_bytes(out) / (size_t)rows->count;
    if (!*(const bool *)call->attributes) {
        fx_gather_run(&(fx_gather){out->data, data, rows->data, FX_INT64, 1, 1, 0, rows->count, bytes},
                      call->runtime->threads);
        return;
    }
    for (size_t pick = 0; pick < (size_t)rows->count; pick++) {
        int64_t row = ((const int64_t *)rows->data)[pick];
        if (row < 0)
            memset((char *)out->data + pick * bytes, 0, bytes);
        else
            fx_copy_bytes((char *)out->data + pick * bytes, data + (size_t)row * bytes, bytes);
    }
}

static fx_status gather_nd_run(fx_call *call) {
    if (!call->outputs[0]->count)
        return FX_OK;
    fx_tensor rows = {0};
    fx_status status = fx_rows_at(call, *(const bool *)call->attributes, &rows);
    if (!status)
        copy_rows(call, &rows);
    fx_tensor_release(&rows, &call->runtime->pool);
    return status;
}

const fx_kernel fx_cpu_gather_kernels[] = {
    {&fx_op_gather, gather_run, .prepare = gather_prepare, .state_size = sizeof(fx_gather)},
    {&fx_op_gather_nd, gather_nd_run},
    {0}};
