/* What TensorFlow's optimiser makes of an op and those after it. */
#include "ops/layers.h"
#include "tf/ops/families.h"

static bool is_named(ProtobufCBinaryData text, const char *name) {
    return text.len == strlen(name) && !memcmp(text.data, name, text.len);
}

static fx_value *activate(fx_builder *b, const fx_tf_node *n, ProtobufCBinaryData name, fx_value *x) {
    if (is_named(name, "Relu"))
        return op_unary(b, FX_RELU, x);
    if (is_named(name, "Sigmoid"))
        return op_unary(b, FX_SIGMOID, x);
    if (is_named(name, "Tanh"))
        return op_unary(b, FX_TANH, x);
    if (is_named(name, "Elu"))
        return op_elu(b, x);
    if (is_named(name, "Relu6"))
        return op_relu6(b, x);
    if (is_named(name, "LeakyRelu"))
        return op_leaky_relu(b, x, op_like(b, x, fx_tf_float(n, "leakyrelu_alpha")));
    fx_build_fail(b, FX_UNSUPPORTED, "the fused op '%s' is not supported here",
                  fx_arena_string(b->arena, name.data, name.len));
}

static fx_value *normalise(fx_builder *b, const fx_tf_node *n, fx_value *x) {
    fx_batch_norm norm = {.rank = 4, .scale = n->in[2], .offset = n->in[3], .mean = n->in[4], .variance = n->in[5]};
    norm.channels_first = fx_tf_channels_first(n);
    norm.epsilon = fx_tf_float(n, "epsilon");
    return op_batch_norm(b, x, &norm);
}

/* A product, then a bias or a batch norm, then any activations. */
static fx_value *fused(fx_builder *b, fx_tf_node *n, fx_value *(*product)(fx_builder *, fx_tf_node *)) {
    const FxPb__List *parts = fx_tf_list(n, "fused_ops", FX_TF_STRING);
    const bool normalises = parts->n_s && is_named(parts->s[0], "FusedBatchNorm");
    if (!normalises && !(parts->n_s && is_named(parts->s[0], "BiasAdd")))
        fx_build_fail(b, FX_UNSUPPORTED, "its fused_ops must begin with BiasAdd or FusedBatchNorm");
    if (fx_tf_has_default(n, "filter_format"))
        fx_tf_choice(n, "filter_format", "HWIO");
    const int count = normalises ? 6 : 3;
    if (n->input_count != count)
        fx_build_fail(b, FX_INVALID_MODEL, "its fused_ops take %d inputs, not %d", count, n->input_count);
    fx_value *y = product(b, n);
    y = normalises ? normalise(b, n, y) : op_bias_add(b, y, n->in[2], fx_tf_channels_first(n));
    for (size_t i = 1; i < parts->n_s; i++)
        y = activate(b, n, parts->s[i], y);
    return y;
}

static fx_value *convolution(fx_builder *b, fx_tf_node *n) {
    return fused(b, n, fx_tf_convolution);
}

static fx_value *depthwise(fx_builder *b, fx_tf_node *n) {
    return fused(b, n, fx_tf_depthwise);
}

static fx_value *matmul(fx_builder *b, fx_tf_node *n) {
    return fused(b, n, fx_tf_matmul);
}

/* As in window.c, a variant is the number of spatial axes. */
const fx_tf_op fx_tf_network_fused_ops[] = {
    {"_FusedConv2D", convolution, FX_TF_AT_LEAST(2), 2,
     .defaults = DEFAULTS(EMPTY_LIST("fused_ops"), FLOAT("epsilon", 0.0001), FLOAT("leakyrelu_alpha", 0.2),
                          STRING("data_format", "NHWC"), INTS("dilations", 1, 1, 1, 1), EMPTY_LIST("explicit_paddings"),
                          STRING("filter_format", "HWIO"))},
    {"_FusedDepthwiseConv2dNative", depthwise, FX_TF_AT_LEAST(2), 2,
     .defaults = DEFAULTS(EMPTY_LIST("fused_ops"), FLOAT("epsilon", 0.0001), FLOAT("leakyrelu_alpha", 0.2),
                          STRING("data_format", "NHWC"), INTS("dilations", 1, 1, 1, 1))},
    {"_FusedMatMul", matmul, FX_TF_AT_LEAST(2),
     .defaults = DEFAULTS(EMPTY_LIST("fused_ops"), FLOAT("epsilon", 0.0001), FLOAT("leakyrelu_alpha", 0.2),
                          BOOL("transpose_a", false), BOOL("transpose_b", false)),
     .port = "product"},
    {0},
};
