#include "ops/gradient/backward.h"

#include "ops/control.h"
#include "ops/index.h"

fx_value *fx_recall_count(fx_backward *back, int begin, int end) {
    fx_value *count = fx_integer(back->tape->builder, 1);
    for (int axis = begin; axis < end; axis++)
        count = op_mul(back->tape->builder, count, fx_recall_size(back, 0, axis));
    return count;
}

fx_value *fx_given(fx_backward *back, int output) {
    return back->given[output] ? back->given[output] : fx_tape_zeros(back->tape, back->node->outputs[output]);
}

fx_value *fx_take_sum(fx_backward *back, int input) {
    fx_value *sum = back->sum;
    back->sum = NULL;
    return sum ? sum : fx_tape_zeros(back->tape, back->node->inputs[input]);
}

static fx_value *count_in(fx_builder *b, fx_value *shape) {
    return op_reduce(b, FX_PRODUCT, shape, fx_one_axis(0), false);
}

/* Positions count from 1, since an op may fill in zeros. */
static fx_value *positions_in(fx_builder *b, fx_value *shape) {
    return op_reshape(b, op_add(b, op_positions(b, count_in(b, shape)), fx_integer(b, 1)), FX_VALUES(shape));
}

/* Adds each element of a gradient at the position that it came from. */
static fx_value *sum_at(fx_builder *b, fx_value *gradient, fx_value *positions, fx_value *shape) {
    fx_value *ids = op_flatten(b, op_sub(b, positions, fx_integer(b, 1)));
    fx_segments sums = {FX_SUM, .data = op_flatten(b, gradient), .ids = ids, .count = count_in(b, shape)};
    return op_reshape(b, op_segment_reduce(b, sums), FX_VALUES(shape));
}

typedef struct {
    fx_value *gradient;
    int axis;
    fx_value *shape; /* to sum to, in place of an axis */
} summing;

static fx_values sum_if_taken(fx_builder *b, bool taken, void *context) {
    const summing *work = context;
    fx_value *sum = work->gradient;
    if (taken && work->shape)
        sum = sum_at(b, sum, op_broadcast(b, positions_in(b, work->shape), op_shape(b, sum, FX_INT64)), work->shape);
    else if (taken)
        sum = op_reduce(b, FX_SUM, sum, fx_one_axis(work->axis), true);
    return (fx_values){fx_arena_copy(b->arena, (const void *)&sum, sizeof(fx_value *)), 1, 1};
}

/* Where only the data decides a rank. */
static fx_value *sum_to_shape(fx_builder *b, fx_value *gradient, fx_value *shape) {
    fx_value *repeated =
        op_binary(b, FX_NOT_EQUAL, op_count(b, gradient, (fx_axes){FX_EVERY_AXIS}, FX_INT64), count_in(b, shape));
    return op_reshape(b, op_if(b, repeated, sum_if_taken, &(summing){gradient, .shape = shape}).items[0],
                      FX_VALUES(shape));
}

fx_value *fx_unbroadcast(fx_builder *b, fx_backward *back, fx_value *gradient, int input, int own) {
    const fx_value *x = back->node->inputs[input], *y = back->node->outputs[0];
    if (x->shape.rank < 0 || y->shape.rank < 0)
        return sum_to_shape(b, gradient, fx_recall_shape(back, input));
    const int added = y->shape.rank - x->shape.rank;
    fx_axes leading = {0}, single = {0}, open = {0};
    for (int axis = 0; axis < y->shape.rank - own; axis++) {
        fx_dim size = axis < added ? 1 : x->shape.dims[axis - added];
        if (axis < added)
            leading.at[leading.count++] = axis;
        else if (size == y->shape.dims[axis] || fx_dim_is_equal(size, 1) == FX_NO)
            continue;
        else if (size == 1)
            single.at[single.count++] = axis - added;
        else
            open.at[open.count++] = axis - added;
    }
    gradient = leading.count ? op_reduce(b, FX_SUM, gradient, leading, false) : gradient;
    gradient = single.count ? op_reduce(b, FX_SUM, gradient, single, true) : gradient;
    for (int i = 0; i < open.count; i++) {
        fx_value *repeated = op_equal(b, fx_recall_size(back, input, (int)open.at[i]), fx_integer(b, 1));
        gradient = op_if(b, repeated, sum_if_taken, &(summing){gradient, (int)open.at[i]}).items[0];
    }
    return gradient;
}

void fx_refuse_gradient(fx_builder *b, const char *what) {
    fx_build_fail(b, FX_UNSUPPORTED, "%s '%s' is not known: %s has none", b->origin->op, b->origin->name, what);
}

fx_value *fx_same_gradient(fx_builder *b, fx_backward *back, int input) {
    return input ? NULL : back->given[0];
}

fx_value *fx_reshaped_gradient(fx_builder *b, fx_backward *back, int input) {
    return op_reshape(b, back->given[0], FX_VALUES(fx_recall_shape(back, input)));
}

fx_value *fx_moved_gradient(fx_builder *b, fx_backward *back, int input) {
    const fx_node *node = back->node;
    const fx_dtype dtype = node->inputs[input]->dtype;
    fx_value *shape = fx_recall_shape(back, input);
    fx_value **inputs = FX_NEW(b->arena, fx_value *, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = i == input                        ? positions_in(b, shape)
                    : node->inputs[i]->dtype == dtype ? op_broadcast(b, fx_integer(b, 0), fx_recall_shape(back, i))
                                                      : fx_recall_input(back, i);
    fx_dtype *dtypes = FX_NEW(b->arena, fx_dtype, node->output_count);
    int moved = 0;
    for (int i = 0; i < node->output_count; i++) {
        dtypes[i] = back->given[i] ? FX_INT64 : node->outputs[i]->dtype;
        moved = back->given[i] ? i : moved;
    }
    fx_value *from =
        fx_emit_many(b, node->op, node->attributes, node->output_count, dtypes, node->input_count, inputs)[moved];
    return sum_at(b, back->given[moved], from, shape);
}

const fx_op fx_op_watch = {.name = "watch",
                           .flags = FX_ANY_RANK | FX_STATEFUL | FX_VIEW,
                           .shape = fx_shape_as_input,
                           .gradient = fx_same_gradient};

const fx_op fx_op_stop_gradient = {.name = "stop_gradient", .flags = FX_ANY_RANK | FX_VIEW, .shape = fx_shape_as_input};

fx_value *op_watch(fx_builder *b, fx_value *x) {
    return fx_emit(b, &fx_op_watch, NULL, x->dtype, FX_VALUES(x));
}

fx_value *op_stop_gradient(fx_builder *b, fx_value *x) {
    bool matters = b->differentiable && fx_is_float(fx_part_dtype(x->dtype));
    return matters ? fx_emit(b, &fx_op_stop_gradient, NULL, x->dtype, FX_VALUES(x)) : x;
}

fx_value *op_harmless_unless(fx_builder *b, fx_value *condition, fx_value *x) {
    return b->differentiable ? op_select(b, condition, x, op_like(b, x, 1)) : x;
}
