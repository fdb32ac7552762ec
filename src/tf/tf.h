/* TensorFlow's files, as the API uses them. It includes no other header of this folder. */
#pragma once

#include "front/front.h"

/* Reads a SavedModel, the latest of a folder of them, a .meta graph or a GraphDef into the arena, and sets it up.
 * tag_count is -1 for the default graph. May raise. */
fx_source fx_tf_open(fx_arena *arena, const char *path, int tag_count, const char *const *tags);

/* The name of the version that fx_tf_open would pick, or NULL if the path is no folder of versions. May raise. */
const char *fx_tf_latest_version(fx_arena *arena, const char *path);

/* Writes a SavedModel. The graph is strict, and neither marked nor compiled. Its one signature has the names of its
 * parameters, and these for its results. */
fx_status fx_tf_save_graph(fx_graph *graph, const char *const *output_names, const char *folder);

/* The same graph as fx_scope_graph_def describes it. The bytes lie in the graph's arena. */
fx_status fx_tf_graph_def(fx_graph *graph, fx_tensor *graph_def);

fx_status fx_tf_save_checkpoint(const char *prefix, size_t count, const char *const *keys, fx_tensor *const *tensors);

/* Calls `take` for each key that the checkpoint has, with a tensor that lasts for that call. Stops at a failure. */
fx_status fx_tf_load_checkpoint(const char *prefix, size_t count, const char *const *keys,
                                fx_status (*take)(size_t index, const fx_tensor *tensor, void *context), void *context);
