/* Model files: finding, reading and setting up a SavedModel or a GraphDef. */
#pragma once

#include "tf/session.h"
#include "tf/signatures.h"

typedef struct fx_tf_model {
    fx_tf_graph graph;
    fx_tf_session session;
    const FxPb__MetaGraph *meta; /* NULL for a GraphDef */
    fx_tf_signatures signatures;
} fx_tf_model;

/* tag_count is -1 for the default graph. The model lives in the arena. May raise. */
fx_tf_model *fx_tf_read_model(fx_arena *arena, const char *path, int tag_count, const char *const *tags);

/* Restores a SavedModel's variables and runs its initialisers. */
fx_status fx_tf_set_up(fx_tf_model *model);
