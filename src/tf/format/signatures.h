/* The signatures that a SavedModel declares. A sparse or ragged tensor is its components:
 *
 *   sparse   NAME.indices, NAME.values, NAME.dense_shape
 *   ragged   NAME.values, NAME.row_splits, and for further ragged axes NAME.row_splits_1, NAME.row_splits_2, ...
 *   others   NAME.component_0, NAME.component_1, ... */
#pragma once

#include "front/front.h"
#include "tf/format/proto.h"

/* They and their ports are in order of their names. Those that TensorFlow keeps for itself are left out. May raise. */
fx_declared_signatures fx_tf_read_signatures(fx_arena *arena, const FxPb__MetaGraph *meta);

typedef FX_VECTOR(fx_serialised_signature) fx_serialised_signatures;

/* All of them, TensorFlow's own too, as SignatureDefs in order of their names. May raise. */
fx_serialised_signatures fx_tf_serialise_signatures(fx_arena *arena, const FxPb__MetaGraph *meta);

/* Gives some inputs of the named signature, which have their dtypes, the defaults that it lists. May raise. */
void fx_tf_read_defaults(fx_arena *arena, const FxPb__MetaGraph *meta, const char *name, fx_ports *inputs);

/* `kind` is an FxPb__TypeClass. May raise. */
const char *fx_tf_component_name(fx_arena *arena, const char *whole, int32_t kind, size_t index);
