/* The layers of neural networks that are composites. Channels are the last axis, or with `channels_first` axis 1. */
#pragma once

#include "ops/random.h"
#include "ops/reduce.h"

/* ---- Activations ---- */

#define FX_SELU_SCALE 1.0507009873554805
#define FX_SELU_LIMIT 1.7580993408473769 /* its scale times its alpha */

/* GELU's approximation is x (1 + tanh(SLOPE (x + CUBIC x^3))) / 2. */
#define FX_GELU_SLOPE 0.7978845608028654
#define FX_GELU_CUBIC 0.044715

fx_value *op_relu6(fx_builder *b, fx_value *x);
fx_value *op_leaky_relu(fx_builder *b, fx_value *x, fx_value *alpha);
fx_value *op_elu(fx_builder *b, fx_value *x);
fx_value *op_selu(fx_builder *b, fx_value *x);
fx_value *op_gelu(fx_builder *b, fx_value *x);
fx_value *op_gelu_by_tanh(fx_builder *b, fx_value *x);
fx_value *op_silu(fx_builder *b, fx_value *x);
fx_value *op_softplus(fx_builder *b, fx_value *x);
fx_value *op_softsign(fx_builder *b, fx_value *x);

/* Over the last axis. */
fx_value *op_softmax(fx_builder *b, fx_value *x, bool logarithm);

/* Zeroes each element with the probability `rate`, a scalar, and scales the others to keep the expected sum. */
fx_value *op_dropout(fx_builder *b, fx_value *x, fx_value *rate, fx_random source);

/* ---- Attention ---- */

/* The query is [batch, queries, heads, width], the key [batch, keys, groups, width] and the value
 * [batch, keys, groups, any width], or all lack the batch. Neighbouring heads share a group. The result is shaped as
 * the query, with the value's width. A query that may see no key takes the mean of all values. */
typedef struct fx_attending {
    fx_value *query, *key, *value;
    fx_value *bias, *mask; /* each NULL, or it broadcasts to [batch, heads, queries, keys] */
    fx_value *scale;       /* a scalar; or NULL for one over the root of the width */
    bool is_causal;        /* query i sees keys 0 to i */
} fx_attending;

fx_value *op_attention(fx_builder *b, const fx_attending *layer);

/* ---- Losses ---- */

/* One for each row of logits, whose last axis has the classes. The labels are an integer for each row, or a probability
 * for each logit. A class of probability 0 adds nothing, even if its logit is -inf. */
fx_value *op_cross_entropy(fx_builder *b, fx_value *logits, fx_value *labels);

/* ---- Biases and normalisation ---- */

fx_axes fx_all_but_channels(int rank, bool channels_first);

/* Adds a vector that has an element for each channel. */
fx_value *op_bias_add(fx_builder *b, fx_value *x, fx_value *bias, bool channels_first);

/* (x - mean) * scale / sqrt(variance + epsilon) + offset. It is computed in the scale's dtype, and given in x's. */
typedef struct fx_batch_norm {
    int rank; /* that x must have */
    bool channels_first;
    double epsilon;
    fx_value *scale, *offset, *mean, *variance; /* vectors, with an element for each channel */
} fx_batch_norm;

fx_value *op_batch_norm(fx_builder *b, fx_value *x, const fx_batch_norm *norm);

/* For training: sets the mean and variance to those of x, and returns the unbiased variance. */
fx_value *op_batch_moments(fx_builder *b, fx_value *x, fx_batch_norm *norm);

typedef struct fx_batch_norm_gradients {
    fx_value *x, *scale, *offset;
} fx_batch_norm_gradients;

/* From the gradient of the result. With `training`, the mean and variance are x's own. It needs no offset. */
fx_batch_norm_gradients op_batch_norm_gradients(fx_builder *b, fx_value *gradient, fx_value *x,
                                                const fx_batch_norm *norm, bool training);

/* Gives x a mean of 0 and a variance of 1 over some axes, and then scales and shifts it. */
typedef struct fx_layer_norm {
    fx_axes axes;
    fx_value *scale, *offset; /* each NULL, a scalar, or with the sizes of those axes in x's order */
    fx_value *epsilon;        /* a scalar that is added to the variance */
    bool by_squares;          /* RMS normalisation, which takes the mean to be 0 */
} fx_layer_norm;

fx_value *op_layer_norm(fx_builder *b, fx_value *x, const fx_layer_norm *norm);

/* x / (bias + alpha * the sum of the squares within `radius` channels) ^ beta, for [count, height, width, channels]. */
typedef struct fx_response_norm {
    int64_t radius; /* from 0 to INT32_MAX / 2 */
    double bias, alpha, beta;
} fx_response_norm;

fx_value *op_local_response_norm(fx_builder *b, fx_value *x, const fx_response_norm *norm);

/* The gradient of x, from that of the result y. */
fx_value *op_local_response_norm_gradient(fx_builder *b, fx_value *gradient, fx_value *x, fx_value *y,
                                          const fx_response_norm *norm);
