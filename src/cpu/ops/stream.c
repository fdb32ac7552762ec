/* The ops that passes make of gathers. */
#include "cpu/kernel/stream.h"

#include "cpu/kernel/copy.h"
#include "graph/backend.h"

static fx_status fewest_rows_run(fx_call *call) {
    const fx_tensor *rows = call->inputs[0], *indices = call->inputs[1];
    if (rows->shape.dims[0] <= indices->count) {
        fx_tensor_view(call->outputs[0], rows, 0);
        fx_tensor_view(call->outputs[1], indices, 0);
        return FX_OK;
    }
    FX_TRY(fx_check_indices(indices, "indices", 0, rows->shape.dims[0]));
    FX_TRY(fx_allocate_output(call, 0));
    FX_TRY(fx_allocate_output(call, 1));
    fx_gather gather = {.out = call->outputs[0]->data,
                        .data = rows->data,
                        .indices = indices->data,
                        .index_dtype = indices->dtype,
                        .batches = 1,
                        .outer = 1,
                        .rows = rows->shape.dims[0],
                        .picks = indices->count,
                        .row_bytes = fx_tensor_bytes(rows) / (size_t)rows->shape.dims[0]};
    if (call->outputs[0]->count)
        fx_gather_run(&gather, call->runtime->threads);
    for (int64_t i = 0; i < indices->count; i++)
        fx_set_integer(call->outputs[1]->data, indices->dtype, i, i);
    return FX_OK;
}

typedef struct {
    fx_map_program program;
    fx_instruction code[FX_MAP_LENGTH];
} stream_state;

static fx_status stream_run(fx_call *call) {
    const fx_stream_attributes *attributes = call->attributes;
    const fx_tensor *ids = call->inputs[FX_STREAM_IDS];
    stream_state *state = call->state;
    fx_map_bind(&state->program, state->code, attributes->expression);
    fx_stream job = {&state->program,
                     ids->data,
                     ids->dtype,
                     ids->count,
                     call->outputs[0]->shape.dims[0],
                     attributes->width,
                     .sink_count = call->output_count};
    for (int i = 0; i < attributes->expression->input_count; i++) {
        const struct fx_stream_source *source = &attributes->sources[i];
        const fx_tensor *rows = call->inputs[source->rows],
                        *indices = source->indices ? call->inputs[source->indices] : NULL;
        fx_status status = indices ? fx_check_indices(indices, "indices", 0, rows->shape.dims[0]) : FX_OK;
        if (status) {
            call->blame = source->blame;
            return status;
        }
        job.sources[i] = (fx_stream_rows){
            rows->data, indices ? indices->data : NULL, indices ? indices->dtype : FX_INT64,
            rows->shape.rank ? rows->shape.dims[rows->shape.rank - 1] : 1, fx_stream_source_rows(call, source) == 1};
    }
    FX_TRY(
        fx_check_indices(ids, "segment_ids", attributes->sinks[0].reduction->all_rows ? 0 : INT64_MIN, job.segments));
    for (int i = 0; i < call->output_count; i++) {
        const struct fx_stream_sink *sink = &attributes->sinks[i];
        const fx_reducer *reducer = fx_chosen_kernels()->reducer(sink->reduction->reduction, call->outputs[i]->dtype);
        job.sinks[i] = (fx_stream_segments){call->outputs[i]->data, reducer, sink->reduction->initial,
                                            call->inputs[sink->fill]->data};
    }
    return call->outputs[0]->count ? fx_stream_run(&job, call->runtime->threads, &call->runtime->pool) : FX_OK;
}

const fx_kernel fx_cpu_stream_kernels[] = {{&fx_op_fewest_rows, fewest_rows_run, .allocates = true},
                                           {&fx_op_stream, stream_run, .state_size = sizeof(stream_state)},
                                           {0}};
