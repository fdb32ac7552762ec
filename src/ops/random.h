/* Random numbers from Philox 4x32-10. Each shape is an integer vector. */
#pragma once

#include "graph/builder.h"
#include "tensor/variable.h"

/* A place in a sequence of random bits: uint64 vectors of one and of two elements, the counter's low half first. */
typedef struct fx_random {
    fx_value *key, *counter;
} fx_random;

/* From a vector of two integers, which need not look random. */
fx_random op_seed_random(fx_builder *b, fx_value *seed);

/* A sequence that lasts between runs, and that concurrent runs may draw from. */
typedef struct fx_stream {
    uint64_t key, high_counter;
    _Atomic uint64_t low_counter;
} fx_stream;

/* The blocks of 128 bits that TensorFlow sets aside for each sample. */
#define FX_BLOCKS_PER_SAMPLE 256

/* The stream's place, which then moves past `samples`, an int64 scalar. */
fx_random op_advance_stream(fx_builder *b, fx_stream *stream, fx_value *samples);

/* The same for a place that a variable of int64 holds, as a counter and then a key. Returns those three elements. */
fx_value *op_advance_generator(fx_builder *b, fx_variable *state, fx_value *samples);

/* The bits in their order, as integers of 32 or 64 bits. */
fx_value *op_random_bits(fx_builder *b, fx_random source, fx_value *shape, fx_dtype dtype);

/* ---- Distributions that give TensorFlow's values ---- */

/* In [0, 1), and in [low, high) for two scalars. */
fx_value *op_uniform(fx_builder *b, fx_random source, fx_value *shape, fx_dtype dtype);
fx_value *op_uniform_integers(fx_builder *b, fx_random source, fx_value *shape, fx_value *low, fx_value *high);

fx_value *op_normal(fx_builder *b, fx_random source, fx_value *shape, fx_dtype dtype);

/* ---- Distributions that give other values. Parameters are float64 that broadcast to the shape, as are results. ----
 */

/* A standard normal between two bounds. */
fx_value *op_truncated_normal(fx_builder *b, fx_random source, fx_value *shape, fx_value *low, fx_value *high);
fx_value *op_gamma(fx_builder *b, fx_random source, fx_value *shape, fx_value *alpha);
fx_value *op_poisson(fx_builder *b, fx_random source, fx_value *shape, fx_value *rate);
fx_value *op_binomial(fx_builder *b, fx_random source, fx_value *shape, fx_value *trials, fx_value *probability);

/* Classes as int64, for a shape of [rows, samples] and logits of [rows, classes]. One that is not finite is left out.
 */
fx_value *op_categorical(fx_builder *b, fx_random source, fx_value *shape, fx_value *logits);

/* Along the first axis. */
fx_value *op_shuffle(fx_builder *b, fx_random source, fx_value *x);
