#include "cpu/ops/pack.h"

#include "base/poison.h"
#include "base/threads.h"
#include "cpu/kernel/copy.h"

const fx_op fx_op_pack_matrices = {.name = "pack_matrices",
                                   .attribute_size = sizeof(fx_matrices),
                                   .shape = fx_shape_as_input,
                                   .never_fails = fx_for_any_node};
const fx_op fx_op_pack_filter = {
    .name = "pack_filter", .attribute_size = sizeof(bool), .shape = fx_shape_as_input, .never_fails = fx_for_any_node};
const fx_op fx_op_filter_points = {.name = "filter_points", .shape = fx_shape_as_input, .never_fails = fx_for_any_node};

static fx_status allocate_packed(fx_call *call, size_t bytes) {
    fx_tensor *out = call->outputs[0];
    if (!(out->buffer = fx_buffer_new(&call->runtime->pool, bytes)))
        return fx_out_of_memory();
    out->data = out->buffer->data;
    return FX_OK;
}

static fx_status pack_matrices(fx_call *call) {
    const fx_tensor *plain = call->inputs[0];
    const size_t bytes = fx_packed_bytes(call->attributes, plain->dtype);
    if (fx_owns_input(call, 0) && plain->data == plain->buffer->data && bytes <= plain->buffer->capacity) {
        fx_unpoison(plain->data, bytes);
        if (fx_pack_in_place(plain->data, call->attributes, plain->dtype))
            return fx_run_view(call);
    }
    FX_TRY(allocate_packed(call, bytes));
    fx_pack_matrices(call->outputs[0]->data, plain->data, call->attributes, plain->dtype, call->runtime->threads);
    return FX_OK;
}

static fx_status unpack_matrices(fx_call *call) {
    const fx_tensor *packed = call->inputs[0];
    FX_TRY(fx_allocate_output(call, 0));
    fx_unpack_matrices(call->outputs[0]->data, packed->data, call->attributes, packed->dtype, call->runtime->threads);
    return FX_OK;
}

static fx_status pack_filter(fx_call *call) {
    const fx_filter filter = fx_filter_of(fx_input_shape(call, 0), *(const bool *)call->attributes);
    FX_TRY(allocate_packed(call, (size_t)fx_packed_filter_size(&filter) * sizeof(float)));
    fx_pack_filter(call->outputs[0]->data, call->inputs[0]->data, &filter);
    return FX_OK;
}

static fx_status unpack_filter(fx_call *call) {
    const fx_filter filter = fx_filter_of(fx_input_shape(call, 0), *(const bool *)call->attributes);
    FX_TRY(fx_allocate_output(call, 0));
    fx_unpack_filter(call->outputs[0]->data, call->inputs[0]->data, &filter);
    return FX_OK;
}

static fx_status filter_points(fx_call *call) {
    const fx_filter filter = fx_filter_of(fx_input_shape(call, 0), false);
    FX_TRY(allocate_packed(call, (size_t)fx_filter_points_size(&filter) * sizeof(float)));
    fx_filter_to_points(call->outputs[0]->data, call->inputs[0]->data, &filter);
    return FX_OK;
}

static fx_status gather_packed_shape(fx_call *call) {
    fx_shape shape = *fx_input_shape(call, 1);
    fx_shape_append(&shape, fx_input_shape(call, 0)->dims[1]);
    return fx_set_output(call, 0, &shape);
}

/* It goes by the name of what it stands for, which is what a profile shows. */
const fx_op fx_op_gather_packed = {.name = "gather", .shape = gather_packed_shape};

static void gather_rows(void *context, int64_t begin, int64_t end) {
    const fx_call *call = context;
    const fx_tensor *table = call->inputs[0];
    const fx_matrices columns = fx_matrices_of(&table->shape, true);
    for (int64_t i = begin; i < end; i++)
        fx_unpack_column((char *)call->outputs[0]->data + (size_t)(i * columns.k) * fx_element_size(table), table->data,
                         &columns, table->dtype, fx_tensor_integer(call->inputs[1], i));
}

static fx_status gather_packed(fx_call *call) {
    const fx_dim *sizes = fx_input_shape(call, 0)->dims;
    FX_TRY(fx_check_indices(call->inputs[1], "indices", 0, sizes[0]));
    /* Each element lies in a cache line of its own. */
    fx_parallel_ranges(call->runtime->threads, call->inputs[1]->count, sizes[1] * FX_ALIGNMENT, gather_rows, call);
    return FX_OK;
}

const fx_kernel fx_cpu_pack_kernels[] = {
    {.op = &fx_op_pack_matrices, .run = pack_matrices, .undo = unpack_matrices, .allocates = true},
    {.op = &fx_op_pack_filter, .run = pack_filter, .undo = unpack_filter, .allocates = true},
    {.op = &fx_op_filter_points, .run = filter_points, .allocates = true},
    {.op = &fx_op_gather_packed, .run = gather_packed},
    {0},
};
