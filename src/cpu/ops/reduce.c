/* Reductions along axes, and softmax. */
#include "cpu/kernel/reduce.h"

#include "base/threads.h"
#include "cpu/kernel/copy.h"
#include "graph/backend.h"
#include "ops/reduce/primitives.h"

/* Each run of neighbouring reduced axes takes one pass, the last run first. */
static fx_status reduce_run(fx_call *call) {
    const fx_reduce_attributes *attributes = call->attributes;
    const fx_tensor *input = call->inputs[0];
    fx_tensor *output = call->outputs[0];
    fx_pool *pool = &call->runtime->pool;
    const uint32_t mask = *(const uint32_t *)call->plan;
    fx_reduce job = {fx_chosen_kernels()->reducer(attributes->reduction, input->dtype),
                     fx_element_size(input),
                     NULL,
                     input->data,
                     input->count,
                     1,
                     1};
    if (!input->count) {
        double identity[2];
        fx_reduction_identity(attributes->reduction, input->dtype, identity);
        fx_fill(output->data, identity, job.size, output->count);
    } else if (input->count == output->count) {
        fx_copy_bytes(output->data, input->data, fx_tensor_bytes(input));
    }
    fx_buffer *held = NULL;
    fx_status status = FX_OK;
    for (int axis = input->shape.rank - 1; !status && job.outer * job.inner > output->count; job.in = job.out) {
        for (; !(mask >> axis & 1) || input->shape.dims[axis] == 1; axis--)
            job.inner *= input->shape.dims[axis];
        for (job.length = 1; axis >= 0 && ((mask >> axis & 1) || input->shape.dims[axis] == 1); axis--)
            job.length *= input->shape.dims[axis];
        job.outer = fx_shape_product(&input->shape, 0, axis + 1);
        bool last = job.outer * job.inner == output->count;
        fx_buffer *partial = last ? NULL : fx_buffer_new(pool, (size_t)(job.outer * job.inner) * job.size);
        job.out = partial ? partial->data : output->data;
        status = last || partial ? fx_reduce_run(job, call->runtime->threads, pool) : fx_out_of_memory();
        fx_buffer_release(held, pool);
        held = partial;
    }
    fx_buffer_release(held, pool);
    if (!status)
        fx_settle_booleans(output); /* each is the least or greatest of some bytes */
    return status;
}

static void softmax_rows(void *context, int64_t begin, int64_t end) {
    const fx_call *call = context;
    const fx_softmax_attributes *attributes = call->attributes;
    const fx_tensor *input = call->inputs[0];
    int64_t length = input->shape.dims[input->shape.rank - 1];
    size_t offset = (size_t)(begin * length) * fx_element_size(input);
    fx_chosen_kernels()->softmax(input->dtype)((char *)call->outputs[0]->data + offset,
                                               (const char *)input->data + offset, end - begin, length,
                                               attributes->logarithm);
}

static fx_status softmax_run(fx_call *call) {
    const fx_tensor *input = call->inputs[0];
    int64_t length = input->shape.dims[input->shape.rank - 1];
    if (input->count)
        fx_parallel_ranges(call->runtime->threads, input->count / length, 24 * length + 256, softmax_rows, call);
    return FX_OK;
}

const fx_kernel fx_cpu_reduce_kernels[] = {
    {&fx_op_reduce, reduce_run, .any_true_byte = true}, {&fx_op_softmax, softmax_run}, {0}};
