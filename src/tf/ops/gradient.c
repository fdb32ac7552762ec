/* SymbolicGradient: from a function's arguments and a weight for each of its results, to the arguments' gradients. */
#include "pass/gradient.h"
#include "ops/gradient/backward.h"
#include "ops/random/primitives.h"
#include "ops/state.h"
#include "ops/state/primitives.h"
#include "tf/lower/library.h"
#include "tf/ops/families.h"

static bool is_continuous(const fx_value *value) {
    return fx_is_float(fx_part_dtype(value->dtype));
}

static void refuse_repeating(fx_node *node, void *builder) {
    const bool has_effect = (node->op->flags & FX_EFFECT) && node->op != &fx_op_assert;
    if (has_effect || node->op == &fx_op_advance_stream)
        fx_build_fail(builder, FX_UNSUPPORTED, "the gradient would run %s '%s' a second time, and that %s",
                      node->origin->op, node->origin->name, has_effect ? "has an effect" : "draws random numbers");
}

typedef struct {
    fx_tf_node *node;
    const FxPb__FunctionName *function;
    int count, wanted; /* of arguments, and of the first ones, which get gradients */
    fx_values gradients;
} differentiation;

static void differentiate(void *context) {
    differentiation *work = context;
    const fx_tf_node *n = work->node;
    fx_builder *b = n->lowering->builder;
    fx_values arguments = {0}, sources = {0};
    for (int i = 0; i < work->count; i++) {
        const bool is_source = i < work->wanted && is_continuous(n->in[i]);
        FX_PUSH(b->arena, arguments, is_source ? op_watch(b, n->in[i]) : n->in[i]);
        if (is_source)
            FX_PUSH(b->arena, sources, arguments.items[i]);
    }
    const int before = b->region->nodes.count;
    const fx_values results = fx_tf_call(n, work->function, arguments.count, arguments.items);
    if (results.count != n->input_count - work->count)
        fx_build_fail(b, FX_INVALID_MODEL, "it has weights for %d results, but '%s' gives %d",
                      n->input_count - work->count, work->function->name, results.count);
    if (fx_tf_has(n, FX_TF_SOURCE_COUNT))
        fx_region_walk(&(fx_region){.nodes = {b->region->nodes.items + before, b->region->nodes.count - before}},
                       refuse_repeating, b);
    fx_values values = {0}, weights = {0};
    for (int i = 0; i < results.count; i++) {
        fx_value *result = results.items[i], *weight = n->in[work->count + i];
        if (result->node->op == &fx_op_fault || result->unreachable) {
            result->node->effect = true;
        } else if (is_continuous(result)) {
            if (weight->dtype != result->dtype)
                fx_build_fail(b, FX_INVALID_MODEL, "a result is %s, but its weight is %s", fx_dtype_name(result->dtype),
                              fx_dtype_name(weight->dtype));
            FX_PUSH(b->arena, values, result);
            FX_PUSH(b->arena, weights, op_ensure_same_shape(b, weight, result));
        }
    }
    /* Each gradient has the shape of its source, which is all that a report needs. */
    work->gradients = b->mode == FX_STRICT ? fx_differentiate(b, values, weights.items, sources) : sources;
}

static fx_value *symbolic_gradient(fx_builder *b, fx_tf_node *n) {
    const FxPb__FunctionName *function = fx_tf_value(n, "f", FX_TF_FUNCTION)->func;
    const int count = (int)fx_tf_list(n, "Tout", FX_TF_TYPE)->n_type;
    FxPb__FunctionName given = *function;
    if ((given.name = (char *)fx_tf_gradient_of(n->lowering->session->graph, function->name))) {
        const fx_values results = fx_tf_call(n, &given, n->input_count, n->in);
        return fx_tf_give(n, results.count, results.items);
    }
    if (fx_tf_find_op(function->name))
        fx_build_fail(b, FX_UNSUPPORTED, "it takes the gradient of the op %s, and not of a function", function->name);
    if (count > n->input_count)
        fx_build_fail(b, FX_INVALID_MODEL, "it has %d inputs, but its Tout lists %d", n->input_count, count);

    const int64_t wanted = fx_tf_has(n, FX_TF_SOURCE_COUNT) ? fx_tf_int(n, FX_TF_SOURCE_COUNT) : count;
    differentiation work = {n, function, count, (int)fx_max(0, fx_min(wanted, count))};
    const bool was_differentiable = b->differentiable;
    b->differentiable = true;
    fx_status failure = fx_guard(differentiate, &work);
    b->differentiable = was_differentiable;
    fx_check(failure);

    static const fx_fault lacking = {"it has no gradient for this argument", FX_UNSUPPORTED};
    for (int i = 0, next = 0; i < count; i++) {
        fx_value *x = n->in[i];
        fx_value *gradient = i >= work.wanted || !fx_is_dense(x->dtype)
                                 ? op_fault(b, &lacking, x->dtype, &x->shape, 0, NULL)
                             : is_continuous(x) ? work.gradients.items[next++]
                                                : fx_tf_zeros_like(b, x, false);
        fx_tf_give(n, 1, &gradient);
    }
    return NULL;
}

const fx_tf_op fx_tf_gradient_ops[] = {
    {"SymbolicGradient", symbolic_gradient, FX_TF_AT_LEAST(1), .ports = PORTS({"output", "Tout"})},
    {0},
};
