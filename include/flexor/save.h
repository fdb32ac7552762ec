/* Writing models and checkpoints in TensorFlow's formats. docs/training.md is the guide. */
#ifndef FLEXOR_SAVE_H
#define FLEXOR_SAVE_H

#include <flexor/scope.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Writes what fx_scope_compile would compile as a SavedModel, with the values that its variables have now. Its one
 * signature, "serving_default", has the placeholders' names and `output_names`. The folder is made if need be. If
 * this fails, a model that was there stays whole. */
FX_API fx_status fx_scope_save(fx_scope *scope, size_t input_count, fx_output *const *inputs, size_t output_count,
                               const char *const *output_names, fx_output *const *outputs, const char *folder);

/* The same graph as a serialised GraphDef, in a new vector of uint8, to become part of a graph of TensorFlow's. Its
 * inputs are the placeholders "input_0", "input_1" and so on, and its outputs "output_0" and so on. Each node follows
 * those that it uses, and a function's name has a hash of its body. Its ops are chosen so that TensorFlow can
 * differentiate them. A variable that may change is refused, since that graph could not share it. */
FX_API fx_status fx_scope_graph_def(fx_scope *scope, size_t input_count, fx_output *const *inputs, size_t output_count,
                                    fx_output *const *outputs, fx_tensor **graph_def);

/* Writes PREFIX.index and PREFIX.data-*, making their folder if need be. If this fails, or the process is killed, the
 * prefix still names a whole checkpoint: the one before, or this one. */
FX_API fx_status fx_checkpoint_save(const char *prefix, size_t count, const char *const *keys,
                                    fx_tensor *const *tensors);

/* Stores a new tensor for each key, or NULL for one that the checkpoint lacks. After a failure all are NULL. */
FX_API fx_status fx_checkpoint_load(const char *prefix, size_t count, const char *const *keys, fx_tensor **tensors);

#ifdef __cplusplus
}
#endif

#endif
