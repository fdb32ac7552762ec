/* The ops that passes make of gathers. */
#include "ops/reduce/primitives.h"

static fx_status fewest_rows_shape(fx_call *call) {
    fx_shape rows = *fx_input_shape(call, 0);
    const fx_shape *indices = fx_input_shape(call, 1);
    rows.dims[0] = call->node ? FX_DIM_NONE : fx_min(rows.dims[0], indices->dims[0]);
    FX_TRY(fx_set_output(call, 0, &rows));
    return fx_set_output(call, 1, indices);
}

const fx_op fx_op_fewest_rows = {.name = "fewest_rows", .shape = fewest_rows_shape};

fx_dim fx_stream_source_rows(const fx_call *call, const struct fx_stream_source *source) {
    const fx_shape *shape = fx_input_shape(call, source->indices ? source->indices : source->rows);
    return source->indices || shape->rank == 2 ? shape->dims[0] : 1;
}

/* Only a pass makes this op, so the rule runs on real tensors alone. */
static fx_status stream_shape(fx_call *call) {
    const fx_stream_attributes *attributes = call->attributes;
    fx_dim rows = 1, segments = fx_input_element(call, FX_STREAM_COUNT, 0);
    for (int i = 0; i < attributes->expression->input_count; i++) {
        fx_dim own = fx_stream_source_rows(call, &attributes->sources[i]);
        const fx_shape *shape = fx_input_shape(call, attributes->sources[i].rows);
        fx_dim width = shape->rank ? shape->dims[shape->rank - 1] : 1;
        if ((own != rows && own != 1 && rows != 1) || (width != 1 && width != attributes->width))
            return fx_reject("cannot broadcast %s rows with %s", FX_DIM(rows), FX_DIM(own));
        rows = fx_dim_broadcast(rows, own);
    }
    if (rows != call->inputs[FX_STREAM_IDS]->count)
        return fx_reject("segment_ids has the shape %s, but the data's shape [%s, %s] does not start with that",
                         FX_SHAPE(fx_input_shape(call, FX_STREAM_IDS)), FX_DIM(rows), FX_DIM(attributes->width));
    if (segments < 0)
        return fx_reject("num_segments is %s, and must not be negative", FX_DIM(segments));
    for (int i = 0; i < call->output_count; i++)
        FX_TRY(fx_set_output(call, i, &(fx_shape){2, {segments, attributes->width}}));
    return FX_OK;
}

const fx_op fx_op_stream = {.name = "stream", .attribute_size = sizeof(fx_stream_attributes), .shape = stream_shape};
