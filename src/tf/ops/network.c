/* The layers of neural networks: products, biases and normalisation. */
#include "ops/layers.h"
#include "ops/product.h"
#include "tf/ops/families.h"

fx_value *fx_tf_matmul(fx_builder *b, fx_tf_node *n) {
    return op_matmul(b, op_ensure_rank(b, n->in[0], 2), op_ensure_rank(b, n->in[1], 2), fx_tf_bool(n, "transpose_a"),
                     fx_tf_bool(n, "transpose_b"));
}

/* With a variant, the result has a dtype of its own. */
static fx_value *batch_matmul(fx_builder *b, fx_tf_node *n) {
    fx_dtype dtype = n->op->variant ? fx_tf_dtype(n, "Tout") : n->in[0]->dtype;
    bool adjoint_x = fx_tf_bool(n, "adj_x"), adjoint_y = fx_tf_bool(n, "adj_y");
    fx_value *x = op_cast(b, n->in[0], dtype), *y = op_cast(b, n->in[1], dtype);
    return op_matmul(b, adjoint_x ? op_conjugate(b, x) : x, adjoint_y ? op_conjugate(b, y) : y, adjoint_x, adjoint_y);
}

static fx_value *einsum(fx_builder *b, fx_tf_node *n) {
    return op_einsum(b, fx_tf_text(n, "equation"), n->input_count, n->in);
}

static fx_value *bias_add(fx_builder *b, fx_tf_node *n) {
    return op_bias_add(b, n->in[0], n->in[1], fx_tf_channels_first(n));
}

/* All but the vectors. The data_format has a letter for each axis. */
static fx_batch_norm read_batch_norm(const fx_tf_node *n) {
    enum { NHWC, NCHW, NDHWC, NCDHW };
    const int format = fx_tf_choice(n, "data_format", "NHWC NCHW NDHWC NCDHW");
    return (fx_batch_norm){.rank = format == NHWC || format == NCHW ? 4 : 5,
                           .channels_first = format == NCHW || format == NCDHW,
                           .epsilon = fx_tf_float(n, "epsilon")};
}

static fx_value *blend(fx_builder *b, fx_value *before, fx_value *now, float share) {
    if (share == 1)
        return now;
    return op_add(b, op_mul(b, before, op_like(b, now, 1 - share)), op_mul(b, now, op_like(b, now, share)));
}

static fx_value *batch_norm(fx_builder *b, fx_tf_node *n) {
    fx_batch_norm norm = read_batch_norm(n);
    norm.scale = n->in[1];
    norm.offset = n->in[2];
    fx_value *running_mean = norm.mean = n->in[3], *running_variance = norm.variance = n->in[4];
    if (fx_tf_bool(n, "is_training")) {
        fx_value *unbiased = op_batch_moments(b, n->in[0], &norm);
        running_mean = blend(b, running_mean, norm.mean, fx_tf_float(n, "exponential_avg_factor"));
        running_variance = blend(b, running_variance, unbiased, fx_tf_float(n, "exponential_avg_factor"));
    }
    fx_value *y = op_batch_norm(b, n->in[0], &norm), *unused = op_like(b, norm.scale, 0);
    return fx_tf_give(n, FX_VALUES(y, running_mean, running_variance, norm.mean, norm.variance, unused));
}

static fx_value *batch_norm_gradients(fx_builder *b, fx_tf_node *n) {
    fx_batch_norm norm = read_batch_norm(n);
    norm.scale = n->in[2];
    norm.mean = n->in[3];
    norm.variance = n->in[4];
    fx_batch_norm_gradients of = op_batch_norm_gradients(b, n->in[0], n->in[1], &norm, fx_tf_bool(n, "is_training"));
    fx_value *none = fx_constant_data(b, norm.scale->dtype, &(fx_shape){1, {0}}, "");
    return fx_tf_give(n, FX_VALUES(of.x, of.scale, of.offset, none, none));
}

static fx_value *global_batch_norm(fx_builder *b, fx_tf_node *n) {
    fx_batch_norm norm = {.rank = 4, .mean = n->in[1], .variance = n->in[2], .offset = n->in[3]};
    norm.epsilon = fx_tf_float(n, "variance_epsilon");
    norm.scale = fx_tf_bool(n, "scale_after_normalization") ? n->in[4] : op_filled_like(b, n->in[4], 1);
    return op_batch_norm(b, n->in[0], &norm);
}

