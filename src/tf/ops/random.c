/* Each random op is one of the distributions, with one of the sources of bits. */
#include "ops/random.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "ops/check.h"
#include "tf/ops/families.h"

#if __GLIBC__ == 2 && __GLIBC_MINOR__ < 25 /* as the wheel's is, which has only the system call */
#define getentropy(bytes, size) (syscall(SYS_getrandom, bytes, size, 0) != (size))
#endif

/* A row's variant: where its bits come from. */
enum {
    STREAM,    /* the node's own, seeded by its attributes */
    SEED,      /* a seed, after the first input */
    LAST_SEED, /* a seed, as the last input */
    KEY,       /* a key, a counter and an algorithm, after the first input */
    GENERATOR  /* a variable and an algorithm, before the other inputs */
};

enum { PHILOX = 1, ANY_ALGORITHM = 3 };

/* Counting only the inputs that are not the source's. */
static fx_value *operand(const fx_tf_node *n, int index) {
    static const int passed[] = {[SEED] = 1, [KEY] = 3, [GENERATOR] = 2};
    return n->in[index + (index || n->op->variant == GENERATOR ? passed[n->op->variant] : 0)];
}

static fx_value *shape_of(fx_builder *b, const fx_tf_node *n) {
    fx_expect_index(b, operand(n, 0));
    return op_ensure_rank(b, operand(n, 0), 1);
}

static fx_stream *stream_of(fx_builder *b, const fx_tf_node *n) {
    fx_table *streams = &n->lowering->session->streams;
    fx_stream *stream = fx_table_get(streams, &n->def, sizeof(void *));
    if (stream)
        return stream;
    uint64_t seeds[] = {(uint64_t)fx_tf_int(n, "seed"), (uint64_t)fx_tf_int(n, "seed2")};
    if (!seeds[0] && !seeds[1] && getentropy(seeds, sizeof seeds))
        fx_build_fail(b, FX_UNSUPPORTED, "it has no seed, and the system gives no random bytes");
    fx_arena *arena = n->lowering->session->arena;
    stream = fx_arena_copy(arena, &(fx_stream){seeds[0], seeds[1], 0}, sizeof *stream);
    fx_table_put(arena, streams, fx_arena_copy(arena, &n->def, sizeof(void *)), sizeof(void *), stream);
    return stream;
}

/* x, once the algorithm is checked. */
static fx_value *under_philox(fx_builder *b, fx_value *x, fx_value *algorithm) {
    fx_expect_index(b, algorithm);
    fx_value *philox = op_maximum(b, op_equal(b, algorithm, op_like(b, algorithm, PHILOX)),
                                  op_equal(b, algorithm, op_like(b, algorithm, ANY_ALGORITHM)));
    return op_checked(b, x, philox, "it needs the algorithm Philox, whose number is 1", algorithm);
}

/* The generator's state, which then moves past the samples. */
static fx_value *skip(fx_builder *b, const fx_tf_node *n, fx_value *samples) {
    samples = under_philox(b, op_int64(b, samples), n->in[1]);
    return op_advance_generator(b, fx_tf_changed_variable(n->lowering, n->in[0]), samples);
}

/* For a sample of this shape. */
static fx_random source_for(fx_builder *b, const fx_tf_node *n, fx_value *shape) {
    if (n->op->variant == SEED || n->op->variant == LAST_SEED)
        return op_seed_random(b, n->in[n->op->variant == SEED ? 1 : n->input_count - 1]);
    if (n->op->variant == KEY)
        return (fx_random){under_philox(b, n->in[1], n->in[3]), n->in[2]};
    fx_value *samples = op_reduce(b, FX_PRODUCT, op_int64(b, shape), (fx_axes){FX_EVERY_AXIS}, false);
    if (n->op->variant == STREAM)
        return op_advance_stream(b, stream_of(b, n), samples);
    fx_value *state = op_cast(b, skip(b, n, samples), FX_UINT64), *two = fx_integer(b, 2);
    return (fx_random){op_slice_axis(b, state, 0, two, NULL), op_slice_axis(b, state, 0, NULL, two)};
}

static fx_value *skip_only(fx_builder *b, fx_tf_node *n) {
    skip(b, n, operand(n, 0));
    return NULL;
}

static fx_value *read_and_skip(fx_builder *b, fx_tf_node *n) {
    return skip(b, n, operand(n, 0));
}

static fx_value *algorithm(fx_builder *b, fx_tf_node *n) {
    return fx_scalar(b, FX_INT32, PHILOX);
}

/* With a variant, the algorithm too. */
static fx_value *key_and_counter(fx_builder *b, fx_tf_node *n) {
    fx_random source = op_seed_random(b, n->in[0]);
    return fx_tf_give(n, n->op->variant ? 3 : 2, (fx_value *[]){source.key, source.counter, algorithm(b, n)});
}

