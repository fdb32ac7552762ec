/* What an op's gradient rule works with. A rule is asked for one input at a time, the last first, and only where that
 * input's gradient is needed. It returns a value of the input's shape, or NULL for zero.
 *
 * A complex gradient is conjugated, as TensorFlow's is. The gradient of a list is a list that is at least as long, in
 * which an item that is not set stands for zeros. */
#pragma once

#include "ops/gradient/tape.h"
#include "ops/layout.h"
#include "ops/map.h"
#include "ops/shape.h"

struct fx_backward {
    fx_tape *tape;
    const fx_node *node; /* whose values tell shapes, and must be recalled to be used */
    fx_value **given;    /* the gradient of each output, or NULL; one at least is there */
    fx_value *sum;       /* what other uses have given the input, or NULL; the rule's result is added to it */
    fx_value **kept;     /* for the rule's own use, between the inputs of one node */
};

static inline fx_value *fx_recall_input(fx_backward *back, int input) {
    return fx_tape_recall(back->tape, back->node->inputs[input]);
}

static inline fx_value *fx_recall_output(fx_backward *back, int output) {
    return fx_tape_recall(back->tape, back->node->outputs[output]);
}

static inline fx_value *fx_recall_size(fx_backward *back, int input, int axis) {
    return fx_tape_size(back->tape, back->node->inputs[input], axis);
}

static inline fx_value *fx_recall_shape(fx_backward *back, int input) {
    return fx_tape_shape(back->tape, back->node->inputs[input]);
}

/* The product of the first input's sizes from one axis up to another. */
fx_value *fx_recall_count(fx_backward *back, int begin, int end);

/* An output's gradient, or zeros. */
fx_value *fx_given(fx_backward *back, int output);

/* The sum so far, or zeros, for a rule that adds to a part of it in place and returns the whole. */
fx_value *fx_take_sum(fx_backward *back, int input);

/* Sums a gradient over the axes along which an input was broadcast to the first output, leaving the last `own` axes. */
fx_value *fx_unbroadcast(fx_builder *b, fx_backward *back, fx_value *gradient, int input, int own);

_Noreturn void fx_refuse_gradient(fx_builder *b, const char *what);

/* ---- Rules that serve several ops ---- */

/* The output is the first input, and the others only check it. */
fx_value *fx_same_gradient(fx_builder *b, fx_backward *back, int input);

/* The output has the first input's elements in their order. */
fx_value *fx_reshaped_gradient(fx_builder *b, fx_backward *back, int input);

/* The op only moves elements, and works on int64 too. Running it on positions tells where each went. */
fx_value *fx_moved_gradient(fx_builder *b, fx_backward *back, int input);

/* ---- Ops that only gradients notice. Both give their input. ---- */

extern const fx_op fx_op_watch, fx_op_stop_gradient;

/* A value that is never folded or merged with another, so that it has a gradient of its own. */
fx_value *op_watch(fx_builder *b, fx_value *x);
fx_value *op_stop_gradient(fx_builder *b, fx_value *x);

/* x where a condition holds and 1 elsewhere, for an operand whose result is dropped there: a slope that is not finite
 * would turn even a gradient of 0 into NaN. Just x in a graph that is never differentiated. */
fx_value *op_harmless_unless(fx_builder *b, fx_value *condition, fx_value *x);
