/* Where random bits come from. */
#include "ops/random.h"

#include <stdatomic.h>

#include "base/lock.h"
#include "cpu/kernel/random.h"
#include "ops/layout.h"
#include "ops/map.h"
#include "ops/shape.h"

static fx_status bits_shape(fx_call *call) {
    const fx_shape *key = fx_input_shape(call, 0), *counter = fx_input_shape(call, 1);
    FX_TRY(fx_require_rank(call, 0, 1, "the key"));
    FX_TRY(fx_require_rank(call, 1, 1, "the counter"));
    FX_TRY(fx_require_rank(call, 2, 1, "the shape"));
    if (!fx_require_equal(call, key->dims[0], 1) || !fx_require_at_least(call, counter->dims[0], 2))
        return fx_reject("the key and counter are %s and %s, and should be [1] and [2]", FX_SHAPE(key),
                         FX_SHAPE(counter));
    fx_shape shape = {0};
    FX_TRY(fx_append_input(call, 2, &shape));
    for (int axis = 0; axis < shape.rank && axis < FX_MAX_RANK; axis++)
        if (!fx_require_at_least(call, shape.dims[axis], 0))
            return fx_reject("the size %s is negative", FX_DIM(shape.dims[axis]));
    return fx_set_output(call, 0, &shape);
}

static fx_status bits_run(fx_call *call) {
    const fx_tensor *out = call->outputs[0];
    fx_philox(out->data, fx_tensor_bytes(out), *(const uint64_t *)call->inputs[0]->data, call->inputs[1]->data,
              call->runtime->threads);
    return FX_OK;
}

const fx_op fx_op_random_bits = {"random_bits", FX_STATEFUL, 0, 0, bits_shape, bits_run};

fx_value *op_random_bits(fx_builder *b, fx_random source, fx_value *shape, fx_dtype dtype) {
    fx_expect_dtype(b, source.key, FX_UINT64);
    fx_expect_dtype(b, source.counter, FX_UINT64);
    fx_expect_index(b, shape);
    if (!fx_is_integer(dtype) || fx_dtype_sizes[dtype] < 4)
        fx_refuse_dtype(b, dtype);
    return fx_emit(b, &fx_op_random_bits, NULL, dtype, FX_VALUES(source.key, source.counter, shape));
}

static fx_value *key_of(fx_builder *b, uint64_t key) {
    return fx_constant_data(b, FX_UINT64, &(fx_shape){1, {1}}, &key);
}

/* The seed is a counter under TensorFlow's fixed key. Its block gives the key, and the high half of the counter. */
fx_random op_seed_random(fx_builder *b, fx_value *seed) {
    if (!fx_is_integer(seed->dtype))
        fx_refuse_dtype(b, seed->dtype);
    const fx_shape pair = {1, {2}};
    fx_random plain = {key_of(b, UINT64_C(0x02461E293EC8F720)), op_cast(b, op_ensure_shape(b, seed, &pair), FX_UINT64)};
    fx_value *block = op_random_bits(b, plain, fx_integers(b, 1, pair.dims), FX_UINT64);
    return (fx_random){op_slice_axis(b, block, 0, NULL, fx_integer(b, 1)),
                       op_mul(b, block, fx_constant_data(b, FX_UINT64, &pair, (uint64_t[]){0, 1}))};
}

static fx_status advance_shape(fx_call *call) {
    FX_TRY(fx_require_rank(call, 0, 0, "the number of samples"));
    return fx_set_output(call, 0, &(fx_shape){1, {2}});
}

static fx_status advance_run(fx_call *call) {
    fx_stream *stream = *(fx_stream *const *)call->attributes;
    uint64_t *counter = call->outputs[0]->data, samples = *(const uint64_t *)call->inputs[0]->data;
    counter[0] = atomic_fetch_add(&stream->low_counter, samples * FX_BLOCKS_PER_SAMPLE);
    counter[1] = stream->high_counter;
    return FX_OK;
}

const fx_op fx_op_advance_stream = {"advance_stream", FX_STATEFUL, sizeof(fx_stream *), 0, advance_shape, advance_run};

fx_random op_advance_stream(fx_builder *b, fx_stream *stream, fx_value *samples) {
    fx_expect_dtype(b, samples, FX_INT64);
    return (fx_random){key_of(b, stream->key),
                       fx_emit(b, &fx_op_advance_stream, &stream, FX_UINT64, FX_VALUES(samples))};
}

enum { GENERATOR_WORDS = 3 };

static fx_status generator_shape(fx_call *call) {
    FX_TRY(fx_require_rank(call, 0, 0, "the number of samples"));
    return fx_set_output(call, 0, &(fx_shape){1, {GENERATOR_WORDS}});
}

/* The caller holds the mutex. */
static fx_status step_generator(fx_call *call, fx_variable *state) {
    if (!state->value.data || state->value.shape.rank != 1 || state->value.count < GENERATOR_WORDS)
        return fx_reject("the variable '%s' does not hold a vector of at least %d elements", state->name,
                         GENERATOR_WORDS);
    memcpy(call->outputs[0]->data, state->value.data, fx_tensor_bytes(call->outputs[0]));
    fx_tensor next;
    FX_TRY(fx_tensor_copy(&next, &state->value, &call->runtime->pool));
    uint64_t *counter = next.data, blocks = *(const uint64_t *)call->inputs[0]->data * FX_BLOCKS_PER_SAMPLE;
    counter[0] += blocks;
    counter[1] += counter[0] < blocks;
    fx_status status = fx_variable_store(state, &next, &call->runtime->pool);
    fx_tensor_release(&next, &call->runtime->pool);
    return status;
}

static fx_status generator_run(fx_call *call) {
    fx_variable *state = *(fx_variable *const *)call->attributes;
    fx_lock(&state->mutex);
    fx_status status = step_generator(call, state);
    fx_unlock(&state->mutex);
    return status;
}

const fx_op fx_op_advance_generator = {"advance_generator", FX_EFFECT,    sizeof(fx_variable *), 0,
                                       generator_shape,     generator_run};

fx_value *op_advance_generator(fx_builder *b, fx_variable *state, fx_value *samples) {
    if (state->dtype != FX_INT64)
        fx_refuse_dtype(b, state->dtype);
    fx_expect_dtype(b, samples, FX_INT64);
    return fx_emit(b, &fx_op_advance_generator, &state, FX_INT64, FX_VALUES(samples));
}