static fx_value *bits(fx_builder *b, fx_tf_node *n) {
    fx_value *shape = shape_of(b, n);
    return op_random_bits(b, source_for(b, n, shape), shape, fx_tf_dtype(n, "dtype"));
}

static fx_value *uniform(fx_builder *b, fx_tf_node *n) {
    fx_value *shape = shape_of(b, n);
    return op_uniform(b, source_for(b, n, shape), shape, fx_tf_dtype(n, "dtype"));
}

static fx_value *integers(fx_builder *b, fx_tf_node *n) {
    fx_value *shape = shape_of(b, n);
    return op_uniform_integers(b, source_for(b, n, shape), shape, operand(n, 1), operand(n, 2));
}

static fx_value *normal(fx_builder *b, fx_tf_node *n) {
    fx_value *shape = shape_of(b, n);
    return op_normal(b, source_for(b, n, shape), shape, fx_tf_dtype(n, "dtype"));
}

static fx_value *truncated(fx_builder *b, fx_tf_node *n) {
    fx_value *shape = shape_of(b, n), *low = fx_scalar(b, FX_FLOAT64, -2), *high = fx_scalar(b, FX_FLOAT64, 2);
    return op_cast(b, op_truncated_normal(b, source_for(b, n, shape), shape, low, high), fx_tf_dtype(n, "dtype"));
}

static fx_value *parameter(fx_builder *b, const fx_tf_node *n, int index) {
    return op_cast(b, operand(n, index), FX_FLOAT64);
}

/* The stateful op has parameters for each index of the first axis. The other's broadcast. */
static fx_value *bounded_normal(fx_builder *b, fx_tf_node *n) {
    fx_value *shape = shape_of(b, n), *drawn = shape, *parameters[4];
    if (n->op->variant == STREAM) {
        fx_value *width =
            op_reduce(b, FX_PRODUCT, op_slice_axis(b, shape, 0, fx_integer(b, 1), NULL), fx_one_axis(0), false);
        drawn = op_stack(b, 0, FX_VALUES(op_take(b, shape, 0, fx_integer(b, 0)), width));
    }
    for (int i = 0; i < 4; i++) {
        parameters[i] = parameter(b, n, i + 1);
        if (n->op->variant == STREAM)
            parameters[i] = op_expand_dims(b, op_flatten(b, parameters[i]), 1);
    }
    fx_value *mean = op_broadcast(b, parameters[0], drawn), *deviation = parameters[1];
    fx_value *low = op_div(b, op_sub(b, parameters[2], parameters[0]), deviation);
    fx_value *high = op_div(b, op_sub(b, parameters[3], parameters[0]), deviation);
    low = op_checked(b, low, op_less(b, op_like(b, mean, 0), deviation), "it needs positive deviations", deviation);
    low = op_checked(b, low, op_less(b, low, high), "it needs each lower bound below its upper", parameters[2]);
    fx_value *x =
        op_add(b, mean, op_mul(b, deviation, op_truncated_normal(b, source_for(b, n, drawn), drawn, low, high)));
    x = op_minimum(b, op_maximum(b, x, parameters[2]), parameters[3]);
    return op_cast(b, op_reshape(b, x, FX_VALUES(shape)), operand(n, 1)->dtype);
}

/* The stateful ops put their parameter's axes after those that they are given. */
static fx_value *shape_with_parameter(fx_builder *b, const fx_tf_node *n) {
    fx_value *shape = shape_of(b, n);
    return n->op->variant == STREAM ? op_concat(b, 0, FX_VALUES(shape, op_shape(b, operand(n, 1), shape->dtype)))
                                    : shape;
}

static fx_value *gamma_samples(fx_builder *b, fx_tf_node *n) {
    fx_value *shape = shape_with_parameter(b, n);
    return op_cast(b, op_gamma(b, source_for(b, n, shape), shape, parameter(b, n, 1)), operand(n, 1)->dtype);
}

static fx_value *poisson(fx_builder *b, fx_tf_node *n) {
    fx_value *shape = shape_with_parameter(b, n);
    return op_cast(b, op_poisson(b, source_for(b, n, shape), shape, parameter(b, n, 1)), fx_tf_dtype(n, "dtype"));
}

static fx_value *binomial(fx_builder *b, fx_tf_node *n) {
    fx_value *shape = shape_of(b, n);
    fx_value *counts = op_binomial(b, source_for(b, n, shape), shape, parameter(b, n, 1), parameter(b, n, 2));
    return op_cast(b, counts, fx_tf_dtype(n, "dtype"));
}

static fx_value *multinomial(fx_builder *b, fx_tf_node *n) {
    fx_value *logits = op_ensure_rank(b, parameter(b, n, 0), 2), *samples = op_ensure_rank(b, operand(n, 1), 0);
    fx_value *shape = op_stack(b, 0, FX_VALUES(op_size(b, logits, 0), op_int64(b, samples)));
    return op_cast(b, op_categorical(b, source_for(b, n, shape), shape, logits), fx_tf_dtype(n, "output_dtype"));
}

