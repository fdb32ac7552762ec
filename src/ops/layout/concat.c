/* Joining tensors along an axis, and the reverse. */
#include "graph/infer.h"
#include "ops/gradient/backward.h"
#include "ops/index.h"
#include "ops/layout/primitives.h"

static fx_status concat_shape(fx_call *call) {
    const fx_join_attributes *attributes = call->attributes;
    const fx_shape *first = fx_input_shape(call, 0);
    fx_shape common = *first, shape = {0};
    int axis, lacks = attributes->stacked != 0;
    FX_TRY(fx_resolve_axis(attributes->axis, first->rank + lacks, &axis));
    int after = axis + 1 - lacks;
    fx_dim total = 0;
    for (int i = 0; i < call->input_count; i++) {
        const fx_shape *part = fx_input_shape(call, i);
        if (part->rank != first->rank || !fx_merge_axes(call, &common, 0, part, 0, axis) ||
            !fx_merge_axes(call, &common, after, part, after, first->rank - after))
            return fx_reject("cannot join %s and %s along axis %d", FX_SHAPE(first), FX_SHAPE(part), axis);
        total = fx_dim_add(total, lacks ? 1 : part->dims[axis]);
    }
    fx_shape_extend(&shape, &common, 0, axis);
    fx_shape_append(&shape, total);
    fx_shape_extend(&shape, &common, after, common.rank);
    ((fx_join_plan *)call->plan)->rows = fx_shape_product(&common, 0, axis);
    return fx_set_output(call, 0, &shape);
}

static fx_dim concat_measure(fx_builder *b, fx_value *output, fx_aspect measure) {
    fx_dim result = 0;
    for (int i = 0; i < output->node->input_count; i++) {
        fx_dim part = fx_measure(b, output->node->inputs[i], measure);
        result = !i                         ? part
                 : measure == FX_ASPECT_MIN ? fx_dim_min(result, part)
                 : measure == FX_ASPECT_MAX ? fx_dim_max(result, part)
                                            : fx_dim_add(result, part);
    }
    return result;
}

static fx_value *concat_gradient(fx_builder *b, fx_backward *back, int input) {
    const fx_join_attributes *attributes = back->node->attributes;
    const int count = back->node->input_count;
    if (!back->kept && attributes->stacked)
        back->kept = op_unstack(b, back->given[0], attributes->axis, count);
    if (!back->kept) {
        fx_value **sizes = FX_NEW(b->arena, fx_value *, count);
        for (int i = 0; i < count; i++)
            sizes[i] = fx_recall_size(back, i, (int)attributes->axis);
        back->kept = op_split(b, back->given[0], attributes->axis, count, op_stack(b, 0, count, sizes));
    }
    return back->kept[input];
}

const fx_op fx_op_concat = {.name = "concat",
                            .attribute_size = sizeof(fx_join_attributes),
                            .plan_size = sizeof(fx_join_plan),
                            .shape = concat_shape,
                            .never_fails = fx_for_any_node,
                            .moves = FX_ALL_INPUTS,
                            .measure = concat_measure,
                            .gradient = concat_gradient};

static fx_value *join(fx_builder *b, fx_join_attributes attributes, int count, fx_value *const *parts) {
    if (count < 1)
        fx_build_fail(b, FX_INVALID_MODEL, "it has nothing to join");
    fx_expect_dense(b, parts[0]);
    for (int i = 1; i < count; i++)
        fx_expect_dtype(b, parts[i], parts[0]->dtype);
    return fx_emit(b, &fx_op_concat, &attributes, parts[0]->dtype, count, parts);
}

fx_value *op_concat(fx_builder *b, int64_t axis, int count, fx_value *const *parts) {
    return join(b, (fx_join_attributes){axis, false}, count, parts);
}

fx_value *op_stack(fx_builder *b, int64_t axis, int count, fx_value *const *parts) {
    return join(b, (fx_join_attributes){axis, true}, count, parts);
}

