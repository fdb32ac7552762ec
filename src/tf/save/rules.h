/* How each primitive is written as TensorFlow's ops. All of it may raise. */
#pragma once

#include "graph/op.h"
#include "tf/save/common.h"

typedef struct fx_save_rule {
    const fx_op *op;
    /* Returns the node's outputs as one array. It is NULL for an op that is written just as its prototype says. */
    fx_wire *(*write)(fx_saver *s, const fx_node *n, fx_wire **in);
    const char *prototype;
} fx_save_rule;

/* Each family ends with an empty row. */
extern const fx_save_rule fx_save_control_rules[], fx_save_image_rules[], fx_save_index_rules[], fx_save_layout_rules[],
    fx_save_list_rules[], fx_save_maths_rules[], fx_save_ragged_rules[], fx_save_reduce_rules[], fx_save_state_rules[],
    fx_save_window_rules[];

/* Writes what a marked graph needs of a region into the current body. Its parameters must have their wires. */
void put_region(fx_saver *s, const fx_region *region);

/* Of a constant, or of a value that has been written. */
fx_wire *fx_wire_of(fx_saver *s, const fx_value *value);

/* Whether a run has to compute it. */
static inline bool fx_is_computed(const fx_value *value) {
    return value->need == FX_NEEDED && !value->constant;
}

/* put_node, with the outputs of a node of ours. */
fx_wire *put_for(fx_saver *s, const fx_node *n, const char *prototype, int count, fx_wire *const *inputs);

/* Refuses the node that is being written. */
_Noreturn FX_PRINTF(2) void fx_cannot_save(fx_saver *s, const char *format, ...);

/* For a rule that has to know it. */
int fx_saved_rank(fx_saver *s, const fx_value *value);

/* Neither is put in order. */
fx_wire *put_read(fx_saver *s, fx_wire *handle, fx_dtype dtype);
fx_wire *put_assignment(fx_saver *s, fx_wire *handle, fx_wire *value);

/* A loop. Each part is written once, into a function of the carried values. */
typedef struct fx_saved_loop {
    fx_wire *(*condition)(fx_saver *s, fx_wire **carried, const void *context);
    fx_wires (*body)(fx_saver *s, fx_wire **carried, const void *context);
    const void *context;
    const fx_shape *shapes; /* that the carried values have in every iteration; NULL for scalars */
} fx_saved_loop;

fx_wire *put_while(fx_saver *s, int count, fx_wire *const *initial, const fx_saved_loop *loop);

/* Whether a loop carries the value, which starts from 0 and rises by 1. */
bool fx_counts_iterations(const fx_node *loop, const fx_value *value);

/* For a list in which a loop keeps values for its gradient: a start that has room for `bound` items. Else NULL. */
fx_wire *put_room(fx_saver *s, const fx_node *loop, int index, fx_wire *bound);
