/* Activations that are composites, the gradient ops of elementwise functions, and losses. */
#include "ops/layers.h"
#include "tf/ops/families.h"

static fx_value *is_positive(fx_builder *b, fx_value *x) {
    return op_less(b, op_like(b, x, 0), x);
}

typedef enum { RELU, RELU6, ELU, SELU, SOFTPLUS, SOFTSIGN, SIGMOID, TANH, SQRT, RSQRT, RECIPROCAL } activation;

static fx_value *activate(fx_builder *b, fx_tf_node *n) {
    static fx_value *(*const functions[])(fx_builder *, fx_value *) = {
        [RELU6] = op_relu6, [ELU] = op_elu, [SELU] = op_selu, [SOFTPLUS] = op_softplus, [SOFTSIGN] = op_softsign};
    return functions[n->op->variant](b, n->in[0]);
}

static fx_value *leaky_relu(fx_builder *b, fx_tf_node *n) {
    return op_leaky_relu(b, n->in[0], op_like(b, n->in[0], fx_tf_float(n, "alpha")));
}

static fx_value *leaky_relu_gradient(fx_builder *b, fx_tf_node *n) {
    fx_value *given = n->in[0], *features = op_ensure_same_shape(b, n->in[1], given);
    return op_select(b, is_positive(b, features), given, op_mul(b, given, op_like(b, given, fx_tf_float(n, "alpha"))));
}

/* The derivative, from the function's input or output, whichever its gradient op takes. */
static fx_value *slope(fx_builder *b, activation function, fx_value *x) {
    fx_value *one = op_like(b, x, 1);
    switch (function) {
    case RELU: return op_cast(b, is_positive(b, x), x->dtype);
    case RELU6: return op_cast(b, op_minimum(b, is_positive(b, x), op_less(b, x, op_like(b, x, 6))), x->dtype);
    case ELU: return op_select(b, op_less(b, x, op_like(b, x, 0)), op_add(b, x, one), one);
    case SELU:
        return op_select(b, op_binary(b, FX_LESS_EQUAL, op_like(b, x, 0), x), op_like(b, x, FX_SELU_SCALE),
                         op_add(b, x, op_like(b, x, FX_SELU_LIMIT)));
    case SOFTPLUS: return op_unary(b, FX_SIGMOID, x);
    case SOFTSIGN: x = op_add(b, op_unary(b, FX_ABS, x), one); return op_div(b, one, op_mul(b, x, x));
    case SIGMOID: return op_mul(b, x, op_sub(b, one, x));
    case TANH: return op_sub(b, one, op_mul(b, x, x));
    case SQRT: return op_div(b, op_like(b, x, 0.5), x);
    case RSQRT: return op_mul(b, op_mul(b, x, x), op_mul(b, x, op_like(b, x, -0.5)));
    default: return op_unary(b, FX_NEG, op_mul(b, x, x));
    }
}

static fx_value *gradient(fx_builder *b, fx_tf_node *n) {
    const activation function = n->op->variant;
    /* Only the ops of powers conjugate, and keep a gradient of 0 from meeting an infinite slope. */
    const bool power = function == SQRT || function == RSQRT || function == RECIPROCAL;
    const bool gradient_last = power || function == SIGMOID || function == TANH;
    fx_value *first = op_widen(b, n->in[0]), *last = op_widen(b, op_ensure_same_shape(b, n->in[1], n->in[0]));
    fx_value *x = gradient_last ? first : last, *incoming = gradient_last ? last : first;
    fx_value *result = op_mul(b, incoming, slope(b, function, power ? op_conjugate(b, x) : x));
    if (power)
        result = op_select(b, op_equal(b, incoming, op_like(b, x, 0)), incoming, result);
    return op_cast(b, result, n->in[0]->dtype);
}

static fx_value *bias_gradient(fx_builder *b, fx_tf_node *n) {
    int rank = fx_rank(b, n->in[0]);
    if (rank < 2)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "its input has rank %d, and needs at least 2", rank);
    return op_reduce(b, FX_SUM, n->in[0], fx_all_but_channels(rank, fx_tf_channels_first(n)), false);
}

static fx_value *l2_loss(fx_builder *b, fx_tf_node *n) {
    fx_value *x = op_widen(b, n->in[0]);
    fx_value *sum = op_reduce(b, FX_SUM, op_mul(b, x, x), (fx_axes){FX_EVERY_AXIS}, false);
    return op_cast(b, op_mul(b, sum, op_like(b, sum, 0.5)), n->in[0]->dtype);
}