/* What the part whose size is given as -1 gets; FX_DIM_NONE if that cannot be told. */
static fx_status split_remainder(fx_call *call, fx_dim whole, fx_dim *remainder, bool *known) {
    const fx_shape *sizes = fx_input_shape(call, 1);
    if (sizes->rank != 1 || !fx_require_equal(call, sizes->dims[0], call->output_count))
        return fx_reject("the sizes must have the shape [%d], not %s", call->output_count, FX_SHAPE(sizes));
    int open = 0;
    for (int i = 0; i < call->output_count; i++)
        open += fx_input_element(call, 1, i) == -1;
    *remainder = whole;
    for (int i = 0; i < call->output_count; i++) {
        fx_dim size = fx_input_element(call, 1, i);
        if (size == -1 && open == 1)
            continue;
        *known &= open || fx_dim_is_number(size) || fx_assume_at_least(call, size, 0);
        if (*known && !fx_require_at_least(call, size, 0))
            return fx_reject("the size of part %d is %s", i, FX_DIM(size));
        *remainder = *known ? fx_dim_sub(*remainder, size) : FX_DIM_NONE;
    }
    if (!(open ? fx_require_at_least(call, *remainder, 0) : fx_require_equal(call, *remainder, 0)))
        return fx_reject("the sizes add up to %s, but the axis has %s", FX_DIM(fx_dim_sub(whole, *remainder)),
                         FX_DIM(whole));
    return FX_OK;
}

static fx_status split_shape(fx_call *call) {
    const fx_join_attributes *attributes = call->attributes;
    const fx_shape *input = fx_input_shape(call, 0);
    int axis, count = call->output_count;
    FX_TRY(fx_resolve_axis(attributes->axis, input->rank, &axis));
    fx_dim whole = input->dims[axis], share = attributes->stacked ? 1 : fx_dim_div(whole, count);
    bool known = true;
    if (call->input_count > 1)
        FX_TRY(split_remainder(call, whole, &share, &known));
    else if (!fx_require_equal(call, whole, fx_dim_mul(share, count)))
        return fx_reject("cannot split axis %d of %s into %d equal parts", axis, FX_SHAPE(input), count);
    for (int i = 0; i < count; i++) {
        fx_dim size = call->input_count > 1 ? fx_input_element(call, 1, i) : -1;
        fx_shape shape = {0};
        fx_shape_extend(&shape, input, 0, axis);
        if (!attributes->stacked)
            fx_shape_append(&shape, !known ? FX_DIM_NONE : size == -1 ? share : size);
        fx_shape_extend(&shape, input, axis + 1, input->rank);
        FX_TRY(fx_set_output(call, i, &shape));
    }
    ((fx_join_plan *)call->plan)->rows = fx_shape_product(input, 0, axis);
    return FX_OK;
}

static fx_value *split_gradient(fx_builder *b, fx_backward *back, int input) {
    fx_value **parts = FX_NEW(b->arena, fx_value *, back->node->output_count);
    for (int i = 0; i < back->node->output_count; i++)
        parts[i] = fx_given(back, i);
    return join(b, *(const fx_join_attributes *)back->node->attributes, back->node->output_count, parts);
}

const fx_op fx_op_split = {.name = "split",
                           .attribute_size = sizeof(fx_join_attributes),
                           .plan_size = sizeof(fx_join_plan),
                           .shape = split_shape,
                           .never_fails = fx_for_any_node,
                           .moves = FX_INPUT(0),
                           .gradient = split_gradient};

static fx_value **divide(fx_builder *b, fx_value *x, fx_join_attributes attributes, int count, fx_value *sizes) {
    if (count < !attributes.stacked || count > FX_MAX_OUTPUTS)
        fx_build_fail(b, FX_INVALID_MODEL, "it cannot have %d outputs. The limit is %d", count, FX_MAX_OUTPUTS);
    fx_expect_dense(b, x);
    fx_dtype *dtypes = FX_NEW(b->arena, fx_dtype, count);
    for (int i = 0; i < count; i++)
        dtypes[i] = x->dtype;
    return fx_emit_many(b, &fx_op_split, &attributes, count, dtypes, sizes ? 2 : 1,
                        (fx_value *[]){x, sizes ? op_index(b, sizes) : NULL});
}

fx_value **op_split(fx_builder *b, fx_value *x, int64_t axis, int count, fx_value *sizes) {
    return divide(b, x, (fx_join_attributes){axis, false}, count, sizes);
}

fx_value **op_unstack(fx_builder *b, fx_value *x, int64_t axis, int count) {
    return divide(b, x, (fx_join_attributes){axis, true}, count, NULL);
}
