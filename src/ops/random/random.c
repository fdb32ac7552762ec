/* Where random bits come from. */
#include "ops/layout.h"
#include "ops/map.h"
#include "ops/random/primitives.h"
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

const fx_op fx_op_random_bits = {.name = "random_bits", .flags = FX_STATEFUL, .shape = bits_shape};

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

const fx_op fx_op_advance_stream = {
    .name = "advance_stream", .flags = FX_STATEFUL, .attribute_size = sizeof(fx_stream *), .shape = advance_shape};

fx_random op_advance_stream(fx_builder *b, fx_stream *stream, fx_value *samples) {
    fx_expect_dtype(b, samples, FX_INT64);
    return (fx_random){key_of(b, stream->key),
                       fx_emit(b, &fx_op_advance_stream, &stream, FX_UINT64, FX_VALUES(samples))};
}

static fx_status generator_shape(fx_call *call) {
    FX_TRY(fx_require_rank(call, 0, 0, "the number of samples"));
    return fx_set_output(call, 0, &(fx_shape){1, {FX_GENERATOR_WORDS}});
}

const fx_op fx_op_advance_generator = {
    .name = "advance_generator", .flags = FX_EFFECT, .attribute_size = sizeof(fx_variable *), .shape = generator_shape};

fx_value *op_advance_generator(fx_builder *b, fx_variable *state, fx_value *samples) {
    if (state->dtype != FX_INT64)
        fx_refuse_dtype(b, state->dtype);
    fx_expect_dtype(b, samples, FX_INT64);
    return fx_emit(b, &fx_op_advance_generator, &state, FX_INT64, FX_VALUES(samples));
}
