#include "ops/strings/string_run.h"

#include <inttypes.h>

fx_status fx_write_strings(fx_call *call, int output, fx_string_writer write, void *context) {
    const int64_t count = call->outputs[output]->count;
    fx_string *strings = fx_strings_of(call->outputs[output]);
    fx_spool all = {0};
    fx_status status = FX_OK;
    for (int64_t i = 0; i < count && !status && !all.failed; i++) {
        size_t start = all.size;
        status = fx_must_stop_at(i, 0) ? fx_watch_poll() : write(call, i, &all, context);
        strings[i].size = all.size - start;
    }
    char *kept = status || all.failed ? NULL : fx_arena_try(&call->runtime->strings, all.size);
    if (kept && all.size)
        memcpy(kept, all.data, all.size);
    fx_spool_free(&all);
    if (!kept)
        return status ? status : fx_out_of_memory();
    for (int64_t i = 0; i < count; kept += strings[i++].size)
        strings[i].data = kept;
    return FX_OK;
}

fx_status fx_keep_strings(fx_call *call, fx_string *strings, int64_t count) {
    size_t total = 0;
    for (int64_t i = 0; i < count; i++)
        if (__builtin_add_overflow(total, strings[i].size, &total))
            return fx_out_of_memory();
    char *kept = fx_arena_try(&call->runtime->strings, total);
    if (!kept)
        return fx_out_of_memory();
    for (int64_t i = 0; i < count; kept += strings[i++].size)
        strings[i].data = strings[i].size ? memcpy(kept, strings[i].data, strings[i].size) : kept;
    return FX_OK;
}

fx_status fx_output_spool(fx_call *call, int output, fx_spool *elements) {
    fx_shape shape = {1, {(int64_t)(elements->size / fx_element_size(call->outputs[output]))}};
    fx_status status = elements->failed ? fx_out_of_memory() : fx_create_output(call, output, &shape);
    if (!status && elements->size)
        memcpy(call->outputs[output]->data, elements->data, elements->size);
    fx_spool_free(elements);
    return status;
}

int64_t fx_broadcast_index(const fx_tensor *input, const fx_tensor *output, int64_t index) {
    if (input->count == output->count || input->count == 1)
        return input->count == 1 ? 0 : index;
    int64_t found = 0, stride = 1;
    for (int back = 1; back <= input->shape.rank; back++) {
        int64_t own = input->shape.dims[input->shape.rank - back], size = output->shape.dims[output->shape.rank - back];
        found += own == 1 ? 0 : index % size * stride;
        stride *= own;
        index /= size;
    }
    return found;
}

fx_dim fx_measure_of_rows(fx_builder *b, fx_value *output, fx_aspect measure) {
    const fx_shape *values = &output->node->outputs[0]->shape;
    return output->index == 1 && measure == FX_ASPECT_SUM && values->rank > 0 ? values->dims[0] : FX_DIM_NONE;
}

fx_status fx_set_row_outputs(fx_call *call, fx_dim rows, const char *measure) {
    FX_TRY(fx_set_output(call, 0, &(fx_shape){1, {fx_data_size(call, 0, 0, measure, 0, FX_DIM_NONE)}}));
    return fx_set_output(call, 1, &(fx_shape){1, {rows}});
}

fx_value *fx_emit_on_strings(fx_builder *b, const fx_op *op, const void *attributes, fx_dtype dtype, int count,
                             fx_value *const *inputs) {
    for (int i = 0; i < count; i++)
        fx_expect_dtype(b, inputs[i], FX_STRING);
    return fx_emit(b, op, attributes, dtype, count, inputs);
}

fx_rows fx_emit_rows(fx_builder *b, const fx_op *op, const void *attributes, fx_dtype dtype, int count,
                     fx_value *const *inputs) {
    fx_value **outputs = fx_emit_many(b, op, attributes, 2, (fx_dtype[]){dtype, FX_INT64}, count, inputs);
    return (fx_rows){outputs[0], outputs[1]};
}

fx_status fx_check_lengths(const fx_tensor *lengths, int64_t count) {
    int64_t left = count;
    for (int64_t row = 0; row < lengths->count; row++) {
        int64_t length = ((const int64_t *)lengths->data)[row];
        if (length < 0 || length > left)
            return fx_reject("row %" PRId64 " has a length of %" PRId64 ", with %" PRId64 " values left", row, length,
                             left);
        left -= length;
    }
    return left ? fx_reject("the rows hold %" PRId64 " of %" PRId64 " values", count - left, count) : FX_OK;
}
