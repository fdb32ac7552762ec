/* Using, in the backward pass, the values of branches and loops that have closed.
 *
 * Each value that is asked for gets a list, which is carried through every branch and loop around it and grows by an
 * item each time that the value is made. Those are ordinary ops, so a gradient can itself be differentiated or saved,
 * and a list that nothing reads is dropped like any other unused value. */
#pragma once

#include "graph/builder.h"

/* Set `builder`, and leave the rest 0. */
typedef struct fx_tape {
    fx_builder *builder;
    fx_table visits, lists, sizes;
} fx_tape;

/* How often a branch or a loop's body has run to its end: before its node, inside it, and after its node. */
typedef struct fx_visits {
    fx_value *before, *during, *after;
    fx_value *position; /* of a loop: the iteration that is being undone, which the caller sets */
} fx_visits;

fx_visits *fx_tape_visits(fx_tape *tape, fx_region *region);

/* A dense value, as it was in the iteration that is being undone. */
fx_value *fx_tape_recall(fx_tape *tape, fx_value *value);

/* The size of an axis, and the shape, as int64. Neither keeps the value itself. */
fx_value *fx_tape_size(fx_tape *tape, fx_value *value, int axis);
fx_value *fx_tape_shape(fx_tape *tape, fx_value *value);

/* Zeros of the value's shape, or for a list as many items that are not set. */
fx_value *fx_tape_zeros(fx_tape *tape, fx_value *value);

/* Gives a new gradient those formulas of its value that have a meaning here, which spares run-time sums. */
void fx_match_formulas(fx_builder *b, fx_value *gradient, const fx_value *value);
