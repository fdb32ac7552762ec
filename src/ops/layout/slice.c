/* Parts of a tensor. */
#include "base/watch.h"
#include "graph/infer.h"
#include "ops/gradient/backward.h"
#include "ops/index.h"
#include "ops/layout/primitives.h"
#include "ops/shape/sequence.h"

/* Counts a negative index from the end, and keeps it in [low, high]. */
static fx_dim clamp_index(fx_call *call, fx_dim index, fx_dim size, fx_dim low, fx_dim high) {
    /* Of an index whose sign is open, people mean the usual one: x[:n], and x[-n:] for a size n. */
    bool from_end = fx_dim_is_at_least(0, index) == FX_YES && fx_assume_at_least(call, -1, index);
    if (from_end)
        return fx_usual_max(call, fx_dim_add(index, size), low);
    return fx_assume_at_least(call, index, 0) ? fx_usual_min(call, index, high) : FX_DIM_NONE;
}

static fx_status slice_range(fx_call *call, int entry, int axis) {
    const fx_slice_masks *masks = call->attributes;
    fx_slice_plan *plan = call->plan;
    fx_dim size = fx_input_shape(call, 0)->dims[axis],
           step = plan->step[axis] = fx_input_element(call, FX_SLICE_STRIDES, entry);
    if (step == 0)
        return fx_reject("strides[%d] is 0", entry);
    bool backward = fx_dim_is_number(step) && step < 0;
    if (!backward && !fx_assume_at_least(call, step, 1)) {
        plan->count[axis] = FX_DIM_NONE;
        return FX_OK;
    }
    fx_dim low = backward ? -1 : 0, high = fx_dim_add(size, low);
    fx_dim begin = masks->whole_begin >> entry & 1
                       ? (backward ? high : low)
                       : clamp_index(call, fx_input_element(call, 1, entry), size, low, high);
    fx_dim end = masks->whole_end >> entry & 1 ? (backward ? low : high)
                                               : clamp_index(call, fx_input_element(call, 2, entry), size, low, high);
    fx_dim span = fx_usual_max(call, backward ? fx_dim_sub(begin, end) : fx_dim_sub(end, begin), 0);
    span = call->node ? fx_dim_shorten(span) : span;
    plan->begin[axis] = begin;
    plan->count[axis] = fx_dim_add(fx_dim_div(fx_dim_sub(span, 1), backward ? -step : step), 1);
    /* x[4::5] has x.0 // 5 elements, with no need to clamp the 4. */
    const fx_atom *clamped = call->node && !backward ? fx_dim_atom(begin) : NULL;
    if (clamped && clamped->kind == FX_ATOM_MIN && fx_dim_is_number(clamped->b) && clamped->b <= FX_MAX_AXIS &&
        clamped->a == size)
        plan->count[axis] = fx_usual_max(call, fx_dim_ceil_div(fx_dim_sub(end, clamped->b), step), 0);
    return FX_OK;
}

static fx_status slice_index(fx_call *call, int entry, int axis) {
    fx_slice_plan *plan = call->plan;
    const fx_shape *input = fx_input_shape(call, 0);
    fx_dim index = fx_input_element(call, 1, entry), size = input->dims[axis];
    if (!fx_require_at_least(call, fx_input_element(call, FX_SLICE_STRIDES, entry), 1))
        return fx_reject("a single index needs a positive stride");
    if (!fx_require_at_least(call, fx_dim_sub(size, 1), index) ||
        !fx_require_at_least(call, fx_dim_add(index, size), 0))
        return fx_reject("index %s is out of range for axis %d of %s", FX_DIM(index), axis, FX_SHAPE(input));
    plan->begin[axis] = fx_dim_is_at_least(index, 0) == FX_NO ? fx_dim_add(index, size) : index;
    plan->count[axis] = plan->step[axis] = 1;
    return FX_OK;
}

static void keep_axis(fx_call *call, int axis, fx_shape *shape) {
    fx_slice_plan *plan = call->plan;
    plan->begin[axis] = 0;
    plan->step[axis] = 1;
    fx_shape_append(shape, plan->count[axis] = fx_input_shape(call, 0)->dims[axis]);
}