static fx_value *shuffle(fx_builder *b, fx_tf_node *n) {
    fx_value *x = operand(n, 0);
    return op_shuffle(b, source_for(b, n, op_shape(b, x, FX_INT64)), x);
}

static fx_tf_defaults seeds = {INT("seed", 0), INT("seed2", 0), {0}};
static fx_tf_defaults of_int64 = {DTYPE("dtype", FX_INT64), {0}};
static fx_tf_defaults of_float32 = {DTYPE("dtype", FX_FLOAT32), {0}};
static fx_tf_defaults of_uint64 = {DTYPE("dtype", FX_UINT64), {0}};

const fx_tf_op fx_tf_random_ops[] = {
    {"Multinomial", multinomial, 2, STREAM,
     .defaults = DEFAULTS(INT("seed", 0), INT("seed2", 0), DTYPE("output_dtype", FX_INT64))},
    {"ParameterizedTruncatedNormal", bounded_normal, 5, STREAM, .defaults = seeds},
    {"RandomGamma", gamma_samples, 2, STREAM, .defaults = seeds},
    {"RandomPoissonV2", poisson, 2, STREAM,
     .defaults = DEFAULTS(INT("seed", 0), INT("seed2", 0), DTYPE("dtype", FX_INT64))},
    {"RandomShuffle", shuffle, 1, STREAM, .defaults = seeds},
    {"RandomStandardNormal", normal, 1, STREAM, .defaults = seeds},
    {"RandomUniform", uniform, 1, STREAM, .defaults = seeds},
    {"RandomUniformInt", integers, 3, STREAM, .defaults = seeds},
    {"RngReadAndSkip", read_and_skip, 3, GENERATOR, .port = "value", .flags = FX_TF_HAS_EFFECT},
    {"RngSkip", skip_only, 3, GENERATOR, .flags = FX_TF_ONLY_EFFECT},
    {"StatefulRandomBinomial", binomial, 5, GENERATOR, .defaults = of_int64, .flags = FX_TF_HAS_EFFECT},
    {"StatefulStandardNormalV2", normal, 3, GENERATOR, .defaults = of_float32, .flags = FX_TF_HAS_EFFECT},
    {"StatefulTruncatedNormal", truncated, 3, GENERATOR, .defaults = of_float32, .flags = FX_TF_HAS_EFFECT},
    {"StatefulUniform", uniform, 3, GENERATOR, .defaults = of_float32, .flags = FX_TF_HAS_EFFECT},
    {"StatefulUniformFullInt", bits, 3, GENERATOR, .defaults = of_uint64, .flags = FX_TF_HAS_EFFECT},
    {"StatefulUniformInt", integers, 5, GENERATOR, .flags = FX_TF_HAS_EFFECT},
    {"StatelessMultinomial", multinomial, 3, LAST_SEED, .defaults = DEFAULTS(DTYPE("output_dtype", FX_INT64))},
    {"StatelessParameterizedTruncatedNormal", bounded_normal, 6, SEED},
    {"StatelessRandomBinomial", binomial, 4, SEED, .defaults = of_int64},
    {"StatelessRandomGammaV2", gamma_samples, 3, SEED},
    {"StatelessRandomGammaV3", gamma_samples, 5, KEY},
    {"StatelessRandomGetAlg", algorithm, 0, .port = "alg"},
    {"StatelessRandomGetKeyCounter", key_and_counter, 1, false, .ports = PORTS({"key"}, {"counter"})},
    {"StatelessRandomGetKeyCounterAlg", key_and_counter, 1, true, .ports = PORTS({"key"}, {"counter"}, {"alg"})},
    {"StatelessRandomNormal", normal, 2, SEED, .defaults = of_float32},
    {"StatelessRandomNormalV2", normal, 4, KEY, .defaults = of_float32},
    {"StatelessRandomPoisson", poisson, 3, SEED},
    {"StatelessRandomUniform", uniform, 2, SEED, .defaults = of_float32},
    {"StatelessRandomUniformFullInt", bits, 2, SEED, .defaults = of_uint64},
    {"StatelessRandomUniformFullIntV2", bits, 4, KEY, .defaults = of_uint64},
    {"StatelessRandomUniformInt", integers, 4, SEED},
    {"StatelessRandomUniformIntV2", integers, 6, KEY},
    {"StatelessRandomUniformV2", uniform, 4, KEY, .defaults = of_float32},
    {"StatelessShuffle", shuffle, 4, KEY},
    {"StatelessTruncatedNormal", truncated, 2, SEED, .defaults = of_float32},
    {"StatelessTruncatedNormalV2", truncated, 4, KEY, .defaults = of_float32},
    {"TruncatedNormal", truncated, 1, STREAM, .defaults = seeds},
    {0},
};
