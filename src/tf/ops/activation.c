/* Activations that are composites, the gradient ops of elementwise functions, and losses. */
#include "ops/gradient/backward.h"
#include "tf/ops/families.h"

#define SELU_SCALE 1.0507009873554805
#define SELU_LIMIT 1.7580993408473769 /* its scale times its alpha */

static fx_value *is_positive(fx_builder *b, fx_value *x) {
    return op_less(b, op_like(b, x, 0), x);
}

/* The limit comes first, so that it takes the gradient of a tie. */
static fx_value *relu6(fx_builder *b, fx_tf_node *n) {
    return op_minimum(b, op_like(b, n->in[0], 6), op_unary(b, FX_RELU, n->in[0]));
}

/* Serves its gradient too, whose second input has the features. */
static fx_value *leaky_relu(fx_builder *b, fx_tf_node *n) {
    fx_value *x = n->in[0], *features = n->input_count > 1 ? op_ensure_same_shape(b, n->in[1], x) : x;
    return op_select(b, is_positive(b, features), x, op_mul(b, x, op_like(b, x, fx_tf_float(n, "alpha"))));
}

static fx_value *exponential_unit(fx_builder *b, fx_tf_node *n) {
    fx_value *x = op_widen(b, n->in[0]), *above = x, *negative = op_less(b, x, op_like(b, x, 0));
    fx_value *below = op_unary(b, FX_EXPM1, op_harmless_unless(b, negative, x));
    if (n->op->variant) {
        above = op_mul(b, above, op_like(b, x, SELU_SCALE));
        below = op_mul(b, below, op_like(b, x, SELU_LIMIT));
    }
    return op_cast(b, op_select(b, negative, below, above), n->in[0]->dtype);
}

/* -|x| is written as a minimum, whose slope at 0 makes that of the whole a half. */
static fx_value *softplus(fx_builder *b, fx_tf_node *n) {
    fx_value *x = op_widen(b, n->in[0]), *small = op_unary(b, FX_EXP, op_minimum(b, x, op_unary(b, FX_NEG, x)));
    return op_cast(b, op_add(b, op_unary(b, FX_RELU, x), op_unary(b, FX_LOG1P, small)), n->in[0]->dtype);
}

static fx_value *softsign(fx_builder *b, fx_tf_node *n) {
    return op_div(b, n->in[0], op_add(b, op_unary(b, FX_ABS, n->in[0]), op_like(b, n->in[0], 1)));
}

typedef enum { RELU, RELU6, ELU, SELU, SOFTPLUS, SOFTSIGN, SIGMOID, TANH, SQRT, RSQRT, RECIPROCAL } differentiated;

/* The derivative, from the function's input or output, whichever its gradient op takes. */
static fx_value *slope(fx_builder *b, differentiated function, fx_value *x) {
    fx_value *one = op_like(b, x, 1);
    switch (function) {
    case RELU: return op_cast(b, is_positive(b, x), x->dtype);
    case RELU6: return op_cast(b, op_minimum(b, is_positive(b, x), op_less(b, x, op_like(b, x, 6))), x->dtype);
    case ELU: return op_select(b, op_less(b, x, op_like(b, x, 0)), op_add(b, x, one), one);
    case SELU:
        return op_select(b, op_binary(b, FX_LESS_EQUAL, op_like(b, x, 0), x), op_like(b, x, SELU_SCALE),
                         op_add(b, x, op_like(b, x, SELU_LIMIT)));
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
    bool gradient_first = n->op->variant < SIGMOID;
    fx_value *inputs[] = {op_widen(b, n->in[0]), op_widen(b, op_ensure_same_shape(b, n->in[1], n->in[0]))};
    fx_value *x = inputs[gradient_first], *incoming = inputs[!gradient_first];
    /* Only the ops of powers conjugate, and keep a gradient of 0 from meeting an infinite slope. */
    bool power = n->op->variant >= SQRT;
    fx_value *result = op_mul(b, incoming, slope(b, n->op->variant, power ? op_conjugate(b, x) : x));
    if (power)
        result = op_select(b, op_equal(b, incoming, op_like(b, x, 0)), incoming, result);
    return op_cast(b, result, n->in[0]->dtype);
}

static fx_value *bias_gradient(fx_builder *b, fx_tf_node *n) {
    int rank = fx_rank(b, n->in[0]);
    if (rank < 2)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "its input has rank %d, and needs at least 2", rank);
    fx_axes others = {0};
    for (int axis = 0; axis < rank; axis++)
        if (axis != (fx_tf_channels_first(n) ? 1 : rank - 1))
            others.at[others.count++] = axis;
    return op_reduce(b, FX_SUM, n->in[0], others, false);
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

const fx_tf_op fx_tf_activation_ops[] = {
    {"BiasAddGrad", bias_gradient, 1, 0, "data_format='NHWC'"},
    {"Elu", exponential_unit, 1, false, .outputs = "activations"},
    {"EluGrad", gradient, 2, ELU, .outputs = "backprops"},
    {"InvGrad", gradient, 2, RECIPROCAL, .outputs = "z"},
    {"L2Loss", l2_loss, 1},
    {"LeakyRelu", leaky_relu, 1, 0, "alpha=0.2", .outputs = "activations"},
    {"LeakyReluGrad", leaky_relu, 2, 0, "alpha=0.2", .outputs = "backprops"},
    {"ReciprocalGrad", gradient, 2, RECIPROCAL, .outputs = "z"},
    {"Relu6", relu6, 1, .outputs = "activations"},
    {"Relu6Grad", gradient, 2, RELU6, .outputs = "backprops"},
    {"ReluGrad", gradient, 2, RELU, .outputs = "backprops"},
    {"RsqrtGrad", gradient, 2, RSQRT, .outputs = "z"},
    {"Selu", exponential_unit, 1, true, .outputs = "activations"},
    {"SeluGrad", gradient, 2, SELU, .outputs = "backprops"},
    {"SigmoidGrad", gradient, 2, SIGMOID, .outputs = "z"},
    {"SoftmaxCrossEntropyWithLogits", cross_entropy, 2, .outputs = "loss backprop"},
    {"Softplus", softplus, 1, .outputs = "activations"},
    {"SoftplusGrad", gradient, 2, SOFTPLUS, .outputs = "backprops"},
    {"Softsign", softsign, 1, .outputs = "activations"},
    {"SoftsignGrad", gradient, 2, SOFTSIGN, .outputs = "backprops"},
    {"SparseSoftmaxCrossEntropyWithLogits", sparse_cross_entropy, 2, .outputs = "loss backprop"},
    {"SqrtGrad", gradient, 2, SQRT, .outputs = "z"},
    {"TanhGrad", gradient, 2, TANH, .outputs = "z"},
    {0},
};