static fx_status plan_slice(fx_call *call, fx_shape *sliced) {
    const fx_slice_masks *masks = call->attributes;
    const fx_shape *input = fx_input_shape(call, 0);
    fx_shape entries = *fx_input_shape(call, FX_SLICE_STRIDES), shape = {0};
    for (int i = FX_SLICE_BEGIN; i <= FX_SLICE_STRIDES; i++)
        if (fx_input_shape(call, i)->rank != 1 || !fx_merge_axes(call, &entries, 0, fx_input_shape(call, i), 0, 1))
            return fx_reject("begin, end and strides must be vectors of one length");
    *sliced = (fx_shape){FX_UNKNOWN_RANK};
    if (!fx_dim_is_number(entries.dims[0])) {
        call->node->checks = true;
        return FX_OK;
    }
    int count = (int)fx_min(entries.dims[0], 62), axis = 0;
    uint64_t all = (UINT64_C(1) << count) - 1, ellipsis = (uint64_t)masks->ellipsis & all;
    int spare = input->rank - __builtin_popcountll(all & ~ellipsis & ~(uint64_t)masks->new_axis);
    if (spare < 0 || (ellipsis & (ellipsis - 1)))
        return spare < 0 ? fx_reject("there are too many indices for %s", FX_SHAPE(input))
                         : fx_reject("there is more than one ellipsis");
    for (int entry = 0; entry < count; entry++) {
        if (ellipsis >> entry & 1) {
            for (int i = 0; i < spare; i++)
                keep_axis(call, axis++, &shape);
        } else if (masks->new_axis >> entry & 1) {
            fx_shape_append(&shape, 1);
        } else if (masks->shrink >> entry & 1) {
            FX_TRY(slice_index(call, entry, axis++));
        } else {
            FX_TRY(slice_range(call, entry, axis));
            fx_shape_append(&shape, ((const fx_slice_plan *)call->plan)->count[axis++]);
        }
    }
    while (axis < input->rank)
        keep_axis(call, axis++, &shape);
    *sliced = shape;
    return FX_OK;
}

static fx_status strided_slice_shape(fx_call *call) {
    fx_shape shape = {0};
    FX_TRY(plan_slice(call, &shape));
    return fx_set_output(call, 0, &shape);
}

/* Of a vector too long to have its elements moved. */
static fx_dim slice_element(fx_call *call, int output, int64_t index) {
    const fx_slice_plan *plan = call->plan;
    fx_value *input = call->node->inputs[0];
    if (input->shape.rank != 1 || fx_can_have_elements(input))
        return FX_DIM_NONE;
    return fx_sequence_at(call->builder, input, fx_dim_add(plan->begin[0], fx_dim_mul(plan->step[0], index)));
}

/* A slice that leaves nothing out, such as a reversal, only rearranges. */
static fx_dim slice_measure(fx_builder *b, fx_value *output, fx_aspect measure) {
    fx_value *input = output->node->inputs[0];
    fx_dim count = fx_dim_resolve(fx_shape_count(&output->shape));
    if (count != FX_DIM_NONE && count == fx_dim_resolve(fx_shape_count(&input->shape)))
        return fx_measure(b, input, measure);
    return fx_sequence_extreme(b, output, measure);
}

/* The bounds are begin, end and strides. The value has as many elements as the slice. */
static fx_value *replace_slice(fx_builder *b, fx_value *x, fx_value *const *bounds, const fx_slice_masks *masks,
                               fx_value *value) {
    return fx_emit(b, &fx_op_strided_update, masks, x->dtype, FX_VALUES(x, bounds[0], bounds[1], bounds[2], value));
}

const fx_slice_plan *fx_slice_plan_of(fx_builder *b, fx_node *node) {
    if (node->inputs[0]->shape.rank < 0 || node->outputs[0]->unreachable || !node->inputs[1]->constant ||
        !node->inputs[2]->constant || !node->inputs[3]->constant)
        return NULL;
    fx_call call = fx_call_on_graph(b, node);
    fx_shape shape;
    fx_check(plan_slice(&call, &shape));
    return call.plan;
}

const fx_slice_plan *fx_plan_of_slice(fx_builder *b, fx_node *node) {
    if (node->inputs[0]->shape.rank < 0 || node->outputs[0]->shape.rank < 0 || node->outputs[0]->unreachable)
        return NULL;
    fx_call call = fx_call_on_graph(b, node);
    fx_slice_plan *plan = call.plan;
    for (int axis = 0; axis < FX_MAX_RANK; axis++)
        plan->begin[axis] = FX_DIM_NONE;
    fx_status status = node->op->shape(&call);
    if (fx_is_fatal(status))
        fx_raise(status);
    plan = status ? NULL : plan;
    fx_status_free(status);
    return plan;
}