/* Serves its gradient too, whose inputs are the incoming one, x, and the result. */
static fx_value *local_response_norm(fx_builder *b, fx_tf_node *n) {
    const fx_response_norm norm = {.radius = fx_tf_int(n, "depth_radius"),
                                   .bias = fx_tf_float(n, "bias"),
                                   .alpha = fx_tf_float(n, "alpha"),
                                   .beta = fx_tf_float(n, "beta")};
    if (norm.radius < 0 || norm.radius > INT32_MAX / 2)
        fx_build_fail(b, FX_INVALID_MODEL, "the depth_radius %lld is out of range", (long long)norm.radius);
    return n->input_count == 1 ? op_local_response_norm(b, n->in[0], &norm)
                               : op_local_response_norm_gradient(b, n->in[0], n->in[1], n->in[2], &norm);
}

static fx_tf_defaults no_adjoints = {BOOL("adj_x", false), BOOL("adj_y", false), {0}};
static fx_tf_defaults norm_defaults = {FLOAT("epsilon", 0.0001),
                                       FLOAT("exponential_avg_factor", 1.0),
                                       STRING("data_format", "NHWC"),
                                       BOOL("is_training", true),
                                       {0}};
static fx_tf_defaults gradient_defaults = {
    FLOAT("epsilon", 0.0001), STRING("data_format", "NHWC"), BOOL("is_training", true), {0}};
static fx_tf_defaults response_defaults = {
    INT("depth_radius", 5), FLOAT("bias", 1.0), FLOAT("alpha", 1.0), FLOAT("beta", 0.5), {0}};
static fx_tf_ports norm_ports = {{"y"}, {"batch_mean"}, {"batch_variance"}, {"reserve_space_1"}, {"reserve_space_2"},
                                 {0}};
static fx_tf_ports gradient_ports = {{"x_backprop"},      {"scale_backprop"},  {"offset_backprop"},
                                     {"reserve_space_3"}, {"reserve_space_4"}, {0}};

const fx_tf_op fx_tf_network_ops[] = {
    {"BatchMatMul", batch_matmul, 2, .defaults = no_adjoints},
    {"BatchMatMulV2", batch_matmul, 2, .defaults = no_adjoints},
    {"BatchMatMulV3", batch_matmul, 2, true, .defaults = no_adjoints},
    {"BatchNormWithGlobalNormalization", global_batch_norm, 5, .port = "result"},
    {"BiasAdd", bias_add, 2, .defaults = DEFAULTS(STRING("data_format", "NHWC")), .ranks = FX_TF_DATA_ALIKE},
    {"BiasAddV1", bias_add, 2, .ranks = FX_TF_DATA_ALIKE},
    {"Einsum", einsum, FX_TF_AT_LEAST(1)},
    {"FusedBatchNorm", batch_norm, 5, .defaults = norm_defaults, .ports = norm_ports, .ranks = FX_TF_DATA_ALIKE},
    {"FusedBatchNormGrad", batch_norm_gradients, 5, .defaults = gradient_defaults, .ports = gradient_ports,
     .ranks = FX_TF_DATA_ALIKE},
    {"FusedBatchNormGradV2", batch_norm_gradients, 5, .defaults = gradient_defaults, .ports = gradient_ports,
     .ranks = FX_TF_DATA_ALIKE},
    {"FusedBatchNormGradV3", batch_norm_gradients, 6, .defaults = gradient_defaults,
     .ports = PORTS({"x_backprop"}, {"scale_backprop"}, {"offset_backprop"}, {"reserve_space_4"}, {"reserve_space_5"}),
     .ranks = FX_TF_DATA_ALIKE},
    {"FusedBatchNormV2", batch_norm, 5, .defaults = norm_defaults, .ports = norm_ports, .ranks = FX_TF_DATA_ALIKE},
    {"FusedBatchNormV3", batch_norm, 5, .defaults = norm_defaults,
     .ports = PORTS({"y"}, {"batch_mean"}, {"batch_variance"}, {"reserve_space_1"}, {"reserve_space_2"},
                    {"reserve_space_3"}),
     .ranks = FX_TF_DATA_ALIKE},
    {"LRN", local_response_norm, 1, .defaults = response_defaults, .ranks = FX_TF_DATA_ALIKE},
    {"LRNGrad", local_response_norm, 3, .defaults = response_defaults},
    {"MatMul", fx_tf_matmul, 2, .defaults = DEFAULTS(BOOL("transpose_a", false), BOOL("transpose_b", false)),
     .port = "product", .ranks = FX_TF_ALL_ALIKE},
    {0},
};
