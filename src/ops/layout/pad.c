#include "graph/infer.h"
#include "ops/gradient/backward.h"
#include "ops/index.h"
#include "ops/layout/primitives.h"
#include "ops/map.h"

static fx_status pad_shape(fx_call *call) {
    fx_pad_mode mode = *(const fx_pad_mode *)call->attributes;
    const fx_shape *input = fx_input_shape(call, 0);
    fx_shape shape = *input, wanted = {2, {input->rank, 2}};
    if (fx_input_shape(call, 1)->rank != 2 || !fx_merge_axes(call, &wanted, 0, fx_input_shape(call, 1), 0, 2))
        return fx_reject("the paddings of %s must have the shape %s, not %s", FX_SHAPE(input), FX_SHAPE(&wanted),
                         FX_SHAPE(fx_input_shape(call, 1)));
    FX_TRY(fx_require_rank(call, 2, 0, "the constant"));
    for (int i = 0; i < 2 * input->rank; i++) {
        int axis = i / 2;
        fx_dim amount = fx_input_element(call, 1, i);
        fx_dim most = fx_dim_sub(input->dims[axis], mode == FX_PAD_REFLECT);
        if (!fx_require_at_least(call, amount, 0) ||
            (mode != FX_PAD_CONSTANT && amount != 0 && !fx_require_at_least(call, most, amount)))
            return fx_reject("cannot pad axis %d of %s by %s", axis, FX_SHAPE(input), FX_DIM(amount));
        if (i % 2 == 0)
            ((fx_pad_plan *)call->plan)->before[axis] = amount;
        shape.dims[axis] = fx_dim_add(shape.dims[axis], amount);
    }
    return fx_set_output(call, 0, &shape);
}

static fx_dim pad_measure(fx_builder *b, fx_value *output, fx_aspect measure) {
    fx_value *x = output->node->inputs[0], *fill = output->node->inputs[2];
    if (*(const fx_pad_mode *)output->node->attributes != FX_PAD_CONSTANT)
        return fx_is_extreme(measure) ? fx_measure(b, x, measure) : FX_DIM_NONE;
    fx_dim added = fx_dim_sub(fx_shape_count(&output->shape), fx_shape_count(&x->shape));
    if (!fx_is_extreme(measure))
        return fx_dim_add(fx_measure(b, x, measure), fx_dim_mul(added, fx_measure(b, fill, measure)));
    if (fx_dim_is_at_least(added, 1) != FX_YES)
        return FX_DIM_NONE;
    return (measure == FX_ASPECT_MAX ? fx_dim_max : fx_dim_min)(fx_measure(b, x, measure),
                                                                fx_measure(b, fill, measure));
}

static fx_value *pad_gradient(fx_builder *b, fx_backward *back, int input) {
    if (input || *(const fx_pad_mode *)back->node->attributes != FX_PAD_CONSTANT)
        return fx_moved_gradient(b, back, input);
    return op_box(b, back->given[0], op_take(b, fx_recall_input(back, 1), 1, fx_integer(b, 0)),
                  fx_recall_shape(back, 0));
}

const fx_op fx_op_pad = {.name = "pad",
                         .attribute_size = sizeof(fx_pad_mode),
                         .plan_size = sizeof(fx_pad_plan),
                         .shape = pad_shape,
                         .never_fails = fx_for_any_node,
                         .moves = FX_INPUT(FX_PAD_DATA) | FX_INPUT(FX_PAD_FILL),
                         .measure = pad_measure,
                         .gradient = pad_gradient};

fx_value *op_pad(fx_builder *b, fx_value *x, fx_value *paddings, fx_pad_mode mode, fx_value *fill) {
    fill = fill ? fill : op_like(b, x, 0);
    fx_expect_dense(b, x);
    fx_expect_dtype(b, fill, x->dtype);
    return fx_emit(b, &fx_op_pad, &mode, x->dtype, FX_VALUES(x, op_index(b, paddings), fill));
}
