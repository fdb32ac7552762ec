/* Finding extremes, sorting and searching. */
#include "graph/infer.h"
#include "ops/gradient/backward.h"
#include "ops/index.h"
#include "ops/order/primitives.h"

/* x in a dtype that the primitives compare. */
static fx_value *ordered(fx_builder *b, fx_value *x) {
    fx_dtype dtype = x->dtype == FX_BOOL ? FX_INT32 : fx_compute_dtype(x->dtype);
    if (!fx_is_integer(dtype) && !fx_is_float(dtype))
        fx_refuse_dtype(b, x->dtype);
    return op_cast(b, x, dtype);
}

static fx_status extreme_shape(fx_call *call) {
    const fx_shape *input = fx_input_shape(call, 0);
    fx_shape shape = {0};
    int axis;
    FX_TRY(fx_resolve_axis(((const fx_extreme_attributes *)call->attributes)->axis, input->rank, &axis));
    if (!fx_require_at_least(call, input->dims[axis], 1))
        return fx_reject("axis %d of %s is empty, so it has no extreme", axis, FX_SHAPE(input));
    fx_shape_extend(&shape, input, 0, axis);
    fx_shape_extend(&shape, input, axis + 1, input->rank);
    *(fx_extreme_plan *)call->plan =
        (fx_extreme_plan){input->dims[axis], fx_shape_product(input, axis + 1, input->rank)};
    return fx_set_output(call, 0, &shape);
}

const fx_op fx_op_extreme_position = {.name = "extreme_position",
                                      .attribute_size = sizeof(fx_extreme_attributes),
                                      .plan_size = sizeof(fx_extreme_plan),
                                      .shape = extreme_shape};

fx_value *op_extreme_position(fx_builder *b, fx_value *x, int64_t axis, bool largest) {
    return fx_emit(b, &fx_op_extreme_position, &(fx_extreme_attributes){axis, largest}, FX_INT64,
                   FX_VALUES(ordered(b, x)));
}

static fx_status top_shape(fx_call *call) {
    FX_TRY(fx_require_min_rank(call, 0, 1, "the input"));
    FX_TRY(fx_require_rank(call, 1, 0, "k"));
    fx_shape shape = *fx_input_shape(call, 0);
    fx_dim k = fx_input_element(call, 1, 0);
    if (!fx_require_at_least(call, k, 0) || !fx_require_at_least(call, shape.dims[shape.rank - 1], k))
        return fx_reject("cannot take the top %s along the last axis of %s", FX_DIM(k), FX_SHAPE(&shape));
    shape.dims[shape.rank - 1] = k;
    FX_TRY(fx_set_output(call, 0, &shape));
    return fx_set_output(call, 1, &shape);
}

/* The largest is always among them, and a full sort only rearranges. */
static fx_dim top_measure(fx_builder *b, fx_value *output, fx_aspect measure) {
    fx_value *x = output->node->inputs[0];
    if (output->index || x->shape.rank < 1)
        return FX_DIM_NONE;
    bool kept =
        fx_shape_same(&x->shape, &output->shape) || (measure == FX_ASPECT_MAX && fx_assume_not_empty(b, output));
    return kept ? fx_measure(b, x, measure) : FX_DIM_NONE;
}

static fx_value *top_gradient(fx_builder *b, fx_backward *back, int input) {
    const int last = fx_rank(b, back->node->inputs[0]) - 1;
    return fx_ungather(b, back, back->given[0], fx_recall_output(back, 1), last, last);
}

const fx_op fx_op_top = {.name = "top", .shape = top_shape, .measure = top_measure, .gradient = top_gradient};

fx_value **op_top(fx_builder *b, fx_value *x, fx_value *k) {
    fx_value *wide = ordered(b, x);
    fx_value **found =
        fx_emit_many(b, &fx_op_top, NULL, 2, (fx_dtype[]){wide->dtype, FX_INT64}, FX_VALUES(wide, op_index(b, k)));
    return fx_arena_copy(b->arena, (fx_value *[]){op_cast(b, found[0], x->dtype), found[1]}, 2 * sizeof(fx_value *));
}

static fx_status search_shape(fx_call *call) {
    const fx_shape *sorted = fx_input_shape(call, 0);
    fx_shape shape = *fx_input_shape(call, 1);
    FX_TRY(fx_require_min_rank(call, 0, 1, "the sorted input"));
    if (!fx_merge_axes(call, &shape, 0, sorted, 0, sorted->rank - 1))
        return fx_reject("cannot search rows of %s for values of %s", FX_SHAPE(sorted), FX_SHAPE(&shape));
    return fx_set_output(call, 0, &shape);
}

const fx_op fx_op_search = {.name = "search", .attribute_size = sizeof(fx_search_attributes), .shape = search_shape};

static fx_value *search(fx_builder *b, fx_value *sorted, fx_value *values, fx_search_attributes attributes) {
    fx_expect_dtype(b, values, sorted->dtype);
    return fx_emit(b, &fx_op_search, &attributes, FX_INT64, FX_VALUES(ordered(b, sorted), ordered(b, values)));
}

fx_value *op_search(fx_builder *b, fx_value *sorted, fx_value *values, bool right) {
    return search(b, sorted, values, (fx_search_attributes){right});
}

fx_value *op_search_nan_last(fx_builder *b, fx_value *sorted, fx_value *values, bool right) {
    return search(b, op_ensure_rank(b, sorted, 1), values, (fx_search_attributes){right, fx_is_float(sorted->dtype)});
}
