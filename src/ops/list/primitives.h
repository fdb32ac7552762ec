/* The primitives behind ops/list.h, for kernels, passes and save rules. */
#pragma once

#include "ops/list.h"

extern const fx_op fx_op_list_new, fx_op_list_unstack; /* the plan of each is the items' declared fx_shape */
extern const fx_op fx_op_list_set, fx_op_list_resize, fx_op_list_stack, fx_op_list_concat, fx_op_list_split,
    fx_op_list_pick, fx_op_list_put, fx_op_list_hint, fx_op_list_zeros, fx_op_list_places, fx_op_list_clear,
    fx_op_list_declare;

/* Its attribute says where the shape of an item that is not set may come from. */
extern const fx_op fx_op_list_get;
typedef enum fx_unset_shape { FX_STATED, FX_STATED_OR_SHARED } fx_unset_shape;

/* An input as a hint. A size that could be -1 is left unknown. */
fx_status fx_read_hint(fx_call *call, int input, fx_shape *hint);

/* A shape as a hint. Returns the hint's own shape. */
fx_shape fx_write_hint(const fx_shape *shape, int64_t *hint);

/* Takes every size that `other` gives. False if the two disagree. */
bool fx_complete_shape(fx_shape *shape, const fx_shape *other);

/* With a new first axis, and without the first. */
fx_shape fx_stacked_shape(fx_dim length, const fx_shape *item);
fx_shape fx_unstacked_shape(const fx_shape *shape);

/* The rule of an op whose output has the length and the items' shape of its first input. */
fx_status fx_list_as_input(fx_call *call);

/* ---- On a graph ---- */

/* What is known of the items that an op reads from its first input. */
fx_status fx_known_items(fx_call *call, int hint_input, fx_shape *shape);

/* A size in which the items may differ is one that the data decides. */
fx_status fx_set_items_output(fx_call *call, fx_shape *shape);

/* For a report: states that the items of the first input, of which this is known, agree from an axis on, and
 * fills in the sizes that they then have. */
void fx_require_alike_items(fx_call *call, fx_shape *items, int first_axis);

/* Likewise: that the list has an item, unless it or a hint declares their shape from an axis on. */
void fx_require_shape_or_item(fx_call *call, int hint_input, int first_axis);

/* The nodes that a list, or a tensor of encoded pieces, has come through, each once. It goes through branches and
 * loops. `open` tells that it met a loop which is still being built, so that there may be more. */
typedef struct fx_lineage {
    FX_VECTOR(const fx_node *) nodes;
    bool open;
} fx_lineage;
fx_lineage fx_lineage_of(fx_arena *arena, fx_value *value);

/* The output is a list of such items; or the first input with such items set. */
void fx_give_items(fx_call *call, fx_items items);
fx_status fx_infer_added_items(fx_call *call, fx_items items);

void fx_expect_list_of(fx_builder *b, const fx_value *list, fx_dtype dtype);
