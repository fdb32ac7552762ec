#include "ops/reduce.h"

#include "graph/infer.h"
#include "ops/gradient/backward.h"
#include "ops/order.h"
#include "ops/reduce/primitives.h"
#include "ops/scatter.h"
#include "ops/shape/primitives.h"

fx_status fx_axes_mask(const fx_axes *axes, int rank, uint32_t *mask) {
    *mask = axes->count == FX_EVERY_AXIS ? (1U << rank) - 1 : 0;
    for (int i = 0, axis; i < axes->count; i++) {
        FX_TRY(fx_resolve_axis(axes->at[i], rank, &axis));
        *mask |= 1U << axis;
    }
    return FX_OK;
}

static fx_status reduce_shape(fx_call *call) {
    const fx_reduce_attributes *attributes = call->attributes;
    const fx_shape *input = fx_input_shape(call, 0);
    fx_shape shape = {0};
    uint32_t *mask = call->plan;
    if (input->rank < 0)
        return fx_set_output(call, 0, attributes->axes.count == FX_EVERY_AXIS && !attributes->keep ? &shape : input);
    FX_TRY(fx_axes_mask(&attributes->axes, input->rank, mask));
    for (int axis = 0; axis < input->rank; axis++)
        if (!(*mask >> axis & 1) || attributes->keep)
            fx_shape_append(&shape, *mask >> axis & 1 ? 1 : input->dims[axis]);
    return fx_set_output(call, 0, &shape);
}

static fx_dim combine(fx_reduction reduction, fx_dtype dtype, fx_dim x, fx_dim y) {
    if (dtype == FX_BOOL)
        return reduction == FX_MAX ? fx_dim_either(x, y) : fx_dim_mul(x, y);
    switch (reduction) {
    case FX_SUM: return fx_dim_add(x, y);
    case FX_PRODUCT: return fx_dim_mul(x, y);
    case FX_MIN: return fx_dim_min(x, y);
    default: return fx_dim_max(x, y);
    }
}

static fx_aspect measure_of(fx_reduction reduction) {
    return reduction == FX_SUM ? FX_ASPECT_SUM : reduction == FX_MIN ? FX_ASPECT_MIN : FX_ASPECT_MAX;
}

/* Some of one tensor's shape. */
static bool are_sizes(const fx_call *call, fx_value *vector) {
    for (int64_t i = 0; i < fx_shape_count(&vector->shape); i++) {
        fx_value *source = vector;
        for (int64_t index = i; source->node->op != &fx_op_shape;)
            if (!fx_step_back(call->builder, &source, &index))
                return false;
    }
    return true;
}

static fx_dim reduce_element(fx_call *call, int output, int64_t index) {
    fx_reduction reduction = ((const fx_reduce_attributes *)call->attributes)->reduction;
    fx_value *input = call->node->inputs[0];
    bool small = fx_can_have_elements(input), whole = fx_shape_count(&call->node->outputs[0]->shape) == 1;
    if (whole && reduction != FX_PRODUCT && !(small && input->dtype == FX_BOOL))
        return fx_infer_measure(call, 0, measure_of(reduction));
    fx_dim result = FX_DIM_NONE;
    call->of_sizes = reduction == FX_PRODUCT && small && fx_is_index(input->dtype) && are_sizes(call, input);
    for (int64_t i = 0, seen = 0; small && i < fx_shape_count(&input->shape); i++) {
        int64_t target = 0, stride = 1, rest = i;
        for (int axis = input->shape.rank; axis--; rest /= input->shape.dims[axis])
            if (!(*(const uint32_t *)call->plan >> axis & 1)) {
                target += rest % input->shape.dims[axis] * stride;
                stride *= input->shape.dims[axis];
            }
        if (target == index)
            result = seen++ ? combine(reduction, input->dtype, result, fx_input_element(call, 0, i))
                            : fx_input_element(call, 0, i);
    }
    return result;
}

/* The sum of sums is the sum, and the same holds for min and max. */
static fx_dim reduce_measure(fx_builder *b, fx_value *output, fx_aspect measure) {
    fx_reduction reduction = ((const fx_reduce_attributes *)output->node->attributes)->reduction;
    bool same = b->mode == FX_ASSUMING && reduction != FX_PRODUCT && measure_of(reduction) == measure;
    return same ? fx_measure(b, output->node->inputs[0], measure) : FX_DIM_NONE;
}

static uint32_t reduced_axes(fx_builder *b, const fx_node *node) {
    uint32_t mask = 0;
    fx_check(fx_axes_mask(&((const fx_reduce_attributes *)node->attributes)->axes, fx_rank(b, node->inputs[0]), &mask));
    return mask;
}

/* A value of the output's shape, made to broadcast to the input's. */
static fx_value *with_reduced_axes(fx_builder *b, fx_backward *back, fx_value *y) {
    const fx_node *node = back->node;
    const fx_reduce_attributes *attributes = node->attributes;
    if (attributes->keep || !node->outputs[0]->shape.rank)
        return y;
    if (node->inputs[0]->shape.rank < 0) {
        fx_value *shape = fx_recall_shape(back, 0),
                 *axes = fx_integers(b, (int)attributes->axes.count, attributes->axes.at);
        axes = op_binary(b, FX_FLOOR_MOD, axes, op_size(b, shape, 0));
        return op_reshape(b, y, FX_VALUES(op_scatter(b, FX_UPDATE_SET, shape, axes, fx_integer(b, 1))));
    }
    for (uint32_t mask = reduced_axes(b, node); mask; mask &= mask - 1)
        y = op_expand_dims(b, y, __builtin_ctz(mask));
    return y;
}

