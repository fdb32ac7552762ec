/* An abstract interpretation, which relates each value of a joined run to the same value in each call's own run.
 *
 * A rule must show two things of its node, given that it succeeds in the joined run: that it succeeds in each call's,
 * and that its outputs have the roles which the rule gives them. n is the first size of every input. */
#pragma once

#include "graph/op.h"

typedef enum fx_role_kind {
    FX_ROLE_MIXED,    /* nothing is known */
    FX_ROLE_SHARED,   /* it is the same in all runs */
    FX_ROLE_ROWS,     /* each row has its own part of one axis, and the other sizes are shared */
    FX_ROLE_SIZES,    /* a few integers, which are formulas of n and of what is shared */
    FX_ROLE_LOWER,    /* integers or booleans of a shared shape, none higher in the joined run than in a call's */
    FX_ROLE_HIGHER,   /* likewise, none lower */
    FX_ROLE_NUMBERS,  /* it has rows, and each element is the number of its row */
    FX_ROLE_PLACES,   /* it has rows, and along its last axis the first element is the number of its row */
    FX_ROLE_TOKENS,   /* it has rows, which are as long as a split of strings made them */
    FX_ROLE_NEW_LIST, /* a list in which no item is set */
    FX_ROLE_COUNTER,  /* the row that a loop over all rows has reached */
    FX_ROLE_RESULTS,  /* a list in which such a loop sets the item for that row */
} fx_role_kind;

/* A list counts as its items, stacked. */
typedef struct fx_role {
    fx_role_kind kind;
    int axis;            /* which has the rows. It is [outer, n, inner], merged */
    fx_dim outer, inner; /* both are shared */
    const fx_node *node; /* that mixed the value, or made the list, the numbers or the tokens */
    const char *reason;  /* what that node does, if the value may be no output */
} fx_role;

typedef struct fx_flow {
    fx_arena *arena;
    fx_dim n;
    fx_role *roles; /* by value */
    int64_t visits_left;
    fx_role obstacle; /* the first, once it has a node */
    /* While a rule runs: */
    const fx_node *node;
    fx_role result; /* for all outputs. It starts as FX_ROLE_SHARED */
} fx_flow;

#define FX_SHARED_ROLE ((fx_role){FX_ROLE_SHARED})

#define FX_ROW_ROLE ((fx_role){FX_ROLE_ROWS, .axis = 0, .outer = 1, .inner = 1})

static inline const fx_role *fx_input_role(const fx_flow *flow, int input) {
    return &flow->roles[flow->node->inputs[input]->id];
}

/* ---- The walk ---- */

void fx_follow_region(fx_flow *flow, const fx_region *region);
void fx_follow_if(fx_flow *flow, const fx_node *node);
void fx_follow_while(fx_flow *flow, const fx_node *loop);

/* The role of what a node makes of a value that it cannot take. It blames what mixed that value, or else the node. */
fx_role fx_mixed_by(const fx_flow *flow, const fx_node *node, const fx_value *value, const char *reason);
void fx_obstruct(fx_flow *flow, fx_role mixed);

/* Runs the rule of flow->node, whose inputs are not all shared. Returns what is in the way, or NULL. */
const char *fx_apply_row_rule(fx_flow *flow);

/* ---- Sizes, as formulas of n and of what is shared. Each is FX_DIM_NONE where it may depend on more. ---- */

fx_dim fx_plain_size(const fx_flow *flow, const fx_value *value, int axis);
fx_dim fx_plain_element(const fx_flow *flow, const fx_value *value, int64_t index);

bool fx_is_shared_size(const fx_flow *flow, fx_dim size);

/* The size of the axis that has the rows. */
fx_dim fx_rows_size(const fx_flow *flow, const fx_role *rows);

/* Whether an axis has just the rows, one element for each. */
static inline bool fx_is_row_axis(const fx_role *role, int axis) {
    return role->kind == FX_ROLE_ROWS && role->axis == axis && role->outer == 1 && role->inner == 1;
}

/* a / b where that is proved to be whole. */
fx_dim fx_whole_quotient(fx_dim a, fx_dim b);

/* size / n, where that is shared and not negative. */
fx_dim fx_size_per_row(const fx_flow *flow, fx_dim size);

/* Whether the elements of an input are shared, but for the one at `except`. */
bool fx_others_are_shared(const fx_flow *flow, int input, int64_t except);

/* ---- Rules, which are false for a node that they cannot take ---- */

/* An axis of a value that may count from the end, which a shape rule has checked. */
static inline int fx_plain_axis(int64_t axis, const fx_value *value) {
    return (int)(axis < 0 ? axis + value->shape.rank : axis);
}

/* Has the result take an input's rows, if it has any, on this axis. False if it has other rows already. */
bool fx_take_rows(fx_flow *flow, int input, int axis);

typedef bool fx_row_rule(fx_flow *flow);
fx_row_rule fx_reshape_rows, fx_expand_rows, fx_squeeze_rows, fx_transpose_rows, fx_broadcast_rows, fx_tile_rows,
    fx_concat_rows, fx_split_rows, fx_slice_rows, fx_box_rows, fx_pad_rows, fx_gather_rows, fx_gather_nd_rows,
    fx_new_list_rows, fx_get_item_rows, fx_set_item_rows, fx_put_items_rows, fx_pick_items_rows, fx_stack_rows;

/* Each is tried on any node that the table of rules cannot take. */
fx_row_rule fx_follow_row_numbers, fx_follow_tokens;

/* Runs the table's rule as if the inputs of one kind were plain rows, and gives the result that kind. */
bool fx_apply_as_rows(fx_flow *flow, const fx_role *like);

/* Whether it is range(n). */
static inline bool fx_is_range_of_rows(const fx_flow *flow, const fx_value *value) {
    const fx_role *role = &flow->roles[value->id];
    return role->kind == FX_ROLE_NUMBERS && value->shape.rank == 1 && role->outer == 1 && role->inner == 1;
}

/* Whether a new list can take the role of another, once items are set. */
bool fx_new_list_fits(const fx_flow *flow, const fx_role *new_list, const fx_role *filled);
