#include "graph/infer.h"
#include "kernel/copy.h"
#include "ops/index.h"
#include "ops/map.h"

static fx_status unique_shape(fx_call *call) {
    FX_TRY(fx_require_min_rank(call, 0, 1, "the input"));
    fx_shape shape = *fx_input_shape(call, 0), slices = {1, {shape.dims[0]}};
    shape.dims[0] = fx_data_size(call, 0, 0, "unique", fx_dim_min(shape.dims[0], 1), shape.dims[0]);
    FX_TRY(fx_set_output(call, 0, &shape));
    FX_TRY(fx_set_output(call, 1, &slices));
    return fx_set_output(call, 2, &(fx_shape){1, {shape.dims[0]}});
}

/* Equal floats hash alike, which takes care only for the two zeros. */
static uint64_t hash_slice(const fx_tensor *x, int64_t first, int64_t width) {
    uint64_t hash = 0;
    for (int64_t i = first; i < first + width; i++) {
        uint64_t word;
        if (x->dtype == FX_STRING) {
            word = fx_hash(((const fx_string *)x->data)[i].data, ((const fx_string *)x->data)[i].size);
        } else if (fx_is_float(x->dtype)) {
            double value = (x->dtype == FX_FLOAT32 ? ((const float *)x->data)[i] : ((const double *)x->data)[i]) + 0.0;
            word = fx_hash(&value, sizeof value);
        } else {
            word = (uint64_t)fx_integer_at(x->data, x->dtype == FX_UINT64 ? FX_INT64 : x->dtype, i);
        }
        hash = (hash + word) * UINT64_C(0x9e3779b97f4a7c15);
    }
    return hash;
}

static bool same_slice(fx_loop equal, const char *a, const char *b, size_t size, int64_t width) {
    uint8_t same = 1;
    for (size_t i = 0; same && i < (size_t)width; i++)
        equal(&same, a + i * size, b + i * size, NULL, 1);
    return same;
}

static fx_status unique_outputs(fx_call *call, const int64_t *firsts, int64_t distinct) {
    const fx_tensor *x = call->inputs[0], *which = call->outputs[1], *counts = call->outputs[2];
    fx_shape shape = x->shape;
    shape.dims[0] = distinct;
    FX_TRY(fx_create_output(call, 0, &shape));
    FX_TRY(fx_create_output(call, 2, &(fx_shape){1, {distinct}}));
    size_t bytes = (size_t)fx_shape_product(&shape, 1, shape.rank) * fx_element_size(x);
    fx_gather_run(
        &(fx_gather){call->outputs[0]->data, x->data, firsts, FX_INT64, 1, 1, x->shape.dims[0], distinct, bytes},
        call->runtime->threads);
    memset(counts->data, 0, fx_tensor_bytes(counts));
    for (int64_t i = 0; i < which->count; i++) {
        int64_t id = fx_tensor_integer(which, i);
        fx_set_integer(counts->data, counts->dtype, id, fx_tensor_integer(counts, id) + 1);
    }
    return FX_OK;
}

static fx_status unique_run(fx_call *call) {
    const fx_tensor *x = call->inputs[0], *which = call->outputs[1];
    const int64_t slices = x->shape.dims[0], width = fx_shape_product(&x->shape, 1, x->shape.rank);
    const size_t size = fx_element_size(x), bytes = (size_t)width * size;
    FX_TRY(fx_create_output(call, 1, &(fx_shape){1, {slices}}));
    /* An open table at most half full, whose entries are one more than an index into `firsts`. */
    int bits = 64 - __builtin_clzll((uint64_t)(2 * slices + 1));
    size_t capacity = (size_t)1 << bits;
    fx_buffer *scratch = fx_buffer_new(&call->runtime->pool, (capacity + (size_t)slices) * sizeof(int64_t));
    if (!scratch)
        return fx_out_of_memory();
    int64_t *table = memset(scratch->data, 0, capacity * sizeof(int64_t)), *firsts = table + capacity, distinct = 0;
    fx_loop equal = fx_chosen_kernels()->loop(FX_EQUAL, x->dtype);
    for (int64_t i = 0; i < slices; i++) {
        const char *slice = (const char *)x->data + (size_t)i * bytes;
        bool comparable = !fx_is_float(x->dtype) || same_slice(equal, slice, slice, size, width); /* no NaN */
        size_t at = hash_slice(x, i * width, width) >> (64 - bits);
        while (comparable && table[at] &&
               !same_slice(equal, slice, (const char *)x->data + (size_t)firsts[table[at] - 1] * bytes, size, width))
            at = (at + 1) & (capacity - 1);
        bool is_new = !comparable || !table[at];
        if (is_new)
            firsts[distinct++] = i;
        if (is_new && comparable)
            table[at] = distinct;
        fx_set_integer(which->data, which->dtype, i, (is_new ? distinct : table[at]) - 1);
    }
    fx_status status = unique_outputs(call, firsts, distinct);
    fx_buffer_release(scratch, &call->runtime->pool);
    return status;
}

static fx_dim unique_measure(fx_builder *b, fx_value *output, fx_aspect measure) {
    fx_value *input = output->node->inputs[0];
    if (output->index == 0)
        return measure <= FX_ASPECT_MAX ? fx_measure(b, input, measure) : FX_DIM_NONE;
    if (input->shape.rank < 1)
        return FX_DIM_NONE;
    if (output->index == 2)
        return measure == FX_ASPECT_SUM ? input->shape.dims[0] : FX_DIM_NONE;
    if (measure > FX_ASPECT_MAX || !fx_assume_not_empty(b, output))
        return FX_DIM_NONE;
    return measure == FX_ASPECT_MIN ? 0 : fx_dim_sub(output->node->outputs[0]->shape.dims[0], 1);
}

static const fx_op unique = {"unique", FX_DATA_SIZED, 0, 0, unique_shape, unique_run, .measure = unique_measure};

fx_value **op_unique(fx_builder *b, fx_value *x, fx_dtype index_dtype) {
    if (fx_is_complex(x->dtype) || !fx_chosen_kernels()->loop(FX_EQUAL, fx_compute_dtype(x->dtype)) ||
        !fx_is_index(index_dtype))
        fx_refuse_dtype(b, fx_is_index(index_dtype) ? x->dtype : index_dtype);
    fx_value *wide = op_widen(b, x);
    fx_value **outputs =
        fx_emit_many(b, &unique, NULL, 3, (fx_dtype[]){wide->dtype, index_dtype, index_dtype}, FX_VALUES(wide));
    outputs = fx_arena_copy(b->arena, outputs, 3 * sizeof(fx_value *));
    outputs[0] = op_cast(b, outputs[0], x->dtype);
    return outputs;
}
