/* The signatures that a SavedModel declares. A sparse or ragged tensor is its components:
 *
 *   sparse   NAME.indices, NAME.values, NAME.dense_shape
 *   ragged   NAME.values, NAME.row_splits, and for further ragged axes NAME.row_splits_1, NAME.row_splits_2, ...
 *   others   NAME.component_0, NAME.component_1, ... */
#pragma once

#include "tf/format/proto.h"

/* An input or output of a signature. */
typedef struct fx_port {
    const char *name, *tensor;
    fx_dtype dtype; /* as declared, like the shape; either may be unknown */
    fx_shape shape;
    const char *whole; /* the name of what it is a component of, or NULL */
    const char *alias; /* its name as a component, where TensorFlow 2 has given it another; or NULL */
} fx_port;

typedef FX_VECTOR(fx_port) fx_ports;

/* Ports are in order of their names. */
typedef struct fx_tf_signature {
    const char *name;
    fx_ports inputs, outputs;
} fx_tf_signature;

typedef FX_VECTOR(fx_tf_signature) fx_tf_signatures;

/* In order of their names, and without those that TensorFlow keeps for itself. May raise. */
fx_tf_signatures fx_tf_read_signatures(fx_arena *arena, const FxPb__MetaGraph *meta);
