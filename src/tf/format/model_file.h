/* Finding and parsing the file that holds a model's graphs, in the binary or the text format. */
#pragma once

#include "tf/format/large_tensors.h"

typedef struct fx_model_file {
    const char *path, *folder;
    const FxPb__Graph *graph; /* if it is a GraphDef, which has none of the rest */
    size_t meta_count;
    FxPb__MetaGraph *const *metas;
    const char *checkpoint; /* the prefix that its checkpoint would have */
} fx_model_file;

/* The context of a failure in a version that the caller did not name, for that version's path. */
#define FX_IN_LATEST_VERSION "the latest version, '%s'"

/* The name of the highest number in a folder of versions, as TensorFlow Serving lays them out. NULL for any other path,
 * such as a folder that is itself a model. Raises if that version holds no SavedModel. */
const char *fx_pick_version(fx_arena *arena, const char *path);

/* `path` is a SavedModel's folder or main file, a GraphDef, a .meta file, or the checkpoint that goes with one. It must
 * outlive the result, which lives in the arena. Large constants go to `apart`, or stay in their messages if that is
 * NULL. May raise. */
fx_model_file fx_read_model_file(fx_arena *arena, const char *path, fx_large_tensors *apart);
