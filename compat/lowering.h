/* Lowering for the C API's graphs, sessions and eager ops. */
#pragma once

#include "exec/cache.h"
#include "tensor.h"
#include "tf/lower/node.h"

/* Has `body` fill a new graph, which then belongs to the arena. It is called again, on another graph, if a variable
 * that it folded turns out to change. The caller holds the session's lock. May raise. */
void fx_compat_lower(fx_arena *arena, fx_tf_session *session, fx_mode mode,
                     void (*body)(fx_lowering *lowering, void *context), void *context);

/* Lets one lowering use rows that the table of ops lacks. They end with an empty one. May raise. */
void fx_compat_add_rows(fx_lowering *lowering, const fx_tf_op *rows);

/* Whether such a list has a row for the op type. */
bool fx_compat_has_row(const fx_tf_op *rows, const char *type);

/* For a lowering that only finds shapes: an op that TensorFlow refuses no sooner than it runs gives an unknown value of
 * TensorFlow's shape, and no problem. May raise. */
void fx_compat_put_off_failures(fx_lowering *lowering);

/* Whether TensorFlow builds such an op whatever its attributes and constant inputs hold, since its shape function only
 * copies a shape. */
bool fx_compat_is_checked_late(const char *type);

/* Refuses what is unsupported, and compiles. May raise. */
fx_program *fx_compat_compile(fx_graph *graph);

/* The program's results, which belong to the arena. `alone` is as in fx_run_options. May raise. */
fx_tensor *fx_compat_run(fx_arena *arena, fx_program *program, int threads, bool alone, fx_tensor *const *inputs);

/* The type of a node's output of this dtype. It is a quantised one if the node's attributes say so. */
TF_DataType fx_compat_type(const FxPb__Node *node, fx_dtype dtype);