static fx_value *reduce_gradient(fx_builder *b, fx_backward *back, int input) {
    const fx_reduce_attributes *attributes = back->node->attributes;
    fx_value *given = with_reduced_axes(b, back, back->given[0]);
    if (attributes->reduction == FX_SUM)
        return op_broadcast(b, given, fx_recall_shape(back, 0));
    fx_value *x = fx_recall_input(back, 0);
    if (attributes->reduction != FX_PRODUCT) {
        /* Equal extremes share it evenly. */
        fx_value *hits = op_cast(b, op_equal(b, x, with_reduced_axes(b, back, fx_recall_output(back, 0))), x->dtype);
        return op_mul(b, hits, op_div(b, given, op_reduce(b, FX_SUM, hits, attributes->axes, true)));
    }
    /* The product of an element's others is that of those before it and those after it, which needs no division. */
    x = op_conjugate(b, x);
    for (uint32_t mask = reduced_axes(b, back->node); mask; mask &= mask - 1) {
        int axis = __builtin_ctz(mask);
        for (int reverse = 0; reverse < 2; reverse++)
            given = op_mul(b, given, op_scan(b, FX_SCAN_PRODUCT, x, axis, true, reverse));
        x = op_reduce(b, FX_PRODUCT, x, fx_one_axis(axis), true);
    }
    return given;
}

const fx_op fx_op_reduce = {.name = "reduce",
                            .flags = FX_ANY_RANK,
                            .attribute_size = sizeof(fx_reduce_attributes),
                            .plan_size = sizeof(uint32_t),
                            .shape = reduce_shape,
                            .never_fails = fx_for_any_node,
                            .element = reduce_element,
                            .measure = reduce_measure,
                            .gradient = reduce_gradient};

/* Pooling or slicing may leave nothing of an input that is not empty. */
static void expect_elements(fx_builder *b, const fx_value *reduced, const char *warning) {
    fx_node *node = reduced->node;
    const fx_shape *shape = &node->inputs[0]->shape;
    if (!b->reports || !fx_is_float(reduced->dtype) || shape->rank < 0 || reduced->unreachable ||
        node->region != b->region || node->region->is_branch || fx_is_known(node->inputs[0]))
        return;
    for (uint32_t mask = reduced_axes(b, node); mask; mask &= mask - 1) {
        const fx_dim filled = fx_dim_at_least(fx_dim_resolve(shape->dims[__builtin_ctz(mask)]), 1);
        if (filled == 0 || fx_needs_empty_input(filled))
            fx_add_note(b, node, FX_WARNING, FX_DIM_NONE, warning);
        else if (filled != 1 && fx_dim_kind(filled) == FX_ATOM_AXIS && !fx_needs_empty_input(fx_dim_not(filled)))
            fx_add_note(b, node, FX_ASSUMPTION, filled, warning);
    }
}

fx_value *op_reduce(fx_builder *b, fx_reduction reduction, fx_value *x, fx_axes axes, bool keep) {
    fx_reduce_attributes attributes = {.axes = axes, .reduction = reduction, .keep = keep};
    if (!fx_reduction_takes(reduction, fx_compute_dtype(x->dtype)))
        fx_refuse_dtype(b, x->dtype);
    fx_value *wide = op_widen(b, x), *result = fx_emit(b, &fx_op_reduce, &attributes, wide->dtype, FX_VALUES(wide));
    if (fx_is_min_or_max(reduction))
        expect_elements(b, result, "it takes an extreme over an empty axis, which gives an infinity");
    if (wide != x && fx_is_integer(x->dtype) && fx_is_min_or_max(reduction)) {
        /* With nothing to reduce, the result is the narrow dtype's extreme. */
        int64_t extreme;
        fx_dtype_extreme(x->dtype, reduction == FX_MIN, &extreme);
        fx_value *bound = op_widen(b, fx_constant_data(b, x->dtype, &(fx_shape){0}, &extreme));
        result = op_binary(b, reduction == FX_MIN ? FX_MINIMUM : FX_MAXIMUM, result, bound);
    }
    return op_cast(b, result, x->dtype);
}

fx_value *op_mean(fx_builder *b, fx_value *x, fx_axes axes, bool keep) {
    /* Integers are summed in 64 bits, and the mean of none is 0. */
    bool whole = fx_is_integer(x->dtype);
    fx_value *wide = whole && x->dtype != FX_UINT64 ? op_cast(b, x, FX_INT64) : op_widen(b, x);
    fx_value *count = op_count(b, x, axes, FX_INT64);
    if (whole)
        count = op_maximum(b, count, fx_integer(b, 1));
    fx_value *sum = op_reduce(b, FX_SUM, wide, axes, keep);
    expect_elements(b, sum, "it takes a mean over an empty axis, which gives NaN");
    return op_cast(b, op_div(b, sum, op_cast(b, count, wide->dtype)), x->dtype);
}
