/* Follows labelled axes back through the ops that only rearrange a tensor, so that a kernel can read the tensor before
 * them through strides. Where a reshape cuts an axis, its label becomes two, in every value that has it. */
#pragma once

#include "cpu/ops/attention.h"
#include "graph/builder.h"

/* A run of an axis. `size` is this value's own, which may be broadcast with that of another. */
typedef struct fx_factor {
    int16_t label, axis;
    fx_dim size;
} fx_factor;

/* A value whose axes are products of factors, in the order of memory. An axis of size 1 has none. */
typedef struct fx_labelled {
    fx_value *value;
    int count;
    fx_factor factors[FX_MAX_RANK];
} fx_labelled;

/* Values that share labels. A function that returns false may leave it in any state, so callers work on a copy. */
typedef struct fx_labelling {
    int label_count, count;
    fx_dim repeats[FX_ATTENTION_AXES]; /* the size of a label along which a broadcast was passed; or 0 */
    fx_labelled values[FX_MOST_SCORE_STEPS + 2 * FX_MOST_KEY_PARTS + 3];
} fx_labelling;

/* Gives each axis that is not of size 1 a new label. */
bool fx_label_axes(fx_labelling *all, fx_labelled *x, fx_value *value);

/* NULL if there is none. */
const fx_factor *fx_find_factor(const fx_labelled *x, int label);

/* The factor that is all of an axis, or NULL. */
fx_factor *fx_sole_factor(fx_labelled *x, int axis);

/* Appends the factors of x's axis to another value, as its own axis, where that is broadcast to x's. */
bool fx_share_axis(const fx_labelled *x, int axis, fx_labelled *other, int other_axis);

/* The same for all axes of an operand that is broadcast to x. `other` may be x. */
bool fx_share_axes(const fx_labelled *x, fx_labelled *other, fx_value *operand);

/* Whether the value's node is a reshape or a transposition; and whether it is that or a broadcast, or takes one of
 * several equal parts. */
bool fx_only_rearranges(const fx_value *value);
bool fx_only_selects(const fx_value *value);

/* Moves x to the first input of a node that only selects. The labels below FX_FIRST_OTHER_AXIS are never cut. */
bool fx_step_to_input(fx_builder *b, fx_labelling *all, fx_labelled *x);

/* Whether each label along which a broadcast was passed still has its size in one of the values from `first` on. */
bool fx_repeats_are_known(const fx_labelling *all, int first);

/* The value with an axis for each factor. NULL if their sizes cannot be had. */
fx_value *fx_emit_factors(fx_builder *b, const fx_labelled *x, fx_axis_labels *labels);

/* A value that has an axis for each of x's factors, in their order, with the shape of x's. */
fx_value *fx_emit_merged(fx_builder *b, fx_value *value, const fx_labelled *x);
