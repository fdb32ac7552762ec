#include "ops/reduce/stream.h"

#include "cpu/kernel/copy.h"
#include "ops/index.h"

static fx_status fewest_rows_shape(fx_call *call) {
    fx_shape rows = *fx_input_shape(call, 0);
    const fx_shape *indices = fx_input_shape(call, 1);
    rows.dims[0] = call->node ? FX_DIM_NONE : fx_min(rows.dims[0], indices->dims[0]);
    FX_TRY(fx_set_output(call, 0, &rows));
    return fx_set_output(call, 1, indices);
}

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

static const fx_op fewest_rows = {"fewest_rows", FX_ALLOCATES, 0, 0, fewest_rows_shape, fewest_rows_run};

fx_value **op_fewest_rows(fx_builder *b, fx_value *rows, fx_value *indices) {
    return fx_emit_many(b, &fewest_rows, NULL, 2, (fx_dtype[]){rows->dtype, indices->dtype}, FX_VALUES(rows, indices));
}

enum { IDS, COUNT };

/* How many rows a source gives, of which one is broadcast. */
static fx_dim rows_of(const fx_call *call, const struct fx_stream_source *source) {
    const fx_shape *shape = fx_input_shape(call, source->indices ? source->indices : source->rows);
    return source->indices || shape->rank == 2 ? shape->dims[0] : 1;
}

/* Only a pass makes this op, so the rule runs on real tensors alone. */
static fx_status stream_shape(fx_call *call) {
    const fx_stream_attributes *attributes = call->attributes;
    fx_dim rows = 1, segments = fx_input_element(call, COUNT, 0);
    for (int i = 0; i < attributes->program->input_count; i++) {
        fx_dim own = rows_of(call, &attributes->sources[i]);
        const fx_shape *shape = fx_input_shape(call, attributes->sources[i].rows);
        fx_dim width = shape->rank ? shape->dims[shape->rank - 1] : 1;
        if ((own != rows && own != 1 && rows != 1) || (width != 1 && width != attributes->width))
            return fx_reject("cannot broadcast %s rows with %s", FX_DIM(rows), FX_DIM(own));
        rows = fx_dim_broadcast(rows, own);
    }
    if (rows != call->inputs[IDS]->count)
        return fx_reject("segment_ids has the shape %s, but the data's shape [%s, %s] does not start with that",
                         FX_SHAPE(fx_input_shape(call, IDS)), FX_DIM(rows), FX_DIM(attributes->width));
    if (segments < 0)
        return fx_reject("num_segments is %s, and must not be negative", FX_DIM(segments));
    for (int i = 0; i < call->output_count; i++)
        FX_TRY(fx_set_output(call, i, &(fx_shape){2, {segments, attributes->width}}));
    return FX_OK;
}

static fx_status stream_run(fx_call *call) {
    const fx_stream_attributes *attributes = call->attributes;
    const fx_tensor *ids = call->inputs[IDS];
    fx_stream job = {attributes->program,
                     ids->data,
                     ids->dtype,
                     ids->count,
                     call->outputs[0]->shape.dims[0],
                     attributes->width,
                     .sink_count = call->output_count};
    for (int i = 0; i < attributes->program->input_count; i++) {
        const struct fx_stream_source *source = &attributes->sources[i];
        const fx_tensor *rows = call->inputs[source->rows],
                        *indices = source->indices ? call->inputs[source->indices] : NULL;
        fx_status status = indices ? fx_check_indices(indices, "indices", 0, rows->shape.dims[0]) : FX_OK;
        if (status) {
            call->blame = source->blame;
            return status;
        }
        job.sources[i] =
            (fx_stream_rows){rows->data, indices ? indices->data : NULL, indices ? indices->dtype : FX_INT64,
                             rows->shape.rank ? rows->shape.dims[rows->shape.rank - 1] : 1, rows_of(call, source) == 1};
    }
    FX_TRY(
        fx_check_indices(ids, "segment_ids", attributes->sinks[0].reduction->all_rows ? 0 : INT64_MIN, job.segments));
    for (int i = 0; i < call->output_count; i++) {
        const struct fx_stream_sink *sink = &attributes->sinks[i];
        job.sinks[i] = (fx_stream_segments){call->outputs[i]->data, sink->reduction->reducer, sink->reduction->initial,
                                            sink->empty};
    }
    return call->outputs[0]->count ? fx_stream_run(&job, call->runtime->threads, &call->runtime->pool) : FX_OK;
}

const fx_op fx_op_stream = {"stream", 0, sizeof(fx_stream_attributes), 0, stream_shape, stream_run};
