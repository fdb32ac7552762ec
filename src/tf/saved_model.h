/* Model files: finding, reading and setting up a SavedModel or a GraphDef. */
#pragma once

#include "tf/session.h"

/* An input or output of a signature. */
typedef struct fx_tf_port {
    const char *name, *tensor;
    fx_dtype dtype; /* as declared, like the shape; either may be unknown */
    fx_shape shape;
} fx_tf_port;

typedef FX_VECTOR(fx_tf_port) fx_tf_ports;

/* Ports are in order of their names. */
typedef struct fx_tf_signature {
    const char *name;
    fx_tf_ports inputs, outputs;
} fx_tf_signature;

typedef struct fx_tf_model {
    fx_tf_graph graph;
    fx_tf_session session;
    const FxPb__MetaGraph *meta;           /* NULL for a GraphDef */
    FX_VECTOR(fx_tf_signature) signatures; /* in order of their names */
} fx_tf_model;

/* tag_count is -1 for the default graph. The model lives in the arena. May raise. */
fx_tf_model *fx_tf_read_model(fx_arena *arena, const char *path, int tag_count, const char *const *tags);

/* Restores a SavedModel's variables and runs its initialisers. */
fx_status fx_tf_set_up(fx_tf_model *model);
