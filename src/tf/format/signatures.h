/* The signatures that a SavedModel declares. A sparse or ragged tensor is its components:
 *
 *   sparse   NAME.indices, NAME.values, NAME.dense_shape
 *   ragged   NAME.values, NAME.row_splits, and for further ragged axes NAME.row_splits_1, NAME.row_splits_2, ...
 *   others   NAME.component_0, NAME.component_1, ... */
#pragma once

#include "front/ports.h"
#include "tf/format/proto.h"

/* They and their ports are in order of their names. Those that TensorFlow keeps for itself are left out. May raise. */
fx_declared_signatures fx_tf_read_signatures(fx_arena *arena, const FxPb__MetaGraph *meta);