/* The loss, and its gradient with respect to the logits. */
static fx_value *give_loss(fx_builder *b, fx_tf_node *n, fx_value *likelihood, fx_value *logits, fx_value *labels) {
    fx_value *error = op_sub(b, op_softmax(b, logits, false), labels);
    fx_dtype dtype = n->in[0]->dtype;
    return fx_tf_give(n, FX_VALUES(op_cast(b, op_unary(b, FX_NEG, likelihood), dtype), op_cast(b, error, dtype)));
}

static fx_value *cross_entropy(fx_builder *b, fx_tf_node *n) {
    fx_value *logits = op_widen(b, n->in[0]), *labels = op_widen(b, n->in[1]);
    if (logits->shape.rank < 0 || !fx_shape_same(&logits->shape, &labels->shape))
        logits = op_add(b, logits, op_filled_like(b, labels, 0));
    logits = op_ensure_rank(b, logits, 2);
    fx_value *terms = op_mul(b, op_softmax(b, logits, true), labels);
    return give_loss(b, n, op_reduce(b, FX_SUM, terms, fx_one_axis(1), false), logits, labels);
}

static fx_value *sparse_cross_entropy(fx_builder *b, fx_tf_node *n) {
    fx_value *logits = op_ensure_rank(b, op_widen(b, n->in[0]), 2);
    fx_value *labels = op_ensure_size(b, op_ensure_rank(b, op_int64(b, n->in[1]), 1), 0, op_size(b, logits, 0));
    fx_value *classes = op_range(b, fx_integer(b, 0), op_size(b, logits, 1), fx_integer(b, 1));
    fx_value *one_hot = op_cast(b, op_equal(b, op_expand_dims(b, labels, 1), classes), logits->dtype);
    return give_loss(b, n, op_gather(b, op_softmax(b, logits, true), labels, 1, 1), logits, one_hot);
}

static fx_tf_defaults leak = {FLOAT("alpha", 0.2), {0}};
static fx_tf_ports loss_ports = {{"loss"}, {"backprop"}, {0}};

const fx_tf_op fx_tf_activation_ops[] = {
    {"BiasAddGrad", bias_gradient, 1, .defaults = DEFAULTS(STRING("data_format", "NHWC"))},
    {"Elu", activate, 1, ELU, .port = "activations", .ranks = FX_TF_DATA_ALIKE},
    {"EluGrad", gradient, 2, ELU, .port = "backprops"},
    {"InvGrad", gradient, 2, RECIPROCAL, .port = "z"},
    {"L2Loss", l2_loss, 1},
    {"LeakyRelu", leaky_relu, 1, .defaults = leak, .port = "activations", .ranks = FX_TF_DATA_ALIKE},
    {"LeakyReluGrad", leaky_relu_gradient, 2, .defaults = leak, .port = "backprops"},
    {"ReciprocalGrad", gradient, 2, RECIPROCAL, .port = "z"},
    {"Relu6", activate, 1, RELU6, .port = "activations", .ranks = FX_TF_DATA_ALIKE},
    {"Relu6Grad", gradient, 2, RELU6, .port = "backprops", .ranks = FX_TF_DATA_ALIKE},
    {"ReluGrad", gradient, 2, RELU, .port = "backprops", .ranks = FX_TF_DATA_ALIKE},
    {"RsqrtGrad", gradient, 2, RSQRT, .port = "z"},
    {"Selu", activate, 1, SELU, .port = "activations"},
    {"SeluGrad", gradient, 2, SELU, .port = "backprops"},
    {"SigmoidGrad", gradient, 2, SIGMOID, .port = "z"},
    {"SoftmaxCrossEntropyWithLogits", cross_entropy, 2, .ports = loss_ports},
    {"Softplus", activate, 1, SOFTPLUS, .port = "activations"},
    {"SoftplusGrad", gradient, 2, SOFTPLUS, .port = "backprops"},
    {"Softsign", activate, 1, SOFTSIGN, .port = "activations"},
    {"SoftsignGrad", gradient, 2, SOFTSIGN, .port = "backprops"},
    {"SparseSoftmaxCrossEntropyWithLogits", sparse_cross_entropy, 2, .ports = loss_ports},
    {"SqrtGrad", gradient, 2, SQRT, .port = "z"},
    {"TanhGrad", gradient, 2, TANH, .port = "z"},
    {0},
};
