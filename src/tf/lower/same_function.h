#pragma once

#include "tf/format/proto.h"

/* As TensorFlow compares them: the order of nodes, control edges and map entries does not count, nor does an attribute
 * that starts with an underscore. It rewrites both, and may raise. */
bool fx_tf_same_function(fx_arena *arena, FxPb__Function *a, FxPb__Function *b);