static bool ends_before(const fx_slice_plan *first, const fx_slice_plan *second, int axis) {
    return first->step[axis] == 1 && second->step[axis] == 1 &&
           fx_dim_is_at_least(second->begin[axis], fx_dim_add(first->begin[axis], first->count[axis])) == FX_YES;
}

/* Whether a slice is of zeros, of which a few other slices were replaced: so it is with the gates of a recurrent cell.
 */
static bool is_untouched(fx_builder *b, const fx_value *slice) {
    enum { MOST_UPDATES = 8 };
    const fx_slice_plan *own = fx_slice_plan_of(b, slice->node);
    const fx_value *x = slice->node->inputs[0];
    for (int i = 0; own && i < MOST_UPDATES && x->node->op == &fx_op_strided_update; i++, x = x->node->inputs[0]) {
        const fx_slice_plan *other = fx_slice_plan_of(b, x->node);
        bool apart = false;
        for (int axis = 0; other && axis < x->shape.rank; axis++)
            apart |= ends_before(own, other, axis) || ends_before(other, own, axis);
        if (!apart)
            return false;
    }
    return x->node->op == &fx_op_broadcast && x->node->inputs[0] == op_like(b, x, 0);
}

static fx_value *add_to_slice(fx_builder *b, fx_backward *back, fx_value *const *bounds, const fx_slice_masks *masks) {
    fx_value *part = back->given[0];
    fx_value *before = back->sum ? op_strided_slice(b, back->sum, bounds[0], bounds[1], bounds[2], *masks) : NULL;
    if (before && !is_untouched(b, before))
        part = op_add(b, part, before);
    return replace_slice(b, fx_take_sum(back, 0), bounds, masks, part);
}

static fx_value *strided_slice_gradient(fx_builder *b, fx_backward *back, int input) {
    fx_value *bounds[] = {fx_recall_input(back, 1), fx_recall_input(back, 2), fx_recall_input(back, 3)};
    return add_to_slice(b, back, bounds, back->node->attributes);
}

const fx_op fx_op_strided_slice = {.name = "strided_slice",
                                   .attribute_size = sizeof(fx_slice_masks),
                                   .plan_size = sizeof(fx_slice_plan),
                                   .shape = strided_slice_shape,
                                   .never_fails = fx_for_any_node,
                                   .moves = FX_INPUT(0),
                                   .element = slice_element,
                                   .measure = slice_measure,
                                   .gradient = strided_slice_gradient};

fx_value *op_strided_slice(fx_builder *b, fx_value *x, fx_value *begin, fx_value *end, fx_value *strides,
                           fx_slice_masks masks) {
    fx_expect_dense(b, x);
    return fx_emit(b, &fx_op_strided_slice, &masks, x->dtype,
                   FX_VALUES(x, op_index(b, begin), op_index(b, end), op_index(b, strides)));
}

static fx_status strided_update_shape(fx_call *call) {
    fx_shape shape = {0};
    FX_TRY(plan_slice(call, &shape));
    if (shape.rank > FX_MAX_RANK)
        return fx_set_output(call, 0, &shape);
    if (!fx_require_equal(call, fx_shape_count(&shape), fx_shape_count(fx_input_shape(call, FX_SLICE_VALUE))))
        return fx_reject("cannot fill a slice of %s from %s", FX_SHAPE(&shape),
                         FX_SHAPE(fx_input_shape(call, FX_SLICE_VALUE)));
    return fx_shape_as_input(call);
}

static fx_value *strided_update_gradient(fx_builder *b, fx_backward *back, int input) {
    const fx_slice_masks *masks = back->node->attributes;
    fx_value *bounds[] = {fx_recall_input(back, 1), fx_recall_input(back, 2), fx_recall_input(back, 3)};
    if (!input)
        return replace_slice(b, back->given[0], bounds, masks,
                             fx_tape_zeros(back->tape, back->node->inputs[FX_SLICE_VALUE]));
    fx_value *part = op_strided_slice(b, back->given[0], bounds[0], bounds[1], bounds[2], *masks);
    return op_reshape(b, part, FX_VALUES(fx_recall_shape(back, input)));
}

const fx_op fx_op_strided_update = {.name = "strided_update",
                                    .attribute_size = sizeof(fx_slice_masks),
                                    .plan_size = sizeof(fx_slice_plan),
                                    .shape = strided_update_shape,
                                    .moves = FX_INPUT(FX_SLICE_DATA) | FX_INPUT(FX_SLICE_VALUE),
                                    .gradient = strided_update_gradient};

fx_value *op_strided_update(fx_builder *b, fx_value *x, fx_value *begin, fx_value *end, fx_value *strides,
                            fx_slice_masks masks, fx_value *value) {
    fx_expect_dtype(b, value, x->dtype);
    fx_value *shape = op_shape(b, op_strided_slice(b, x, begin, end, strides, masks), FX_INT64);
    value = op_broadcast(b, value, op_with_leading_ones(b, shape, op_rank(b, value)));
    return fx_emit(b, &fx_op_strided_update, &masks, x->dtype,
                   FX_VALUES(x, op_index(b, begin), op_index(b, end), op_index(b, strides), value));
}

/* Whole entries come before the axis, or an ellipsis before it and whole entries after it. */
static fx_value *slice_one_axis(fx_builder *b, fx_value *x, int64_t axis, fx_value *begin, fx_value *end, bool shrink) {
    fx_axis(b, axis, FX_MAX_RANK);
    int entry = axis < 0 ? 1 : (int)axis, count = axis < 0 ? 1 - (int)axis : entry + 1;
    int64_t bit = INT64_C(1) << entry, ones[FX_MAX_RANK + 1];
    fx_value *begins[FX_MAX_RANK + 1], *ends[FX_MAX_RANK + 1];
    for (int i = 0; i < count; i++) {
        ones[i] = 1;
        begins[i] = i == entry && begin ? op_int64(b, begin) : fx_integer(b, 0);
        ends[i] = i == entry && end ? op_int64(b, end) : fx_integer(b, 0);
    }
    fx_slice_masks masks = {begin ? ~bit : -1, end ? ~bit : -1, axis < 0, 0, shrink ? bit : 0};
    return op_strided_slice(b, x, op_stack(b, 0, count, begins), op_stack(b, 0, count, ends),
                            fx_integers(b, count, ones), masks);
}

fx_value *op_slice_axis(fx_builder *b, fx_value *x, int64_t axis, fx_value *begin, fx_value *end) {
    return slice_one_axis(b, x, axis, begin, end, false);
}

fx_value *op_take(fx_builder *b, fx_value *x, int64_t axis, fx_value *index) {
    return slice_one_axis(b, x, axis, index, NULL, true);
}

static fx_status box_shape(fx_call *call) {
    const fx_shape *input = fx_input_shape(call, 0);
    fx_slice_plan *plan = call->plan;
    fx_shape shape = {input->rank};
    FX_TRY(fx_input_vector(call, 1, input->rank, "begin", plan->begin));
    FX_TRY(fx_input_vector(call, 2, input->rank, "size", shape.dims));
    for (int axis = 0; axis < input->rank; axis++) {
        fx_dim size = shape.dims[axis], room = fx_dim_sub(input->dims[axis], plan->begin[axis]);
        fx_dim count = size == -1                                                    ? room
                       : fx_dim_is_number(size) || fx_assume_at_least(call, size, 0) ? size
                                                                                     : FX_DIM_NONE;
        if (!fx_require_at_least(call, plan->begin[axis], 0) || !fx_require_at_least(call, count, 0) ||
            !fx_require_at_least(call, room, count))
            return fx_reject("cannot take %s elements from position %s on axis %d of %s", FX_DIM(size),
                             FX_DIM(plan->begin[axis]), axis, FX_SHAPE(input));
        plan->count[axis] = shape.dims[axis] = count;
        plan->step[axis] = 1;
    }
    return fx_set_output(call, 0, &shape);
}

static fx_value *box_gradient(fx_builder *b, fx_backward *back, int input) {
    fx_value *begin = op_int64(b, fx_recall_input(back, 1));
    fx_value *end = op_add(b, begin, fx_tape_shape(back->tape, back->node->outputs[0]));
    return add_to_slice(b, back, (fx_value *[]){begin, end, op_filled_like(b, begin, 1)}, &(fx_slice_masks){0});
}

const fx_op fx_op_box = {.name = "box",
                         .plan_size = sizeof(fx_slice_plan),
                         .shape = box_shape,
                         .never_fails = fx_for_any_node,
                         .moves = FX_INPUT(0),
                         .element = slice_element,
                         .measure = slice_measure,
                         .gradient = box_gradient};

fx_value *op_box(fx_builder *b, fx_value *x, fx_value *begin, fx_value *size) {
    fx_expect_dense(b, x);
    return fx_emit(b, &fx_op_box, NULL, x->dtype, FX_VALUES(x, op_index(b, begin), op_index(b, size)));
}
